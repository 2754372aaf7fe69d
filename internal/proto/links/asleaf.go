package links

import (
	"slices"
	"time"
)

// A machine that announces [Leaf] plays a browser tab, so that simulations can put leaves
// among nodes. No Go node is one. It does not meet other leaves, as tabs do at a relay.

// LeafLinks is how many nodes a leaf links to.
const LeafLinks = 3

// IsLeaf reports whether this client is one, and so must forward no broadcast.
func (m *Machine) IsLeaf() bool { return m.config.Features&Leaf != 0 }

// wantLinks returns how many links this client dials for.
func (m *Machine) wantLinks() int {
	if m.IsLeaf() {
		return LeafLinks
	}
	return MinLinks
}

// shedAsLeaf leaves its newest links at once, since no node needs it.
func (m *Machine) shedAsLeaf(now time.Duration) {
	for _, l := range slices.Backward(m.neighbors) {
		if l.keeper(now) && m.keepers(now) > LeafLinks {
			m.dismiss(now, l, Goodbye{Reason: Surplus})
		}
	}
}

// introduceAsLeaf names a new neighbor to the others. They may be in parts of the room that
// only this client knows of, and it carries nothing between them.
func (m *Machine) introduceAsLeaf(newcomer *Link) {
	for _, l := range m.neighbors {
		if l != newcomer && l.forwards() && newcomer.forwards() {
			m.send(l, Frame{Kind: PeersFrame, Peers: []Peer{newcomer.contact.Peer}})
		}
	}
}
