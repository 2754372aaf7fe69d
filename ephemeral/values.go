package ephemeral

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/retained"
)

// Values are what one part of a program, such as a window, has at rest on a channel: its
// latest payload for each key. Its methods are safe for concurrent use.
type Values struct {
	channel *Channel
	holder  *retained.Holder
	closed  bool // guarded by retention.mu
}

// Retain returns a new, empty set of values. Each is broadcast when it is set, and given
// to whoever calls [Subscription.Recall] later, until it is cleared or the set, the channel
// or the client goes. On a Hidden channel they are withdrawn while the client is invisible.
//
// All of a client's values on one tag must fit in one payload, counting 16 bytes more for
// each, and 16 for the whole. Of two sets that have one key the later counts, for as long as it lasts.
func (c *Channel) Retain() *Values {
	v := &Values{channel: c, holder: &retained.Holder{Tag: c.shared.tag, Hidden: c.id.hidden}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = append(c.values, v)
	return v
}

// Set makes payload the value of key, and queues its broadcast as [Channel.Post] does. It
// succeeds in an empty room too. A broadcast that fails is made up for later.
func (v *Values) Set(ctx context.Context, key string, payload []byte) error {
	c := v.channel
	out, err := c.prepare(Outgoing{Key: key, Payload: payload}, true)
	if err != nil {
		return err
	}
	r, outbox, id := c.scope.shared.retention, c.scope.shared.outbox, laneID{tag: c.shared.tag}
	if err := outbox.awaitRoom(ctx, id, c.shared); err != nil {
		return err
	}
	r.turn(func(now time.Duration) {
		if v.closed || c.isClosed() {
			err = fmt.Errorf("the values of %q are %w", c.shared.tag, ErrClosed)
			return
		}
		broadcast, tooLarge := r.machine.Set(now, v.holder, key, out.Payload)
		if tooLarge != nil {
			err = fmt.Errorf("%w: %w", ErrTooLarge, tooLarge)
		} else if broadcast {
			outbox.force(id, c.shared, out)
		}
	})
	return err
}

// Clear withdraws the value of key. Clearing what is not there does nothing.
func (v *Values) Clear(key string) {
	r := v.channel.scope.shared.retention
	r.turn(func(now time.Duration) { r.machine.Clear(now, v.holder, key) })
}

// Close withdraws every value, and refuses further ones. Later calls do nothing.
func (v *Values) Close() {
	c := v.channel
	r := c.scope.shared.retention
	r.turn(func(now time.Duration) {
		v.closed = true
		r.machine.Release(now, v.holder)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = slices.DeleteFunc(slices.Clone(c.values), func(other *Values) bool { return other == v })
}
