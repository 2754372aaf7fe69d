package sim

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/links"
)

const (
	// QUIC sends its first packet again after firstResend, doubles that wait each
	// time, and gives up after connectTimeout.
	firstResend    = 200 * time.Millisecond
	connectTimeout = 5 * time.Second
	// handshakeTimeout is the drivers' bound on making a link over a connection.
	handshakeTimeout = 5 * time.Second
)

// A dial is one attempt at a link. It takes a round trip to connect and another for
// the hellos, and the end that is dialled is ready half a round trip later.
type dial struct {
	*links.Dial
	member          *Member
	startedAt       time.Duration
	connected, over bool
}

func (m *Member) startDial(wanted *links.Dial) {
	m.host.Tracef("dials %s", wanted.To.ID)
	m.Tally.Dials++
	n := m.host.net
	d := &dial{Dial: wanted, member: m, startedAt: n.now}
	wanted.Wire = d
	m.host.After(min(d.Timeout, connectTimeout), func() { d.giveUp(links.ErrNoAnswer) })
	d.try()
}

// target returns the path to a process that would answer, if there is one.
func (d *dial) target() (Path, bool) {
	from := d.member.host
	for _, addr := range d.To.Addrs {
		out := Path{from, from.net.byAddr[addr]}
		if out.To.process != nil && out.IsClear() && out.Reverse().IsClear() {
			return out, true
		}
	}
	return Path{}, false
}

func (d *dial) waiting() bool { return !d.over && !d.connected && !d.member.gone }

func (d *dial) try() {
	if !d.waiting() {
		return
	}
	n := d.member.host.net
	if out, ok := d.target(); ok {
		d.member.host.After(out.RoundTrip(), d.connect)
	} else {
		n.dials = append(n.dials, d)
	}
}

// retryDials has each dial that would now be answered try at its next resend.
func (n *Network) retryDials() {
	n.dials = slices.DeleteFunc(n.dials, func(d *dial) bool {
		if !d.waiting() {
			return true
		}
		if _, ok := d.target(); !ok {
			return false
		}
		age, resend := n.now-d.startedAt, firstResend
		for wait := 2 * firstResend; resend < age; wait *= 2 {
			resend += wait
		}
		d.member.host.After(resend-age, d.try)
		return true
	})
}

func (d *dial) giveUp(err error) {
	if d.waiting() {
		n := d.member.host.net
		n.dials = without(n.dials, d)
		d.finish(err)
	}
}

func (d *dial) finish(err error) {
	if m := d.member; !d.over && !m.gone {
		d.over = true
		if err != nil {
			m.host.Tracef("fails to link to %s: %v", d.To.ID, err)
		}
		m.links.Dialed(m.host.Now(), d.Dial, err)
		m.Turn()
	}
}

func (d *dial) connect() {
	out, ok := d.target()
	if !ok || !d.waiting() {
		d.try()
		return
	}
	d.connected = true
	m, process := d.member, out.To.process
	near := &end{owner: m, dial: d, out: out}
	near.far = &end{far: near, out: out.Reverse()}
	m.ends = append(m.ends, near)
	hello, sentAt := m.links.Hello(d.To.ID, d.WantPeers), m.host.Now()
	near.greeted = m.links.Roll()
	near.send(packet{step: func(at *end) { at.answerHello(process, hello, sentAt) }})
	m.host.After(handshakeTimeout, func() {
		if !near.ready {
			near.fail()
		}
	})
}

// answerHello runs at the end that was dialled.
func (e *end) answerHello(p *Process, hello links.Hello, sentAt time.Duration) {
	dialler := e.far.owner
	m := p.member(dialler.room)
	switch {
	case p.host.process != p:
		e.drop()
		return
	case m == nil || m.leaving || m.links.Unseated():
		p.meet(dialler.host)
		e.send(packet{step: (*end).declined})
		e.drop()
		return
	}
	if refusal := m.links.Refuses(m.now(), dialler.seat); refusal != nil {
		if m.witness != nil {
			m.witness.Refuses(dialler.seat)
		}
		e.send(packet{step: func(at *end) { at.refused(*refusal) }})
		e.drop()
		return
	}
	e.owner, m.ends = m, append(m.ends, e)
	answer := m.links.Hello(dialler.host.Self.Client, false)
	e.greeted = m.links.Roll()
	e.send(packet{step: func(at *end) { at.helloAnswered(answer, sentAt) }})
	e.prove(links.Handshake{Hello: hello})
	if m.seat != nil {
		e.subscribe()
	}
	m.Turn()
	m.host.After(handshakeTimeout, func() {
		if !e.ready {
			e.fail()
		}
	})
}

func (e *end) declined() {
	e.drop()
	e.dial.finish(links.ErrDeclined)
}

// helloAnswered runs at the end that dialled.
func (e *end) helloAnswered(hello links.Hello, sentAt time.Duration) {
	handshake := links.Handshake{Hello: hello, Dialled: true, RTT: e.owner.host.Now() - sentAt}
	if e.owner.seat != nil {
		e.prove(handshake)
		e.subscribe()
		e.owner.Turn()
		return
	}
	e.send(packet{step: func(at *end) {
		at.becomeReady()
		at.owner.Turn()
	}})
	e.prove(handshake)
	e.becomeReady()
	e.dial.finish(nil)
}

func (e *end) prove(h links.Handshake) {
	m, peer := e.owner, e.out.To.peer()
	h.Peer, h.Addr, h.QuickDial = peer.ID, peer.Addrs[0], true
	if m.seat != nil {
		h.Seat, h.OwnRemovals = e.far.owner.seat, e.greeted.Digest()
	}
	e.link = m.links.Proved(m.now(), h, m.host.addrs)
	e.link.Wire = e
}

func (e *end) becomeReady() {
	e.ready, e.readyAt = true, e.out.From.net.now
	e.owner.links.Ready(e.owner.now(), e.link)
}
