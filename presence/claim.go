package presence

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/presencenode/presence-node/ephemeral"
)

// A Claim is a wish to be the one client that holds a key, such as the right to
// process a job. It is advisory: connected peers agree on one holder, but during
// a partition each side may have its own, and one yields on healing. Its methods
// are safe for concurrent use.
type Claim struct {
	room *Room
	key  string

	// Guarded by room.mu.
	held     bool
	losses   int
	released bool
	changed  chan struct{} // closed and replaced when any of those changes
}

// Claim queues for key, and returns without waiting for it. A free key is held
// about a second later, once rivals have had time to speak. A newcomer does not
// displace a holder, who keeps the key until it releases it, leaves, turns
// invisible or goes offline. Of two holders, one that has slept or lost every link
// yields to one that has not. Several claims on one key in one room hold it in
// turn. It fails with [ephemeral.ErrUnsupported] if senders can be forged, and with
// [ephemeral.ErrForbidden] for a viewer.
func (r *Room) Claim(key string) (*Claim, error) {
	if key == "" || !utf8.ValidString(key) {
		return nil, fmt.Errorf("%w claim key %.80q: want UTF-8 text, not empty", ephemeral.ErrInvalid, key)
	}
	if err := ephemeral.Plan(ephemeral.Requirements{AuthenticatedSender: true}, r.scope.Capabilities()).Err(); err != nil {
		return nil, err
	}
	if !r.seat.MayClaim() {
		return nil, r.seat.Forbidden(r.codec.uri, "claim")
	}
	c := &Claim{room: r, key: key, changed: make(chan struct{})}
	err := r.write(func(time.Duration) error {
		r.claims[key] = append(r.claims[key], c)
		if err := r.checkRoom(r.machine.State()); err != nil {
			r.release(c)
			return err
		}
		r.machine.Claim(key)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Held reports whether the claim holds its key now.
func (c *Claim) Held() bool {
	c.room.mu.Lock()
	defer c.room.mu.Unlock()
	return c.held
}

// Watch yields true when the claim gains its key, at once if it holds it
// already, and false when it loses it. The two alternate, and a slow reader is
// still told of a loss that has been made good. It ends with ctx, or after the
// claim is released.
func (c *Claim) Watch(ctx context.Context) iter.Seq[bool] {
	return func(yield func(bool) bool) {
		told, toldLosses := false, 0
		for ctx.Err() == nil {
			c.room.mu.Lock()
			held, losses, released, changed := c.held, c.losses, c.released, c.changed
			c.room.mu.Unlock()
			if told && losses != toldLosses || !told && held {
				if told, toldLosses = !told, losses; !yield(told) {
					return
				}
				continue
			}
			if released {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

// Release gives up the key, or the place in its queue. Leaving or closing the
// room does the same. Later calls do nothing.
func (c *Claim) Release() {
	_ = c.room.write(func(time.Duration) error { // a closed room has released it
		c.room.release(c)
		return nil
	})
}

// The methods below need the room's lock.

// release passes the key, or the place in its queue, to the room's next claim on it.
func (r *Room) release(c *Claim) {
	if c.released {
		return
	}
	c.set(false, true)
	queue := slices.DeleteFunc(r.claims[c.key], func(other *Claim) bool { return other == c })
	if len(queue) == 0 {
		delete(r.claims, c.key)
		r.machine.Release(c.key)
		return
	}
	r.claims[c.key] = queue
	queue[0].set(r.machine.Holds(c.key), false)
}

func (r *Room) releaseAll() {
	for _, queue := range r.claims {
		for _, c := range queue {
			c.set(false, true)
		}
	}
	clear(r.claims)
}

func (c *Claim) set(held, released bool) {
	if held == c.held && released == c.released {
		return
	}
	if c.held && !held {
		c.losses++
	}
	c.held, c.released = held, released
	close(c.changed)
	c.changed = make(chan struct{})
}
