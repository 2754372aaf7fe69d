package links

import (
	"errors"
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// A leaf, such as a browser tab, forwards nothing. It is a neighbor like any other to
// those who send, but its link holds no room together: it counts towards no number in
// plan.go, and the leaf is not named to others or looked for.

const (
	// MaxLeaves is how many a client takes, beside its other links.
	MaxLeaves = 64
	// maxIdleLeaves is how many with no link stay in the book, so that one is not dialled
	// again each time that it is listed. The oldest give way.
	maxIdleLeaves = 64
)

// ErrFull is the failure of a link to a leaf for which there is no place.
var ErrFull = errors.New("there is no place for another leaf")

// Leaf reports whether the peer of l is one.
func (l *Link) Leaf() bool { return l.Hello.Features&Leaf != 0 }

// TurnedAway reports whether l is ending with [Full]. The driver then takes it no further.
func (l *Link) TurnedAway() bool { return l.turnedAway }

func (l *Link) forwards() bool { return !l.Leaf() }

// holdsPlace reports whether l is a leaf's, from when it has been let in until it ends.
func (l *Link) holdsPlace() bool { return l.Leaf() && l.stage < dismissed && !l.Vetting() }

// Lonely reports whether no neighbor forwards, so that the rest of the room is out of reach.
func (m *Machine) Lonely() bool { return !slices.ContainsFunc(m.neighbors, (*Link).forwards) }

// HasLeaf reports whether a client is a leaf that has been let in, ready or not.
func (m *Machine) HasLeaf(client identity.ClientID) bool {
	its := func(l *Link) bool { return l.Peer == client && l.holdsPlace() }
	return slices.ContainsFunc(m.neighbors, its) || slices.ContainsFunc(m.others, its)
}

// fullLinks counts the neighbors that are no leaves.
func (m *Machine) fullLinks() int { return count(m.neighbors, (*Link).forwards) }

// placeFor reports whether the other leaves leave a place for a client.
func (m *Machine) placeFor(client identity.ClientID) bool {
	anothers := func(l *Link) bool { return l.Peer != client && l.holdsPlace() }
	return count(m.neighbors, anothers)+count(m.others, anothers) < MaxLeaves
}

// limitLeaves turns l away if it is one too many. That is done before it is ready, so that
// the leaf never takes it for a link.
func (m *Machine) limitLeaves(now time.Duration, l *Link) {
	if l.Leaf() && !m.leaving && !m.placeFor(l.Peer) {
		m.config.Dropped("leaf-limit")
		l.turnedAway = true
		m.dismiss(now, l, Goodbye{Reason: Full, Limit: MaxLeaves})
	}
}

// learnLeaf takes a peer from [ListedLeaf] or [FoundLeaf].
func (m *Machine) learnLeaf(now time.Duration, from Source, p Peer) {
	c := m.book.byID[p.ID]
	switch {
	case c == nil:
		c = m.book.add(p.ID)
	case !c.leaf && (c.link != nil || c.linking > 0 || from == ListedLeaf && (c.met || c.pinned())):
		return // its hello or the user knows better
	}
	c.Addrs = mergeAddrs(p.Addrs, c.Addrs)
	if !c.leaf {
		m.book.markLeaf(now, c)
	}
	if from == ListedLeaf && !c.met && c.err == nil && !c.barred {
		c.due = now
	}
}

// markLeaf ends any search for c. A ticket that names a leaf pins nothing, since a leaf
// that comes back has another id.
func (b *book) markLeaf(now time.Duration, c *contact) {
	c.leaf, c.leafAt = true, now
	c.pin, c.remembered, c.search = Hearsay, false, notSought
	oldest := b.oldestBeyond(maxIdleLeaves, func(other *contact) time.Duration {
		if !other.leaf || other.link != nil || other.linking > 0 || other.dial != nil {
			return timing.Never
		}
		return other.leafAt
	})
	if oldest != nil {
		b.forget(oldest)
	}
}

// wantsDial reports whether a leaf has yet to get the one dial that its listing earns.
func (m *Machine) wantsDial(now time.Duration, c *contact) bool {
	return c.due <= now && c.dial == nil && c.link == nil && c.linking == 0 && m.placeFor(c.ID)
}

func count[T any](list []T, match func(T) bool) (n int) {
	for _, item := range list {
		if match(item) {
			n++
		}
	}
	return n
}
