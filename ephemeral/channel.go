package ephemeral

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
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
	// the last after the interval. It implies Coalesce. A retained value goes
	// sooner when its key is new or cleared, or a latecomer asks.
	MinInterval time.Duration
	// Hidden keeps the channel from answering for the agent while the client is
	// invisible, so that nobody can test for a person by sending to them. It
	// still hears broadcasts, and messages to the client's id, but takes no
	// request, and its retained values are withdrawn. It never
	// conflicts: a tag answers while any of its channels is not hidden.
	Hidden bool
}

// A Channel carries the payloads of one tag in one dataset. Its methods are
// safe for concurrent use.
type Channel struct {
	scope  *Scope
	shared *sharedChannel
	id     channelID
	once   sync.Once
	done   chan struct{}
	// checked is the latest valid recipient, since checking one decodes its id.
	checked atomic.Pointer[Recipient]

	mu         sync.Mutex
	abandoned  []*Receipt // of Publish calls that did not wait
	unreported error      // the first failure among them since the last Flush
	values     []*Values
}

// A channelID names one of a scope's channels.
type channelID struct {
	tag    string
	hidden bool
}

// Publish broadcasts payload to the other members, best effort.
//
// While the scope is connected and sending works, it returns as soon as the
// payload is queued, so it can be called from a tight loop; a failure after that
// is reported by [Channel.Flush]. Otherwise, as in an empty room, it waits for the
// outcome: up to 2 s for a first neighbor, and then [ErrUnreachable]. An event
// handler, which must not wait, calls [Channel.Post].
func (c *Channel) Publish(ctx context.Context, payload []byte) error {
	healthy := c.scope.Status().State == Connected && !c.shared.failures.failing()
	receipt, err := c.Post(ctx, Outgoing{Payload: payload})
	if err != nil {
		return err
	}
	if healthy {
		c.abandon(receipt)
		return nil
	}
	_, err = receipt.Wait(ctx)
	return err
}

// abandon keeps a receipt that nobody waits for, until its outcome is known.
func (c *Channel) abandon(receipt *Receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.abandoned); n == 0 || c.abandoned[n-1] != receipt {
		c.settle()
		c.abandoned = append(c.abandoned, receipt)
	}
}

// settle drops the abandoned receipts that are done, noting a failure. It needs c.mu.
func (c *Channel) settle() {
	for len(c.abandoned) > 0 && c.abandoned[0].settled() {
		c.unreported = cmp.Or(c.unreported, c.abandoned[0].err)
		c.abandoned = c.abandoned[1:]
	}
}

// Send delivers payload to one client, or to each client of an agent that has
// this tag open, and returns how many acknowledged it. It fails with
// [ErrUnreachable] if none did, and never falls back to broadcast.
//
// A payload past [Limits.PayloadBytes] goes in pieces, which hold up no other tag. It is
// given up when ctx ends, or after 30 s without progress. To follow it, use [Channel.Post].
func (c *Channel) Send(ctx context.Context, to Recipient, payload []byte) (delivered int, err error) {
	if to == (Recipient{}) {
		_, err := to.check()
		return 0, err
	}
	out, err := c.prepare(Outgoing{Payload: payload, To: to}, false)
	if err != nil {
		return 0, err
	}
	return c.scope.shared.outbox.postAndWait(ctx, c.shared, out)
}

// Post queues a payload and returns without waiting for the network. Payloads
// for one recipient, or for everyone on one tag, go out in the order posted, and
// those that queue behind a send in flight travel together. While the queue is
// full Post waits, and fails with [ErrBusy] if ctx ends first.
func (c *Channel) Post(ctx context.Context, out Outgoing) (*Receipt, error) {
	out, err := c.prepare(out, false)
	if err != nil {
		return nil, err
	}
	outbox := c.scope.shared.outbox
	return outbox.post(ctx, c.shared, out, outbox.start)
}

// prepare checks out, and returns it as it is to be queued.
func (c *Channel) prepare(out Outgoing, retained bool) (Outgoing, error) {
	if err := c.maySend(); err != nil {
		return out, err
	}
	scope := c.scope.shared
	if !c.shared.opts.Coalesce && !retained {
		out.Key = ""
	}
	limits, direct := scope.mux.limits, out.To != Recipient{}
	if direct && scope.caller != nil {
		limits.PayloadBytes = limits.DirectBytes
	}
	if err := limits.checkItem(Item{Key: out.Key, Payload: out.Payload}); err != nil {
		return out, err
	}
	if out.Anonymous && (direct || !reserved(c.shared.tag)) {
		return out, fmt.Errorf("%w: only a broadcast on a tag that starts with $ can be anonymous", ErrInvalid)
	}
	if direct {
		err := Plan(Requirements{Unicast: UnicastEmulated}, scope.mux.Capabilities()).Err()
		if err != nil {
			return out, err
		}
		if out.To, err = c.checkRecipient(out.To); err != nil {
			return out, err
		}
	}
	out.Payload = bytes.Clone(out.Payload)
	return out, nil
}

func (c *Channel) maySend() error {
	if c.isClosed() {
		return c.closedError()
	}
	if permits := c.scope.shared.permits; permits != nil {
		return permits(c.shared.tag)
	}
	return nil
}

func (c *Channel) checkRecipient(to Recipient) (Recipient, error) {
	if last := c.checked.Load(); last != nil && *last == to {
		return to, nil
	}
	valid, err := to.check()
	if err == nil {
		c.checked.Store(&valid)
	}
	return valid, err
}

// Flush returns once everything posted on this tag so far has left the machine.
// It fails if any of it that was still queued could not be sent, or if a payload
// was lost since the last Flush after its Publish had returned.
func (c *Channel) Flush(ctx context.Context) error {
	scope := c.scope.shared
	var failure error
	for _, receipt := range scope.outbox.unsent(c.shared.tag) {
		_, err := receipt.Wait(ctx)
		failure = cmp.Or(failure, err)
	}
	c.mu.Lock()
	c.settle()
	failure, c.unreported = cmp.Or(c.unreported, failure), nil
	c.mu.Unlock()
	if failure != nil {
		return failure
	}
	return scope.transport.Flush(ctx)
}

// Close ends the channel's subscriptions, withdraws its retained values and refuses
// further payloads; those already queued are still sent. Later calls do nothing.
func (c *Channel) Close() {
	c.once.Do(func() {
		c.scope.mu.Lock()
		delete(c.scope.channels, c.id)
		c.scope.shared.releaseChannel(c.shared, c.id.hidden)
		c.scope.mu.Unlock()
		close(c.done)
		c.scope.shared.retention.unsubscribe(c.shared, func(s *Subscription) bool { return s.channel == c })
		c.mu.Lock()
		values := c.values
		c.mu.Unlock()
		for _, v := range values {
			v.Close()
		}
	})
}

func (c *Channel) isClosed() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *Channel) closedError() error {
	return fmt.Errorf("channel %q is %w", c.shared.tag, ErrClosed)
}
