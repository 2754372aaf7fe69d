package links

import (
	"errors"
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// A dial to a dead address sends about 13 kB over QUIC, which is what two minutes
// of idling cost. So a room redials eagerly only for as long as that is likely to
// bring somebody back.
const (
	// FirstRetry is the shortest wait between two dials.
	FirstRetry = 250 * time.Millisecond
	// RedialEvery is the pace for lost and pinned peers, and so about how long a
	// healed partition takes to show. After lostPatience it drops to slowRedial,
	// and in a room that has other links on towards slowestRedial.
	RedialEvery   = 5 * time.Second
	lostPatience  = 10 * time.Minute
	slowRedial    = time.Minute
	slowestRedial = 5 * time.Minute
	// A room looks for a pinned peer that has left this many times in as long as
	// it has been gone.
	absenceLooks = 12
	// maxFailures is when an ordinary contact is shelved.
	maxFailures = 5
	// maxLost is how many lost neighbors are redialled, and how many contacts are
	// shelved; the oldest give way.
	maxLost = 16
	// SurplusRest is how long a peer that had too many links is left alone.
	SurplusRest = time.Minute
	// PinnedRest is the least of the same for a pinned peer, while there are links
	// enough.
	PinnedRest = 15 * time.Minute
)

// DialTimeout outlasts the 5 s after which QUIC gives up on an address: libp2p tells
// why the other addresses failed only once they all have.
const DialTimeout = 6 * time.Second

// The failures of a dial that the machine tells apart.
var (
	ErrNoAnswer  = errors.New("no answer")
	ErrDeclined  = errors.New("it is not in this room")
	ErrAbandoned = errors.New("it has new addresses")
	ErrClock     = errors.New("its clock and this machine's seem to differ by over an hour, which fails a certificate; set the one that is wrong")
)

// A Dial is one attempt at a link.
type Dial struct {
	To Peer
	// Timeout bounds making the connection, but not the handshake on it.
	Timeout time.Duration
	// WantPeers is for [Machine.Hello].
	WantPeers bool
	// Wire is the driver's own.
	Wire any

	startedAt time.Duration
}

// An absence is the time since a pinned peer left the room. It may come back
// knowing nobody, so the neighbors that it left take turns to dial it.
type absence struct {
	since       time.Duration
	turn, turns int
}

// next returns the first of our turns after now. The room's dials come ever more
// rarely, up to longest apart.
func (a absence) next(now, longest time.Duration) time.Duration {
	at := FirstRetry
	for i := 0; i%a.turns != a.turn || a.since+at <= now; i++ {
		at += min(max(min(at, RedialEvery), at/absenceLooks), longest)
	}
	return a.since + at
}

// unlinked schedules the next dial to a former neighbor, by how it went. Lonely
// is true if no link that forwards is left.
func (b *book) unlinked(now time.Duration, l *Link, goodbye *Goodbye, lonely bool) {
	c := l.contact
	c.link, c.notBefore = nil, now+FirstRetry+b.upTo(FirstRetry)
	c.kept = false
	if l.Leaf() {
		b.markLeaf(now, c) // it does its own redialling, and was the way to nobody
		return
	}
	switch {
	case !l.QuickDial:
		c.patience = 0
	case l.RTT > 0: // the end that was dialled may not have measured one
		c.patience = l.patience()
	}
	switch {
	case goodbye == nil:
		b.lose(now, c)
	case goodbye.Reason == Replaced:
		c.due = now // in case the link that replaces it never comes up
		return
	case goodbye.Reason == Surplus, goodbye.Reason == Full:
		c.notBefore = now + SurplusRest
		if c.pinned() {
			c.resting, c.due = true, now+PinnedRest+b.upTo(PinnedRest)
		}
		return
	case c.pinned():
		turns := min(max(goodbye.Turns, 1), MaxLinks)
		c.absence = absence{since: now, turn: int(goodbye.Turn % turns), turns: int(turns)}
		c.due, c.notBefore = now, c.nextLook(now, lonely)
	default:
		b.forget(c)
	}
	b.rouse(now, lonely)
}

func (b *book) lose(now time.Duration, c *contact) {
	c.lostAt, c.due, c.shelvedAt, c.failures = now, now, timing.Never, 0
	if oldest := b.oldestBeyond(maxLost, func(c *contact) time.Duration { return c.lostAt }); oldest != nil {
		oldest.found()
	}
}

// rouse looks again for those who did not answer, when a neighbor has gone: it may
// have been the only way to them.
func (b *book) rouse(now time.Duration, lonely bool) {
	for _, c := range b.all {
		switch {
		case c.severed && !c.lost():
			c.notBefore = timing.LongAgo
			b.lose(now, c)
		case c.givenUp(now):
			c.shelvedAt = timing.Never // for one more try
		case c.shelved():
			c.notBefore = timing.LongAgo
		case lonely && c.pinned() && c.err != nil:
			c.due, c.notBefore = now, timing.LongAgo
		}
	}
}

// Dialed takes the outcome of a dial, and schedules the next.
func (m *Machine) Dialed(now time.Duration, d *Dial, err error) {
	m.replan()
	c := m.book.byID[d.To.ID]
	if c == nil || c.dial != d {
		return
	}
	if c.dial = nil; c.leaf {
		c.due = timing.Never
	}
	switch {
	case m.leaving:
		m.emit(Progressed, nil)
	case err == nil || errors.Is(err, ErrAbandoned) || c.barred:
	case c.leaf:
		c.err = err
	case c.link != nil:
		c.notBefore = now + slowRedial // it stays on the link that it has
	default:
		m.book.failed(now, c, d, err, m.Lonely())
	}
}

func (b *book) failed(now time.Duration, c *contact, d *Dial, err error, lonely bool) {
	c.err = err
	c.failures++
	declined := errors.Is(err, ErrDeclined)
	if declined || c.severed && c.lost() && now-c.lostAt >= lostPatience {
		c.found()
		c.severed = false
	}
	if c.pinned() && c.met && !c.resting && !c.lost() && !c.absent() {
		// It has restarted without the dataset, or is beyond our reach.
		c.absence = absence{since: now, turns: 1}
	}

	backoff := FirstRetry << min(c.failures-1, 10)
	wayBack := c.remembered && lonely
	switch {
	case c.absent():
		c.notBefore = c.nextLook(now, lonely)
	case c.resting && !lonely:
		c.notBefore = now + PinnedRest + b.upTo(PinnedRest)
	case c.pinned() || c.lost():
		c.notBefore = d.startedAt + c.redialAfter(now, backoff, lonely)
	case c.failures < maxFailures:
		c.found()
		c.notBefore = now + 4*backoff
	case c.shelved() && (!declined || wayBack):
		c.notBefore = d.startedAt + slowRedial
	case (declined || c.failures > maxFailures) && !wayBack:
		b.forget(c)
	default:
		b.shelve(now, c)
	}
}

// dialTimeout is short for a peer that is only being kept an eye on, since QUIC
// repeats itself for as long as a dial lasts.
func (c *contact) dialTimeout(lonely bool) time.Duration {
	if c.patience > 0 && !lonely && (c.resting || c.absent()) {
		return c.patience
	}
	return DialTimeout
}

// nextLook returns when to dial a peer that is absent. With no neighbor to take
// turns with, every turn is ours.
func (c *contact) nextLook(now time.Duration, lonely bool) time.Duration {
	a := c.absence
	if lonely {
		a.turn, a.turns = 0, 1
	}
	if c.pin != Configured {
		return a.next(now, slowestRedial)
	}
	at := a.next(now, slowRedial)
	if lonely {
		return min(at, now+RedialEvery)
	}
	return at
}

// redialAfter returns the gap between dials to a peer that is lost or pinned.
func (c *contact) redialAfter(now, backoff time.Duration, lonely bool) time.Duration {
	missing := now - c.pinnedAt
	if c.lost() {
		missing = now - c.lostAt
	}
	switch {
	case c.pin == Configured || missing < lostPatience:
		return min(backoff, RedialEvery)
	case lonely:
		return slowRedial
	default:
		return min(missing/(lostPatience/slowRedial), slowestRedial)
	}
}

// shelve slows the dials to a contact that does not answer, and later stops them until
// it is roused. It may be beyond a cut, and the last one there to know of this client.
func (b *book) shelve(now time.Duration, c *contact) {
	c.found()
	c.shelvedAt, c.notBefore = now, now+slowRedial
	// Counted apart, so that hearsay cannot push out a former neighbor.
	oldest := b.oldestBeyond(maxLost, func(other *contact) time.Duration {
		if other.severed != c.severed {
			return timing.Never
		}
		return other.shelvedAt
	})
	if oldest != nil {
		b.forget(oldest)
	}
}

// oldestBeyond returns the contact with the earliest time, if more than limit
// have one.
func (b *book) oldestBeyond(limit int, timeOf func(*contact) time.Duration) (oldest *contact) {
	count := 0
	for _, c := range b.all {
		if at := timeOf(c); at != timing.Never {
			count++
			if oldest == nil || at < timeOf(oldest) {
				oldest = c
			}
		}
	}
	if count <= limit {
		return nil
	}
	return oldest
}
