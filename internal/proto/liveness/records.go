package liveness

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// Identities are free, so each neighbor may introduce only so many: 1,024 at
// once, and then 50 a second.
const (
	newcomerCost  = 20 * time.Millisecond
	newcomerBurst = 1024 * newcomerCost
)

// hearsay is how a record came, and what its bearer says about it.
type hearsay struct {
	via *neighbor // nil if it is not a neighbor
	// passedOn is true unless the record was broadcast just now.
	passedOn bool
	// age is how long ago the bearer heard it, and silence is zero unless the
	// bearer doubts its author.
	age, silence time.Duration
}

// accept applies a beat or a bye, and reports whether it was news. Nothing is
// changed until all of it has been checked.
func (m *Machine[S]) accept(r overlay.Record, frame *pb.Frame, h hearsay) bool {
	client := keyOf(r.From.Client)
	e := m.entries[client]
	switch {
	case client == m.self:
		return false
	case r.From.Agent == "":
		m.config.Dropped("anonymous", nil)
		return false
	case e != nil && e.from.Client != r.From.Client:
		m.config.Dropped("key-collision", nil)
		return false
	}
	fresh := m.fresh(client, clockOf(r), h)
	if frame.GetBye() != nil && fresh {
		return m.acceptBye(r, client, h)
	}
	beat := frame.GetBeat()
	if beat == nil {
		return false
	}

	body, full := beat.GetBody().(*pb.Beat_State)
	stateHash := beat.GetStateHash()
	if full {
		stateHash = hash(body.State)
	}
	// A late beat is no sign of life, but may hold the state that a later one stood for.
	if !fresh && (!full || e == nil || !e.lacking() || stateHash != e.wantHash) {
		return false
	}
	var state *S
	if full && (e == nil || e.state == nil || e.stateHash != stateHash || e.from != r.From) {
		decoded, err := m.config.Decode(body.State)
		if err != nil {
			m.config.Dropped("invalid-state", err)
			return false
		}
		state = &decoded
	}
	if e == nil {
		if !m.admit(h.via) || !m.makeRoom() {
			return false
		}
		e = m.add(client)
		e.from = r.From
		m.graves.Remove(client)
	}

	if full {
		e.from, e.state, e.stateHash, e.stateClock, e.stateBeat = r.From, body.State, stateHash, clockOf(r), r.Raw
	}
	if fresh {
		if e.pulses && (r.Epoch != e.clock.epoch || !beat.GetPulses()) {
			m.departed(client) // it has restarted, and forgotten whom it watched
		}
		e.clock, e.latest, e.wantHash = clockOf(r), r.Raw, stateHash
		m.refresh(e, beat, h)
	}
	if e.lacking() {
		m.miss(client)
	} else {
		delete(m.missing, client)
	}
	m.place(e, state)
	return true
}

// fresh reports whether a record is later than all that is held of its author.
// A client that was cut off also takes a neighbor's word for one that it has.
func (m *Machine[S]) fresh(client key, c clock, h hearsay) bool {
	held := m.latestClock(client)
	return c.after(held) || c == held && h.passedOn && h.silence == 0 && m.readopts(client)
}

func (m *Machine[S]) latestClock(client key) clock {
	if e := m.entries[client]; e != nil {
		return e.clock
	}
	g, _ := m.graves.Peek(client)
	return g.clock
}

// refresh takes a fresh beat as a sign of life.
func (m *Machine[S]) refresh(e *entry, beat *pb.Beat, h hearsay) {
	// Whatever a bearer says, the author is left time to answer before it drops a rung.
	earliest, wasVouched := longAgo, e.rung == Online && e.unvouchedSince == Never && e.promise > 0
	if e.shown {
		earliest = min(e.silentSince(), m.now-m.ladderOf(e).doubtAfter())
	}
	e.heartbeat, e.promise = fromMillis(beat.GetHeartbeatMs()), fromMillis(beat.GetPromiseMs())
	e.watchers, e.pulses = beat.GetWatchers(), beat.GetPulses()
	e.heardAt = max(m.now-h.age, earliest-e.promise)

	e.doubtedSince = Never
	m.settleDoubt(e.key)
	if h.silence > 0 && e.promise > 0 {
		e.doubtedSince = max(m.now-h.silence, earliest)
	}
	// A beat from before a partnership ended still names it, but no pulse will come.
	named := m.partnering() && slices.Contains(e.watchers, m.self) && e.heardAt > e.partedAt+m.ladderOf(e).unit()
	m.rewatch(e, named)
	e.unvouchedSince = Never
	if e.promise > 0 && !wasVouched && !named && !slices.ContainsFunc(e.watchers, m.vouched) {
		e.unvouchedSince = m.now
	}
}

func (m *Machine[S]) acceptBye(r overlay.Record, client key, h hearsay) bool {
	e := m.entries[client]
	if e == nil && !m.graves.Contains(client) && !m.admit(h.via) {
		return false
	}
	if e != nil && e.shown {
		m.out.Events = append(m.out.Events, Event[S]{From: e.from, Rung: Offline, Left: true})
		m.departed(client)
	}
	m.bury(client, grave{clock: clockOf(r), bye: r.Raw, left: true})
	if n := m.neighbor(r.From.Client); n != nil {
		m.part(n)
	}
	return true
}

// admit charges a client that has not been heard of to the neighbor that brings it.
func (m *Machine[S]) admit(via *neighbor) bool {
	return m.charge(&m.accountOf(via).newcomers, newcomerCost, newcomerBurst, "new-client-rate")
}

// makeRoom drops the entry that has been offline longest, if the table is full.
func (m *Machine[S]) makeRoom() bool {
	if len(m.entries) < m.config.Clients {
		return true
	}
	_, e, ok := m.offline.GetOldest()
	if ok {
		m.bury(e.key, grave{clock: e.clock})
	} else {
		m.config.Dropped("roster-full", nil)
	}
	return ok
}
