package p2p

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/internal/wirepb"
)

// A dial to a dead address sends about 13 kB over QUIC, which is what two minutes
// of idling cost. So a room redials eagerly only for as long as that is likely to
// bring somebody back.
const (
	firstRetry = 250 * time.Millisecond
	// redialEvery is the pace for lost and pinned peers, and so about how long a
	// healed partition takes to show. After lostPatience it drops to slowRedial,
	// and in a room that has other links on towards slowestRedial.
	redialEvery   = 5 * time.Second
	lostPatience  = 10 * time.Minute
	slowRedial    = time.Minute
	slowestRedial = 5 * time.Minute
	// A room looks for a pinned peer that has left this many times in as long as
	// it has been gone.
	absenceLooks = 12
	// maxFailures is when an ordinary contact is no longer dialled.
	maxFailures = 5
	// surplusRest is how long a peer that had too many links is left alone, and
	// pinnedRest the same for a pinned peer while we have enough links.
	surplusRest = time.Minute
	pinnedRest  = 15 * time.Minute
)

// The reasons for calling off a dial.
var (
	errAbandoned = errors.New("it has new addresses")
	errNeedless  = errors.New("it is in the room, and there are links enough")
)

// An absence is the time since a pinned peer left the room. It may come back
// knowing nobody, so the neighbors that it left take turns to dial it.
type absence struct {
	since       time.Time // zero if it has not left
	turn, turns int
}

// next returns the first of our turns after now. The room's dials come ever more
// rarely, up to longest apart.
func (a absence) next(now time.Time, longest time.Duration) time.Time {
	at := firstRetry
	for i := 0; i%a.turns != a.turn || !a.since.Add(at).After(now); i++ {
		at += min(max(min(at, redialEvery), at/absenceLooks), longest)
	}
	return a.since.Add(at)
}

// unlinked schedules the next dial to a former neighbor, by how it went. Lonely
// is true if the link was the room's last.
func (b book) unlinked(id peer.ID, goodbye *wirepb.Goodbye, patience time.Duration, lonely bool) {
	c, now := b.contacts[id], time.Now()
	c.linked, c.patience, c.notBefore = false, patience, now.Add(firstRetry+rand.N(firstRetry))
	switch {
	case goodbye == nil:
		b.lose(c, now)
	case goodbye.GetReason() == wirepb.Goodbye_REPLACED:
		c.due = now // in case the link that replaces it never comes up
		return
	case goodbye.GetReason() == wirepb.Goodbye_SURPLUS:
		if c.notBefore = now.Add(surplusRest); c.pinned() {
			c.resting, c.due = true, now.Add(pinnedRest+rand.N(pinnedRest))
		}
		return
	case c.pinned():
		turns := min(max(goodbye.GetTurns(), 1), maxLinks)
		c.absence = absence{since: now, turn: int(goodbye.GetTurn() % turns), turns: int(turns)}
		c.due, c.notBefore = now, c.nextLook(now, lonely)
	default:
		delete(b.contacts, id)
	}
	b.rouse(now, lonely)
}

func (b book) lose(c *contact, now time.Time) {
	c.lostAt, c.due, c.shelvedAt, c.failures = now, now, time.Time{}, 0
	if oldest := b.oldestBeyond(maxLost, func(c *contact) time.Time { return c.lostAt }); oldest != nil {
		oldest.found()
	}
}

// rouse looks again for those who did not answer, when a neighbor has gone: it may
// have been the only way to them.
func (b book) rouse(now time.Time, lonely bool) {
	for _, c := range b.contacts {
		switch {
		case c.severed && c.lostAt.IsZero():
			c.notBefore = time.Time{}
			b.lose(c, now)
		case !c.shelvedAt.IsZero():
			c.shelvedAt = time.Time{} // for one more try
		case lonely && c.pinned() && c.err != nil:
			c.due, c.notBefore = now, time.Time{}
		}
	}
}

