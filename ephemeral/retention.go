package ephemeral

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/retained"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// An author is what a [Message] says of its sender.
type author struct {
	from   Sender
	member *Member
}

// retention drives the retained values of one dataset. Its lock is held until what the
// machine asks for is queued, which keeps that in order with ordinary broadcasts. It is
// taken before the locks of the outbox, the scope, a channel and a subscription.
type retention struct {
	scope *sharedScope
	start time.Time
	// announcements and asks stand for the protocol's tags in the outbox.
	announcements, asks *sharedChannel

	mu      sync.Mutex
	machine *retained.Machine[author]
	readers map[string][]*Subscription // by tag
	timer   *time.Timer                // nil until it is first needed
	timerAt time.Duration
	closed  bool
}

func newRetention(s *sharedScope) *retention {
	limits := s.mux.limits
	channel := func(tag string) *sharedChannel {
		ch := newSharedChannel(s, tag, ChannelOptions{Coalesce: true})
		ch.failures.log = slog.New(slog.DiscardHandler) // the protocol makes up for them
		return ch
	}
	return &retention{
		scope: s, start: time.Now(), timerAt: timing.Never, readers: map[string][]*Subscription{},
		announcements: channel(retained.AnnounceTag), asks: channel(retained.AskTag),
		machine: retained.New[author](retained.Config{
			Self: s.mux.Self().Client, Seed: rand.Uint64(), Dropped: func(reason string) { s.mux.drops.Add(reason, 1) },
			PayloadBytes: limits.PayloadBytes, KeyBytes: limits.TagBytes, HeldBytes: limits.QueueBytes,
		}),
	}
}

func isRetention(tag string) bool { return tag == retained.AnnounceTag || tag == retained.AskTag }

// turn calls act with the lock, and then does what the machine asks for.
func (r *retention) turn(act func(now time.Duration)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Since(r.start)
	act(now)
	effects := r.machine.Advance(now)
	if r.closed {
		return
	}
	for _, note := range effects.Announcements {
		r.scope.outbox.interject(note.Tag, r.announcements, Item{Key: note.Tag, Payload: note.Payload}, manner{})
	}
	for _, note := range effects.Asks {
		r.scope.outbox.interject(retained.AskTag, r.asks, Item{Key: note.Tag, Payload: note.Payload}, manner{anonymous: true})
	}
	for _, change := range effects.Changes {
		for _, sub := range r.readers[change.Tag] {
			sub.pushChange(change)
		}
	}
	switch at := r.machine.WakeAt(); {
	case at == r.timerAt:
	case r.timer == nil:
		r.timer, r.timerAt = time.AfterFunc(at-now, r.wake), at
	default:
		r.timer.Reset(at - now)
		r.timerAt = at
	}
}

func (r *retention) wake() { r.turn(func(time.Duration) { r.timerAt = timing.LongAgo }) }

// close queues the last announcements, before the outbox is drained.
func (r *retention) close() {
	r.turn(r.machine.Hurry)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.timer != nil {
		r.timer.Stop()
	}
}

// followScope tells the machine how the scope is now, since changes can come in any order.
func (r *retention) followScope() {
	r.turn(func(now time.Duration) {
		status, _ := r.scope.status.get()
		r.machine.SetConcealed(now, r.scope.isConcealed())
		r.machine.SetConnected(now, status.State == Connected)
	})
}

func originOf(d Delivery) retained.Origin[author] {
	return retained.Origin[author]{Client: d.From.Client, Clock: retained.Clock{Epoch: d.Epoch, Seq: d.Seq}, Author: author{d.From, d.Member}}
}

// receive takes a broadcast on one of the protocol's tags.
func (r *retention) receive(d Delivery) {
	r.turn(func(now time.Duration) {
		taken := map[string]bool{} // an honest batch has each tag once
		for _, item := range slices.Backward(d.Batch.Items) {
			if taken[item.Key] {
				continue
			}
			if taken[item.Key] = true; d.Batch.Tag == retained.AskTag {
				r.machine.Asked(now, item.Key, item.Payload)
			} else if d.From.Agent != "" {
				r.machine.Announced(now, originOf(d), item.Key, item.Payload)
			}
		}
	})
}

// deliver hands retained values, as they are broadcast, to a channel's subscriptions.
func (r *retention) deliver(ch *sharedChannel, d Delivery) {
	r.turn(func(now time.Duration) {
		ch.deliver(d, func(items []Item) []Item {
			return slices.DeleteFunc(slices.Clone(items), func(item Item) bool {
				return !r.machine.Heard(now, originOf(d), ch.tag, item.Key, item.Payload, d.Batch.Coalesce)
			})
		})
	})
}

// Recall has the subscription also get the values that others retain on its channel; see
// [Channel.Retain]. Those at rest come within moments, and
// each one's end as a message that is Cleared. Calling it again repeats those at rest.
func (s *Subscription) Recall() {
	ch := s.channel.shared
	r := ch.scope.retention
	r.turn(func(now time.Duration) {
		if !ch.startRecalling(s) {
			return
		}
		if !slices.Contains(r.readers[ch.tag], s) {
			r.readers[ch.tag] = append(r.readers[ch.tag], s)
		}
		r.machine.Follow(now, ch.tag)
		for _, change := range r.machine.AtRest(ch.tag) {
			s.pushChange(change)
		}
	})
}

// unsubscribe ends the subscriptions of a channel that match.
func (r *retention) unsubscribe(ch *sharedChannel, match func(*Subscription) bool) {
	r.turn(func(time.Duration) {
		ch.unsubscribe(match)
		if r.readers[ch.tag] = slices.DeleteFunc(r.readers[ch.tag], match); len(r.readers[ch.tag]) == 0 {
			delete(r.readers, ch.tag)
			r.machine.Unfollow(ch.tag)
		}
	})
}

// SetOnline tells the scope that a roster shows another client online, in the run that has
// an epoch, or with zero that it no longer does. That client's retained values then last for
// as long as it is, with no signs of life of their own. Package presence calls it by itself.
func (s *Scope) SetOnline(client identity.ClientID, epoch uint64) {
	r := s.shared.retention
	r.turn(func(now time.Duration) {
		if epoch == 0 {
			r.machine.SetMissing(now, client)
		} else {
			r.machine.SetOnline(now, client, epoch)
		}
	})
}

// CatchUp asks for the retained values again, after the client may have missed broadcasts with
// no change of status. Package presence calls it by itself when the process has slept.
func (s *Scope) CatchUp() { s.shared.retention.turn(s.shared.retention.machine.CatchUp) }
