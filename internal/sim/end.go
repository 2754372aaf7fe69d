package sim

import (
	"time"

	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/links"
)

const (
	// LinkTimeout is how long a connection lives on in silence, as under QUIC.
	LinkTimeout = 30 * time.Second
	// maxHeld bounds what waits on a stalled connection.
	maxHeld = 4096

	// FrameOverhead is roughly the bytes that headers and sealing add to a message.
	FrameOverhead = 90
	// signedOverhead is the same for the signature and grant of a broadcast, and
	// peerBytes for one peer and its address.
	signedOverhead = 250
	peerBytes      = 56
)

// A packet is what travels on a connection: a broadcast, a step in making or ending
// a link, or else a frame.
type packet struct {
	flood *flood
	step  func(at *end)
	frame links.Frame
}

func (p *packet) size() int {
	if p.flood != nil {
		return FrameOverhead + p.flood.overhead() + p.flood.size
	}
	if p.frame.Feeds != nil {
		return FrameOverhead + p.frame.Feeds.Bytes()
	}
	return FrameOverhead + len(p.frame.Tell) + peerBytes*len(p.frame.Peers) + removalBytes*len(p.frame.Removals)
}

// An end is one member's side of a connection, which carries one link. Each side
// finds out for itself that the connection is dead.
type end struct {
	owner *Member // nil until the end that is dialled has had a hello
	link  *links.Link
	ready bool
	// In an owned room it is ready once each end has vetted the other, and said so.
	subscribed, farSubscribed bool
	greeted                   *admission.Roll // its member's, when it said hello
	dial                      *dial           // nil at the end that is dialled
	far                       *end            // nil once both are closed
	out                       Path

	// shed is true once it has said goodbye to a peer that stays in the room.
	shed    bool
	closed  bool
	lastDue time.Duration // when the latest packet sent arrives; none overtakes it
	// While the far end hears nothing from this one, what is sent is held.
	stalled   bool
	stalledAt time.Duration
	stalls    int // tells the timeout of one stall from that of the next
	held      []packet
	writing   bool // a frame of feeds is among them
	// The end became ready at readyAt, and has not been stalled since flowingAt.
	readyAt, flowingAt time.Duration
}

func (e *end) send(p packet) {
	if e.stalled {
		if len(e.held) < maxHeld && !e.closed && !e.far.closed {
			e.held = append(e.held, p)
		}
		return
	}
	from, to, size := e.out.From, e.out.To, p.size()
	from.Counters.Sent(size)
	if e.out.Roll(e.out.Quality().Duplicate) {
		to.Counters.Received(size)
	}
	if p.flood != nil && p.flood.reached(to) {
		// Most copies of a broadcast are of this kind, and need no event.
		to.Counters.Received(size)
		return
	}
	n := from.net
	e.lastDue = max(e.lastDue, n.now+e.out.Transit())
	due := e.lastDue
	if p.flood != nil {
		due += e.out.HoldBack()
	}
	arrival := n.schedule(due, to)
	arrival.end, arrival.packet = e.far, p
}

func (e *end) receive(p *packet) {
	if e.closed {
		return
	}
	e.out.From.Counters.Received(p.size())
	switch m := e.owner; {
	case p.step != nil:
		p.step(e)
	case e.link == nil:
	case p.flood != nil && m.bars(e.link):
		m.Turn()
	case p.flood != nil:
		m.hear(p.flood, e)
	default:
		m.traceFrame(e, &p.frame)
		vetting := e.link.Vetting()
		m.hearValues(m.links.Received(m.now(), e.link, p.frame), e)
		if vetting {
			e.subscribe()
		}
		m.Turn()
	}
}

// watch compares the two directions of the connection with the network as it now is.
func (e *end) watch() {
	e.watchOutbound()
	e.far.watchOutbound()
}

func (e *end) watchOutbound() {
	n, flowing := e.out.From.net, !e.closed && e.out.IsClear()
	switch {
	case !flowing && !e.stalled:
		e.stalled, e.stalledAt = true, n.now
		if e.link != nil || e.far.link != nil { // a hello that is declined makes none
			n.changes++
		}
		if stall := e.stalls; !e.far.closed {
			e.out.To.After(LinkTimeout, func() {
				if e.stalls == stall && e.far != nil {
					e.far.fail()
				}
			})
		}
	case flowing && e.stalled:
		// A connection learns that the path is back only when it next sends again,
		// and it has been doubling its wait.
		age, wait := n.now-e.stalledAt, e.out.resendAfter()
		for wait < age {
			wait *= 2
		}
		n.After(wait-age, e.resume)
	}
}

func (e *end) resume() {
	if !e.stalled || e.closed || e.far.closed || !e.out.IsClear() {
		return
	}
	held := e.held
	e.stalled, e.held = false, nil
	e.stalls++
	e.out.From.net.changes++
	for _, p := range held {
		e.send(p)
	}
	if e.flowingAt = e.out.From.net.now; e.writing {
		e.writing = false
		e.owner.links.Written(e.link)
		e.owner.Turn()
	}
}

// flows reports whether the connection carries traffic both ways.
func (e *end) flows() bool { return !e.stalled && !e.far.stalled }

// fail ends this side, whose connection has timed out or was reset.
func (e *end) fail() {
	if e.closed {
		return
	}
	e.drop()
	switch m := e.owner; {
	case e.link != nil:
		m.links.Ended(m.host.Now(), e.link)
		m.Turn()
	case e.dial != nil:
		e.dial.finish(links.ErrNoAnswer)
	}
}

// reset ends this side, and tells the other.
func (e *end) reset() {
	if !e.closed {
		if !e.far.closed {
			e.send(packet{step: (*end).fail})
		}
		e.drop()
	}
}

// drop ends this side without a word to the other.
func (e *end) drop() {
	e.closed, e.held = true, nil
	if m := e.owner; m != nil {
		m.ends = without(m.ends, e)
	}
	e.watchOutbound()
	if e.far.closed {
		// Or each member that has gone would keep its neighbors in memory, and they theirs.
		e.far.far, e.far = nil, nil
	}
}
