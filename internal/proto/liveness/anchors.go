package liveness

import (
	"cmp"
	"slices"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// An anchor is a neighbor at which a chain of watchers starts, when none of this
// client's partners is on that chain. A link alone makes no anchor, and neither
// does an answer to a poll: a client that has turned invisible, or has restarted
// as an observer, keeps its links and answers on them. An anchor has shown that it
// is visible, and is watched for as long as it goes on showing that.

// anchorChains joins to self each chain that has such a neighbor, and returns
// those neighbors. It asks the neighbors on the remaining chains to show themselves.
func (m *Machine[S]) anchorChains(chains groups, self int) (anchors []*neighbor) {
	candidates := slices.DeleteFunc(slices.Clone(m.neighbors), func(n *neighbor) bool {
		e := m.entries[n.key]
		return e == nil || e.rung != Online || e.promise == 0
	})
	slices.SortStableFunc(candidates, func(a, b *neighbor) int { return cmp.Compare(b.shownAt, a.shownAt) })
	for _, n := range candidates {
		switch e := m.entries[n.key]; {
		case !m.recent(n, n.shownAt):
			if !chains.together(e.index, self) && !e.doubted() {
				m.askToShow(n)
			}
		case chains.join(e.index, self):
			anchors = append(anchors, n)
		default:
			n.anchor = false // and the next time that it shows itself ends the watch
		}
	}
	return anchors
}

// anchor keeps n under watch: as a partner if this client takes any, and
// otherwise by polls.
func (m *Machine[S]) anchor(n *neighbor) {
	n.anchor = true
	if m.partnering() {
		m.bridge, m.chooseAt = n, m.now
	}
	m.watch(m.entries[n.key], n.shownAt+m.config.Timings.Heartbeat)
}

// loseAnchor has another found, if n was one.
func (m *Machine[S]) loseAnchor(n *neighbor) {
	if n.anchor {
		n.anchor = false
		m.auditSoon()
	}
}

// askToShow asks a neighbor for its own record, which it has only while visible.
func (m *Machine[S]) askToShow(n *neighbor) {
	m.tell(n, &pb.Note{Summary: &pb.Summary{Items: []*pb.Item{clock{}.item(n.key)}}})
}

// answeredPoll takes a digest as proof that its sender is visible if it equals
// ours, since the sender is then in its own roster.
func (m *Machine[S]) answeredPoll(n *neighbor, digest uint64) {
	switch e := m.entries[n.key]; {
	case e == nil || e.rung != Online:
	case e.shown && digest == m.rosterDigest():
		m.showed(n)
	case e.watched && !n.partner:
		m.askToShow(n)
	}
}

// showed takes a neighbor's own word that it is visible.
func (m *Machine[S]) showed(n *neighbor) {
	n.shownAt = m.now
	e := m.entries[n.key]
	if e == nil || !e.watched || m.partnering() {
		return
	}
	// An anchor's silence counts from the next poll, so that it is never doubted
	// here before its partners would.
	e.watched, e.watchedAt = n.anchor, m.now+m.config.Timings.Heartbeat
	m.place(e, nil)
}

// leftItselfOut takes a neighbor's complete summary that has no item for the
// neighbor, which is how an invisible client lists the room.
func (m *Machine[S]) leftItselfOut(n *neighbor) {
	if e := m.entries[n.key]; e != nil && e.promise > 0 && !e.doubted() && !e.watched {
		m.watch(e, m.now)
		m.askToShow(n)
	}
}
