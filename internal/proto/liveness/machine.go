package liveness

import (
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// A Machine is one client's part in one room. It is not safe for concurrent use.
type Machine[S any] struct {
	env        *env
	own        *own
	out        *outbox
	departures *departures
	roster     *roster
	neighbors  *neighbors
	budgets    *budgets
	beats      *beats
	offers     *offers
	asks       *asks
	greeting   *greeting
	requests   *requests
	mainstays  *mainstays
	partners   *partners
	debut      *debut
	polls      *polls
	doubts     *doubts
	cutoff     *cutoff
	anchors    *anchors
	vouching   *vouching
	seats      *seats
	intake     *intake
	transfer   *transfer
	exchange   *exchange
	sleep      *sleep

	events batch[Event[S]]
}

// Publish sets the client's state, which it keeps, and makes the client visible
// until [Machine.Bye].
func (m *Machine[S]) Publish(now time.Duration, state []byte) {
	m.env.now = now
	if !m.own.visible() {
		m.partners.chooseSoon()
		if len(m.roster.entries) > 0 {
			m.departures.add(m.env.self) // promises may name it from before it was unseen
		}
	}
	m.beats.publish(state)
}

// Bye makes the client fall silent, and returns its goodbye unless it was unseen.
func (m *Machine[S]) Bye(now time.Duration) (r overlay.Record, owed bool) {
	m.env.now = now
	owed = m.own.announced()
	if owed {
		r = m.out.sign(&pb.Frame{Kind: &pb.Frame_Bye{Bye: &pb.Bye{}}})
		m.departures.add(m.env.self)
	}
	m.beats.fallSilent()
	for _, n := range m.neighbors.all {
		m.partners.part(n)
	}
	return r, owed
}

// Linked takes a new neighbor, or a new link to one.
func (m *Machine[S]) Linked(now time.Duration, id identity.ClientID) { m.link(now, id, false) }

// LeafLinked is Linked for a neighbor that forwards nothing.
func (m *Machine[S]) LeafLinked(now time.Duration, id identity.ClientID) { m.link(now, id, true) }

func (m *Machine[S]) link(now time.Duration, id identity.ClientID, leaf bool) {
	m.env.now = now
	if n := m.neighbors.find(id); n != nil && n.leaf != leaf {
		m.Unlinked(now, id)
	}
	// Among leaves alone, a client has heard nothing of the rest of the room.
	firstOnward := !leaf && m.neighbors.noneForwards()
	first := firstOnward || m.neighbors.none()
	n := m.neighbors.find(id)
	if n == nil {
		n = m.neighbors.add(id)
		n.leaf = leaf
		m.budgets.linked(n)
	}
	if firstOnward {
		m.cutoff.gotFirstLink()
	}
	// One that links too often gets no summary. It catches up when digests differ.
	welcome := !m.env.direct || m.budgets.spendOnSummary(n)
	if first {
		m.gotFirstLink(welcome)
	}
	if !m.env.direct {
		return
	}
	m.partners.linked()
	if !welcome {
		return
	}
	m.exchange.sendSummary(n)
	m.partners.chooseSoon()
}

func (m *Machine[S]) gotFirstLink(welcome bool) {
	m.beats.includeState()
	switch {
	case !m.own.visible() || !welcome:
		m.beats.sendSoon(0)
	case !m.debut.start():
		m.beat() // at once, so that the first summary has this client in it
	}
	m.greeting.start()
}

// Shed takes the end of a link that was one too many. Both ends are still in the
// room, and each finds other partners. A leaf stays under watch while it names this
// client, since the room takes any one of its watchers for enough.
func (m *Machine[S]) Shed(now time.Duration, id identity.ClientID) {
	m.env.now = now
	n := m.neighbors.find(id)
	if n == nil {
		return
	}
	m.partners.part(n)
	m.unlink(n)
	if m.env.leaf && m.own.names(n) {
		m.beats.sendSoon(0)
	}
	if e := m.roster.entries[n.key]; e != nil && e.leaf() && m.partners.namedBy(e) {
		m.partners.watch(e, now)
	}
}

// Unlinked takes the end of a link for any other reason. The neighbor may be
// dead, or beyond a cut, so it is watched until it beats.
func (m *Machine[S]) Unlinked(now time.Duration, id identity.ClientID) {
	m.env.now = now
	n := m.neighbors.find(id)
	if n == nil {
		return
	}
	m.unlink(n)
	if e := m.roster.entries[n.key]; e != nil {
		m.partners.watch(e, now)
	}
}

func (m *Machine[S]) unlink(n *neighbor) {
	m.neighbors.remove(n)
	m.partners.unlinked(n)
	m.requests.unlinked(n)
	m.budgets.unlinked(n)
	if !n.leaf && m.neighbors.noneForwards() {
		m.cutoff.lostLastLink()
	}
	if m.neighbors.none() {
		m.greeting.lostLastLink()
	}
}

// Heard takes another client's broadcast, and the neighbor that brought it.
func (m *Machine[S]) Heard(now time.Duration, r overlay.Record, via identity.ClientID) {
	m.env.now = now
	m.sleep.heardSomeone()
	frame, err := parseFrame(r.Payload)
	if err != nil {
		m.env.dropped("malformed", err)
		return
	}
	switch kind := frame.GetKind().(type) {
	case *pb.Frame_Beat, *pb.Frame_Bye:
		m.intake.accept(r, frame, hearsay{via: m.neighbors.find(via)})
	case *pb.Frame_Ask:
		m.asks.heard(kind.Ask.GetClients(), KeyOf(r.From.Client), m.neighbors.find(via))
	case *pb.Frame_Doubt:
		m.doubts.heard(kind.Doubt.GetClients())
	}
}

// Told takes what a neighbor sent directly.
func (m *Machine[S]) Told(now time.Duration, from identity.ClientID, payload []byte) {
	m.env.now = now
	n := m.neighbors.find(from)
	if n == nil || !m.budgets.spendOnNote(n, payload) {
		return
	}
	if p, ok := parseLonePulse(payload); ok {
		m.heardFrom(n)
		m.toldPulse(n, p)
		return
	}
	note, err := parseNote(payload)
	if err != nil {
		m.env.dropped("malformed", err)
		return
	}
	m.heardFrom(n)
	m.transfer.told(n, note.GetRecords())
	if summary := note.GetSummary(); summary != nil {
		m.exchange.toldSummary(n, summary)
	}
	if p := note.GetPulse(); p != nil {
		m.toldPulse(n, pulse{p.GetKind(), p.GetDigest()})
	}
}

func (m *Machine[S]) heardFrom(n *neighbor) {
	n.toldAt = m.env.now
	if m.env.leaf && !n.leaf && m.cutoff.at == Never {
		m.cutoff.putOff(m.env.timings) // it may get a roster and never a pulse
	}
	m.sleep.heardSomeone()
}

func (m *Machine[S]) toldPulse(n *neighbor, p pulse) {
	timings := m.env.timings
	switch p.kind {
	case pb.Pulse_PARTNER, pb.Pulse_SPARE: // the first release offers to part, which may be declined
		if !m.partners.enabled() {
			return
		}
		timings = m.partners.pulsedBy(n)
	case pb.Pulse_POLL:
		m.polls.answer(n)
		return
	case pb.Pulse_ANSWER:
		m.polls.answeredBy(n)
		m.anchors.answeredPoll(n, p.digest)
	default:
		return
	}
	if n.leaf {
		return // it shows no way to the room, and starts its own comparisons
	}
	if m.env.leaf && p.digest == m.roster.digest() {
		m.vouching.agreedAt = m.env.now
	}
	m.cutoff.putOff(timings)
	m.exchange.toldDigest(n, p.digest)
}

// SeatsEnded has the next Advance drop the clients whose seats have.
func (m *Machine[S]) SeatsEnded(now time.Duration) {
	m.env.now = now
	m.seats.reviewNow()
}

// Slept takes both clocks, counted from the same moment, and must come before the
// other calls with the same now. If the client has slept since the last call, it
// reports true and sets about asking who is still there.
//
// A process that was stopped finds its timers overdue. On a machine that was
// suspended the monotonic clock may have stood still, and only the wall clock ran.
// Setting the wall clock forward looks the same, and costs only the asking.
func (m *Machine[S]) Slept(now, wall time.Duration) bool {
	awakeAt := m.env.now
	m.env.now = now
	if slept := m.sleep.readClocks(wall, max(m.WakeAt(), awakeAt)); !slept {
		return false
	}
	m.sleep.woke(awakeAt)
	m.cutoff.woke()
	m.seats.reviewNow()
	m.out.probeLinks()
	m.beats.sendStateBy(now)
	if !m.neighbors.none() {
		m.greeting.start()
	}
	if m.env.direct {
		for _, n := range m.neighbors.all {
			m.exchange.sendSummary(n)
		}
	}
	return true
}

// WakeAt returns when Advance must next be called, if nothing arrives first.
func (m *Machine[S]) WakeAt() time.Duration {
	return min(
		m.departures.auditAt, m.roster.wakeAt(), m.neighbors.wakeAt(), m.partners.pulseAt, m.partners.chooseAt,
		m.cutoff.at, m.doubts.wakeAt(), m.beats.nextAt, m.asks.sendAt, m.offers.sendAt, m.requests.giveUpAt,
		m.greeting.waitUntil, m.exchange.sendDebutAt, m.seats.reviewAt,
	)
}

// Advance runs the timers that are due, and returns all that is to be done.
func (m *Machine[S]) Advance(now time.Duration) Effects[S] {
	m.env.now = now
	m.intake.reviewSeats()
	m.vouching.advance()
	for m.roster.wakeAt() <= now {
		m.stepLadder(m.roster.agenda[0])
	}
	m.noticeLateNeighbors()
	m.advancePartners()
	m.debut.advance()
	m.cutoff.advance()
	m.doubts.advance()
	if m.env.due(&m.beats.nextAt) && !m.neighbors.none() { // a first link brings a beat
		m.beat()
	}
	m.mainstays.advance()
	m.asks.advance()
	m.exchange.advance()
	m.greeting.advance(m.requests.waiting() || m.debut.underWay())

	for _, c := range m.roster.changes.take() {
		state, _ := c.state.(*S)
		m.events.add(Event[S]{From: c.from, Epoch: c.epoch, Seat: c.seat, State: state, Rung: c.rung, Left: c.left, Removed: c.removed})
	}
	return Effects[S]{
		Floods: m.out.floods.take(), Tells: m.out.tells.take(), Keeps: m.mainstays.changes.take(),
		Events: m.events.take(), Probe: m.out.takeProbe(),
	}
}

// stepLadder does what a client's silence has come to call for.
func (m *Machine[S]) stepLadder(e *entry) {
	m.vouching.recheck(e)
	t, silence := e.timings, m.env.since(e.silentSince())
	if silence >= t.EvictAfter && e.rung == Offline {
		m.intake.evict(e)
		return
	}
	if silence >= t.doubtAfter() && e.believed() {
		m.doubts.raise(e)
	}
	if !m.env.leaf && e.promise == 0 && e.pulses && silence >= t.doubtAfter() && silence < t.lostAfter() {
		m.doubts.raiseLeavesOf(e) // it has no promise to end, but theirs rest on it
	}
	if silence >= t.inquireAfter() && silence < t.IdleAfter {
		m.offers.add(e.key)
		m.doubts.considerRollCall()
	}
	m.roster.place(e)
}

func (m *Machine[S]) noticeLateNeighbors() {
	for _, n := range m.neighbors.all {
		if m.env.due(&n.lateAt) {
			m.out.probeLinks()
		}
	}
}

func (m *Machine[S]) advancePartners() {
	if m.env.due(&m.partners.pulseAt) {
		m.partners.pulseAll()
		m.polls.pollInPlaceOfPartners()
		if m.partners.promiseOutdated() {
			m.beats.sendSoon(0)
		}
	}
	if m.env.due(&m.partners.chooseAt) && m.partners.enabled() {
		m.partners.choose()
	}
}

func (m *Machine[S]) beat() {
	m.beats.send(m.partners.enabled() && !m.env.leaf, m.mainstays.arrange(m.partners.watchers()))
	m.mainstays.reviewSoon()
	m.exchange.beaten()
}
