// Package carrier makes a node a libp2p circuit relay for the browser tabs that are linked to
// it, and for nobody else. A tab cannot listen, so this is how another member reaches it.
//
// Every circuit ends at such a tab. Anyone who knows the tab's id may ask for one, as anyone may
// dial a node: the carrier need not be linked to the member who asks, and the tab checks whom
// it talks to.
package carrier

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	stock "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/net/conns"
)

const (
	// circuitsPerPeer bounds those from or to one peer, and maxCircuits all together. They have
	// no limit in time or bytes, so when all are taken the leaves get even shares.
	circuitsPerPeer, maxCircuits = 128, 1024
	// chunkBytes is the most that a circuit copies at once. Each has two buffers of this size.
	chunkBytes = 16 << 10
	// linkPatience is how long a reservation waits for a link, which a tab may see up first.
	linkPatience = 2 * time.Second
)

var (
	errNoLeaf = errors.New("it is no leaf of this node")
	errFull   = errors.New("the node carries as many circuits as it may")
)

// A Service carries circuits to a node's leaves. It is safe for concurrent use.
type Service struct {
	conns *conns.Table
	relay *stock.Relay

	mu       sync.Mutex
	leaves   map[peer.ID]*leaf
	admitted chan struct{} // closed and replaced when there is a new leaf
}

type leaf struct {
	life context.Context
	end  context.CancelFunc

	// Guarded by Service.mu.
	links  int      // in all rooms
	places []*place // the oldest first
}

// A place is what one circuit takes. The circuit ends with its life.
type place struct {
	life context.Context
	end  context.CancelFunc
}

// Start serves circuits on the table's host. Reservations name the addresses that own returns.
func Start(table *conns.Table, own func() []ma.Multiaddr) (_ *Service, err error) {
	s := &Service{conns: table, leaves: map[peer.ID]*leaf{}, admitted: make(chan struct{})}
	limits := stock.DefaultResources()
	limits.Limit, limits.BufferSize, limits.MaxCircuits = nil, chunkBytes, circuitsPerPeer
	// There are no more of these than leaves, which each room bounds.
	limits.MaxReservations, limits.MaxReservationsPerIP, limits.MaxReservationsPerASN = math.MaxInt, math.MaxInt, math.MaxInt
	s.relay, err = stock.New(guarded{table.Host, s, own}, stock.WithResources(limits), stock.WithACL(guarded{service: s}),
		stock.WithReservationAddressFilter(func(ma.Multiaddr) bool { return true }))
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close takes no more requests. Circuits end with their leaves' links.
func (s *Service) Close() error { return s.relay.Close() }

// Carry serves a peer that has proved a link as a leaf, until stop is called. Its reservation
// and its circuits end with its last link.
func (s *Service) Carry(id peer.ID) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.leaves[id]
	if l == nil {
		l = &leaf{}
		l.life, l.end = context.WithCancel(context.Background())
		s.leaves[id] = l
		close(s.admitted)
		s.admitted = make(chan struct{})
	}
	l.links++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if l.links--; l.links == 0 {
			delete(s.leaves, id)
			l.end()
		}
	})
}

// find returns a leaf, or nil and what to wait for.
func (s *Service) find(id peer.ID) (*leaf, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leaves[id], s.admitted
}

// take returns a place for a circuit to l, or nil. If none is free, the leaf that has most gives up
// its newest. Otherwise a few leaves of one room could keep those of every other out of reach.
func (s *Service) take(l *leaf) *place {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken, busiest := 0, l
	for _, other := range s.leaves {
		if taken += len(other.places); len(other.places) > len(busiest.places) {
			busiest = other
		}
	}
	if taken >= maxCircuits {
		s.conns.Meter.Drop("circuit-limit")
		newest := len(busiest.places) - 1
		if newest <= len(l.places) { // they would only change places
			return nil
		}
		busiest.places[newest].end()
		busiest.places = slices.Delete(busiest.places, newest, newest+1)
	}
	p := &place{}
	p.life, p.end = context.WithCancel(l.life)
	l.places = append(l.places, p)
	return p
}

func (s *Service) free(l *leaf, p *place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.end()
	l.places = slices.DeleteFunc(l.places, func(other *place) bool { return other == p })
}

// guarded is the host as libp2p's relay sees it, and its list of who may do what.
type guarded struct {
	host.Host
	service *Service
	own     func() []ma.Multiaddr
}

func (g guarded) Addrs() []ma.Multiaddr { return g.own() }

func (g guarded) AllowReserve(id peer.ID, _ ma.Multiaddr) bool {
	for giveUp := time.After(linkPatience); ; {
		l, admitted := g.service.find(id)
		if l != nil {
			return true
		}
		select {
		case <-admitted:
		case <-giveUp:
			g.service.conns.Meter.Drop("not-carried")
			return false
		}
	}
}

func (g guarded) AllowConnect(_ peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	l, _ := g.service.find(to)
	if l == nil {
		g.service.conns.Meter.Drop("not-carried")
	}
	return l != nil
}

// SetStreamHandler is called for the streams on which peers ask for a reservation or a circuit.
func (g guarded) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	g.Host.SetStreamHandler(id, func(raw network.Stream) {
		s := newHalf(raw)
		handle(s) // which leaves it open only if it has become a circuit
		g.hold(s)
	})
}

// NewStream is called for the half of a circuit that leads to the leaf.
func (g guarded) NewStream(ctx context.Context, id peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	l, _ := g.service.find(id)
	if l == nil {
		return nil, errNoLeaf
	}
	p := g.service.take(l)
	if p == nil {
		return nil, errFull
	}
	raw, err := g.Host.NewStream(ctx, id, protocols...)
	if err != nil {
		g.service.free(l, p)
		return nil, err
	}
	s := newHalf(raw)
	g.hold(s)
	stopWatching := context.AfterFunc(p.life, func() { _ = s.Reset() }) // libp2p then resets the other half
	context.AfterFunc(s.life, func() {
		stopWatching()
		g.service.free(l, p)
	})
	return s, nil
}

// hold keeps the node from closing the connection of s as unused.
func (g guarded) hold(s *half) {
	if s.life.Err() == nil {
		context.AfterFunc(s.life, g.service.conns.Track(s.Conn()).Hold())
	}
}

// A half is one of the two streams of a circuit.
type half struct {
	network.Stream
	life context.Context
	end  context.CancelFunc
}

func newHalf(s network.Stream) *half {
	life, end := context.WithCancel(context.Background())
	return &half{s, life, end}
}

func (h *half) Close() error {
	defer h.end()
	return h.Stream.Close()
}

func (h *half) Reset() error {
	defer h.end()
	return h.Stream.Reset()
}
