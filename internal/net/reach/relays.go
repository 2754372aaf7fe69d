package reach

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/internal/tasks"
)

// MaxRelays bounds the relays of the Config, and those that tickets add to one
// dataset.
const MaxRelays = 16

var circuitSuffix = ma.StringCast("/p2p-circuit")

// A relaySet is the relays that somebody has named, guarded by service.mu. Those of
// the Config serve every dataset, and those of a ticket only its own.
type relaySet map[peer.ID][]ma.Multiaddr

func (s *Service) addRelays(set relaySet, relays []peer.AddrInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, relay := range relays {
		if set[relay.ID] == nil && len(set) >= MaxRelays {
			s.conns.Meter.Drop("relay-limit")
			continue
		}
		set[relay.ID] = wire.MergeAddrs(set[relay.ID], relay.Addrs)
		c := s.relayClients[relay.ID]
		if c == nil {
			c = &relayClient{
				service: s, id: relay.ID, wake: tasks.NewSignal(), named: tasks.NewSignal(),
				err: links.ErrNoAnswer, visits: map[*Dataset]visit{},
			}
			s.relayClients[relay.ID] = c
			s.tasks.Go(c.run)
		} else {
			c.named.Raise()
		}
		c.wake.Raise()
	}
}

func (s *Service) wakeRelays() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.relayClients {
		c.wake.Raise()
	}
}

// relaysOf returns the node's relays and those named, in order of id. It needs s.mu.
func (s *Service) relaysOf(named relaySet) []peer.AddrInfo {
	set := maps.Clone(s.relays)
	for id, addrs := range named {
		set[id] = wire.MergeAddrs(set[id], addrs)
	}
	var relays []peer.AddrInfo
	for _, id := range slices.Sorted(maps.Keys(set)) {
		if c := s.relayClients[id]; c != nil { // it may have gone with its dataset
			// What is new comes first, so that the addresses from before a move are the ones to be cut.
			news := slices.DeleteFunc(slices.Clone(c.forBrowsers), func(addr ma.Multiaddr) bool { return ma.Contains(set[id], addr) })
			relays = append(relays, peer.AddrInfo{ID: id, Addrs: wire.MergeAddrs(news, set[id])})
		}
	}
	return relays
}

func (s *Service) relayAddrs(named relaySet) []peer.AddrInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.relaysOf(named)
}

// circuitAddrs returns the ways through those relays at which we hold a
// reservation. They lead to this node, and to any member that uses the same relay.
func (s *Service) circuitAddrs(named relaySet) []ma.Multiaddr {
	s.mu.Lock()
	defer s.mu.Unlock()
	var addrs []ma.Multiaddr
	for _, relay := range s.relaysOf(named) {
		if s.relayClients[relay.ID].err == nil {
			full, _ := peer.AddrInfoToP2pAddrs(&relay) // the id came from a multiaddr
			for _, addr := range full {
				addrs = append(addrs, addr.Encapsulate(circuitSuffix))
			}
		}
	}
	return addrs
}

// relayProblem says why d can use none of its relays, if it has some and cannot.
func (s *Service) relayProblem(d *Dataset) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, relay := range s.relaysOf(d.relays) {
		c := s.relayClients[relay.ID]
		cause := cmp.Or(c.err, c.visits[d].err)
		if cause == nil {
			return nil
		}
		// A refusal says what to do, and so comes before another relay's silence.
		if isRefusal(cause) {
			err = fmt.Errorf("the relay %s %w", relay.ID, cause)
		} else if !isRefusal(err) {
			err = fmt.Errorf("cannot reach the relay %s: %w", relay.ID, cause)
		}
	}
	return err
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[slots.Refusal](err)
	return refused
}
