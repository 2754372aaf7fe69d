package localapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/calls"
)

const (
	maxCallIDBytes = 64
	// progressGap is the least time between two reports of progress.
	progressGap = 50 * time.Millisecond
	// siblingTimeout ends a request to another window that has no timeout of its own.
	siblingTimeout = calls.StallTimeout
)

// Reply is the result of channel.request.
type Reply struct {
	From   ephemeral.Sender  `json:"from"`
	Member *ephemeral.Member `json:"member,omitempty"`
	Content
}

// ChannelProgress is the parameters of channel.progress. It has a CallID, or else a From
// and a TransferID.
type ChannelProgress struct {
	Dataset    string           `json:"dataset"`
	Tag        string           `json:"tag"`
	CallID     string           `json:"callId,omitempty"`
	From       ephemeral.Sender `json:"from,omitzero"`
	TransferID uint64           `json:"transferId,omitempty"`
	Direction  string           `json:"direction"`
	Done       int              `json:"done"`
	Total      int              `json:"total"`
}

// reportProgress returns what tells the window of a call's progress, or with no id of that of
// whatever arrives on a tag. It never waits.
func (d *dataset) reportProgress(tag, callID string) func(ephemeral.Progress) {
	var mu sync.Mutex
	var last time.Time
	return func(p ephemeral.Progress) {
		mu.Lock()
		defer mu.Unlock()
		if p.Done < p.Total && time.Since(last) < progressGap {
			return
		}
		last = time.Now()
		report := ChannelProgress{Dataset: d.space.uri, Tag: tag, CallID: callID, Direction: "received", Done: p.Done, Total: p.Total}
		switch {
		case p.From == ephemeral.Sender{}:
			report.Direction = "sent"
		case callID == "":
			report.From, report.TransferID = p.From, p.ID
		}
		d.window.notifyIfRead("channel.progress", report)
	}
}

// callParams name a call, so that it can be followed and cancelled.
type callParams struct {
	CallID string `json:"callId"`
}

// beginCall gives out its reports of progress, and returns a context that channel.cancel
// ends. It needs Window.mu, and the call must be ended without that.
func (d *dataset) beginCall(p callParams, tag string, out *ephemeral.Outgoing) (ctx context.Context, end func(), err error) {
	w := d.window
	ctx, cancel := context.WithCancelCause(w.ctx)
	if p.CallID == "" {
		return ctx, func() { cancel(nil) }, nil
	}
	if len(p.CallID) > maxCallIDBytes {
		err = fmt.Errorf("%w: callId is %d bytes, limit %d", ephemeral.ErrTooLarge, len(p.CallID), maxCallIDBytes)
	} else if _, taken := w.calls.LoadOrStore(p.CallID, cancel); taken {
		err = invalidf("callId %q: a call with that id is under way", p.CallID)
	}
	if err != nil {
		cancel(nil)
		return nil, nil, err
	}
	out.Progress = d.reportProgress(tag, p.CallID)
	return ctx, sync.OnceFunc(func() {
		cancel(nil)
		w.calls.Delete(p.CallID)
	}), nil
}

var errCancelled = errors.New("the call was cancelled")

func (w *Window) cancelCall(p callParams) (any, error) {
	if p.CallID == "" {
		return nil, missing("callId")
	}
	if cancel, ok := w.calls.Load(p.CallID); ok {
		cancel.(context.CancelCauseFunc)(errCancelled)
	}
	return nil, nil
}

type requestParams struct {
	tagParams
	contentParams
	callParams
	To        *ephemeral.Recipient
	TimeoutMs *float64
}

func (p requestParams) timeout() (time.Duration, error) {
	if p.TimeoutMs == nil {
		return 0, nil
	}
	if *p.TimeoutMs == 0 {
		return 0, invalidf("timeoutMs 0: want more than that, or leave it out")
	}
	return milliseconds("timeoutMs", *p.TimeoutMs)
}

func (d *dataset) request(p requestParams) (any, error) {
	if p.To == nil {
		return nil, missing("to")
	}
	c, err := d.channel(p.tagParams)
	if err != nil {
		return nil, err
	}
	out, err := p.outgoing(p.To)
	timeout, badTimeout := p.timeout()
	w, size := d.window, len(out.Payload)
	if err := cmp.Or(err, badTimeout, CheckRole(d.space.scope, p.Tag), w.server.checkDirect("request", size)); err != nil {
		return nil, err
	}
	ctx, end, err := d.beginCall(p.callParams, p.Tag, &out)
	if err != nil {
		return nil, err
	}
	if !w.requesting.TryAcquire(int64(size)) {
		end()
		return nil, fmt.Errorf("%w: this window's requests under way are at their limit of %d bytes", ephemeral.ErrBusy, w.server.largeBytes())
	}
	return pending(func(waiting context.Context) (any, error) {
		defer w.requesting.Release(int64(size))
		defer end()
		defer context.AfterFunc(waiting, end)()
		if timeout > 0 {
			var cancel func()
			ctx, cancel = context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
			defer cancel()
		}
		reply, err := d.ask(ctx, c, out)
		if err != nil {
			return nil, err
		}
		return Reply{reply.From, reply.Member, contentOf(reply.Payload, c.binary.Load())}, nil
	}), nil
}

func timedOut(after time.Duration) error {
	return fmt.Errorf("no reply in %v: %w", after, context.DeadlineExceeded)
}

// ask tries the node's other windows first, if the request is for them too.
func (d *dataset) ask(ctx context.Context, c *channel, out ephemeral.Outgoing) (ephemeral.Message, error) {
	m := ephemeral.Message{Direct: true, Payload: out.Payload}
	if m.From, m.Member = d.self(); !out.To.Matches(m.From) {
		return c.shared.Request(ctx, out)
	}
	nearby := ctx
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel func()
		nearby, cancel = context.WithTimeoutCause(ctx, siblingTimeout, timedOut(siblingTimeout))
		defer cancel()
	}
	var err error
	m.Payload, err = d.server.inquire(nearby, c.shared, m, c)
	remote, failed := errors.AsType[*ephemeral.RemoteError](err)
	switch {
	case failed:
		remote.From = m.From
	case errors.Is(err, ephemeral.ErrDeclined) && out.To.Agent != "":
		return c.shared.Request(ctx, out)
	case errors.Is(err, ephemeral.ErrDeclined), errors.Is(err, ephemeral.ErrClosed):
		err = fmt.Errorf("%w: that is this node, and no other window answers on channel %q", ephemeral.ErrUnreachable, c.tag)
	}
	return m, err
}

// checkDirect fails for a payload that is too large for one recipient.
func (s *Server) checkDirect(what string, size int) error {
	if limit := s.node.Limits().DirectBytes; size > limit {
		return fmt.Errorf("%w: %s is %d bytes, limit %d", ephemeral.ErrTooLarge, what, size, limit)
	}
	return nil
}
