package p2p

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// A room dials until it has minLinks, and above roomyLinks asks neighbors to
	// go. Each link brings one more copy of every broadcast, and one more way
	// around a failure. Neighbors that have no other way in stay, up to maxLinks.
	minLinks   = 6
	roomyLinks = 8
	maxLinks   = 128

	// dialPatience is how long a dial counts as a link to be. After that another
	// is started beside it, so that dead addresses do not hold up a join.
	dialPatience = 500 * time.Millisecond
	maxDials     = 32
	// maxAskEvery is the slowest that a room short of links asks for contacts.
	maxAskEvery = 5 * time.Minute
)

// planner is the state of the goroutine that keeps a room's links in shape.
type planner struct {
	*room
	now, wake time.Time
	// A room short of links asks a neighbor for contacts at askAt, ever more
	// rarely while its number of links, askedWith, stays the same.
	askAt     time.Time
	askEvery  time.Duration
	askedWith int
}

func (r *room) maintain(ctx context.Context) {
	p := &planner{room: r}
	for {
		outlook := r.outlook()
		r.mu.Lock()
		p.now = time.Now()
		p.wake = p.now.Add(time.Hour)
		if !r.leaving {
			p.shed()
			p.dial()
			r.inbox.SetStatus(r.status(outlook))
			p.wakeAt(r.opened.Add(discoveryTime))
			p.wakeAt(r.opened.Add(connectingTime))
		}
		r.mu.Unlock()
		if !tasks.Sleep(ctx, p.wake.Sub(p.now), r.replan) {
			return
		}
	}
}

// wakeAt has the planner run again at t, and reports whether t is still to come.
func (p *planner) wakeAt(t time.Time) bool {
	if t.After(p.now) && t.Before(p.wake) {
		p.wake = t
	}
	return t.After(p.now)
}

// keepers returns the links that answer and that neither side has asked to end,
// oldest first.
func (p *planner) keepers() []*link {
	links := slices.DeleteFunc(slices.Collect(maps.Values(p.links)), func(l *link) bool { return l.crowded || l.nudged || p.silent(l) })
	slices.SortFunc(links, func(a, b *link) int { return a.since.Compare(b.since) })
	return links
}

// shed asks surplus neighbors to go, and leaves those that asked us once we have
// links enough without them. So a link is only ever given up by a side that can
// spare it.
func (p *planner) shed() {
	keepers := p.keepers()
	if surplus := len(keepers) - roomyLinks; surplus > 0 {
		// The newest are spared: they may be joining, or bridging a partition.
		older := keepers[:max(surplus, len(keepers)/2)]
		shuffle(older)
		for _, l := range older[:surplus] {
			l.nudged = true
			l.send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Crowded{Crowded: &wirepb.Empty{}}})
		}
	}
	if len(keepers) < minLinks {
		return
	}
	for _, l := range p.links {
		if l.crowded {
			p.dismiss(l, &wirepb.Goodbye{Reason: wirepb.Goodbye_SURPLUS})
		}
	}
}

func (p *planner) dial() {
	short, dials := minLinks-len(p.keepers()), 0
	stranded := len(p.links) == 0 || slices.ContainsFunc(slices.Collect(maps.Values(p.links)), p.silent)
	var due, spare []*contact
	for _, c := range p.book.contacts {
		switch {
		case !c.dialing.IsZero():
			dials++
			if !c.linked && c.lostAt.IsZero() && p.wakeAt(c.dialing.Add(dialPatience)) {
				short--
			}
		case c.linked:
			if p.canGoDirect(p.links[c.ID]) && !p.wakeAt(c.notBefore) {
				due = append(due, c)
			}
		case c.linking > 0:
			short--
		case !c.shelvedAt.IsZero():
		case (!stranded || c.err != nil || !c.due.IsZero() && !c.due.After(p.now)) && p.wakeAt(c.notBefore):
			// Held back; but with no link, or one that is silent, resting peers are tried too.
		case !c.due.IsZero() && !p.wakeAt(c.due):
			due = append(due, c)
		default:
			spare = append(spare, c)
		}
	}
	shuffle(spare)
	// Those that have failed least come first.
	slices.SortStableFunc(spare, func(a, b *contact) int { return a.failures - b.failures })
	picked := slices.Concat(due, spare[:max(0, min(short, len(spare)))])
	for _, c := range picked[:max(0, min(len(picked), maxDials-dials))] {
		p.start(c)
	}
	if short > len(spare) {
		p.askForContacts()
	}
}

// canGoDirect reports whether we should move l off its relay. The end that
// dialled it does so, and the other follows.
func (p *planner) canGoDirect(l *link) bool {
	if !l.conn.relayed || l.dialer == l.id {
		return false
	}
	best := p.node.conns.best(l.id)
	return best != nil && !best.relayed
}

func (p *planner) start(c *contact) {
	r, target, wantPeers := p.room, c.AddrInfo, len(p.book.contacts) < sampleSize
	// A new link displaces another, and may make both ends of that one beat.
	needless := c.resting && r.roster[identity.ClientID(target.ID.String())] && len(p.keepers()) >= minLinks
	connecting, abandon := context.WithTimeout(r.tasks.Context(), c.dialTimeout(len(p.links) == 0))
	c.dialing, c.abandon = p.now, abandon
	p.wakeAt(p.now.Add(dialPatience))
	r.tasks.Go(func(ctx context.Context) {
		defer abandon()
		err := errNeedless
		if !needless {
			err = r.dialContact(ctx, connecting, target, wantPeers)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.book.contacts[c.ID] == c {
			r.book.dialed(c, err, len(r.links) == 0)
		}
		r.replan.Raise()
	})
}

// dialContact gives up when connecting ends, unless it has a connection by then.
func (r *room) dialContact(ctx, connecting context.Context, target peer.AddrInfo, wantPeers bool) error {
	conn, err := r.node.dial(connecting, r, target)
	if err == nil {
		err = r.dialLink(ctx, conn, wantPeers)
	} else if errors.Is(connecting.Err(), context.Canceled) {
		err = errAbandoned
	}
	if err != nil {
		r.node.log.Debug("no link", "dataset", r.dataset.URI, "peer", target.ID, "err", err)
	}
	return err
}

func (p *planner) askForContacts() {
	if len(p.links) != p.askedWith {
		p.askedWith, p.askEvery = len(p.links), firstRetry
		p.askAt = p.now.Add(p.askEvery)
	}
	if p.wakeAt(p.askAt) {
		return
	}
	for _, l := range p.links { // any one, at random
		l.peersOwed++
		l.send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_WantPeers{WantPeers: &wirepb.Empty{}}})
		p.askEvery = min(4*p.askEvery, maxAskEvery)
		p.askAt = p.now.Add(p.askEvery)
		p.wakeAt(p.askAt)
		return
	}
}
