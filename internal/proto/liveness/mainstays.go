package liveness

import "slices"

// mainstays has the links kept that spare the room a broadcast. A client beats again
// when it has lost every watcher that its promise names, and each join sheds several
// links. So one of those watchers, which either end can tell from the beat, is its
// mainstay. Keeping them all would let partnerships pile up, since only the end of
// its link ends one.
type mainstays struct {
	env       *env
	own       *own
	roster    *roster
	neighbors *neighbors

	outdated bool
	changes  batch[Keep]
}

// reviewSoon has the links looked over in the next [Machine.Advance].
func (ms *mainstays) reviewSoon() { ms.outdated = true }

func (ms *mainstays) advance() {
	if !ms.outdated {
		return
	}
	ms.outdated = false
	ours := ms.among(ms.own.watchers)
	for _, n := range ms.neighbors.all {
		e := ms.roster.online(n.key)
		kept := n.partner && !n.leaf && (n.key == ours || e != nil && ms.among(e.watchers) == ms.env.self)
		if kept != n.kept {
			n.kept = kept
			ms.changes.add(Keep{n.id, kept})
		}
	}
}

// arrange puts last the watcher that the fewest others rest on, since a client can
// keep only so many links.
func (ms *mainstays) arrange(watchers []key) []key {
	if len(watchers) < 2 {
		return watchers
	}
	var burdens [maxWatchers]int
	for _, e := range ms.roster.agenda {
		if n := len(e.watchers); n > 0 && !e.leaf() {
			if i := slices.Index(watchers, e.watchers[n-1]); i >= 0 {
				burdens[i]++
			}
		}
	}
	last := len(watchers) - 1
	lightest := last
	for i := range last {
		if burdens[i] < burdens[lightest] {
			lightest = i
		}
	}
	watchers[lightest], watchers[last] = watchers[last], watchers[lightest]
	return watchers
}

// among returns the last of a beat's watchers that is still there, or zero. The first
// is often the inviter, which cannot keep everyone.
func (ms *mainstays) among(watchers []key) key {
	for _, client := range slices.Backward(watchers) {
		if client == ms.env.self || ms.roster.takesPartners(client) {
			return client
		}
	}
	return 0
}
