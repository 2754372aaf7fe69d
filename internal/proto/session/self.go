package session

import (
	"bytes"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// self is everything from which a client's document is made, except its bids.
type self[S any] struct {
	state        S // replaced rather than written to
	availability Availability
	entered      bool
	unseated     bool // whether its seat in an owned room has ended
	rank         uint64
	expiry       Expiry[ActivityKey]
	autoAway     AutoAway
	away         bool

	changed bool   // whether the document may no longer be the one shown
	shown   []byte // nil while unseen
}

func (s *self[S]) visible() bool { return s.entered && !s.unseated && s.availability != Invisible }

func (s *self[S]) wakeAt(now time.Duration) time.Duration {
	return min(s.expiry.WakeAt(), s.autoAway.WakeAt(now))
}

// State returns what the user has written, less the activities that have ended.
// Do not write to it.
func (m *Machine[S, P]) State() S { return m.self.state }

// Write replaces the client's state with a valid one, which it keeps. Activities
// that stay in it keep their time to live.
func (m *Machine[S, P]) Write(state S) {
	m.self.state = state
	m.self.availability = m.codec.Availability(state)
	m.self.changed = true
	activities := m.codec.Activities(state)
	m.self.expiry.Forget(func(a ActivityKey) bool { return !slices.Contains(activities, a) })
}

// ExpireActivity has an activity of the state end ttl from now, in place of any
// earlier time. Zero means what it does to [TimeToLive].
func (m *Machine[S, P]) ExpireActivity(now time.Duration, activity ActivityKey, ttl time.Duration) {
	m.self.expiry.Set(now, activity, TimeToLive(activity.Type, ttl))
}

// ReportInput takes a key or a move; see [AutoAway.Input].
func (m *Machine[S, P]) ReportInput(now, awayAfter time.Duration) {
	m.self.autoAway.Input(now, awayAfter)
}

// ReportFocused ranks the client above its agent's others.
func (m *Machine[S, P]) ReportFocused() {
	rank := max(m.self.rank, 1)
	for _, sibling := range m.siblingRanks {
		rank = max(rank, above(sibling))
	}
	m.self.rank = rank
	m.self.changed = true
}

// Enter makes an observing client present.
func (m *Machine[S, P]) Enter() {
	m.self.entered = true
	m.self.changed = true
}

// Leave has the client only observe. It ends its activities and releases its keys.
func (m *Machine[S, P]) Leave() {
	state := m.self.state
	for _, activity := range m.codec.Activities(state) {
		state = m.codec.Without(state, activity)
	}
	m.Write(state)
	m.claims.releaseAll()
	m.self.entered = false
}

// Claim queues for a key, unless the client has already, or is a viewer.
func (m *Machine[S, P]) Claim(key string) {
	if m.seat.MayClaim() {
		m.claims.add(key)
	}
}

// Release gives up a key, or the place in its queue.
func (m *Machine[S, P]) Release(key string) {
	m.claims.remove(key)
	m.self.changed = true
}

// Holds reports whether the client holds a key.
func (m *Machine[S, P]) Holds(key string) bool {
	own := m.claims.find(key)
	return own != nil && own.Held
}

func (m *Machine[S, P]) observeRank(from ephemeral.Sender, peer *P) {
	if from.Agent != m.id.Agent {
		delete(m.siblingRanks, from.Client)
		return
	}
	if m.siblingRanks == nil {
		m.siblingRanks = map[identity.ClientID]uint64{}
	}
	m.siblingRanks[from.Client] = m.codec.Rank(peer)
}

// age ends the activities that are due, and turns auto-away on or off.
func (m *Machine[S, P]) age() {
	s := &m.self
	for _, activity := range s.expiry.Advance(m.now) {
		s.state = m.codec.Without(s.state, activity)
		s.changed = true
	}
	if away := s.autoAway.Away(m.now, s.availability); away != s.away {
		s.away = away
		s.changed = true
	}
}

// show hands the client's document to the protocol and to its own roster.
func (m *Machine[S, P]) show() {
	if !m.self.visible() {
		m.hide()
		return
	}
	document := m.codec.Encode(m.self.state, Extras{Away: m.self.away, Rank: m.self.rank, Bids: m.claims.bids()})
	if bytes.Equal(document, m.self.shown) {
		return
	}
	m.self.shown = document
	m.liveness.Publish(m.now, document)
	peer, _ := m.codec.Decode(document) // it accepts whatever Encode returns
	m.out.Events = append(m.out.Events, liveness.Event[P]{From: m.id, Seat: m.seat, State: &peer, Rung: liveness.Online})
}

// hide ends the client's presence, and says bye if the room had heard of it.
func (m *Machine[S, P]) hide() {
	if m.self.shown == nil {
		return
	}
	m.self.shown = nil
	if bye, owed := m.liveness.Bye(m.now); owed && !m.self.unseated {
		m.out.Floods = append(m.out.Floods, Flood{Record: bye, Farewell: true})
	}
	m.out.Events = append(m.out.Events, liveness.Event[P]{
		From: m.id, Seat: m.seat, Rung: liveness.Offline, Left: !m.self.unseated, Removed: m.self.unseated,
	})
}
