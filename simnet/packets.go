package simnet

import (
	"net"
	"net/netip"

	udpsim "github.com/marcopolo/simnet"

	"github.com/presencenode/presence-node/internal/sim"
)

const (
	// headerBytes is an IPv4 header and a UDP header.
	headerBytes = 20 + 8
	// socketBuffer is how many packets wait for a paused node.
	socketBuffer = 128
)

// A socket is a node's UDP port on the full stack, and the router of what it
// sends. It is plugged in while it is in its engine's table.
type socket struct {
	*udpsim.SimConn
	engine  *fullEngine
	node    *Node
	waiting []*udpsim.Packet // while paused
}

func (e *fullEngine) listen(node *Node) *socket {
	s := &socket{SimConn: udpsim.NewBlockingSimConn(net.UDPAddrFromAddrPort(node.addr)), engine: e, node: node}
	s.SetUpPacketReceiver(uplink{s})
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	e.sockets[node.addr] = s
	return s
}

// plugged needs the network's lock.
func (s *socket) plugged() bool { return s.engine.sockets[s.node.addr] == s }

func (s *socket) WriteTo(p []byte, to net.Addr) (int, error) {
	n, err := s.SimConn.WriteTo(p, to)
	s.count(err, func(c *sim.Counters) { c.Sent(n + headerBytes) })
	return n, err
}

func (s *socket) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := s.SimConn.ReadFrom(p)
	s.count(err, func(c *sim.Counters) { c.Received(n + headerBytes) })
	return n, from, err
}

func (s *socket) count(err error, add func(*sim.Counters)) {
	s.engine.net.mu.Lock()
	defer s.engine.net.mu.Unlock()
	if err == nil && s.plugged() && !s.node.paused() {
		add(&s.node.host.Counters)
	}
}

// An uplink takes the packets that a socket sends, and applies the faults.
type uplink struct{ *socket }

func (u uplink) RecvPacket(p *udpsim.Packet) {
	e := u.engine
	to := p.To.(*net.UDPAddr).AddrPort()
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	e.net.lock()
	defer e.net.unlock()
	target := e.sockets[to]
	if target == nil || !u.plugged() || u.node.paused() {
		return
	}
	out := u.node.pathTo(target.node)
	if out.IsCut() || out.Roll(out.Quality().Loss) {
		return
	}
	arrive := func() {
		if s := e.sockets[to]; s != nil {
			s.deliver(p)
		}
	}
	e.net.sim.After(out.Flight()+out.HoldBack(), arrive)
	if out.Roll(out.Quality().Duplicate) {
		e.net.sim.After(out.Flight(), arrive)
	}
}

// deliver must run as an event. Handing over a packet can wait for the socket's reader,
// so it has to be left to the goroutine of the events, and not to whoever unlocks next.
func (s *socket) deliver(p *udpsim.Packet) {
	if s.node.paused() {
		if len(s.waiting) < socketBuffer {
			s.waiting = append(s.waiting, p)
		}
		return
	}
	s.engine.net.mu.Later(func() { s.RecvPacket(p) })
}

// deliverWaiting needs the network's lock.
func (s *socket) deliverWaiting() {
	for _, p := range s.waiting {
		s.engine.net.sim.After(0, func() { s.deliver(p) })
	}
	s.waiting = nil
}

// PreferredSourceIPForDestination makes QUIC dial from the socket it listens on.
func (s *socket) PreferredSourceIPForDestination(*net.UDPAddr) (net.IP, error) {
	return s.node.addr.Addr().AsSlice(), nil
}
