package liveness

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
)

// A neighbor is a client, seen or unseen, to which there is a direct link.
type neighbor struct {
	id     identity.ClientID
	key    key
	toldAt time.Duration // when it last sent anything directly

	// partner is true while it is pulsed, which began at partnerAt.
	partner   bool
	partnerAt time.Duration
	pulsedAt  time.Duration // when it last pulsed as a partner
	lateAt    time.Duration // when its next pulse or answer is overdue
	soundedAt time.Duration // when it was polled because a partner was late

	anchor  bool          // whether a chain of watchers starts at it
	shownAt time.Duration // when it last showed first-hand that it is visible

	account
}

// speaks reports whether the neighbor takes part in the direct protocol. A plain
// peer need not, and a member may not be running presence at all.
func (n *neighbor) speaks() bool { return n.toldAt != longAgo }

func (m *Machine[S]) neighbor(id identity.ClientID) *neighbor {
	for _, n := range m.neighbors {
		if n.id == id {
			return n
		}
	}
	return nil
}

// Linked takes a new neighbor, or a new link to one.
func (m *Machine[S]) Linked(now time.Duration, id identity.ClientID) {
	m.now = now
	first := len(m.neighbors) == 0
	n := m.neighbor(id)
	if n == nil {
		n = &neighbor{id: id, key: keyOf(id), toldAt: longAgo, pulsedAt: longAgo, lateAt: Never, soundedAt: longAgo, shownAt: longAgo}
		n.account, _ = m.former.Peek(n.key)
		m.neighbors = append(m.neighbors, n)
	}
	// One that links too often gets no summary. It catches up when digests differ.
	welcome := !m.config.Neighbors || m.serveSummary(n)
	if first {
		m.withState = m.state != nil
		if m.withState && welcome {
			m.beat() // at once, so that the summary below has this client in it
		} else {
			m.beatSoon(0)
		}
		m.cutOffAt = Never
		m.greet()
	}
	if !m.config.Neighbors {
		return
	}
	m.pulseAt = min(m.pulseAt, now+m.config.Timings.Heartbeat)
	if !welcome {
		return
	}
	m.tellSummary(n)
	m.chooseAt = now
	if e := m.entries[n.key]; e != nil && e.rung != Online && !m.adopting() && m.mayHaveHealed() {
		m.bridge = n
	}
}

// Shed takes the end of a link that was one too many. Both ends are still in the
// room, and each finds other partners.
func (m *Machine[S]) Shed(now time.Duration, id identity.ClientID) {
	m.now = now
	if n := m.neighbor(id); n != nil {
		m.part(n)
		m.unlink(n)
	}
}

// Unlinked takes the end of a link for any other reason. The neighbor may be
// dead, or beyond a cut, so it is watched until it beats.
func (m *Machine[S]) Unlinked(now time.Duration, id identity.ClientID) {
	m.now = now
	n := m.neighbor(id)
	if n == nil {
		return
	}
	m.unlink(n)
	if e := m.entries[n.key]; e != nil {
		m.watch(e, now)
	}
}

func (m *Machine[S]) unlink(n *neighbor) {
	m.neighbors = slices.DeleteFunc(m.neighbors, func(other *neighbor) bool { return other == n })
	if m.bridge == n {
		m.bridge = nil
	}
	m.chooseAt = m.now
	m.loseAnchor(n)
	m.askOthers(n)
	m.former.Add(n.key, n.account)
	if len(m.neighbors) == 0 {
		m.cutOffAt = min(m.cutOffAt, m.now+m.config.Timings.doubtAfter())
		m.pulseAt, m.greetedAt, m.adoptUntil = Never, Never, Never
	}
}
