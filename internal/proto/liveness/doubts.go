package liveness

import (
	"slices"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// doubts is how a promise is ended. A doubt names clients and states no length
// of silence, so a liar can make them beat but cannot remove them.
type doubts struct {
	unsaid map[key]bool // raised here, and not yet broadcast by anyone
	sayAt  time.Duration

	// The doubts since the last roll call: those raised here, and the rest.
	raised, learned map[key]bool
	rollCallAt      time.Duration
	calledAt        time.Duration
}

func newDoubts() doubts {
	return doubts{
		unsaid: map[key]bool{}, sayAt: Never, raised: map[key]bool{}, learned: map[key]bool{},
		rollCallAt: Never, calledAt: longAgo,
	}
}

// doubt starts a client's ladder at since, or at its last sign of life if that
// is later, and reports whether that is news. Only a later beat undoes it.
func (m *Machine[S]) doubt(e *entry, since time.Duration) bool {
	if e.promise == 0 || e.doubted() {
		return false
	}
	e.doubtedSince = min(max(since, e.heardAt, e.pulsedAt), e.silentSince())
	m.place(e, nil)
	return true
}

func (m *Machine[S]) settleDoubt(client key) {
	delete(m.unsaid, client)
	delete(m.raised, client)
	delete(m.learned, client)
}

// sound polls the neighbors that do not pulse, when a partner is late. It may be
// the only partner beyond a cut, and then only they can show that more is lost.
func (m *Machine[S]) sound() {
	for _, n := range m.neighbors {
		if !m.watching(n) && n.speaks() && m.eligible(n) && n.soundedAt <= n.toldAt {
			n.soundedAt = m.now
			m.pulse(n, pb.Pulse_POLL)
		}
	}
}

// raiseDoubt doubts a client that has been silent for too long, and with it its
// other watchers and the neighbors that were sounded in vain: if they do not answer
// either, more than one client is lost.
func (m *Machine[S]) raiseDoubt(e *entry) {
	unit := m.config.Timings.unit()
	wait := m.backOff(unit)
	if e.watched {
		wait = m.upTo(unit * 3 / 10)
	}
	m.sayAt, m.chooseAt = min(m.sayAt, m.now+wait), m.now
	m.doubt(e, e.silentSince())
	m.unsaid[e.key], m.raised[e.key] = true, true
	others := slices.Clone(e.watchers)
	for _, n := range m.neighbors {
		if n.soundedAt > n.toldAt && m.now-n.soundedAt >= unit {
			others = append(others, n.key)
		}
	}
	for _, client := range others {
		if w := m.entries[client]; w != nil && !w.watched && m.doubt(w, m.now-m.ladderOf(w).doubtAfter()) {
			m.unsaid[client], m.raised[client] = true, true
		}
	}
}

func (m *Machine[S]) heardDoubt(clients []key) {
	t := m.config.Timings
	// A doubt so soon after a beat has crossed it.
	if (len(clients) == 0 || slices.Contains(clients, m.self)) && m.now-m.beatenAt >= t.unit()/2 {
		var delay time.Duration
		if len(clients) == 0 || len(clients) > maxWatchers {
			delay = m.upTo(m.spread())
		}
		m.beatSoon(delay)
	}
	// Roll calls that come together count as one, since each visits the whole roster.
	if together := t.unit() / 10; len(clients) == 0 && m.now-m.calledAt >= together {
		m.doubtAll(Never)
	}
	for _, client := range clients {
		delete(m.unsaid, client)
		if e := m.entries[client]; e != nil && m.doubtUnlessCrossed(e, Never) {
			m.learned[client] = true
		}
	}
}

// doubtUnlessCrossed takes a doubt at its usual length, or from since if earlier.
func (m *Machine[S]) doubtUnlessCrossed(e *entry, since time.Duration) bool {
	t := m.ladderOf(e)
	return m.now-e.heardAt >= t.unit() && m.doubt(e, min(since, m.now-t.doubtAfter()))
}

func (m *Machine[S]) doubtAll(since time.Duration) {
	m.calledAt, m.rollCallAt = m.now, Never
	clear(m.unsaid)
	clear(m.raised)
	clear(m.learned)
	for _, e := range slices.Clone(m.agenda) {
		m.doubtUnlessCrossed(e, since)
	}
}

// considerRollCall leaves time for neighbors to pass on answers that were missed.
func (m *Machine[S]) considerRollCall() {
	if t := m.config.Timings; m.rollCallAt == Never && m.severalLost() {
		m.rollCallAt = max(m.now+t.unit()/5, m.calledAt+2*t.Heartbeat) + m.upTo(t.unit()/5)
	}
}

// severalLost reports whether a doubt raised here and another have both gone
// unanswered lately. Watchers may then be lost too, with nobody left to speak up.
func (m *Machine[S]) severalLost() bool {
	own := m.countLost(m.raised, 2)
	return own == 2 || own == 1 && m.countLost(m.learned, 1) == 1
}

// countLost counts no further than enough, and forgets the old doubts that it passes.
func (m *Machine[S]) countLost(doubted map[key]bool, enough int) (lost int) {
	for client := range doubted {
		e := m.entries[client]
		t := m.ladderOf(e)
		switch unanswered := m.now - e.doubtedSince - t.doubtAfter(); {
		case unanswered > 2*t.Heartbeat+t.unit():
			delete(doubted, client)
		case unanswered >= t.unit():
			if lost++; lost == enough {
				return lost
			}
		}
	}
	return lost
}

func (m *Machine[S]) advanceDoubts() {
	if m.due(&m.sayAt) && len(m.unsaid) > 0 {
		if clients := namesOf(m.unsaid); clients == nil {
			m.rollCall(Never)
		} else {
			m.flood(&pb.Frame{Kind: &pb.Frame_Doubt{Doubt: &pb.Doubt{Clients: clients}}})
			clear(m.unsaid)
		}
	}
	if m.due(&m.rollCallAt) && m.severalLost() {
		m.rollCall(Never)
	}
}

// rollCall doubts everyone, this client included.
func (m *Machine[S]) rollCall(since time.Duration) {
	m.flood(&pb.Frame{Kind: &pb.Frame_Doubt{Doubt: &pb.Doubt{}}})
	m.doubtAll(since)
	m.beatSoon(m.upTo(m.spread()))
}

// cutOff ends every promise, since no neighbor has been heard from since then.
func (m *Machine[S]) cutOff(since time.Duration) {
	if slices.ContainsFunc(m.agenda, func(e *entry) bool { return e.promise > 0 && !e.doubted() }) {
		m.rollCall(since)
	}
}
