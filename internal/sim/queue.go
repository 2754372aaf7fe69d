package sim

import (
	"math/bits"
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// An event is a packet that reaches one end of a link, a member's timer, or for all
// that is rare enough to afford one, a function.
type event struct {
	host   *Host // it waits while this host is not running; may be nil
	end    *end
	packet packet
	member *Member
	call   func()
}

// A queue is the events to come. Those of one instant run in the order queued.
// Its heap is written out, since container/heap would allocate for each event.
type queue struct {
	now    time.Duration
	slots  []slot
	pushed uint64
	spare  []*event
}

type slot struct {
	at    time.Duration
	order uint64
	event *event
}

// precedes returns 1 if s runs before other, and otherwise 0. It subtracts, since a
// processor cannot predict a branch on that.
func (s *slot) precedes(other *slot) int {
	_, borrow := bits.Sub64(s.order, other.order, 0)
	_, borrow = bits.Sub64(uint64(s.at), uint64(other.at), borrow)
	return int(borrow)
}

// Now returns the age of the network.
func (q *queue) Now() time.Duration { return q.now }

// NextAt returns the time of the next event, which may be [timing.Never].
func (q *queue) NextAt() time.Duration {
	if len(q.slots) == 0 {
		return timing.Never
	}
	return q.slots[0].at
}

// After calls f when d has passed.
func (q *queue) After(d time.Duration, f func()) { q.schedule(q.now+d, nil).call = f }

// RunUntil runs every event up to a time, which is then the network's.
func (q *queue) RunUntil(end time.Duration) {
	for q.NextAt() <= end {
		q.now = max(q.now, q.slots[0].at)
		q.run(q.pop())
	}
	q.now = max(q.now, end)
}

// SkipTo moves the time on, and leaves the events that it passes to be run late.
func (q *queue) SkipTo(now time.Duration) { q.now = max(q.now, now) }

func (q *queue) run(e *event) {
	switch {
	case e.host != nil && e.host.halt >= Stopped:
		e.host.parked = append(e.host.parked, e)
		return
	case e.end != nil:
		e.end.receive(&e.packet)
	case e.member != nil:
		e.member.timerFired()
	default:
		e.call()
	}
	*e = event{}
	q.spare = append(q.spare, e)
}

// schedule returns an event for the caller to fill in.
func (q *queue) schedule(at time.Duration, host *Host) (e *event) {
	if last := len(q.spare) - 1; last >= 0 {
		e, q.spare = q.spare[last], q.spare[:last]
	} else {
		e = &event{}
	}
	e.host = host
	q.push(at, e)
	return e
}

func (q *queue) push(at time.Duration, e *event) {
	q.pushed++
	s, i := slot{max(at, 0), q.pushed, e}, len(q.slots)
	q.slots = append(q.slots, s)
	for ; i > 0 && s.precedes(&q.slots[(i-1)/2]) == 1; i = (i - 1) / 2 {
		q.slots[i] = q.slots[(i-1)/2]
	}
	q.slots[i] = s
}

func (q *queue) pop() *event {
	first, last := q.slots[0].event, len(q.slots)-1
	s, i := q.slots[last], 0
	for child := 1; child < last; child = 2*i + 1 {
		child += q.slots[child+1].precedes(&q.slots[child]) // at most the last, which is s
		if q.slots[child].precedes(&s) == 0 {
			break
		}
		q.slots[i], i = q.slots[child], child
	}
	q.slots[i], q.slots = s, q.slots[:last]
	return first
}