// dialed records the outcome of a dial, and schedules the next.
func (b book) dialed(c *contact, err error, lonely bool) {
	started, now := c.dialing, time.Now()
	c.dialing = time.Time{}
	switch {
	case err == nil || errors.Is(err, errAbandoned):
		return
	case errors.Is(err, errNeedless):
		c.due = now.Add(surplusRest)
		return
	case c.linked:
		c.notBefore = now.Add(slowRedial) // it stays on its relayed link
		return
	}
	c.err = err
	c.failures++
	declined := errors.Is(err, errDeclined)
	if declined || c.severed && !c.lostAt.IsZero() && now.Sub(c.lostAt) >= lostPatience {
		c.found()
		c.severed = false
	}
	if c.pinned() && c.met && !c.resting && c.lostAt.IsZero() && c.absence.since.IsZero() {
		// It has restarted without the dataset, or is beyond our reach.
		c.absence = absence{since: now, turns: 1}
	}

	backoff := firstRetry << min(c.failures-1, 10)
	switch {
	case !c.absence.since.IsZero():
		c.notBefore = c.nextLook(now, lonely)
	case c.resting && !lonely:
		c.notBefore = now.Add(pinnedRest + rand.N(pinnedRest))
	case c.pinned() || !c.lostAt.IsZero():
		c.notBefore = started.Add(c.redialAfter(now, backoff, lonely))
	case c.failures < maxFailures:
		c.found()
		c.notBefore = now.Add(4 * backoff)
	case declined || c.failures > maxFailures:
		delete(b.contacts, c.ID)
	default:
		b.shelve(c, now)
	}
}

// dialTimeout is short for a peer that is only being kept an eye on, since QUIC
// repeats itself for as long as a dial lasts.
func (c *contact) dialTimeout(lonely bool) time.Duration {
	if c.patience > 0 && !lonely && (c.resting || !c.absence.since.IsZero()) {
		return c.patience
	}
	return dialTimeout
}

// nextLook returns when to dial a peer that is absent. With no neighbor to take
// turns with, every turn is ours.
func (c *contact) nextLook(now time.Time, lonely bool) time.Time {
	a := c.absence
	if lonely {
		a.turn, a.turns = 0, 1
	}
	if c.pin != configured {
		return a.next(now, slowestRedial)
	}
	at := a.next(now, slowRedial)
	if lonely && at.Sub(now) > redialEvery {
		return now.Add(redialEvery)
	}
	return at
}

// redialAfter returns the gap between dials to a peer that is lost or pinned.
func (c *contact) redialAfter(now time.Time, backoff time.Duration, lonely bool) time.Duration {
	missing := now.Sub(c.lostAt)
	if c.lostAt.IsZero() {
		missing = now.Sub(c.pinnedAt)
	}
	switch {
	case c.pin == configured || missing < lostPatience:
		return min(backoff, redialEvery)
	case lonely:
		return slowRedial
	default:
		return min(missing/(lostPatience/slowRedial), slowestRedial)
	}
}

// shelve stops dialling a contact that does not answer, until it is roused.
func (b book) shelve(c *contact, now time.Time) {
	c.found()
	c.shelvedAt = now
	// Counted apart, so that hearsay cannot push out a former neighbor.
	oldest := b.oldestBeyond(maxLost, func(other *contact) time.Time {
		if other.severed != c.severed {
			return time.Time{}
		}
		return other.shelvedAt
	})
	if oldest != nil {
		delete(b.contacts, oldest.ID)
	}
}

// oldestBeyond returns the contact with the earliest time, if more than limit
// have one.
func (b book) oldestBeyond(limit int, timeOf func(*contact) time.Time) (oldest *contact) {
	count := 0
	for _, c := range b.contacts {
		if at := timeOf(c); !at.IsZero() {
			if count++; oldest == nil || at.Before(timeOf(oldest)) {
				oldest = c
			}
		}
	}
	if count <= limit {
		return nil
	}
	return oldest
}
