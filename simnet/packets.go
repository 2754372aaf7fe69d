package simnet

import (
	"net"
	"net/netip"

	udpsim "github.com/marcopolo/simnet"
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
	s.count(err, func(c *Counters) { c.sent(n + headerBytes) })
	return n, err
}

func (s *socket) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := s.SimConn.ReadFrom(p)
	s.count(err, func(c *Counters) { c.received(n + headerBytes) })
	return n, from, err
}

func (s *socket) count(err error, add func(*Counters)) {
	s.engine.net.mu.Lock()
	defer s.engine.net.mu.Unlock()
	if err == nil && s.plugged() && !s.node.paused {
		add(&s.node.counters)
	}
}

// An uplink takes the packets that a socket sends, and applies the faults.
type uplink struct{ *socket }

func (u uplink) RecvPacket(p *udpsim.Packet) {
	e := u.engine
	to := p.To.(*net.UDPAddr).AddrPort()
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	target := e.sockets[to]
	if target == nil || !u.plugged() || u.node.paused {
		return
	}
	out := path{u.node, target.node}
	link := out.link()
	if out.cut() || out.roll(link.Loss) {
		return
	}
	arrive := func() {
		if s := e.sockets[to]; s != nil {
			s.deliver(p)
		}
	}
	e.net.queue.after(out.flight(link)+out.holdBack(link), arrive)
	if out.roll(link.Duplicate) {
		e.net.queue.after(out.flight(link), arrive)
	}
}

// deliver runs on the queue. It lets go of the network's lock while it waits for
// the reader, who needs that lock to count.
func (s *socket) deliver(p *udpsim.Packet) {
	if s.node.paused {
		if len(s.waiting) < socketBuffer {
			s.waiting = append(s.waiting, p)
		}
		return
	}
	s.engine.net.mu.Unlock()
	defer s.engine.net.mu.Lock()
	s.RecvPacket(p)
}

func (e *fullEngine) pathsChanged() {
	for _, s := range e.sockets {
		if !s.node.paused {
			for _, p := range s.waiting {
				e.net.queue.after(0, func() { s.deliver(p) })
			}
			s.waiting = nil
		}
	}
}

// PreferredSourceIPForDestination makes QUIC dial from the socket it listens on.
func (s *socket) PreferredSourceIPForDestination(*net.UDPAddr) (net.IP, error) {
	return s.node.addr.Addr().AsSlice(), nil
}
