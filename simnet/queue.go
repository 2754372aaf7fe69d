package simnet

import (
	"container/heap"
	"sync"
	"time"
)

// An event is a function to call or, far more often and with no closure to
// allocate, a frame that reaches one end of a link.
type event struct {
	call  func()
	end   *linkEnd
	frame *frame
}

// A queue runs a network's events on one goroutine, holding the network's lock,
// which its methods need too. Events of one instant run in the order queued.
type queue struct {
	start    time.Time
	timer    *time.Timer
	instants instants
	events   map[time.Duration]*[]event
	spare    []*[]event
}

func newQueue() *queue {
	q := &queue{start: time.Now(), timer: time.NewTimer(time.Hour), events: map[time.Duration]*[]event{}}
	q.timer.Stop()
	return q
}

// now is the age of the network.
func (q *queue) now() time.Duration { return time.Since(q.start) }

func (q *queue) after(d time.Duration, call func()) { q.at(q.now()+d, event{call: call}) }

func (q *queue) at(instant time.Duration, e event) {
	list := q.events[instant]
	if list == nil {
		if last := len(q.spare) - 1; last >= 0 {
			list, q.spare = q.spare[last], q.spare[:last]
		} else {
			list = new([]event)
		}
		q.events[instant] = list
		heap.Push(&q.instants, instant)
		if q.instants[0] == instant {
			q.timer.Reset(instant - q.now())
		}
	}
	*list = append(*list, e)
}

func (q *queue) run(mu *sync.Mutex, stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-q.timer.C:
			mu.Lock()
			q.runDue()
			mu.Unlock()
		}
	}
}

func (q *queue) runDue() {
	const maxSpare = 64
	for len(q.instants) > 0 {
		if wait := q.instants[0] - q.now(); wait > 0 {
			q.timer.Reset(wait)
			return
		}
		instant := heap.Pop(&q.instants).(time.Duration)
		list := q.events[instant]
		delete(q.events, instant)
		for _, e := range *list {
			if e.call != nil {
				e.call()
			} else {
				e.end.receive(e.frame, instant)
			}
		}
		if len(q.spare) < maxSpare {
			clear(*list)
			*list = (*list)[:0]
			q.spare = append(q.spare, list)
		}
	}
}

// instants is a min-heap.
type instants []time.Duration

func (h instants) Len() int           { return len(h) }
func (h instants) Less(i, j int) bool { return h[i] < h[j] }
func (h instants) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *instants) Push(x any)        { *h = append(*h, x.(time.Duration)) }

func (h *instants) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
