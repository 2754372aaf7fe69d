// Package feeds decides how coalesced broadcasts, such as cursors, go round a room.
//
// A feed is one author's values for one set of keys on one tag, of which only the
// newest matters. It starts as a flood. Each client then mutes the links that bring it
// second, which leaves the tree of the fastest paths from the author: one copy for each
// member, as early as the flood's first. A muted link only offers the number of its
// newest value, and is unmuted if that is news. That mends the tree, and delivers the
// last value whatever a forwarder does.
//
// The machine is pure, and part of that of package links, which says when a link can
// take a frame. It trusts nothing that arrives: [Machine.Receive] picks out what is worth
// checking, and only [Machine.Take] has a value kept and passed on. What a link is sent is
// in outbound.go, and what it is asked for in inbound.go.
package feeds

import (
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

const (
	// restAfter is the quiet after which a feed is at rest. Its last value is then
	// offered, and its next one floods, so that a lone value depends on no tree.
	restAfter = 250 * time.Millisecond
	// offerEvery is how often a feed that does not rest is offered. It sets how soon a
	// forwarder that fails is got round.
	offerEvery = time.Second
	// underWayFor is how long after a value came it may still be on its way to a
	// neighbor, or be asked for.
	underWayFor = 2 * time.Second

	// maxFeeds is how many are remembered. The one that has been quiet longest goes.
	maxFeeds = 1024
	// MaxAliases is how many feeds a link has a name for, in each direction.
	MaxAliases = 512
)

// Config is all that a machine depends on.
type Config struct {
	// Seed sets when in each second the client makes its offers.
	Seed uint64
	// Leaf makes the client pass on no value of another.
	Leaf bool
	// Dropped is told of all that is discarded.
	Dropped func(reason string)
}

// A Machine is the feeds that one client carries in one dataset. It is not safe for
// concurrent use.
type Machine struct {
	config Config
	links  []*Link
	table  *simplelru.LRU[Name, *feed]
	// moving is the feeds that are not at rest, and are held back from some link.
	moving           []*feed
	wakeAt, offersAt time.Duration
}

type feed struct {
	newest *Value
	at     time.Duration // when that came
	own    bool
	moving bool
	// feeder is the link that is relied on for the next value, and is never muted.
	// While there is none no link is muted, so that the old way stays open until
	// the new one has been seen to work.
	feeder *Link
	// triedAt is when a muted link was last given a try.
	triedAt time.Duration
	// routes has one for each link that was there when the newest value came. A later
	// one is not sent it, since its author may have withdrawn it in some other way.
	routes []*route
}

// A Link is what a machine knows of one neighbor.
type Link struct {
	relay func(*Value)
	// plain is true if the neighbor knows nothing of feeds.
	plain, closed bool
	inbound
	outbound
}

// New returns a machine with no links.
func New(config Config) *Machine {
	table, _ := simplelru.NewLRU[Name, *feed](maxFeeds, nil) // the size is positive
	return &Machine{config: config, table: table, wakeAt: timing.Never, offersAt: timing.Never}
}

// NewLink returns a link that is not yet open. Relay sends the neighbor a value as an
// ordinary broadcast, which is how a plain one gets them all.
func NewLink(plain bool, relay func(*Value)) Link {
	return Link{relay: relay, plain: plain, closed: true}
}

// Plain reports whether the neighbor knows nothing of feeds.
func (l *Link) Plain() bool { return l.plain }

// Open has the values that come from now on sent on l.
func (m *Machine) Open(l *Link) {
	l.closed = false
	m.links = append(m.links, l)
}

// Close sends no more on l, and asks every other link for the feeds that l brought.
// What still arrives on it can be received.
func (m *Machine) Close(l *Link) {
	l.closed, l.outbound = true, outbound{}
	m.links = slices.DeleteFunc(m.links, func(other *Link) bool { return other == l })
	for _, f := range m.table.Values() {
		f.routes = slices.DeleteFunc(f.routes, func(r *route) bool { return r.link == l })
		if f.feeder == l {
			f.feeder = nil
			for _, other := range m.links {
				other.unmute(f.newest.Feed)
			}
		}
	}
}

// Succeed has a link that takes the place of old sent all that may be lost with it.
func (m *Machine) Succeed(now time.Duration, old, successor *Link) {
	for _, f := range m.table.Values() {
		if r := f.routeOn(old); r != nil && r.underWay(now) && !successor.plain {
			f.addRoute(successor).push()
		}
	}
}

// Publish takes a value of this client's own.
func (m *Machine) Publish(now time.Duration, v *Value) { m.take(now, v, nil, true) }

// Take keeps and passes on a value that has proved to be its author's, unless it is
// outdated. Via, unless nil, is the link that brought it.
func (m *Machine) Take(now time.Duration, v *Value, via *Link) { m.take(now, v, via, false) }

func (m *Machine) take(now time.Duration, v *Value, via *Link, own bool) {
	f, known := m.table.Peek(v.Feed)
	if known && v.Seq <= f.newest.Seq {
		m.repeated(now, f, v.Seq, via)
		return
	}
	if !known {
		m.makeRoom(now)
		f = &feed{at: timing.LongAgo, triedAt: timing.LongAgo, own: own}
	}
	m.table.Add(v.Feed, f)
	restsAt, before := f.at+restAfter, f.newest
	f.fedBy(now, v.Feed, via)
	f.newest, f.at = v, now
	if m.config.Leaf && !own {
		return
	}

	for _, l := range m.links {
		if l.plain {
			if l != via {
				l.relay(v)
			}
			continue
		}
		r := f.routeOn(l)
		switch {
		case r == nil:
			r = f.addRoute(l)
		case r.has >= before.Seq:
			r.lacksFrom = v.Seq
		}
		switch {
		case l == via:
			r.has = v.Seq
		case now >= restsAt:
			r.push()
		case r.heldBack():
			m.watch(now, f)
		default:
			r.enqueue()
		}
	}
	if f.moving && restsAt == m.wakeAt {
		m.schedule() // or the client would be woken four times a second for nothing
	}
}

// makeRoom forgets a feed if the table is full. What it still owed is flooded.
func (m *Machine) makeRoom(now time.Duration) {
	if m.table.Len() < maxFeeds {
		return
	}
	_, f, _ := m.table.RemoveOldest()
	m.moving = slices.DeleteFunc(m.moving, func(other *feed) bool { return other == f })
	for _, r := range f.routes {
		if r.lags() && r.underWay(now) {
			r.link.relay(f.newest)
		}
		r.link.forget(r)
	}
}

// watch has f offered to the links that lag, at the next offers and when it rests.
func (m *Machine) watch(now time.Duration, f *feed) {
	if f.moving {
		return
	}
	f.moving, m.moving = true, append(m.moving, f)
	if m.offersAt == timing.Never {
		phase := time.Duration(m.config.Seed % uint64(offerEvery))
		m.offersAt = now + offerEvery - (now+phase)%offerEvery
	}
	m.wakeAt = min(m.wakeAt, m.offersAt, now+restAfter)
}

// WakeAt returns when Advance must next be called. That is never while all feeds rest.
func (m *Machine) WakeAt() time.Duration { return m.wakeAt }

// Advance runs the timers that are due.
func (m *Machine) Advance(now time.Duration) {
	if !timing.Due(&m.wakeAt, now) {
		return
	}
	offering := now >= m.offersAt
	m.moving = slices.DeleteFunc(m.moving, func(f *feed) bool {
		rests := now-f.at >= restAfter
		for _, r := range f.routes {
			if r.lags() && (rests || offering && r.heldBack()) {
				r.enqueue()
			}
		}
		f.moving = !rests
		return rests
	})
	switch {
	case len(m.moving) == 0:
		m.offersAt = timing.Never
	case offering:
		m.offersAt = now + offerEvery
	}
	m.schedule()
}

func (m *Machine) schedule() {
	m.wakeAt = m.offersAt
	for _, f := range m.moving {
		m.wakeAt = min(m.wakeAt, f.at+restAfter)
	}
}
