package liveness

import (
	"slices"
	"time"
)

// vouching decides whose promises count. A promise names watchers, and counts only
// while one of them is online, and a chain of such names leads from its author to
// a client that this one hears from first-hand. Otherwise nobody who would miss
// the author could say so: it may be a replay of someone long gone, or have been
// behind a client that left. Its ladder then runs as if it had promised nothing.
type vouching struct {
	env        *env
	departures *departures
	roster     *roster
	partners   *partners
	anchors    *anchors

	tracedAt time.Duration
	agreedAt time.Duration // when a digest last equalled that of this client, if it is a leaf
}

// judgeBeat decides whether a fresh beat's promise counts, without tracing chains.
func (v *vouching) judgeBeat(e *entry, wasVouched bool) {
	e.unvouchedSince = Never
	if e.promise > 0 && !wasVouched && !v.partners.namedBy(e) && !slices.ContainsFunc(e.watchers, v.vouched) {
		e.unvouchedSince = v.env.now
	}
}

func (v *vouching) vouched(client key) bool {
	e := v.roster.entries[client]
	return e != nil && e.vouched()
}

// advance audits the promises, some time after a departure.
func (v *vouching) advance() {
	if v.env.due(&v.departures.auditAt) {
		departed, brokenAt := v.departures.take()
		v.resumeWatches(departed, brokenAt)
		v.traceChains(brokenAt)
		v.askStrandedLeaves()
	}
}

// askStrandedLeaves gets the record of each leaf neighbor whose watchers have all gone. It has
// named others by now. If that beat was missed, its pulses would keep this client from doubting
// it, and other leaves, which doubt nobody, would never see it vouched for.
func (v *vouching) askStrandedLeaves() {
	for _, n := range v.partners.neighbors.all {
		if !n.leaf {
			continue
		}
		if e := v.roster.online(n.key); e != nil && e.leaf() && !slices.ContainsFunc(e.watchers, v.canWatch) {
			v.anchors.askToShow(n)
		}
	}
}

// resumeWatches takes back the clients whose promises name this one, and that it
// had left to watchers who have now departed. The room still relies on that name.
func (v *vouching) resumeWatches(departed map[key]bool, since time.Duration) {
	if !v.partners.enabled() {
		return
	}
	hasDeparted := func(client key) bool { return departed[client] }
	for _, e := range v.roster.snapshot() {
		if e.rung == Online && slices.Contains(e.watchers, v.env.self) && slices.ContainsFunc(e.watchers, hasDeparted) {
			v.partners.watch(e, since)
		}
	}
}

// recheck looks for a chain to an unvouched client. It may have been hidden when
// the beat came, because its other links had yet to arrive.
func (v *vouching) recheck(e *entry) {
	if e.unvouchedSince != Never && !e.doubted() && v.env.since(v.tracedAt) >= v.env.timings.retraceGap() {
		v.traceChains(Never)
	}
	if v.env.leaf {
		v.trustNeighbors(e)
	}
}

// traceChains vouches for every client that a chain leads to. Those that have
// lost theirs are unvouched from brokenAt, which may be Never.
func (v *vouching) traceChains(brokenAt time.Duration) {
	v.tracedAt = v.env.now
	entries := v.roster.snapshot()
	chains, self := v.chains(), len(entries)
	v.anchors.attach(chains, self)
	for i, e := range entries {
		e.chained = chains.together(i, self)
	}
	for _, e := range entries {
		since := Never
		if !e.chained && !v.upheld(e) {
			since = min(e.unvouchedSince, max(brokenAt, e.heardAt))
		}
		if e.believed() && since != e.unvouchedSince {
			e.unvouchedSince = since
			v.roster.place(e)
		}
	}
}

// chains groups the entries, by their places in the agenda, and after them this
// client, which is with those that pulse it. No chain leads through a leaf, which would
// pass on no doubt.
func (v *vouching) chains() groups {
	entries := v.roster.agenda
	self := len(entries)
	backed := make([]bool, len(entries))
	for i, e := range entries {
		backed[i] = e.rung == Online && (e.promise == 0 || slices.ContainsFunc(e.watchers, v.canWatch))
	}
	chains := newGroups(self + 1)
	for i, e := range entries {
		for _, client := range e.watchers {
			if w := v.roster.entries[client]; w != nil && w.pulses && !e.leaf() && backed[i] && backed[w.index] && !v.forgotten(e, w) {
				chains.join(i, w.index)
			}
		}
		if e.watched && e.rung == Online && v.roster.recent(e.key, e.pulsedAt) {
			chains.join(i, self)
		}
	}
	return chains
}

// upheld reports whether e is a leaf, with a watcher whose doubt of it would arrive: a chain
// leads to that one, or it promises nothing, so that its own beats show the way.
func (v *vouching) upheld(e *entry) bool {
	return e.leaf() && slices.ContainsFunc(e.watchers, func(client key) bool {
		w := v.roster.online(client)
		return w != nil && w.pulses && (w.chained || w.promise == 0) && !v.forgotten(e, w)
	})
}

// canWatch reports whether a client, which may be this one, is there to watch others.
func (v *vouching) canWatch(client key) bool {
	if client == v.env.self {
		return v.partners.enabled()
	}
	return v.roster.takesPartners(client)
}
