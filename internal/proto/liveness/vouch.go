package liveness

import (
	"slices"
	"time"
)

// audit decides whose promises count. A promise names watchers, and counts only
// while one of them is online, and a chain of such names leads from its author to
// a client that this one hears from first-hand. Otherwise nobody who would miss
// the author could say so: it may be a replay of someone long gone, or have been
// behind a client that left. Its ladder then runs as if it had promised nothing.
type audit struct {
	auditAt    time.Duration
	brokenAt   time.Duration // when a chain may first have broken since the last audit
	departures map[key]bool  // since the last audit
	auditedAt  time.Duration
}

func newAudit() audit {
	return audit{auditAt: Never, brokenAt: Never, departures: map[key]bool{}, auditedAt: longAgo}
}

// vouched reports whether a client's promise counts.
func (m *Machine[S]) vouched(client key) bool {
	e := m.entries[client]
	return e != nil && e.rung == Online && e.promise > 0 && e.unvouchedSince == Never
}

// departed notes that a client, which may be this one, has stopped watching
// others, even if it is back at once.
func (m *Machine[S]) departed(client key) {
	m.departures[client] = true
	m.auditSoon()
}

// auditSoon notes that a chain may have broken. Those who lost their last named
// watcher are first given a heartbeat to name others.
func (m *Machine[S]) auditSoon() {
	t := m.config.Timings
	m.brokenAt = min(m.brokenAt, m.now)
	m.auditAt = min(m.auditAt, m.now+t.Heartbeat+t.unit())
}

func (m *Machine[S]) advanceAudit() {
	if m.due(&m.auditAt) {
		brokenAt, departures := m.brokenAt, m.departures
		m.brokenAt, m.departures = Never, map[key]bool{}
		m.resumeWatches(departures, brokenAt)
		m.traceChains(brokenAt)
	}
}

// resumeWatches takes back the clients whose promises name this one, and that it
// had left to watchers who have now departed. The room still relies on that name.
func (m *Machine[S]) resumeWatches(departures map[key]bool, since time.Duration) {
	if !m.partnering() {
		return
	}
	departed := func(client key) bool { return departures[client] }
	for _, e := range slices.Clone(m.agenda) {
		if e.rung == Online && slices.Contains(e.watchers, m.self) && slices.ContainsFunc(e.watchers, departed) {
			m.watch(e, since)
		}
	}
}

// recheckVouching looks for the chains that could not be seen when a beat came,
// because their other links had yet to arrive.
func (m *Machine[S]) recheckVouching() {
	if m.now-m.auditedAt >= m.config.Timings.unit()/2 {
		m.traceChains(Never)
	}
}

// traceChains vouches for every client that a chain leads to. Those that have
// lost theirs are unvouched from brokenAt, which may be Never.
func (m *Machine[S]) traceChains(brokenAt time.Duration) {
	m.auditedAt = m.now
	entries := slices.Clone(m.agenda)
	chains, self := m.chains(), len(entries)
	for _, n := range m.anchorChains(chains, self) {
		m.anchor(n)
	}
	for i, e := range entries {
		since := Never
		if !chains.together(i, self) {
			since = min(e.unvouchedSince, max(brokenAt, e.heardAt))
		}
		if e.promise > 0 && !e.doubted() && since != e.unvouchedSince {
			e.unvouchedSince = since
			m.place(e, nil)
		}
	}
}

// chains groups the entries, by their places in the agenda, and after them this
// client, which is with those that pulse it.
func (m *Machine[S]) chains() groups {
	self := len(m.agenda)
	chains, backed := newGroups(self+1), make([]bool, self)
	for i, e := range m.agenda {
		backed[i] = e.rung == Online && (e.promise == 0 || slices.ContainsFunc(e.watchers, m.canWatch))
	}
	for i, e := range m.agenda {
		for _, client := range e.watchers {
			if w := m.entries[client]; w != nil && w.pulses && backed[i] && backed[w.index] {
				chains.join(i, w.index)
			}
		}
		if e.watched && e.rung == Online && m.now-e.pulsedAt < m.ladderOf(e).doubtAfter() {
			chains.join(i, self)
		}
	}
	return chains
}

// canWatch reports whether a client, which may be this one, is there to watch others.
func (m *Machine[S]) canWatch(client key) bool {
	if client == m.self {
		return m.partnering()
	}
	e := m.entries[client]
	return e != nil && e.rung == Online && e.pulses
}

// mayHaveHealed reports whether enough clients are silent to have been a part of
// the room with partners of its own.
func (m *Machine[S]) mayHaveHealed() bool {
	silent := 0
	for _, e := range m.agenda {
		if e.rung != Online {
			silent++
		}
	}
	return silent > wantPartners
}

// groups is a disjoint-set forest: each element holds the index of its parent.
type groups []int

func newGroups(size int) groups {
	g := make(groups, size)
	for i := range g {
		g[i] = i
	}
	return g
}

func (g groups) root(i int) int {
	for g[i] != i {
		g[i] = g[g[i]]
		i = g[i]
	}
	return i
}

// join reports whether i and j were apart.
func (g groups) join(i, j int) bool {
	i, j = g.root(i), g.root(j)
	g[i] = j
	return i != j
}

func (g groups) together(i, j int) bool { return g.root(i) == g.root(j) }
