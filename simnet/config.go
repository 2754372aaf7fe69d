package simnet

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// An Engine is what runs the nodes of a network.
type Engine string

const (
	// Fast runs the link policy of package p2p over connections that are modelled
	// in memory, with no cryptography.
	Fast Engine = "fast"
	// FullStack runs a real p2p node for each node, over simulated UDP.
	FullStack Engine = "full-stack"
)

// A Topology says whose addresses a new node is given. Nodes go on to learn
// others and link to them, unless [Config.Strict] is set.
type Topology string

const (
	// Random gives each node one of the running nodes, chosen by the seed.
	Random Topology = "random"
	// Star gives each node the first one.
	Star Topology = "star"
	// Chain gives each node the one before.
	Chain Topology = "chain"
	// Full gives each node all earlier ones.
	Full Topology = "full"
)

// Config shapes a [Network]. The zero value is a fast, faultless network with
// 20 ms between any two nodes.
type Config struct {
	// Engine is Fast if empty.
	Engine Engine
	// Topology is Random if empty.
	Topology Topology
	// Strict lets traffic pass only between a node and those it was given.
	Strict bool
	// Seed fixes identities, the topology and the dice behind faults, and on the
	// fast engine those of the link policy and of presence. It cannot fix the order
	// in which Go runs goroutines, so two runs may still differ.
	Seed uint64
	// Link is the quality of every path, until [Network.SetLink] changes it.
	Link Link
	// Limits are those of every node's port.
	Limits ephemeral.Limits
	// Logger gets the nodes' logs, each marked with its node. Nil discards them.
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	c.Engine, c.Topology = cmp.Or(c.Engine, Fast), cmp.Or(c.Topology, Random)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	switch c.Engine {
	case Fast, FullStack:
	default:
		return c, fmt.Errorf("%w engine %q: want %q or %q", ephemeral.ErrInvalid, c.Engine, Fast, FullStack)
	}
	switch c.Topology {
	case Random, Star, Chain, Full:
	default:
		return c, fmt.Errorf("%w topology %q: want %q, %q, %q or %q", ephemeral.ErrInvalid, c.Topology, Random, Star, Chain, Full)
	}
	var err error
	c.Link, err = c.Link.withDefaults(c.Engine)
	return c, err
}

// A Link is the quality of a path in one direction. Chances run from 0 to 1.
type Link struct {
	// Latency is the time one way. Zero means 20 ms.
	Latency time.Duration
	// Jitter is the most that is added to Latency, at random.
	Jitter time.Duration
	// Loss is the chance that a packet is lost. Connections send it again, so
	// that loss shows as delay, as it does on a real network.
	Loss float64
	// Reorder is the chance that a packet, or on the fast engine a broadcast,
	// is held back for up to four times Latency while later ones pass it.
	Reorder float64
	// Duplicate is the chance that a packet arrives twice.
	Duplicate float64
	// Miss is the chance that a node never gets a broadcast by any route, as
	// when a queue overflows. Only the fast engine can do that.
	Miss float64
}

func (l Link) withDefaults(engine Engine) (Link, error) {
	if l.Latency < 0 || l.Jitter < 0 {
		return l, fmt.Errorf("%w link %+v: a duration is negative", ephemeral.ErrInvalid, l)
	}
	for _, chance := range []float64{l.Loss, l.Reorder, l.Duplicate, l.Miss} {
		if valid := chance >= 0 && chance <= 1; !valid {
			return l, fmt.Errorf("%w link %+v: a chance is %v, want 0 to 1", ephemeral.ErrInvalid, l, chance)
		}
	}
	if l.Miss > 0 && engine != Fast {
		return l, fmt.Errorf("%w: Link.Miss needs the fast engine", ephemeral.ErrUnsupported)
	}
	l.Latency = cmp.Or(l.Latency, 20*time.Millisecond)
	return l, nil
}

// NodeConfig shapes a [Node]. The zero value is a new agent, placed by the
// network's topology.
type NodeConfig struct {
	// Identity is who the node is; each start takes its next epoch. Nil means a
	// new agent, derived from the network's seed.
	Identity *identity.Identity
	// Peers are the nodes whose addresses it is given. Nil leaves that to the
	// topology, and an empty slice means none.
	Peers []*Node
	// SameIP puts the node on another port of that node's IP address, as in an
	// office behind one router. Nil means an address of its own.
	SameIP *Node
	// DeadAddress makes it give out, ahead of its own address, one where nobody
	// listens. The fast engine has no addresses, and ignores it.
	DeadAddress bool
	// Clock is how far its wall clock is off; see [Node.SetClock].
	Clock time.Duration
}
