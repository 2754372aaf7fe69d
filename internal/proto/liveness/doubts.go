package liveness

import (
	"slices"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// doubts is how a promise is ended. A doubt names clients and states no length
// of silence, so a liar can make them beat but cannot remove them. rollcall.go
// has the doubt of everyone.
type doubts struct {
	env      *env
	own      *own
	out      *outbox
	roster   *roster
	beats    *beats
	partners *partners

	unsent map[key]bool // raised here, and not yet broadcast by anyone
	sendAt time.Duration

	raised         map[key]bool // here, since the last roll call; no leaves
	rollCallAt     time.Duration
	lastRollCallAt time.Duration
	forgotAt       time.Duration // when the old ones were last dropped
}

// endPromise starts a client's ladder at since, or at its last sign of life if that
// is later, and reports whether that is news. Only a later beat undoes it.
func (d *doubts) endPromise(e *entry, since time.Duration) bool {
	if !e.believed() {
		return false
	}
	e.doubtedSince = min(max(since, e.heardAt, e.pulsedAt), e.silentSince())
	d.roster.place(e)
	return true
}

// endPromiseUnlessCrossed takes a doubt at its usual length, or from since if
// that is earlier, unless the client has only just beaten.
func (d *doubts) endPromiseUnlessCrossed(e *entry, since time.Duration) {
	if d.env.since(e.heardAt) >= e.timings.crossingTime() {
		d.endPromise(e, min(since, d.env.now-e.timings.doubtAfter()))
	}
}

// settle forgets any doubt of a client that has beaten or has been buried.
func (d *doubts) settle(client key) {
	delete(d.unsent, client)
	delete(d.raised, client)
}

// raise doubts a client that has been silent for too long, and with it its other
// watchers: if they do not answer either, more than one client is lost. A leaf
// is lost by itself, and often: it watched nobody, and its watchers have their own.
func (d *doubts) raise(e *entry) {
	if d.env.leaf {
		d.raiseAsLeaf(e)
		return
	}
	d.sendAt = min(d.sendAt, d.env.now+d.pickDelay(e))
	d.partners.chooseSoon()
	d.raiseOne(e, e.silentSince())
	if e.leaf() {
		return
	}
	d.raiseLeavesOf(e)
	for _, client := range e.watchers {
		if other := d.roster.entries[client]; other != nil && !other.watched {
			d.raiseOne(other, d.env.now-other.timings.doubtAfter())
		}
	}
}

// raiseLeavesOf doubts the leaves that name a silent client. They may have gone with it,
// as on one machine, and no beat but their own names them.
func (d *doubts) raiseLeavesOf(watcher *entry) {
	for _, e := range d.roster.snapshot() {
		if e.leaf() && e.believed() && !e.watched && slices.Contains(e.watchers, watcher.key) {
			d.sendAt = min(d.sendAt, d.env.now+d.pickDelay(watcher))
			d.raiseOne(e, d.env.now-e.timings.doubtAfter())
		}
	}
}

func (d *doubts) raiseOne(e *entry, since time.Duration) {
	if !d.endPromise(e, since) {
		return
	}
	d.unsent[e.key] = true
	if !e.leaf() {
		d.raised[e.key] = true
	}
}

// pickDelay picks how long to wait for someone else to doubt a client first.
func (d *doubts) pickDelay(e *entry) time.Duration {
	if e.watched {
		return d.env.upTo(d.env.timings.watcherDoubtSpread())
	}
	return d.env.backOff(d.env.timings.roomDoubtSpread(), d.roster.size())
}

// heard takes a broadcast doubt of some clients, or with none of everyone.
func (d *doubts) heard(clients []key) {
	everyone := len(clients) == 0
	if everyone || slices.Contains(clients, d.env.self) {
		d.answer(everyone || len(clients) > maxWatchers)
	}
	if everyone {
		d.heardRollCall()
	}
	for _, client := range clients {
		delete(d.unsent, client)
		if e := d.roster.entries[client]; e != nil {
			d.endPromiseUnlessCrossed(e, Never)
		}
	}
}

// answer has this client beat, unless the doubt of it has crossed its last beat.
func (d *doubts) answer(withManyOthers bool) {
	if d.env.since(d.own.beatenAt) < d.env.timings.ownCrossingTime() {
		return
	}
	var delay time.Duration
	if withManyOthers {
		delay = d.env.upTo(d.beats.spread())
	}
	d.beats.sendSoon(delay)
}

// told takes a neighbor's doubt, and reports whether it was news.
func (d *doubts) told(e *entry, silence time.Duration) bool {
	return d.endPromise(e, d.env.now-min(silence, e.timings.longestToldSilence()))
}

func (d *doubts) advance() {
	if d.env.due(&d.sendAt) && len(d.unsent) > 0 {
		d.send()
	}
	if d.env.due(&d.rollCallAt) && d.severalLost() {
		d.callRoll(Never)
	}
}

func (d *doubts) send() {
	if len(d.unsent) > maxNamed {
		d.callRoll(Never)
		return
	}
	d.out.flood(&pb.Frame{Kind: &pb.Frame_Doubt{Doubt: &pb.Doubt{Clients: namesOf(d.unsent)}}})
	clear(d.unsent)
}

func (d *doubts) wakeAt() time.Duration { return min(d.sendAt, d.rollCallAt) }
