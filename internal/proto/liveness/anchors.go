package liveness

import (
	"cmp"
	"slices"
)

// anchors finds and watches the neighbors at which a chain of watchers starts, when
// none of this client's partners is on that chain. A link alone makes no anchor, and
// neither does an answer to a poll: a client that has turned invisible, or has
// restarted as an observer, keeps its links and answers on them. An anchor has shown
// that it is visible, and is watched for as long as it goes on showing that.
type anchors struct {
	env       *env
	out       *outbox
	roster    *roster
	neighbors *neighbors
	partners  *partners
}

// attach joins to self each chain that has such a neighbor, which becomes an
// anchor. It asks the neighbors on the remaining chains to show themselves.
func (a *anchors) attach(chains groups, self int) {
	candidates := a.neighbors.appendMatching(nil, func(n *neighbor) bool {
		e := a.roster.online(n.key)
		return e != nil && e.promise > 0 && !e.leaf() && !n.leaf
	})
	slices.SortStableFunc(candidates, func(x, y *neighbor) int { return cmp.Compare(y.shownAt, x.shownAt) })
	var found []*neighbor
	for _, n := range candidates {
		e := a.roster.entries[n.key]
		shown, joined := a.roster.recent(n.key, n.shownAt), chains.together(e.index, self)
		switch {
		case shown && joined:
			n.anchor = false // and the next time that it shows itself ends the watch
		case shown:
			chains.join(e.index, self)
			found = append(found, n)
		case !joined && !e.doubted():
			a.askToShow(n)
		}
	}
	for _, n := range found { // only now, since a watch changes the entries' indexes
		a.add(n)
	}
}

// add keeps n under watch: as a partner if this client takes any, and otherwise
// by polls.
func (a *anchors) add(n *neighbor) {
	n.anchor = true
	a.partners.watch(a.roster.entries[n.key], n.shownAt+a.env.timings.Heartbeat)
}

// askToShow asks a neighbor for its own record, which it has only while visible.
func (a *anchors) askToShow(n *neighbor) { a.out.tellItem(n, clock{}.item(n.key)) }

// answeredPoll takes a digest as proof that its sender is visible if it equals
// ours, since the sender is then in its own roster.
func (a *anchors) answeredPoll(n *neighbor, digest uint64) {
	switch e := a.roster.online(n.key); {
	case e == nil:
	case e.shown && digest == a.roster.digest():
		a.showedItself(n)
	case e.watched && !n.partner:
		a.askToShow(n)
	}
}

// showedItself takes a neighbor's own word that it is visible.
func (a *anchors) showedItself(n *neighbor) {
	n.shownAt = a.env.now
	e := a.roster.entries[n.key]
	if e == nil || !e.watched || a.partners.enabled() {
		return
	}
	e.watched = n.anchor
	// An anchor's silence counts from the next poll, so that it is never doubted
	// here before its partners would.
	e.watchedAt = a.env.now + a.env.timings.Heartbeat
	a.roster.place(e)
}

// leftItselfOut takes a neighbor's complete summary that has no item for the
// neighbor, which is how an invisible client lists the room.
func (a *anchors) leftItselfOut(n *neighbor) {
	if e := a.roster.entries[n.key]; e != nil && e.believed() && !e.watched {
		a.partners.watch(e, a.env.now)
		a.askToShow(n)
	}
}
