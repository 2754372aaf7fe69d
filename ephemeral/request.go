package ephemeral

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/unwrap"
)

// A RemoteError is how the handler of a request has failed. A handler may return one, to
// give a Code.
type RemoteError struct {
	// From is the client that handled the request.
	From Sender
	// Message and Code are its own words, cut to 1,024 and 64 bytes.
	Message, Code string
}

func (e *RemoteError) Error() string { return fmt.Sprintf("the request failed: %q", e.Message) }

// Progress is how much has arrived of a payload that is too large for a broadcast.
type Progress struct {
	Done, Total int
	// From is empty if the payload is this client's. Otherwise ID tells it from others.
	From Sender
	ID   uint64
}

// Request sends out.Payload to the [Handler] of one client, and returns its reply. For an
// agent that is the first of its clients to take the request, and no request is handled twice.
//
// It gives up when ctx ends, which the handler is told. If ctx has no deadline, it also gives
// up after 30 s without progress, with [context.DeadlineExceeded]. A handler's failure is a
// [*RemoteError]. With no handler there, or a node of the first release, it is [ErrUnreachable].
func (c *Channel) Request(ctx context.Context, out Outgoing) (reply Message, err error) {
	scope := c.scope.shared
	if err := c.maySend(); err != nil {
		return reply, err
	}
	if scope.caller == nil || c.scope.Capabilities().Unicast.rank() == 0 {
		return reply, fmt.Errorf("%w: this backend carries no requests", ErrUnsupported)
	}
	if out.To, err = c.checkRecipient(out.To); err != nil {
		return reply, err
	}
	if err := checkSize("request", len(out.Payload), scope.mux.limits.DirectBytes); err != nil {
		return reply, err
	}
	outcome, err := scope.call(ctx, calls.Head{Tag: c.shared.tag}, out)
	if err != nil {
		return reply, err
	}
	return messageOf(outcome.From, "", outcome.Payload), nil
}

// A progressMeter passes on the progress of one call, in order and only while that lasts.
type progressMeter struct {
	report func(Progress) // may be nil
	stall  *time.Timer    // nil if the call has a deadline
	large  int            // a payload of no more has no progress

	mu    sync.Mutex
	last  Progress
	ended bool
}

func (p *progressMeter) note(now Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return
	}
	if p.stall != nil {
		p.stall.Reset(calls.StallTimeout)
	}
	// Of several recipients, the one that is furthest counts.
	if p.report != nil && now.Total > p.large && (now.ID != p.last.ID || now.Done > p.last.Done) {
		p.last = now
		p.report(now)
	}
}

func (p *progressMeter) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended = true; p.stall != nil {
		p.stall.Stop()
	}
}

var errStalled = fmt.Errorf("no progress in %v: %w", calls.StallTimeout, context.DeadlineExceeded)

// call makes a request, or sends a large message.
func (s *sharedScope) call(ctx context.Context, head calls.Head, out Outgoing) (outcome calls.Outcome, err error) {
	_, hasDeadline := ctx.Deadline()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(nil) })()
	p := &progressMeter{report: out.Progress, large: s.mux.limits.PayloadBytes}
	if !hasDeadline {
		p.stall = time.AfterFunc(calls.StallTimeout, func() { cancel(errStalled) })
	}
	defer p.end()

	if err = s.outbox.awaitNeighbor(ctx, time.Now()); err == nil {
		outcome, err = s.caller.Call(ctx, calls.Call{
			Head: head, Agent: out.To.Agent, Client: out.To.Client, Payload: out.Payload,
			Sent: func(done int) { p.note(Progress{Done: done, Total: len(out.Payload)}) },
			Admit: func(ctx context.Context, from calls.Party, body calls.Body) ([]byte, error) {
				if err := checkSize("reply", body.Size, s.mux.limits.DirectBytes); err != nil {
					return nil, err
				}
				if body.Size > p.large {
					release, err := s.receiving.take(ctx, string(from.Client), body.Size)
					if err != nil {
						return nil, err
					}
					defer release()
				}
				return s.read(from, body, p.note)
			},
		})
	}
	switch {
	case err == nil:
		return outcome, nil
	case s.ctx.Err() != nil:
		return outcome, fmt.Errorf("dataset %s was %w before %s answered", s.dataset.URI, ErrClosed, out.To)
	case ctx.Err() != nil:
		return outcome, fmt.Errorf("%s on %q: %w", out.To, head.Tag, context.Cause(ctx))
	}
	return outcome, explainCall(err, out.To, head.Tag)
}

// read gets the payload of a call or a reply.
func (s *sharedScope) read(from calls.Party, body calls.Body, report func(Progress)) ([]byte, error) {
	id := s.mux.transfers.Add(1)
	return body.Read(func(done int) {
		report(Progress{Done: done, Total: body.Size, From: Sender{from.Agent, from.Client}, ID: id})
	})
}

var refusals = map[calls.Reason]error{calls.Busy: ErrBusy, calls.TooLarge: ErrTooLarge}

func explainCall(err error, to Recipient, tag string) error {
	if failure, ok := errors.AsType[*calls.Failure](err); ok {
		return &RemoteError{Sender{failure.From.Agent, failure.From.Client}, failure.Text, failure.Code}
	}
	if errors.Is(err, ErrTooLarge) || errors.Is(err, ErrBusy) || errors.Is(err, ErrUnreachable) {
		return err
	}
	kind := ErrUnreachable
	if refusal, ok := errors.AsType[*calls.Refusal](err); ok && refusals[refusal.Reason] != nil {
		kind = refusals[refusal.Reason]
	}
	return fmt.Errorf("%w: %s on %q: %v", kind, to, tag, err) //nolint:errorlint // a timeout on the way is not the caller's
}

func messageOf(from calls.Party, key string, payload []byte) Message {
	m := Message{From: Sender{from.Agent, from.Client}, Direct: true, Key: key, Payload: payload}
	if from.Seat != "" {
		m.Member = &Member{from.Seat, from.Name, Role(from.Role)}
	}
	return m
}

// callerOf returns nil unless a transport, or one that it wraps, carries calls.
func callerOf(transport Transport) calls.Transport { return unwrap.To[calls.Transport](transport) }
