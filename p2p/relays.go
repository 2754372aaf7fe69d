package p2p

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/tasks"
)

// maxRelays bounds the relays of the Config, and those that tickets add to one
// dataset.
const maxRelays = 16

var circuitSuffix = ma.StringCast("/p2p-circuit")

// A relaySet is the relays that somebody has named, guarded by node.mu. Those of
// the Config serve every dataset, and those of a ticket only its own. In this file
// a nil room stands for the node as a whole.
type relaySet map[peer.ID][]ma.Multiaddr

func (n *Node) addRelays(r *room, relays []peer.AddrInfo) {
	n.mu.Lock()
	defer n.mu.Unlock()
	set := n.relays
	if r != nil {
		set = r.relays
	}
	for _, relay := range relays {
		if set[relay.ID] == nil && len(set) >= maxRelays {
			n.drop("relay-limit")
			continue
		}
		set[relay.ID] = mergeAddrs(set[relay.ID], relay.Addrs)
		c := n.relayClients[relay.ID]
		if c == nil {
			c = &relayClient{node: n, id: relay.ID, wake: tasks.NewSignal(), err: errNoAnswer, visits: map[*room]visit{}}
			n.relayClients[relay.ID] = c
			n.tasks.Go(c.run)
		}
		c.wake.Raise()
	}
}

func (n *Node) wakeRelays() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.relayClients {
		c.wake.Raise()
	}
}

// relaysOf returns the relays that serve r, in order of id. It needs n.mu.
func (n *Node) relaysOf(r *room) []peer.AddrInfo {
	set := maps.Clone(n.relays)
	if r != nil {
		for id, addrs := range r.relays {
			set[id] = mergeAddrs(set[id], addrs)
		}
	}
	var relays []peer.AddrInfo
	for _, id := range slices.Sorted(maps.Keys(set)) {
		if n.relayClients[id] != nil { // it may have gone with r
			relays = append(relays, peer.AddrInfo{ID: id, Addrs: set[id]})
		}
	}
	return relays
}

func (n *Node) relayAddrs(r *room) []peer.AddrInfo {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.relaysOf(r)
}

// circuitAddrs returns the ways through those relays of r at which we hold a
// reservation. They lead to this node, and to any member that uses the same relay.
func (n *Node) circuitAddrs(r *room) []ma.Multiaddr {
	n.mu.Lock()
	defer n.mu.Unlock()
	var addrs []ma.Multiaddr
	for _, relay := range n.relaysOf(r) {
		if n.relayClients[relay.ID].err == nil {
			full, _ := peer.AddrInfoToP2pAddrs(&relay) // the id came from a multiaddr
			for _, addr := range full {
				addrs = append(addrs, addr.Encapsulate(circuitSuffix))
			}
		}
	}
	return addrs
}

// relayProblem says why r can use none of its relays, if it has some and cannot.
func (n *Node) relayProblem(r *room) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, relay := range n.relaysOf(r) {
		c := n.relayClients[relay.ID]
		cause := cmp.Or(c.err, c.visits[r].err)
		if cause == nil {
			return nil
		}
		err = fmt.Errorf("cannot reach the relay %s: %w", relay.ID, cause)
	}
	return err
}
