package presence

import (
	"fmt"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/session"
)

// State returns a copy of what the client has written.
func (r *Room) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.machine.State().clone()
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
			expiredMeanwhile := has(before.Activities, a.key()) && !has(r.machine.State().Activities, a.key())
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
	r.writing.Lock()
	defer r.writing.Unlock()
	return r.write(func(now time.Duration) error {
		s := r.machine.State()
		s.Activities = put(slices.Clone(s.Activities), a)
		if err := r.adopt(s); err != nil {
			return err
		}
		r.machine.ExpireActivity(now, a.key(), ttl)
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
		r.machine.ReportFocused()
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
		r.machine.ReportInput(now, awayAfter)
		return nil
	})
}

func has(activities []Activity, key session.ActivityKey) bool {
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
	r.machine.Write(s)
	r.reviewPointers()
	return nil
}

// checkRoom fails unless s fits beside the claims at their largest, so that
// nothing that changes by itself can take the document past its limit.
func (r *Room) checkRoom(s State) error {
	s.Availability = Away
	var largest []session.Bid
	for key := range r.claims {
		largest = append(largest, session.Bid{Key: key, Number: session.MaxCounter})
	}
	_, err := r.codec.encode(s, session.MaxCounter, claimsOf(largest))
	return err
}
