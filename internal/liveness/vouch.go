package liveness

import (
	"slices"
	"time"
)

// audit decides whose promises count. A promise names watchers, and counts only
// while a chain of such names leads from its author to this client or one of
// its neighbors. Otherwise nobody who would miss the author could say so: it may
// be a replay of someone long gone, or have been behind a client that left. Its
// ladder then runs as if it had promised nothing.
type audit struct {
	auditAt    time.Duration
	departedAt time.Duration // the first departure since the last audit
	auditedAt  time.Duration
}

func newAudit() audit { return audit{auditAt: Never, departedAt: Never, auditedAt: longAgo} }

// vouched reports whether a client's promise counts.
func (m *Machine[S]) vouched(client key) bool {
	e := m.entries[client]
	return e != nil && e.rung == Online && e.promise > 0 && e.unvouchedSince == Never
}

// departed notes that a chain may have broken. Those who lost their last named
// watcher are first given a heartbeat to name others.
func (m *Machine[S]) departed() {
	t := m.config.Timings
	m.departedAt = min(m.departedAt, m.now)
	m.auditAt = min(m.auditAt, m.now+t.Heartbeat+t.unit())
}

func (m *Machine[S]) advanceAudit() {
	if m.due(&m.auditAt) {
		m.traceChains(m.departedAt)
		m.departedAt = Never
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
	groups := newGroups(len(entries) + 1)
	self := len(entries)
	for i, e := range entries {
		for _, client := range e.watchers {
			if w := m.entries[client]; w != nil && w.rung == Online && e.rung == Online {
				groups.join(i, w.index)
			}
		}
		if e.watched && e.rung == Online {
			groups.join(i, self)
		}
	}
	for _, n := range m.neighbors {
		if e := m.entries[n.key]; e != nil && e.rung == Online && groups.join(e.index, self) && e.promise > 0 && m.partnering() {
			m.bridge, m.chooseAt = n, m.now
		}
	}
	for i, e := range entries {
		since := Never
		if groups.root(i) != groups.root(self) {
			since = min(e.unvouchedSince, max(brokenAt, e.heardAt))
		}
		if e.promise > 0 && !e.doubted() && since != e.unvouchedSince {
			e.unvouchedSince = since
			m.place(e, nil)
		}
	}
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
