package simnet

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
)

const (
	// linkTimeout is how long a link lives on in silence, as under QUIC.
	linkTimeout = 30 * time.Second
	// maxHeld bounds what waits on a stalled link.
	maxHeld = 4096

	// What headers and sealing add to a frame, and a signature and grant to a
	// broadcast, roughly, in bytes.
	frameOverhead  = 90
	signedOverhead = 250
)

// A frame is what travels on a link: a broadcast, or else a call to make at the
// far end.
type frame struct {
	size   int
	flood  *flood
	arrive func(at *linkEnd)
}

// A linkEnd is one member's side of a link. Each side finds out for itself that
// the link is dead. Its methods need the network's lock.
type linkEnd struct {
	owner *member
	far   *linkEnd
	out   path

	closed  bool
	lastDue time.Duration // when the latest frame sent arrives; none overtakes it
	// While the far end hears nothing from this one, what is sent is held.
	stalled   bool
	stalledAt time.Duration
	stalls    int // tells the events of one stall from those of the next
	held      []*frame
	probed    bool // a probe went unanswered in this stall
}

func (e *linkEnd) peer() identity.ClientID { return e.out.to.self.Client }

// silent reports whether the owner has found out that the link carries nothing.
func (e *linkEnd) silent() bool { return e.probed && (e.stalled || e.far.stalled) }

func (e *linkEnd) send(f *frame, now time.Duration) {
	if e.stalled {
		if len(e.held) < maxHeld {
			e.held = append(e.held, f)
		}
		return
	}
	link := e.out.link()
	e.out.from.counters.sent(f.size)
	if e.out.roll(link.Duplicate) {
		e.out.to.counters.received(f.size)
	}
	if f.flood != nil && f.flood.reached(e.out.to) {
		// Most copies of a broadcast are of this kind, and need no event.
		e.out.to.counters.received(f.size)
		return
	}
	e.lastDue = max(e.lastDue, now+e.out.transit(link))
	due := e.lastDue
	if f.flood != nil {
		due += e.out.holdBack(link)
	}
	e.owner.net.queue.at(due, event{end: e.far, frame: f})
}

// post sends a frame that carries size bytes and has the effect of arrive.
func (e *linkEnd) post(size int, arrive func(at *linkEnd)) {
	e.send(&frame{size: size + frameOverhead, arrive: arrive}, e.owner.net.queue.now())
}

func (e *linkEnd) receive(f *frame, now time.Duration) {
	if e.closed {
		return
	}
	e.out.from.counters.received(f.size)
	if f.flood != nil {
		e.owner.hear(f, e, now)
	} else {
		f.arrive(e)
	}
}

// watch compares the two directions of the link with the network as it now is.
func (e *linkEnd) watch() {
	e.watchOutbound()
	e.far.watchOutbound()
}

func (e *linkEnd) watchOutbound() {
	queue, flowing := e.owner.net.queue, !e.closed && e.out.clear()
	switch {
	case !flowing && !e.stalled:
		e.stalled, e.stalledAt = true, queue.now()
		stall := e.stalls
		queue.after(linkTimeout, func() {
			if e.stalls == stall {
				e.far.owner.lose(e.far)
			}
		})
	case flowing && e.stalled:
		// A connection learns that the path is back only when it next probes,
		// and it has been doubling the wait between probes.
		age, probe := queue.now()-e.stalledAt, probeTimeout(e.out.link())
		for probe < age {
			probe *= 2
		}
		queue.after(probe-age, e.resume)
	}
}

func (e *linkEnd) resume() {
	if !e.stalled || e.closed || e.far.closed || !e.out.clear() {
		return
	}
	held := e.held
	e.stalled, e.held = false, nil
	e.stalls++
	if !e.far.stalled {
		e.probed, e.far.probed = false, false
	}
	for _, f := range held {
		e.send(f, e.owner.net.queue.now())
	}
}

// close ends this side without a word to the other.
func (e *linkEnd) close() {
	e.closed, e.held = true, nil
	e.owner.links = slices.DeleteFunc(e.owner.links, func(other *linkEnd) bool { return other == e })
	e.watchOutbound()
}
