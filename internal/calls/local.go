package calls

import (
	"bytes"
	"context"
	"errors"

	"github.com/presencenode/presence-node/internal/proto/transfer"
)

// A Callee is a client in the same process, as a simulated network has them.
type Callee struct {
	Party
	Server Server
	// Carry, unless nil, waits while so many bytes travel to it, or with back from it.
	Carry func(ctx context.Context, bytes int, back bool) error
}

// Local is [Transport.Call] for callees that are all the recipients of c.
func Local(ctx context.Context, from Party, c Call, callees []Callee) (outcome Outcome, err error) {
	err = &Refusal{}
	for _, callee := range callees {
		if err = callee.carry(ctx, len(c.Payload), false); err != nil {
			continue
		}
		var payload []byte
		switch payload, err = callee.take(ctx, from, c); {
		case c.OneWay && err == nil:
			outcome.Delivered++
		case !c.OneWay && !IsNotTaken(err):
			return Outcome{From: callee.Party, Payload: payload}, err
		}
	}
	if outcome.Delivered > 0 {
		err = nil
	}
	return outcome, err
}

func (to Callee) carry(ctx context.Context, size int, back bool) error {
	if to.Carry == nil {
		return ctx.Err()
	}
	return to.Carry(ctx, size, back)
}

// bodyOf gives its reader a payload of its own, and a large one as a single piece.
func bodyOf(payload []byte, sent func(int)) Body {
	return Body{len(payload), func(progress func(int)) ([]byte, error) {
		if len(payload) > transfer.WholeBytes {
			progress(len(payload))
			sent(len(payload))
		}
		return bytes.Clone(payload), nil
	}}
}

func (to Callee) take(ctx context.Context, from Party, c Call) (reply []byte, err error) {
	if to.Server == nil {
		return nil, &Refusal{}
	}
	replied := false
	err = to.Server(ctx, Arrival{
		Head: c.Head, From: from, ToAgent: c.Agent != "", Body: bodyOf(c.Payload, c.Sent),
		Reply: func(payload []byte) (err error) {
			replied = true
			if err = to.carry(ctx, len(payload), true); err == nil {
				reply, err = c.Admit(ctx, to.Party, bodyOf(payload, func(int) {}))
			}
			return err
		},
	})
	if !replied {
		if err := to.carry(ctx, 0, true); err != nil {
			return nil, err
		}
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		failure.From = to.Party
	}
	return reply, err
}
