package links

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// Each link brings one more copy of every broadcast, and one more way around a
// failure.
const (
	// MinLinks is how many a client dials for.
	MinLinks = 6
	// RoomyLinks is how many it has before it asks neighbors to go.
	RoomyLinks = 8
	// MaxLinks is how many it keeps for neighbors that have no other way in.
	MaxLinks = 128
)

const (
	// dialPatience is how long a dial counts as a link to be. After that another
	// is started beside it, so that dead addresses do not hold up a join.
	dialPatience = 500 * time.Millisecond
	maxDials     = 32
	// sparedLinks is how many of the newest are never asked to go.
	sparedLinks = RoomyLinks / 2
	// wantContacts is how many a client knows of before its dials stop asking for
	// more. With one neighbor's sample alone, the same few early members would be
	// passed from joiner to joiner, and be crowded by every one of them.
	wantContacts = 4 * SampleSize
	// maxAskEvery is the slowest that a room short of links asks for contacts.
	maxAskEvery = 5 * time.Minute
)

// asking is when a client that is short of links asks a neighbor for contacts: ever
// more rarely, while its number of links stays the same.
type asking struct {
	at, every time.Duration
	links     int
}

// plan brings the links into shape, and works out when to look again.
func (m *Machine) plan(now time.Duration) {
	m.reviewSeats(now)
	m.runLinkTimers(now)
	switch {
	case m.leaving:
	case m.IsLeaf():
		m.shedAsLeaf(now)
	default:
		m.shed(now)
	}
	m.wakeAt = timing.Never
	m.await(now, m.nextExpiry)
	for _, l := range m.others {
		m.await(now, l.closeAt)
	}
	for _, l := range m.neighbors {
		m.await(now, min(l.closeAt, l.resyncAt))
		m.await(now, l.silentAt())
	}
	switch {
	case m.leaving:
		m.giveUpDials(now)
	case m.Unseated():
		m.report(now)
	default:
		m.dial(now)
		m.report(now)
	}
}

// await has the machine woken at a time, and reports whether that is still to come.
func (m *Machine) await(now, at time.Duration) bool {
	if at > now {
		m.wakeAt = min(m.wakeAt, at)
	}
	return at > now
}

// runLinkTimers goes backwards, since a link that ends leaves its list.
func (m *Machine) runLinkTimers(now time.Duration) {
	for _, l := range slices.Backward(m.neighbors) {
		if l.closeAt <= now {
			m.unlink(now, l, &Goodbye{Reason: Replaced})
		} else if timing.Due(&l.resyncAt, now) {
			l.resyncedAt = now
			m.emit(Linked, l)
		}
	}
	for _, l := range slices.Backward(m.others) {
		if l.closeAt <= now {
			m.close(l)
		}
	}
}

// keeper reports whether l forwards and answers, and neither side has asked to end it.
func (l *Link) keeper(now time.Duration) bool {
	return l.forwards() && !l.crowded && !l.nudged && now < l.silentAt()
}

func (m *Machine) keepers(now time.Duration) int {
	return count(m.neighbors, func(l *Link) bool { return l.keeper(now) })
}

// shed asks surplus neighbors to go, and leaves those that asked us once we have
// links enough without them. So a link is only ever given up by a side that can
// spare it.
func (m *Machine) shed(now time.Duration) {
	keepers := m.keepers(now)
	if surplus := keepers - RoomyLinks; surplus > 0 {
		for _, l := range m.pickSurplus(now, surplus) {
			l.nudged = true
			m.send(l, Frame{Kind: CrowdedFrame})
		}
	}
	for _, l := range slices.Backward(m.neighbors) {
		// A client that is full must leave some first, or it could never get others.
		if l.crowded && (keepers >= MinLinks || m.fullLinks() > MaxLinks-MinLinks) {
			m.dismiss(now, l, Goodbye{Reason: Surplus})
		}
	}
}

