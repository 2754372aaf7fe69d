package links

import (
	"errors"
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// This file applies package admission to the links of an owned room.
//
// Every link is told every removal, once: those from before it if the digests in the two
// hellos differ, and later ones as they come. So a neighbor that forwards a removed
// member's message has the removal on its way already, and needs no reminder.

// dialsPastBarred is how many a client dials in place of a neighbor whose seat has ended.
const dialsPastBarred = 2

// The failures of a dial in an owned room.
var (
	ErrUnseated = errors.New("its seat has been removed or has expired")
	ErrExpired  = errors.New("it takes this seat for expired; check both clocks")
)

// seating is how the seats of a room stand.
type seating struct {
	// admission is nil if the room has no owner.
	admission *admission.Machine
	// ending says why this client's own seat has ended, once that has been acted on.
	ending string
	// nextExpiry is the first of its own seat and those of its links.
	nextExpiry time.Duration
	// removalsReceipted is the most removals that any neighbor has acknowledged, apart from
	// leaves, and removalsAtLeaf the same for those.
	removalsReceipted, removalsAtLeaf int
}

// SetClock says what the wall clock shows now. In an owned room each turn starts with it,
// so that a client that was stopped parts with expired seats before it answers anything.
func (m *Machine) SetClock(now time.Duration, wall time.Time) {
	jumped := m.admission.SetClock(now, wall)
	if jumped {
		m.emit(SeatsEnded, nil) // for those who have set timers by the old time
	}
	if jumped || now >= m.nextExpiry {
		m.reviewSeats(now)
		m.replan()
	}
}

// Roll returns who may be in an owned room, and otherwise nil. [SeatsEnded] follows a change.
func (m *Machine) Roll() *admission.Roll {
	if m.admission == nil {
		return nil
	}
	return m.admission.Roll()
}

// Unseated reports whether this client's own seat has ended. It then answers no hello.
func (m *Machine) Unseated() bool { return m.ending != "" }

// Refuses returns what to answer a peer in place of a hello, or nil if it may have one.
func (m *Machine) Refuses(now time.Duration, seat *admission.Seat) *admission.Refusal {
	if m.admission == nil {
		return nil
	}
	return m.admission.Refuses(now, seat)
}

// Refused takes a peer's answer that this client's seat has ended, and returns the failure
// of the dial. Only the owner's signature makes it so.
func (m *Machine) Refused(now time.Duration, refusal admission.Refusal) error {
	if refusal.Removal == nil {
		return ErrExpired
	}
	m.takeRemovals(now, nil, []admission.Removal{*refusal.Removal})
	return ErrDeclined
}

// Remove takes removals that have not come on a link, as from the owner's profile.
func (m *Machine) Remove(now time.Duration, removals ...admission.Removal) {
	m.takeRemovals(now, nil, removals)
}

// Vetting reports whether l waits for its peer's removals. The driver then reads frames for
// [Machine.Received], and does nothing else with the link.
func (l *Link) Vetting() bool { return l.stage == proved && l.introduction != nil }

// Barred reports whether l is ending because a seat has. Nothing more may be sent to its peer.
func (l *Link) Barred() bool { return l.barred }

// vet holds a link's first contacts back until both ends have the same removals.
func (m *Machine) vet(now time.Duration, l *Link, introduction []Peer) {
	if refusal := m.Refuses(now, l.Seat); refusal != nil {
		m.bar(now, l, refusal)
		return
	}
	roll, differs := m.Roll(), l.Hello.Removals != l.OwnRemovals
	if differs || roll.Digest() != l.OwnRemovals {
		m.send(l, Frame{Kind: RemovalsFrame, Removals: roll.Removals()})
	}
	if l.introduction = introduction; !differs {
		m.introduce(now, l)
	}
	m.replan() // for its expiry
}

func (m *Machine) introduce(now time.Duration, l *Link) {
	// A contact may have been barred since the list was made.
	peers := slices.DeleteFunc(l.introduction, func(p Peer) bool { return m.book.byID[p.ID] != nil && m.book.byID[p.ID].barred })
	l.introduction = nil
	m.send(l, Frame{Kind: PeersFrame, Peers: peers})
	m.limitLeaves(now, l)
}

// toldRemovals takes a frame of them, and reports whether it held a forgery.
func (m *Machine) toldRemovals(now time.Duration, l *Link, removals []admission.Removal) (forged bool) {
	forged = m.takeRemovals(now, l, removals)
	switch {
	case !l.Vetting():
	case forged:
		m.Ended(now, l)
	default:
		m.introduce(now, l)
	}
	return forged
}

// takeRemovals acts on those that are news, and passes them on to all links but from.
func (m *Machine) takeRemovals(now time.Duration, from *Link, removals []admission.Removal) (forged bool) {
	news, forged := m.admission.Take(removals)
	if len(news) == 0 {
		return forged
	}
	for _, l := range slices.Concat(m.neighbors, m.others) {
		if _, removed := m.Roll().RemovalOf(l.Seat.Seat); l != from && !removed {
			m.send(l, Frame{Kind: RemovalsFrame, Removals: news})
		}
	}
	m.emit(SeatsEnded, nil)
	m.reviewSeats(now)
	m.replan()
	return forged
}

// reviewSeats parts with those whose seats have ended, or with everyone if this client's
// has.
func (m *Machine) reviewSeats(now time.Duration) {
	if m.admission == nil {
		return
	}
	if ending := m.admission.Ending(now); ending != m.ending {
		m.ending = ending
		m.abandonDials()
		m.emit(SeatsEnded, nil)
	}
	least := m.admission.Remaining(now, m.Roll().Own())
	for _, l := range slices.Concat(m.neighbors, m.others) {
		if refusal := m.Refuses(now, l.Seat); refusal == nil {
			least = min(least, m.admission.Remaining(now, l.Seat))
		} else if !l.barred {
			m.bar(now, l, refusal)
		}
	}
	for _, c := range m.book.all {
		if c.seat != nil && c.link == nil && m.admission.Remaining(now, c.seat) == 0 {
			c.bar()
		}
	}
	m.nextExpiry = timing.After(now, least)
}

// bar ends a link at once. Its peer is sent the proof, if there is one, and a goodbye.
func (m *Machine) bar(now time.Duration, l *Link, refusal *admission.Refusal) {
	l.barred = true
	if refusal.Removal != nil {
		m.send(l, Frame{Kind: RemovalsFrame, Removals: []admission.Removal{*refusal.Removal}})
	}
	switch {
	case l.counts():
		m.neighbors, m.others = without(m.neighbors, l), append(m.others, l)
		m.stopCarrying(l)
		l.contact.link, l.contact.kept = nil, false
		if l.forwards() {
			m.book.rouse(now, m.Lonely())
			m.book.reachPast(now, l.Peer)
		}
		m.emit(Unlinked, l)
	case l.stage == proved:
		l.contact.linking--
	}
	if l.contact.link == nil { // or its client has come back on another seat
		l.contact.bar()
	}
	if l.stage < dismissed {
		m.sayGoodbye(now, l, Goodbye{Reason: Left})
	}
	m.emit(Barred, l)
	m.replan()
}

// reachPast dials the latest strangers that a neighbor has named, even with links enough.
// It may have been the only way to their part of the room, and cannot be dialled again.
func (b *book) reachPast(now time.Duration, barred identity.ClientID) {
	left := dialsPastBarred
	for _, c := range slices.Backward(b.all) {
		if left > 0 && c.introducer == barred && !c.met && !c.barred && c.err == nil {
			c.due = min(c.due, now)
			left--
		}
	}
}

// bar stops dialling c and naming it to others, until it shows another seat.
func (c *contact) bar() {
	c.seat, c.search = nil, notSought
	c.barred = true
}

// ConfirmRemovals reports whether a neighbor has acknowledged the roll as it was when it had
// so many removals, and if not asks those that have not been asked. [Progressed] follows.
// A leaf's word counts only if there is no other neighbor.
func (m *Machine) ConfirmRemovals(now time.Duration, count int) bool {
	lonely := m.Lonely()
	if m.removalsReceipted >= count || lonely && m.removalsAtLeaf >= count {
		return true
	}
	for _, l := range m.neighbors {
		if (lonely || l.forwards()) && !slices.ContainsFunc(l.sentPings, func(p sentPing) bool { return p.removals >= count }) {
			m.ping(now, l, 0, 0) // frames are read in order
			l.sentPings[len(l.sentPings)-1].removals = count
		}
	}
	return false
}

// receiptRemovals takes a pong that acknowledges so many.
func (m *Machine) receiptRemovals(l *Link, count int) {
	most := &m.removalsReceipted
	if l.Leaf() {
		most = &m.removalsAtLeaf
	}
	if count > *most {
		*most = count
		m.emit(Progressed, nil)
	}
}
