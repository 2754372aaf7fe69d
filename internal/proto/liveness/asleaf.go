package liveness

import (
	"slices"
	"time"
)

// With [Config] Leaf a machine plays a browser tab, so that simulations can put leaves
// among nodes. No Go node is one.
//
// A tab's link often stalls, and that must not make the room beat. So it leaves doubts to
// the nodes, and what it concludes from silence stays private: it claims to hold nothing of
// that client, and takes the record back from a neighbor that does not doubt it.

// raiseAsLeaf tells nobody.
func (d *doubts) raiseAsLeaf(e *entry) { e.doubtedPrivately = d.endPromise(e, e.silentSince()) }

// doubtAllAsLeaf stands in for a roll call.
func (d *doubts) doubtAllAsLeaf(since time.Duration) {
	for _, e := range d.roster.snapshot() {
		if e.believed() {
			d.endPromiseUnlessCrossed(e, since)
			e.doubtedPrivately = e.doubted()
		}
	}
}

// trustNeighbors counts the silence of a client that no chain leads to only from when a
// node last had the same roster, since that node does its own vouching.
func (v *vouching) trustNeighbors(e *entry) {
	if e.rung == Online && e.unvouchedSince < v.agreedAt && slices.ContainsFunc(e.watchers, v.roster.takesPartners) {
		e.unvouchedSince = v.agreedAt
	}
}

// forgotten reports whether a watcher has restarted since e named it. A node leaves that to
// the watcher, which gets the beat from some neighbor. But a leaf may be the last to hold it.
func (v *vouching) forgotten(e, watcher *entry) bool {
	return v.env.leaf && e.heardAt < watcher.restartedAt
}