// pickSurplus picks so many keepers to ask to go. It spares the newest, which may be
// joining or bridging a partition, and then those that presence relies on.
func (m *Machine) pickSurplus(now time.Duration, surplus int) []*Link {
	keepers := slices.DeleteFunc(slices.Clone(m.neighbors), func(l *Link) bool { return !l.keeper(now) })
	older := keepers[:max(surplus, len(keepers)/2)]
	shuffle(m.dice, older)
	var free, kept []*Link
	for _, l := range keepers[:len(keepers)-sparedLinks] {
		if l.contact.kept {
			kept = append(kept, l)
		} else {
			free = append(free, l)
		}
	}
	return append(free, kept...)[:surplus]
}

// Keep says whether a neighbor should be among the last to be asked to go. It holds for
// as long as that is a neighbor.
func (m *Machine) Keep(neighbor identity.ClientID, kept bool) {
	if l := m.LinkTo(neighbor); l != nil {
		l.contact.kept = kept
	}
}

// dial starts the dials that are due, and as many more as links are short.
func (m *Machine) dial(now time.Duration) {
	keepers, lonely := m.keepers(now), m.Lonely()
	short, dials := m.wantLinks()-keepers, 0
	stranded := lonely || slices.ContainsFunc(m.neighbors, func(l *Link) bool { return now >= l.silentAt() })
	var due, spare, leaves []*contact
	for _, c := range m.book.all {
		// With no link, or one that is silent, those that had too many are tried too.
		eager := stranded && c.err == nil && c.due > now
		switch {
		case c.leaf && c.dial != nil:
			dials++
		case c.leaf:
			if m.wantsDial(now, c) {
				leaves = append(leaves, c)
			}
		case c.dial != nil:
			dials++
			if c.link == nil && !c.lost() && m.await(now, c.dial.startedAt+dialPatience) {
				short--
			}
		case c.link != nil:
			// The end that dialled a link moves it off its relay, and the other follows.
			if c.link.directPath && c.link.Dialled && !m.await(now, c.notBefore) {
				due = append(due, c)
			}
		case c.linking > 0:
			short--
		case c.barred, c.givenUp(now) && (!c.remembered || !lonely):
		case !eager && m.await(now, c.notBefore):
		case m.await(now, c.due):
			if keepers < m.wantLinks() {
				spare = append(spare, c)
			}
		case c.resting && m.roster[c.ID] && keepers >= m.wantLinks():
			// It is in the room, and a new link would only displace another.
			c.due = now + SurplusRest
			m.await(now, c.due)
		default:
			due = append(due, c)
		}
	}
	shuffle(m.dice, due)
	shuffle(m.dice, spare)
	// Those that have failed least come first.
	slices.SortStableFunc(spare, func(a, b *contact) int { return a.failures - b.failures })
	due = append(due, spare[:max(0, min(short, len(spare)))]...)
	due = append(due, leaves...)
	for _, c := range due[:max(0, min(len(due), maxDials-dials))] {
		m.startDial(now, c)
	}
	if short > len(spare) {
		m.askForContacts(now)
	}
}

func (m *Machine) startDial(now time.Duration, c *contact) {
	known := count(m.book.all, func(other *contact) bool { return !other.leaf })
	c.dial = &Dial{To: c.Peer, Timeout: c.dialTimeout(m.Lonely()), WantPeers: known < wantContacts, startedAt: now}
	m.out = append(m.out, Effect{Kind: StartDial, Dial: c.dial})
	if !c.lost() {
		m.await(now, now+dialPatience)
	}
}

func (m *Machine) askForContacts(now time.Duration) {
	// Leaves are asked only for want of others. One may know a node that this client does not.
	a, asked := &m.asking, m.neighbors
	if full := m.fullLinks(); full > 0 && full < len(asked) {
		asked = slices.DeleteFunc(slices.Clone(asked), (*Link).Leaf)
	}
	if len(asked) != a.links {
		*a = asking{at: now + FirstRetry, every: FirstRetry, links: len(asked)}
	}
	if a.links == 0 || m.await(now, a.at) {
		return
	}
	l := asked[m.dice.IntN(a.links)]
	l.peersOwed++
	m.send(l, Frame{Kind: WantPeersFrame})
	a.every = min(4*a.every, maxAskEvery)
	a.at = now + a.every
	m.await(now, a.at)
}
