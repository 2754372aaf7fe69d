package simnet

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/internal/sim"
	"github.com/presencenode/presence-node/internal/tasks"
)

// An engine gives nodes their processes and carries what those send.
type engine interface {
	// start is called without the network's lock.
	start(node *Node, id *identity.Identity) (process, error)
}

// A Network is a set of nodes and the paths between them. Its methods, and
// those of its nodes, are safe for concurrent use. Under [testing/synctest],
// make and close it inside the bubble.
type Network struct {
	config  Config
	engine  engine
	start   time.Time // the simulation's time zero
	stop    chan struct{}
	running sync.WaitGroup // run, and crashed processes being cleared away

	// mu guards what follows, and all state of the nodes and the engine. It is never
	// held while an inbox, a listener or a socket is called.
	mu      tasks.Guard
	closed  bool
	sim     *sim.Network // the paths and the events of either engine
	timer   *time.Timer
	timerAt time.Duration
	dice    *rand.Rand // for the topology; each node has its own for faults
	nodes   []*Node
}

// New returns a network with no nodes. Close it when done.
func New(config Config) (*Network, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	n := &Network{
		config: config, start: start, stop: make(chan struct{}),
		sim: sim.New(sim.Config{
			Seed: config.Seed, Quality: sim.Quality(config.Link), Strict: config.Strict, Clients: config.Limits.Clients, Origin: start.Round(0),
		}),
		timer: time.NewTimer(timing.Never), timerAt: timing.Never,
		dice: rand.New(rand.NewPCG(config.Seed, 0)),
	}
	n.timer.Stop()
	if config.Engine == Fast {
		n.engine = newFastEngine(n)
	} else {
		n.engine = newFullEngine(n)
	}
	n.running.Go(n.run)
	return n, nil
}

// Add starts a node, and returns without waiting for it to reach anyone.
func (n *Network) Add(config NodeConfig) (*Node, error) {
	node, err := n.place(config)
	if err != nil {
		return nil, err
	}
	if err := node.Restart(); err != nil {
		return nil, err
	}
	return node, nil
}

func (n *Network) place(config NodeConfig) (*Node, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, other := range config.Peers {
		if other == nil || other.net != n {
			return nil, fmt.Errorf("%w peer %v: it is not a node of this network", ephemeral.ErrInvalid, other)
		}
	}
	if config.SameIP != nil && config.SameIP.net != n {
		return nil, fmt.Errorf("%w SameIP %v: it is not a node of this network", ephemeral.ErrInvalid, config.SameIP)
	}
	index := len(n.nodes)
	id := config.Identity
	if id == nil {
		id = identity.FromSeed(sha256.Sum256(fmt.Appendf(nil, "simnet %d %d", n.config.Seed, index)))
	}
	node := &Node{
		net: n, host: n.sim.AddHost(ephemeral.Sender{Agent: id.Agent(), Client: id.Client()}),
		addr: addressOf(index, config.SameIP), peers: slices.Clone(config.Peers), deadAddress: config.DeadAddress,
		id: id, book: rooms.InMemory(id, time.Now), clock: config.Clock, turn: make(chan struct{}, 1),
	}
	if config.Peers == nil {
		node.peers = n.peersByTopology()
	}
	node.host.Given = hostsOf(node.peers)
	n.nodes = append(n.nodes, node)
	return node, nil
}

const firstPort = 4001

// addressOf gives every node a public address in a /24 of its own, since libp2p
// treats private addresses, and crowds in one subnet, differently. No packet
// leaves the process.
func addressOf(index int, sameIP *Node) netip.AddrPort {
	ip := netip.AddrFrom4([4]byte{11 + byte(index>>16), byte(index >> 8), byte(index), 1})
	if sameIP != nil {
		ip = sameIP.addr.Addr()
	}
	return netip.AddrPortFrom(ip, uint16(firstPort+index%60000))
}

func (n *Network) peersByTopology() []*Node {
	if len(n.nodes) == 0 {
		return nil
	}
	switch n.config.Topology {
	case Star:
		return []*Node{n.nodes[0]}
	case Chain:
		return []*Node{n.nodes[len(n.nodes)-1]}
	case Full:
		return slices.Clone(n.nodes)
	}
	choices := slices.DeleteFunc(slices.Clone(n.nodes), func(node *Node) bool { return node.process == nil })
	if len(choices) == 0 {
		choices = n.nodes
	}
	return []*Node{choices[n.dice.IntN(len(choices))]}
}

// Nodes returns every node, running or not, in the order added.
func (n *Network) Nodes() []*Node {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.nodes)
}

// Close crashes every node, which closes its scopes, and waits for all
// goroutines of the network. It can be called twice.
func (n *Network) Close() {
	n.mu.Lock()
	again := n.closed
	n.closed = true
	n.mu.Unlock()
	if !again {
		for _, node := range n.Nodes() {
			node.Crash()
		}
		close(n.stop)
	}
	n.running.Wait()
}

var errNetworkClosed = fmt.Errorf("network is %w", ephemeral.ErrClosed)
