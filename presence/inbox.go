package presence

import (
	"maps"
	"time"

	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/tasks"
)

// Sizes count arrivalOverhead for each message.
const (
	arrivalOverhead = 256
	// Each neighbor can always have laneReserve bytes waiting, and up to maxLane
	// while the inbox holds no more than maxInbox.
	laneReserve = 256 << 10
	maxLane     = 8 << 20
	maxInbox    = 16 << 20
	// turnBytes is how much the protocol is given while it holds the room's lock.
	turnBytes = 64 << 10
)

// A broadcast weighs 1, and up to stateWeight more by the size of its state.
const (
	stateWeight = 4
	// An author may send authorWeight in each period, which is over twice what the
	// busiest client does.
	period       = 20 * time.Second
	authorWeight = 5000
	// A neighbor may bring laneWeight each second, or laneBurst at once.
	laneWeight = 5000
	laneBurst  = 10 * laneWeight
)

// An inbox holds what has arrived for the protocol. It never blocks the transport.
// Each neighbor has a lane, and the lanes take turns, so that one neighbor can
// neither crowd out nor hold up the others.
type inbox struct {
	limits  Limits
	wake    tasks.Signal
	dropped func(reason string, cause error)

	mu         tasks.Guard
	lanes      map[identity.ClientID]*lane
	strangers  *lane   // for broadcasts brought by someone who is no neighbor
	ready      []*lane // those with arrivals, in the order of their turns
	bytes      int
	seatsEnded bool
	sent       map[identity.ClientID]int // by each author, until periodEnd
	periodEnd  time.Time
}

type lane struct {
	linked     bool
	waiting    []arrival
	bytes      int
	broadcasts *rate.Limiter
}

type arrival struct {
	apply  func(now time.Duration, m *machine)
	size   int
	ofLink bool
}

func newInbox(limits Limits, dropped func(string, error)) *inbox {
	return &inbox{
		limits: limits, wake: tasks.NewSignal(), dropped: dropped,
		lanes: map[identity.ClientID]*lane{}, strangers: newLane(),
	}
}

func newLane() *lane { return &lane{broadcasts: rate.NewLimiter(laneWeight, laneBurst)} }

func (in *inbox) Linked(neighbor identity.ClientID) {
	in.changeLink(neighbor, true, (*machine).Linked)
}

func (in *inbox) LeafLinked(neighbor identity.ClientID) {
	in.changeLink(neighbor, true, (*machine).LeafLinked)
}

func (in *inbox) Unlinked(neighbor identity.ClientID) {
	in.changeLink(neighbor, false, (*machine).Unlinked)
}

func (in *inbox) Shed(neighbor identity.ClientID) {
	in.changeLink(neighbor, false, (*machine).Shed)
}

// changeLink never drops the latest news of a link, which could not be repaired.
// It replaces any that waits just before it.
func (in *inbox) changeLink(neighbor identity.ClientID, linked bool, tell func(*machine, time.Duration, identity.ClientID)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.turnPeriod(time.Now())
	l := in.lanes[neighbor]
	if l == nil {
		l = newLane()
		in.lanes[neighbor] = l
	}
	l.linked = linked
	a := arrival{size: arrivalOverhead, ofLink: true, apply: func(now time.Duration, m *machine) { tell(m, now, neighbor) }}
	if last := len(l.waiting) - 1; last >= 0 && l.waiting[last].ofLink {
		l.waiting[last] = a
		return
	}
	in.push(l, a)
}

func (in *inbox) Heard(r overlay.Record, via identity.ClientID) {
	in.mu.Lock()
	defer in.mu.Unlock()
	l := in.laneOf(via)
	if !in.charge(l, r) {
		in.drop("broadcast-rate")
		return
	}
	in.offer(l, len(r.Payload), func(now time.Duration, m *machine) { m.Heard(now, r, via) })
}

func (in *inbox) Told(neighbor identity.ClientID, payload []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.offer(in.laneOf(neighbor), len(payload), func(now time.Duration, m *machine) { m.Told(now, neighbor, payload) })
}

// SeatsEnded goes ahead of all that waits, and is never dropped.
func (in *inbox) SeatsEnded() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.seatsEnded = true
	in.wake.Raise()
}

// take returns one turn's arrivals, and asks for another turn if more are waiting.
func (in *inbox) take() (turn []arrival) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.seatsEnded {
		in.seatsEnded = false
		turn = append(turn, arrival{apply: func(now time.Duration, m *machine) { m.SeatsEnded(now) }})
	}
	for size := 0; size < turnBytes && len(in.ready) > 0; {
		l := in.ready[0]
		a := l.waiting[0]
		l.waiting[0] = arrival{}
		in.ready, l.waiting = in.ready[1:], l.waiting[1:]
		if len(l.waiting) > 0 {
			in.ready = append(in.ready, l)
		} else {
			l.waiting = nil
		}
		l.bytes -= a.size
		in.bytes -= a.size
		turn, size = append(turn, a), size+a.size
	}
	if len(in.ready) > 0 {
		in.wake.Raise()
	}
	return turn
}

// The methods below need in.mu.

func (in *inbox) drop(reason string) {
	in.mu.Later(func() { in.dropped(reason, nil) })
}

func (in *inbox) laneOf(neighbor identity.ClientID) *lane {
	if l := in.lanes[neighbor]; l != nil {
		return l
	}
	return in.strangers
}

// charge bills a broadcast to its author first, so that one author cannot use up
// the allowance of a neighbor that only forwards it.
func (in *inbox) charge(l *lane, r overlay.Record) bool {
	now := time.Now()
	in.turnPeriod(now)
	weight := 1 + stateWeight*len(r.Payload)/in.limits.StateBytes
	sent, known := in.sent[r.From.Client]
	if sent+weight > authorWeight {
		return false
	}
	if known || len(in.sent) <= in.limits.Clients {
		in.sent[r.From.Client] = sent + weight
	}
	return l.broadcasts.AllowN(now, weight)
}

// turnPeriod also forgets former neighbors. Their lanes are kept until then, or
// linking again would refill their allowances.
func (in *inbox) turnPeriod(now time.Time) {
	if now.Before(in.periodEnd) {
		return
	}
	in.sent, in.periodEnd = map[identity.ClientID]int{}, now.Add(period)
	maps.DeleteFunc(in.lanes, func(_ identity.ClientID, l *lane) bool { return !l.linked && len(l.waiting) == 0 })
}

func (in *inbox) offer(l *lane, bytes int, apply func(time.Duration, *machine)) {
	size := bytes + arrivalOverhead
	if l.bytes+size > laneReserve && (l.bytes+size > maxLane || in.bytes+size > maxInbox) {
		in.drop("inbox-full")
		return
	}
	in.push(l, arrival{apply: apply, size: size})
}

func (in *inbox) push(l *lane, a arrival) {
	if len(l.waiting) == 0 {
		in.ready = append(in.ready, l)
	}
	l.waiting = append(l.waiting, a)
	l.bytes += a.size
	in.bytes += a.size
	in.wake.Raise()
}
