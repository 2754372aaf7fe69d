package presence

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/liveness"
)

const typingTTL = 5 * time.Second

// self is everything from which a client's document is made.
type self struct {
	state   State // checked, and replaced rather than written to
	entered bool
	rank    uint64
	expiry  map[activityKey]time.Duration // of activities with a time to live
	awayAt  time.Duration                 // when input is too long ago, or never
	away    bool                          // whether awayAt has passed
	shown   []byte                        // the document, or nil while unseen
}

func (s *self) visible() bool { return s.entered && s.state.Availability != Invisible }

// State returns a copy of what the client has written.
func (r *Room) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.self.state.clone()
}

// Update has change edit a copy of the client's state, and publishes the result
// as one change. An update that is refused, with [ephemeral.ErrInvalid] or
// [ephemeral.ErrTooLarge], changes nothing, and one that peers could not tell
// from the last sends nothing. It does not wait for the network. The function
// may read the room, but not write to it. The Custom that it gets is never nil.
func (r *Room) Update(change func(*State)) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	before := r.State()
	s := before.clone()
	if s.Custom == nil {
		s.Custom = map[string]any{}
	}
	change(&s)
	return r.write(func(time.Duration) error {
		s.Activities = slices.DeleteFunc(slices.Clone(s.Activities), func(a Activity) bool {
			expiredMeanwhile := has(before.Activities, a.key()) && !has(r.self.state.Activities, a.key())
			return expiredMeanwhile
		})
		return r.adopt(s)
	})
}

// Check returns the error with which Update would refuse s, and changes nothing.
// It lets one change go to several rooms or to none.
func (r *Room) Check(s State) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.check(s)
	return err
}

// SetFocus moves the client. The zero Focus here means the dataset itself.
func (r *Room) SetFocus(f Focus) error {
	if f.DatasetURI == "" {
		f.DatasetURI = r.codec.uri
	}
	return r.Update(func(s *State) { s.Focus = f })
}

// SetAvailability declares the client available, busy, away or invisible.
func (r *Room) SetAvailability(a Availability) error {
	return r.Update(func(s *State) { s.Availability = a })
}

// SetActivity adds a, or replaces the activity with its type and id. It clears
// itself after ttl; zero means 5s for [ActivityTyping] and never for the rest.
// Setting it again unchanged renews it and sends nothing, so call it on every
// keystroke.
func (r *Room) SetActivity(a Activity, ttl time.Duration) error {
	if ttl < 0 {
		return fmt.Errorf("%w time to live %v: it is negative", ephemeral.ErrInvalid, ttl)
	}
	if ttl == 0 && a.Type == ActivityTyping {
		ttl = typingTTL
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	return r.write(func(now time.Duration) error {
		s := r.self.state
		s.Activities = put(slices.Clone(s.Activities), a)
		if err := r.adopt(s); err != nil {
			return err
		}
		delete(r.self.expiry, a.key())
		if ttl > 0 {
			r.self.expiry[a.key()] = after(now, ttl)
		}
		return nil
	})
}

// ClearActivity removes the activity with a type and id, or with an empty id
// every activity of the type. Clearing what is not there succeeds.
func (r *Room) ClearActivity(activityType, id string) error {
	return r.Update(func(s *State) {
		s.Activities = slices.DeleteFunc(s.Activities, func(a Activity) bool {
			return a.Type == activityType && (id == "" || a.ID == id)
		})
	})
}

// ReportFocused reports that the client's window has gained the user's attention, so
// that it leads its agent's other clients unless one of them is pinned.
func (r *Room) ReportFocused() error {
	return r.write(func(time.Duration) error {
		rank := r.self.rank
		for _, p := range r.view.peers {
			if p.Agent == r.id.Agent && !p.Self {
				rank = max(rank, above(p.Rank))
			}
		}
		r.self.rank = max(rank, 1)
		return nil
	})
}

// ReportInput reports that the user typed or moved. If no further report comes
// within awayAfter, an [Available] client shows as [Away] until the next; no
// other availability is overridden, and [Room.State] keeps what was chosen. A
// report sends nothing unless it ends such a spell. Zero turns auto-away off.
func (r *Room) ReportInput(awayAfter time.Duration) error {
	if awayAfter < 0 {
		return fmt.Errorf("%w time until away %v: it is negative", ephemeral.ErrInvalid, awayAfter)
	}
	return r.write(func(now time.Duration) error {
		r.self.away, r.self.awayAt = false, liveness.Never
		if awayAfter > 0 {
			r.self.awayAt = after(now, awayAfter)
		}
		return nil
	})
}

// after adds without overflow.
func after(now, d time.Duration) time.Duration { return now + min(d, liveness.Never-now) }

func has(activities []Activity, key activityKey) bool {
	return slices.ContainsFunc(activities, func(a Activity) bool { return a.key() == key })
}

// The methods below need r.mu.

// check returns s in canonical form.
func (r *Room) check(s State) (State, error) {
	s, err := r.codec.check(s)
	if err == nil {
		err = r.checkRoom(s)
	}
	return s, err
}

// adopt makes s the client's state if it is valid.
func (r *Room) adopt(s State) error {
	s, err := r.check(s)
	if err != nil {
		return err
	}
	r.self.state = s
	maps.DeleteFunc(r.self.expiry, func(key activityKey, _ time.Duration) bool { return !has(s.Activities, key) })
	return nil
}

// checkRoom fails unless s fits beside the claims at their largest, so that
// nothing that changes by itself can take the document past its limit.
func (r *Room) checkRoom(s State) error {
	s.Availability = Away
	_, err := r.codec.encode(s, maxCounter, r.claims.largest())
	return err
}

// age applies the timers that are due, and reports whether any was.
func (s *self) age(now time.Duration) (changed bool) {
	for key, at := range s.expiry {
		if at <= now {
			delete(s.expiry, key)
			s.state.Activities = slices.DeleteFunc(slices.Clone(s.state.Activities), func(a Activity) bool { return a.key() == key })
			changed = true
		}
	}
	if s.awayAt <= now {
		s.away, s.awayAt, changed = true, liveness.Never, true
	}
	return changed
}

func (s *self) wakeAt() time.Duration {
	at := s.awayAt
	for _, expiry := range s.expiry {
		at = min(at, expiry)
	}
	return at
}

// show hands the client's document to the protocol and to its own roster.
func (r *Room) show(now time.Duration) {
	r.conceal(!r.self.visible())
	var doc []byte
	if s := r.self.state; r.self.visible() {
		if r.self.away && s.Availability == Available {
			s.Availability = Away
		}
		doc, _ = r.codec.encode(s, r.self.rank, r.claims.activities()) // see checkRoom
	}
	if bytes.Equal(doc, r.self.shown) {
		return
	}
	r.self.shown = doc
	var p Peer
	if doc == nil {
		r.sayGoodbye(now)
		p = r.view.peers[r.id.Client].at(Offline)
		p.Reason = ReasonLeft
	} else {
		r.machine.Publish(now, doc)
		p, _ = r.codec.decode(doc)
		p = p.at(Online)
	}
	p.Agent, p.Client, p.Self = r.id.Agent, r.id.Client, true
	r.put(p)
}
