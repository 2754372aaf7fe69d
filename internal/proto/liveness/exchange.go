package liveness

import (
	"maps"
	"slices"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// greetingWait is how long a first neighbor has to answer a summary, and then how
// long the room has to answer an Ask.
const greetingWait = time.Second

// exchange is how neighbors repair each other's rosters. One says which records
// it holds; the other sends those that it has newer, and says what it holds of
// the rest, which gets it those. Whoever learns something this way offers it to
// its own neighbors, so that news crosses a room in a few round trips.
type exchange struct {
	offers    map[key]bool // clients to tell every neighbor about
	offerAt   time.Duration
	offeredAt time.Duration

	wanted      map[key]request
	wantedUntil time.Duration

	comparedAt   time.Duration
	comparedWith *neighbor

	// Until adoptUntil the client has just joined, or was cut off, so its own
	// doubts say more about itself than about the others.
	adoptUntil time.Duration
	greetedAt  time.Duration // when the wait for a first answer ends
	asked      bool          // whether that wait is for the room
	greeting   bool          // whether that wait, or the one for the records that it showed, goes on
	answered   bool
	synced     bool
}

func newExchange() exchange {
	return exchange{
		offers: map[key]bool{}, offerAt: Never, offeredAt: longAgo, wanted: map[key]request{}, wantedUntil: Never,
		comparedAt: longAgo, adoptUntil: Never, greetedAt: Never,
	}
}

// Synced reports whether the roster has yet been complete.
func (m *Machine[S]) Synced() bool { return m.synced }

// greet begins to learn the room, on the first link after having none, or on waking.
func (m *Machine[S]) greet() {
	m.greeting = true
	m.adoptUntil, m.greetedAt, m.asked = m.now+m.config.Timings.Heartbeat, m.now+greetingWait, false
	if !m.config.Neighbors {
		m.greetedAt = m.now
	}
}

func (m *Machine[S]) adopting() bool { return m.now < m.adoptUntil }

// readopts reports whether a neighbor's word may undo a client's silence.
func (m *Machine[S]) readopts(client key) bool {
	if !m.adopting() {
		return false
	}
	if e := m.entries[client]; e != nil {
		return e.doubted()
	}
	g, ok := m.graves.Peek(client)
	return ok && !g.left
}

func (m *Machine[S]) rosterDigest() uint64 { return m.digest ^ digestOf(m.self, m.said) }

// mismatch compares rosters at most once a heartbeat. One neighbor that always
// differs cannot take every turn.
func (m *Machine[S]) mismatch(n *neighbor) {
	t := m.config.Timings
	rest := t.Heartbeat * 9 / 10
	if n == m.comparedWith {
		rest *= 2
	}
	if m.now-m.comparedAt >= rest {
		m.comparedAt, m.comparedWith = m.now, n
		m.tellSummary(n)
	}
}

// itemOf says what is held of a client.
func (m *Machine[S]) itemOf(client key) *pb.Item {
	e := m.entries[client]
	switch {
	case client == m.self:
		return clockOf(m.latest).item(client)
	case m.readopts(client):
		return clock{}.item(client)
	case e == nil:
		return m.latestClock(client).item(client)
	case e.lacking():
		return e.stateClock.item(client)
	}
	item := e.clock.item(client)
	if silence := m.now - e.silentSince(); e.doubted() && silence >= m.ladderOf(e).doubtAfter() {
		item.SilenceMs = max(toMillis(silence), 1)
	}
	return item
}

// present returns the items of all who are not offline, except those in skip.
func (m *Machine[S]) present(skip map[key]bool) []*pb.Item {
	items := make([]*pb.Item, 0, max(m.size()-len(skip), 0))
	if m.said != 0 && !skip[m.self] {
		items = append(items, m.itemOf(m.self))
	}
	for _, e := range m.agenda {
		if e.rung != Offline && !skip[e.key] && !m.readopts(e.key) {
			items = append(items, m.itemOf(e.key))
		}
	}
	return items
}

func (m *Machine[S]) tellSummary(n *neighbor) {
	m.tell(n, &pb.Note{Summary: &pb.Summary{Kind: pb.Summary_COMPLETE, Items: m.present(nil)}})
}

// offer has every neighbor told what is held of a client. Offers that come close
// together travel together.
func (m *Machine[S]) offer(client key) {
	if m.config.Neighbors {
		m.offers[client] = true
		m.offerAt = min(m.offerAt, max(m.now, m.offeredAt+m.config.Timings.unit()/20))
	}
}

func (m *Machine[S]) advanceExchange() {
	if m.due(&m.offerAt) {
		summary := &pb.Summary{}
		for _, client := range slices.Sorted(maps.Keys(m.offers)) {
			summary.Items = append(summary.Items, m.itemOf(client))
		}
		payload := encode(&pb.Note{Summary: summary})
		for _, n := range m.neighbors {
			if n.speaks() {
				m.out.Tells = append(m.out.Tells, Tell{n.id, payload})
			}
		}
		m.offers, m.offeredAt = map[key]bool{}, m.now
	}
	if m.due(&m.wantedUntil) {
		m.giveUpWaiting()
	}
	if m.due(&m.greetedAt) {
		if m.answered = m.answered || m.asked; !m.asked {
			m.ask(nil)
			m.asked, m.greetedAt = true, m.now+greetingWait
		}
	}
	m.synced = m.synced || m.answered && len(m.wanted) == 0
	m.greeting = m.greeting && (m.greetedAt != Never || len(m.wanted) > 0)
}

func (m *Machine[S]) toldSummary(n *neighbor, summary *pb.Summary) {
	complete := summary.GetKind() == pb.Summary_COMPLETE
	if summary.GetKind() != pb.Summary_PARTIAL {
		m.answered, m.greetedAt = true, Never
	}
	if complete && !m.serveSummary(n) {
		return
	}
	reply := &pb.Summary{}
	var owed []key
	for _, theirs := range summary.GetItems() {
		item, send := m.compare(n, theirs)
		if item != nil {
			reply.Items = append(reply.Items, item)
		}
		if send {
			owed = append(owed, theirs.GetClient())
		}
	}
	m.tellRecords(n, owed)
	if complete {
		listed := make(map[key]bool, len(summary.GetItems()))
		for _, theirs := range summary.GetItems() {
			listed[theirs.GetClient()] = true
		}
		if !listed[n.key] {
			m.leftItselfOut(n)
		}
		reply.Kind, reply.Items = pb.Summary_ANSWER, append(reply.Items, m.present(listed)...)
	}
	if complete || len(reply.Items) > 0 && m.serve(n, len(reply.Items)*itemBytes) {
		m.tell(n, &pb.Note{Summary: reply})
	}
}

// compare acts on what a neighbor holds of one client. It returns the item to
// answer with, if any, and whether the neighbor is owed the client's records.
func (m *Machine[S]) compare(n *neighbor, theirs *pb.Item) (reply *pb.Item, send bool) {
	client, doubted := theirs.GetClient(), theirs.GetSilenceMs() > 0
	if client == m.self {
		if doubted && !clockOf(m.latest).after(itemClock(theirs)) {
			m.beatSoon(0)
		}
		return nil, m.said != 0 && clockOf(m.latest).after(itemClock(theirs))
	}
	e, ours := m.entries[client], m.itemOf(client)
	switch g, _ := m.graves.Peek(client); {
	case itemClock(theirs).after(itemClock(ours)):
		if m.want(n, client, itemClock(theirs)) {
			return ours, false
		}
	case g.left:
		return nil, g.clock.after(itemClock(theirs))
	case m.gone(client):
		// Its records are not passed on, but whoever still believes them is told.
		if !doubted && itemClock(theirs) != (clock{}) {
			reply = itemClock(theirs).item(client)
			reply.SilenceMs = toMillis(m.config.Timings.OfflineAfter)
		}
	case e.lacking():
	case itemClock(ours).after(itemClock(theirs)):
		return nil, true
	case itemClock(theirs) != e.clock:
	case doubted:
		// The doubt has been on its way for a step at most, whatever is claimed.
		t := m.ladderOf(e)
		if m.doubt(e, m.now-min(fromMillis(theirs.GetSilenceMs()), t.doubtAfter()+t.unit())) {
			m.learned[client] = true
			m.offer(client)
		}
		m.warn(e)
	case ours.GetSilenceMs() > 0:
		reply = ours
	}
	return reply, false
}

// warn tells a client that is a neighbor of another's doubt. It may have missed
// that doubt, or this client its answer; and while its pulses keep coming, this
// client would not inquire before the doubter showed it idle.
func (m *Machine[S]) warn(e *entry) {
	t := m.ladderOf(e)
	if n := m.neighbor(e.from.Client); n != nil && n.speaks() && n.warned.spend(m.now, t.unit()/2, t.unit()/2) {
		item := e.clock.item(e.key)
		item.SilenceMs = max(toMillis(t.doubtAfter()), 1)
		m.tell(n, &pb.Note{Summary: &pb.Summary{Items: []*pb.Item{item}}})
	}
}
