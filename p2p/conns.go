package p2p

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/internal/net/hostopts"
)

// A conn is the node's use of one libp2p connection, for any number of datasets.
// The connection can outlive it, on an application's host, and be used afresh.
type conn struct {
	network.Conn
	// alias is the peer id under which gossipsub knows this connection.
	alias   peer.ID
	relayed bool
	table   *connTable
	// life ends when the node stops using the connection, and so do its streams.
	life context.Context
	end  context.CancelFunc
	// arrivals counts what has been read from it, which shows that it is alive.
	arrivals atomic.Uint64
	noise    noiseBudget
	gossip   gossipState
	bundles  bundles

	// Guarded by table.mu.
	ours  bool // we dialled it
	users int
	idle  *time.Timer
	epoch uint64 // the peer's, if it has said
	// proved is the topic that the peer last proved on it, if any.
	proved string
}

// connTable tracks the connections that the node uses. Nothing of ours is locked
// or waited for under its lock.
type connTable struct {
	node *Node

	mu      sync.Mutex
	byID    map[string]*conn
	byAlias map[peer.ID]*conn
	aliases int
	inUse   map[peer.ID]int // how many of a peer's connections have users
	dialing map[peer.ID]int // how many dials to a peer are under way
}

func newConnTable(n *Node) *connTable {
	return &connTable{
		node: n, byID: map[string]*conn{}, byAlias: map[peer.ID]*conn{},
		inUse: map[peer.ID]int{}, dialing: map[peer.ID]int{},
	}
}

// count changes a peer's number in counts, which holds no zeros, and returns it.
func count(counts map[peer.ID]int, id peer.ID, change int) int {
	n := counts[id] + change
	if counts[id] = n; n == 0 {
		delete(counts, id)
	}
	return n
}

// track returns the entry for raw, adding it if need be.
func (t *connTable) track(raw network.Conn) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.byID[raw.ID()]; c != nil {
		return c
	}
	t.aliases++
	c := &conn{
		Conn: raw, alias: peer.ID(fmt.Sprint(raw.ID(), "/", t.aliases)), relayed: hostopts.IsRelayed(raw.RemoteMultiaddr()),
		table: t, noise: newNoiseBudget(), gossip: newGossipState(), bundles: newBundles(),
	}
	c.life, c.end = context.WithCancel(t.node.tasks.Context())
	if raw.IsClosed() || c.life.Err() != nil {
		c.end()
		return c
	}
	t.byID[raw.ID()], t.byAlias[c.alias] = c, c
	c.startIdling()
	return c
}

func (t *connTable) get(alias peer.ID) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byAlias[alias]
}

func (t *connTable) all() []*conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.byID))
}

func (t *connTable) closed(raw network.Conn) {
	t.mu.Lock()
	c := t.byID[raw.ID()]
	t.mu.Unlock()
	if c != nil {
		c.retire()
	}
}

// best returns the newest direct connection to id, or else the newest relayed
// one, or nil. An older one may be to a process that has since died.
func (t *connTable) best(id peer.ID) *conn {
	var best *conn
	for _, raw := range t.node.host.Network().ConnsToPeer(id) {
		if c := t.track(raw); !c.IsClosed() && (best == nil || best.relayed || !c.relayed) {
			best = c
		}
	}
	return best
}

// sawProof records that the peer is a member of the dataset with that topic.
func (c *conn) sawProof(topic string) {
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	c.proved = topic
}

// sawEpoch records the epoch of the process at the other end of c.
func (c *conn) sawEpoch(epoch uint64) {
	c.table.mu.Lock()
	changed := c.epoch != epoch
	c.epoch = epoch
	c.table.mu.Unlock()
	if changed {
		c.table.restarted(c.RemotePeer(), epoch)
	}
}

// restarted gives up connections to an earlier life of a peer, which would
// otherwise swallow traffic until they timed out.
func (t *connTable) restarted(id peer.ID, epoch uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.byID {
		if c.RemotePeer() == id && c.epoch != 0 && c.epoch < epoch {
			c.abort()
		}
	}
}
