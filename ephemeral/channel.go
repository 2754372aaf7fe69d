package ephemeral

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"
)

// ChannelOptions shape what this client sends on a channel. The zero value
// sends every payload.
type ChannelOptions struct {
	// Coalesce is for values where the last write wins, such as cursors: behind
	// the send in flight only the latest value of each key waits. The last is
	// always sent, and a receiver never gets an older value after a newer one.
	Coalesce bool
	// MinInterval is the least time between sends; the first goes at once and
	// the last after the interval. It implies Coalesce.
	MinInterval time.Duration
}

// A Channel carries the payloads of one tag in one dataset. Its methods are
// safe for concurrent use.
type Channel struct {
	scope  *Scope
	shared *sharedChannel
	once   sync.Once
	done   chan struct{}
}

// Publish broadcasts payload to the other members, best effort, and returns once
// it is handed to the network. It waits up to 2 s for a first neighbor, then
// fails with [ErrUnreachable]. To send many payloads quickly, use [Channel.Post].
func (c *Channel) Publish(ctx context.Context, payload []byte) error {
	_, err := c.postAndWait(ctx, Outgoing{Payload: payload})
	return err
}

// Send delivers payload to one client, or to each client of an agent that has
// this tag open, and returns how many acknowledged it. It fails with
// [ErrUnreachable] if none did, and never falls back to broadcast.
func (c *Channel) Send(ctx context.Context, to Recipient, payload []byte) (delivered int, err error) {
	if to == (Recipient{}) {
		_, err := to.check()
		return 0, err
	}
	return c.postAndWait(ctx, Outgoing{Payload: payload, To: to})
}

func (c *Channel) postAndWait(ctx context.Context, out Outgoing) (int, error) {
	receipt, err := c.Post(ctx, out)
	if err != nil {
		return 0, err
	}
	return receipt.Wait(ctx)
}

// Post queues a payload and returns without waiting for the network. Payloads
// for one recipient, or for everyone on one tag, go out in the order posted, and
// those that queue behind a send in flight travel together. While the queue is
// full Post waits, and fails with [ErrBusy] if ctx ends first.
func (c *Channel) Post(ctx context.Context, out Outgoing) (*Receipt, error) {
	select {
	case <-c.done:
		return nil, c.closedError()
	default:
	}
	scope := c.scope.shared
	if !c.shared.opts.Coalesce {
		out.Key = ""
	}
	if err := scope.mux.limits.checkItem(Item{Key: out.Key, Payload: out.Payload}); err != nil {
		return nil, err
	}
	direct := out.To != Recipient{}
	if out.Anonymous && (direct || !reserved(c.shared.tag)) {
		return nil, fmt.Errorf("%w: only a broadcast on a tag that starts with $ can be anonymous", ErrInvalid)
	}
	if direct {
		err := Plan(Requirements{Unicast: UnicastEmulated}, scope.mux.Capabilities()).Err()
		if err != nil {
			return nil, err
		}
		if out.To, err = out.To.check(); err != nil {
			return nil, err
		}
	}
	out.Payload = bytes.Clone(out.Payload)
	return scope.outbox.post(ctx, c.shared, out)
}

// Flush returns once everything posted on this tag so far has left the machine.
// It fails if any of it that was still queued could not be sent.
func (c *Channel) Flush(ctx context.Context) error {
	scope := c.scope.shared
	for _, receipt := range scope.outbox.unsent(c.shared.tag) {
		if _, err := receipt.Wait(ctx); err != nil {
			return err
		}
	}
	return scope.transport.Flush(ctx)
}

// Close ends the channel's subscriptions and refuses further payloads; those
// already queued are still sent. Later calls do nothing.
func (c *Channel) Close() {
	c.once.Do(func() {
		c.scope.mu.Lock()
		delete(c.scope.channels, c.shared.tag)
		c.scope.shared.releaseChannel(c.shared)
		c.scope.mu.Unlock()
		close(c.done)
		c.shared.unsubscribe(func(s *Subscription) bool { return s.channel == c })
	})
}

func (c *Channel) closedError() error {
	return fmt.Errorf("channel %q is %w", c.shared.tag, ErrClosed)
}
