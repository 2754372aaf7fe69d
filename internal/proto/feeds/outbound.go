package feeds

import (
	"slices"
	"time"
)

// outbound is what waits for a neighbor, and the aliases that it has been given.
type outbound struct {
	// ours is indexed like inbound.theirs. Aliases count up, so that a late mute
	// cannot fall on another feed.
	ours      []*route
	lastAlias uint64
	// The neighbor has had its chance to mute the aliases up to answered, and will have
	// had it for those up to asked when its receipt comes.
	asked, answered uint64
	// Authors take turns, so that one with many feeds holds up only its own.
	queues map[string]*queue
	turns  []*queue // none is empty
}

type queue struct {
	author string
	routes []*route
}

// A route is one feed on one link. It waits in the link's queue at most once, and what
// is sent for it is decided when its turn comes.
type route struct {
	feed  *feed
	link  *Link
	alias uint64 // zero while the neighbor knows none
	// The neighbor has the value numbered has. If it lags, lacksFrom is the first that it
	// was not sent.
	has, lacksFrom uint64
	muted, queued  bool
	pushed         bool // the value goes even if it is muted
}

func (f *feed) routeOn(l *Link) *route {
	for _, r := range f.routes {
		if r.link == l {
			return r
		}
	}
	return nil
}

func (f *feed) addRoute(l *Link) *route {
	r := &route{feed: f, link: l}
	f.routes = append(f.routes, r)
	return r
}

func (r *route) lags() bool { return r.has < r.feed.newest.Seq }

// heldBack reports whether a feed that keeps moving waits. A new one does, for a round
// trip: all links but one are about to be muted, and meanwhile would fill a slow line.
func (r *route) heldBack() bool { return r.muted || r.alias > r.link.answered }

// underWay reports whether the newest value may have yet to reach the neighbor.
func (r *route) underWay(now time.Duration) bool { return r.queued || now-r.feed.at < underWayFor }

func (r *route) push() {
	r.pushed = true
	r.enqueue()
}

func (r *route) enqueue() {
	if r.queued {
		return
	}
	r.queued = true
	out, author := &r.link.outbound, r.feed.newest.Feed.Author
	q := out.queues[author]
	if q == nil {
		if out.queues == nil {
			out.queues = map[string]*queue{}
		}
		q = &queue{author: author}
		out.queues[author], out.turns = q, append(out.turns, q)
	}
	q.routes = append(q.routes, r)
}

// dequeue returns the next route of the author whose turn it is.
func (out *outbound) dequeue() *route {
	q := out.turns[0]
	r := q.routes[0]
	out.turns = append(slices.Delete(out.turns, 0, 1), q)
	out.unqueue(r)
	return r
}

func (out *outbound) unqueue(r *route) {
	q := out.queues[r.feed.newest.Feed.Author]
	at := slices.Index(q.routes, r)
	r.queued, q.routes = false, slices.Delete(q.routes, at, at+1)
	if len(q.routes) == 0 {
		delete(out.queues, q.author)
		out.turns = slices.DeleteFunc(out.turns, func(other *queue) bool { return other == q })
	}
}

func (out *outbound) forget(r *route) {
	if r.queued {
		out.unqueue(r)
	}
	if r.alias != 0 {
		out.ours[r.alias%MaxAliases] = nil
	}
}

// name gives r the next alias. A feed that loses its own to that can be asked for no
// longer, so it is sent unasked.
func (out *outbound) name(now time.Duration, r *route) {
	out.lastAlias++
	slot := int(out.lastAlias % MaxAliases)
	for len(out.ours) <= slot {
		out.ours = append(out.ours, nil)
	}
	if old := out.ours[slot]; old != nil {
		old.alias, old.muted = 0, false
		if old.lags() && old.underWay(now) {
			old.enqueue()
		}
	}
	r.alias, out.ours[slot] = out.lastAlias, r
}

// toldMuted takes a neighbor's mute or unmute. An unmuted feed that is moving waits for
// its next value: the present one is by now a duplicate, which would mute it again.
func (out *outbound) toldMuted(alias uint64, muted bool) {
	slot := int(alias % MaxAliases)
	if slot >= len(out.ours) || out.ours[slot] == nil || out.ours[slot].alias != alias {
		return
	}
	r := out.ours[slot]
	if r.muted = muted; !muted && r.lags() && !r.feed.moving {
		r.enqueue()
	}
}

// WantsReceipt reports whether l has been given an alias since [Link.Asked].
func (l *Link) WantsReceipt() bool { return l.asked < l.lastAlias }

// Asked says that the neighbor has been asked for a receipt of all frames so far.
func (l *Link) Asked() { l.asked = l.lastAlias }

// Answered says that the receipt has come, so the new feeds that are not muted are wanted.
func (l *Link) Answered() {
	for _, r := range l.ours {
		if r != nil && l.answered < r.alias && r.alias <= l.asked && !r.muted && r.lags() {
			r.enqueue()
		}
	}
	l.answered = l.asked
}

// Waiting reports whether [Link.Next] may have something.
func (l *Link) Waiting() bool { return l.untold || len(l.turns) > 0 }

// Next returns the frame to send now, or nil. It has every mute and unmute, and takes
// values and offers while it is under room bytes. Frames must arrive in order, and none
// may be lost while the link lasts.
func (l *Link) Next(now time.Duration, room int) *Frame {
	f := &Frame{}
	l.tell(f)
	bytes := f.Bytes()
	for len(l.turns) > 0 && bytes < room {
		r := l.dequeue()
		v := r.feed.newest
		switch {
		case !r.lags():
		case r.pushed || !r.muted:
			e := Entry{Whole: r.alias == 0 || v.CompactBytes == 0, Value: v}
			if r.alias == 0 {
				l.name(now, r)
			}
			e.Alias, r.has = r.alias, v.Seq
			f.Entries, bytes = append(f.Entries, e), bytes+e.bytes()
		default:
			f.Offers, bytes = append(f.Offers, Offer{r.alias, v.Seq, !r.feed.moving}), bytes+noteBytes
		}
		r.pushed = false
	}
	if bytes == 0 {
		return nil
	}
	return f
}

// Flush has l sent this client's own values up to seq, or those that have replaced
// them, muted or not. It reports whether all have been taken with [Link.Next].
func (m *Machine) Flush(l *Link, seq uint64) (done bool) {
	done = true
	for _, f := range m.table.Values() {
		if r := f.routeOn(l); f.own && r != nil && r.lags() && r.lacksFrom <= seq {
			r.push()
			done = false
		}
	}
	return done
}

// Drain has l, which is about to end, sent every value that it could still ask for.
func (m *Machine) Drain(now time.Duration, l *Link) {
	for _, f := range m.table.Values() {
		if r := f.routeOn(l); r != nil && r.lags() && r.underWay(now) {
			r.push()
		}
	}
}
