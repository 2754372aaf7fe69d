package liveness

import (
	"container/heap"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/admission"
)

// A roster holds an entry for each other client, keeps each on its rung, and
// reports the changes. No change costs more than the logarithm of its size.
type roster struct {
	env        *env
	own        *own
	departures *departures
	decode     func(state []byte) (decoded, error)

	entries map[key]*entry
	agenda  agenda
	offline *simplelru.LRU[key, *entry] // of the entries, those to drop first
	graves  *simplelru.LRU[key, grave]
	total   share // of all the entries together
	changes batch[change]
}

// A decoded is the *S of a [Machine], or nil. It spares the parts a type parameter.
type decoded any

// A change is an [Event] in the making.
type change struct {
	from          ephemeral.Sender
	epoch         uint64
	seat          *admission.Seat
	state         decoded
	rung          Rung
	left, removed bool
}

// A grave remembers a client that left, or was evicted or removed, so that its old records
// cannot bring it back.
type grave struct {
	clock clock
	bye   []byte // signed, if it left
	left  bool
	// removed is true if its seat has ended. It has no record that may be passed on.
	removed bool
}

// A share is what an entry adds to the roster's totals.
type share struct {
	digest uint64 // if it is online
	online int
	bytes  int // what sending it to a neighbor takes
}

func shareOf(e *entry) share {
	s := share{bytes: len(e.latest) + len(e.stateBeat) + summaryBytes}
	if e.rung == Online && e.state != nil {
		s.digest = digestOf(e.key, e.stateHash)
		s.online = 1
	}
	return s
}

func newRoster(v *env, o *own, d *departures, decode func([]byte) (decoded, error)) *roster {
	offline, _ := simplelru.NewLRU[key, *entry](v.maxClients, nil) // fails only for a size below 1
	graves, _ := simplelru.NewLRU[key, grave](v.maxClients, nil)
	return &roster{env: v, own: o, departures: d, decode: decode, entries: map[key]*entry{}, offline: offline, graves: graves}
}

// size counts the room, with this client.
func (r *roster) size() int { return len(r.entries) - r.offline.Len() + 1 }

// digest stands for all who are online and their states, this client included.
func (r *roster) digest() uint64 { return r.total.digest ^ digestOf(r.env.self, r.own.announcedHash) }

// online returns a client's entry if it is online, and otherwise nil.
func (r *roster) online(client key) *entry {
	if e := r.entries[client]; e != nil && e.rung == Online {
		return e
	}
	return nil
}

// takesPartners reports whether another client is online and takes partners.
func (r *roster) takesPartners(client key) bool {
	e := r.online(client)
	return e != nil && e.pulses
}

// gone reports whether a client is offline or has no entry.
func (r *roster) gone(client key) bool {
	e := r.entries[client]
	return e == nil || e.rung == Offline
}

// saidBye reports whether a client has a grave with its bye in it.
func (r *roster) saidBye(client key) bool {
	g, _ := r.graves.Peek(client)
	return g.left
}

// wasRemoved reports whether a client has a grave because its seat has ended.
func (r *roster) wasRemoved(client key) bool {
	g, _ := r.graves.Peek(client)
	return g.removed
}

// known reports whether a client has an entry or a grave.
func (r *roster) known(client key) bool { return r.entries[client] != nil || r.graves.Contains(client) }

// recent reports whether a client that was last heard at a time is not yet to be doubted.
func (r *roster) recent(client key, at time.Duration) bool {
	e := r.entries[client]
	return e != nil && r.env.since(at) < e.timings.doubtAfter()
}

// latestClock returns the clock of a client's entry or grave, or else zero.
func (r *roster) latestClock(client key) clock {
	if e := r.entries[client]; e != nil {
		return e.clock
	}
	g, _ := r.graves.Peek(client)
	return g.clock
}

// snapshot lists the entries for a loop that places them, which reorders the agenda.
func (r *roster) snapshot() []*entry { return slices.Clone(r.agenda) }

// wakeAt returns when the first entry of the agenda takes its next step.
func (r *roster) wakeAt() time.Duration {
	if len(r.agenda) == 0 {
		return Never
	}
	return r.agenda[0].wakeAt
}

// add makes an entry, in place of any grave. It is on no rung until it is placed.
func (r *roster) add(client key, from ephemeral.Sender) *entry {
	e := &entry{
		key: client, from: from, timings: r.env.timings, rung: Offline, wakeAt: Never,
		doubtedSince: Never, restartedAt: longAgo, watchedAt: longAgo, pulsedAt: longAgo, inquiredAt: longAgo, excusedUntil: longAgo,
	}
	r.entries[client] = e
	heap.Push(&r.agenda, e)
	r.graves.Remove(client)
	return e
}

// place puts a client on the rung that its silence leads to, sets its next step,
// and reports any change. It must follow every change to an entry.
func (r *roster) place(e *entry) { r.placeWithState(e, nil) }

// placeWithState is place for a client that may have a new state.
func (r *roster) placeWithState(e *entry, state decoded) {
	was, since := e.rung, e.silentSince()
	silence := r.env.since(since)
	e.rung = e.timings.Rung(silence)
	e.wakeAt = since + e.timings.nextStep(silence)
	heap.Fix(&r.agenda, e.index)
	r.setShare(e, shareOf(e))

	if e.rung == Offline {
		r.offline.Add(e.key, e)
	} else if was == Offline {
		r.offline.Remove(e.key)
	}
	if was == Online && e.rung != Online {
		r.departures.add(e.key)
	}
	r.report(e, was, state)
}

func (r *roster) setShare(e *entry, s share) {
	r.total.digest ^= s.digest ^ e.share.digest
	r.total.online += s.online - e.share.online
	r.total.bytes += s.bytes - e.share.bytes
	e.share = s
}

// report adds a change if what is shown of a client is no longer true.
func (r *roster) report(e *entry, was Rung, state decoded) {
	shown := e.state != nil && e.rung != Offline
	revived := was != Online && e.rung == Online && !e.lacksState()
	if shown && (!e.shown || revived) && state == nil {
		state, _ = r.decode(e.state) // it was valid when it came
	}
	if shown != e.shown || shown && (state != nil || e.rung != was) {
		r.changes.add(change{from: e.from, epoch: e.clock.epoch, seat: e.seat, state: state, rung: e.rung})
	}
	e.shown = shown
}

// reportGone adds the change for a client that was shown and is about to get a grave.
func (r *roster) reportGone(e *entry, g grave) {
	r.changes.add(change{from: e.from, seat: e.seat, rung: Offline, left: g.left, removed: g.removed})
	r.departures.add(e.key)
}

// bury replaces a client's entry, if it has one, with a grave.
func (r *roster) bury(client key, g grave) {
	if e := r.entries[client]; e != nil {
		r.setShare(e, share{})
		heap.Remove(&r.agenda, e.index)
		r.offline.Remove(client)
		delete(r.entries, client)
	}
	if evicted := r.graves.Add(client, g); evicted {
		r.env.dropped("forgotten", nil)
	}
}
