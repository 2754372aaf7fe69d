package liveness

import "time"

// With [Config] Leaf a machine plays a browser tab, so that simulations can put leaves
// among nodes. No Go node is one.
//
// A tab's link often stalls, and that must not make the room beat. So it leaves doubts to
// the nodes, and what it concludes from silence stays private: it claims to hold nothing of
// that client, and takes the record back from a neighbor that does not doubt it.

// raiseAsLeaf tells the room only of a promise that no chain leads to, which nobody else may
// have reason to doubt, and only while the room is heard.
func (d *doubts) raiseAsLeaf(e *entry) {
	heard := func(n *neighbor) bool { return !n.leaf && d.env.since(n.toldAt) < d.env.timings.pulseFreshFor() }
	public := e.unvouchedSince != Never && d.partners.neighbors.any(heard)
	d.endPromise(e, e.silentSince())
	if e.doubtedPrivately = !public; public {
		d.unsent[e.key] = true
		d.sendAt = min(d.sendAt, d.env.now+d.pickDelay(e))
	}
}

// doubtAllAsLeaf stands in for a roll call.
func (d *doubts) doubtAllAsLeaf(since time.Duration) {
	for _, e := range d.roster.snapshot() {
		if e.believed() {
			d.endPromiseUnlessCrossed(e, since)
			e.doubtedPrivately = e.doubted()
		}
	}
}
