package liveness

import (
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// intake checks others' beats and byes, and applies them to the roster.
type intake struct {
	env        *env
	departures *departures
	roster     *roster
	neighbors  *neighbors
	budgets    *budgets
	asks       *asks
	items      *items
	partners   *partners
	doubts     *doubts
	vouching   *vouching
	seats      *seats
}

// hearsay is how a record came, and what its bearer says about it.
type hearsay struct {
	via *neighbor // nil if it is not a neighbor
	// passedOn is true unless the record was broadcast just now.
	passedOn bool
	// age is how long ago the bearer heard it, and silence is zero unless the
	// bearer doubts its author.
	age, silence time.Duration
}

// accept applies a beat or a bye, and reports whether it was news. Nothing is
// changed until all of it has been checked.
func (in *intake) accept(r overlay.Record, frame *pb.Frame, h hearsay) bool {
	client := KeyOf(r.From.Client)
	switch e := in.roster.entries[client]; {
	case client == in.env.self:
	case r.From.Agent == "":
		in.env.dropped("anonymous", nil)
	case e != nil && e.from.Client != r.From.Client:
		in.env.dropped("key-collision", nil)
	case in.seats.ended(r.Seat):
		in.acceptEnd(client, r, h, grave{clock: clockOf(r), removed: true}) // so that it is not asked for again
	case frame.GetBye() != nil:
		return in.acceptEnd(client, r, h, grave{clock: clockOf(r), bye: r.Raw, left: true})
	case frame.GetBeat() != nil:
		return in.acceptBeat(client, r, frame.GetBeat(), h)
	}
	return false
}

// fresh reports whether a record is later than all that is held of its author.
// A client that was cut off also takes a neighbor's word for one that it has.
func (in *intake) fresh(client key, c clock, h hearsay) bool {
	held := in.roster.latestClock(client)
	return c.after(held) || c == held && h.passedOn && h.silence == 0 && in.items.mayTakeBack(client)
}

func (in *intake) acceptBeat(client key, r overlay.Record, beat *pb.Beat, h hearsay) bool {
	e := in.roster.entries[client]
	body, hasState := beat.GetBody().(*pb.Beat_State)
	stateHash := beat.GetStateHash()
	if hasState {
		stateHash = hash(body.State)
	}
	fresh := in.fresh(client, clockOf(r), h)
	// A late beat is no sign of life, but may hold the state that a later one stood for.
	fillsGap := hasState && e != nil && e.lacksState() && stateHash == e.wantHash
	if !fresh && !fillsGap {
		return false
	}
	var newState decoded
	if hasState && (e == nil || e.state == nil || e.stateHash != stateHash || e.from != r.From) {
		var err error
		if newState, err = in.roster.decode(body.State); err != nil {
			in.env.dropped("invalid-state", err)
			return false
		}
	}
	if e == nil {
		if !in.budgets.spendOnNewcomer(h.via) || !in.makeRoom() {
			return false
		}
		e = in.roster.add(client, r.From)
	}

	if hasState {
		e.from = r.From
		e.state = body.State
		e.stateHash = stateHash
		e.stateClock = clockOf(r)
		e.stateBeat = r.Raw
	}
	if fresh {
		if e.pulses && (r.Epoch != e.clock.epoch || !beat.GetPulses()) {
			in.departures.add(client) // it has restarted, and forgotten whom it watched
			e.restartedAt = in.env.now
		}
		if newState == nil && e.state != nil && (!e.seat.SameAs(r.Seat) || r.Epoch != e.clock.epoch) {
			newState, _ = in.roster.decode(e.state) // so that the new seat or run is reported
		}
		e.seat = r.Seat
		e.clock = clockOf(r)
		e.latest = r.Raw
		e.wantHash = stateHash
		in.takeSignOfLife(e, beat, h)
	}
	if e.lacksState() {
		in.asks.need(client)
	} else {
		in.asks.cancel(client)
	}
	in.roster.placeWithState(e, newState)
	return true
}

// takeSignOfLife starts a client's silence again from a fresh beat.
func (in *intake) takeSignOfLife(e *entry, beat *pb.Beat, h hearsay) {
	now, wasVouched := in.env.now, e.vouched() && !e.doubtedPrivately
	// Whatever a bearer says, the author is left time to answer before it drops a rung.
	earliest := longAgo
	if e.shown {
		earliest = min(e.silentSince(), now-e.timings.doubtAfter())
	}
	e.timings = in.env.timings.stretchedTo(fromMillis(beat.GetHeartbeatMs()))
	e.renewedAt = now
	e.promise = fromMillis(beat.GetPromiseMs())
	e.watchers = beat.GetWatchers()
	e.pulses = beat.GetPulses()
	e.heardAt = max(now-h.age, earliest-e.promise)

	e.doubtedSince, e.doubtedPrivately = Never, false
	in.doubts.settle(e.key)
	if h.silence > 0 && e.promise > 0 {
		e.doubtedSince = max(now-h.silence, earliest)
	}
	in.partners.reviewWatch(e)
	in.vouching.judgeBeat(e, wasVouched)
}

// acceptEnd takes a record after which its author is gone: a bye, or any from a seat that
// has ended.
func (in *intake) acceptEnd(client key, r overlay.Record, h hearsay, g grave) bool {
	if !in.fresh(client, clockOf(r), h) {
		return false
	}
	if !in.roster.known(client) && !in.budgets.spendOnNewcomer(h.via) {
		return false
	}
	if e := in.roster.entries[client]; e != nil {
		e.seat = r.Seat // it may have restarted on another, and the one that it had may be good
	}
	in.end(r.From.Client, g)
	return true
}

// end takes a client out of the room at once.
func (in *intake) end(id identity.ClientID, g grave) {
	client := KeyOf(id)
	if e := in.roster.entries[client]; e != nil && e.shown {
		in.roster.reportGone(e, g)
	}
	in.bury(client, g)
	if n := in.neighbors.find(id); n != nil {
		in.partners.part(n)
	}
}

// reviewSeats ends the clients whose seats have, if it is time to look.
func (in *intake) reviewSeats() {
	if !in.env.due(&in.seats.reviewAt) {
		return
	}
	for _, e := range in.roster.snapshot() {
		if in.seats.ended(e.seat) {
			in.end(e.from.Client, grave{clock: e.clock, removed: true})
		}
	}
}

// makeRoom evicts the entry that has been offline longest, if the roster is full,
// and reports whether there is room.
func (in *intake) makeRoom() bool {
	if len(in.roster.entries) < in.env.maxClients {
		return true
	}
	_, e, ok := in.roster.offline.GetOldest()
	if !ok {
		in.env.dropped("roster-full", nil)
		return false
	}
	in.evict(e)
	return true
}

// evict forgets all but the clock of a client that has timed out.
func (in *intake) evict(e *entry) { in.bury(e.key, grave{clock: e.clock}) }

func (in *intake) bury(client key, g grave) {
	in.doubts.settle(client)
	in.asks.cancel(client)
	in.roster.bury(client, g)
}
