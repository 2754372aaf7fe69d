// Package conns is a node's use of its host's connections, which all its datasets
// share: it dials them, opens and accepts streams on them, paces the noisy ones, and
// closes those that are unused or dead. It knows nothing of what the streams carry.
package conns

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/bundle"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A Conn is the node's use of one libp2p connection, for any number of datasets.
// The connection can outlive it, on an application's host, and be used afresh.
type Conn struct {
	network.Conn
	// Client is the peer at the far end, and Relayed whether a relay is in between.
	Client  identity.ClientID
	Relayed bool

	table *Table
	id    string // of the connection
	life  context.Context
	end   context.CancelFunc
	// arrivals counts what has been read from it, which shows that it is alive.
	arrivals atomic.Uint64
	noise    *rate.Limiter
	bundles  bundles

	// Guarded by table.mu.
	ours  bool // we dialled it
	users int
	idle  *time.Timer
	epoch uint64 // the peer's, if it has said
	// proved is the topic that the peer last proved on it, if any.
	proved string
}

// Life ends when the node stops using c. Whoever has a stream on it then resets that.
func (c *Conn) Life() context.Context { return c.life }

// Meter returns that of the node.
func (c *Conn) Meter() *wire.Meter { return &c.table.Meter }

// Config shapes a [Table].
type Config struct {
	Host host.Host
	// OwnsHost is false on an application's host, whose connections are left open.
	OwnsHost bool
	// Loopback confines dialling to loopback addresses.
	Loopback bool
	// Datasets is how many one connection may be used for.
	Datasets int
	// DirectPath, unless nil, hears of each new connection that needs no relay. It
	// must not block.
	DirectPath func(peer.ID)
}

// A Table tracks the connections that one node uses. It is safe for concurrent use.
// Calls to the host's connection manager, which may be an application's, are queued
// under its lock and made in that order outside it.
type Table struct {
	Config
	Meter wire.Meter

	tasks    *tasks.Group
	notifiee network.Notifiee

	mu       tasks.Guard
	handlers map[protocol.ID]Handler
	byID     map[string]*Conn
	byConn   map[network.Conn]*Conn // the same, since to ask for an id costs a base58
	inUse    map[peer.ID]int        // how many of a peer's connections have users
	dialing  map[peer.ID]int        // how many dials to a peer are under way
}

// NewTable starts to follow the connections of a host.
func NewTable(config Config) *Table {
	t := &Table{
		Config: config, tasks: tasks.NewGroup(), handlers: map[protocol.ID]Handler{},
		byID: map[string]*Conn{}, byConn: map[network.Conn]*Conn{},
		inUse: map[peer.ID]int{}, dialing: map[peer.ID]int{},
	}
	t.notifiee = &network.NotifyBundle{ConnectedF: t.connected, DisconnectedF: t.disconnected}
	t.Host.Network().Notify(t.notifiee)
	for _, raw := range t.Host.Network().Conns() {
		t.connected(t.Host.Network(), raw)
	}
	t.Host.SetStreamHandler(bundle.Protocol, func(s network.Stream) { t.serve(s, t.acceptBundle) })
	return t
}

// Go runs f in a goroutine that [Table.Close] ends and waits for.
func (t *Table) Go(f func(ctx context.Context)) { t.tasks.Go(f) }

// Close ends the use of every connection, and closes those that are the node's. It
// leaves the host running.
func (t *Table) Close() {
	t.Host.RemoveStreamHandler(bundle.Protocol)
	for id := range t.currentHandlers() {
		t.Host.RemoveStreamHandler(id)
	}
	t.Host.Network().StopNotify(t.notifiee)
	t.tasks.Stop()
	t.mu.Lock()
	all := slices.Collect(maps.Values(t.byID))
	t.mu.Unlock()
	for _, c := range all {
		if c.retire() && !c.protected() {
			_ = c.Close()
		}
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

// Track returns the entry for raw, adding it if need be.
func (t *Table) Track(raw network.Conn) *Conn {
	id := raw.ID()
	if c := t.tracked(id); c != nil {
		return c
	}
	c := &Conn{
		Conn: raw, Client: wire.ClientOf(raw.RemotePeer()), Relayed: hostopts.IsRelayed(raw.RemoteMultiaddr()),
		table: t, id: id, noise: rate.NewLimiter(noiseRate, noiseBurst), bundles: newBundles(),
	}
	c = t.add(c)
	// Only now, so that either this or the notice of its closing finds the entry.
	if raw.IsClosed() || c.life.Err() != nil {
		c.retire()
	}
	return c
}

func (t *Table) tracked(id string) *Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[id]
}

// add returns c, or the entry that another goroutine has added first.
func (t *Table) add(c *Conn) *Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if first := t.byID[c.id]; first != nil {
		return first
	}
	c.life, c.end = context.WithCancel(t.tasks.Context())
	t.byID[c.id], t.byConn[c.Conn] = c, c
	c.startIdling()
	return c
}

func (t *Table) connected(_ network.Network, raw network.Conn) {
	if t.OwnsHost {
		t.Track(raw) // so that it is closed if it goes unused
	}
	if t.DirectPath != nil && !hostopts.IsRelayed(raw.RemoteMultiaddr()) {
		t.DirectPath(raw.RemotePeer())
	}
}

func (t *Table) disconnected(_ network.Network, raw network.Conn) {
	if c := t.tracked(raw.ID()); c != nil {
		c.retire()
	}
}

// Best returns the newest direct connection to id, or else the newest relayed
// one, or nil. An older one may be to a process that has since died.
func (t *Table) Best(id peer.ID) *Conn {
	var best *Conn
	for _, raw := range t.Host.Network().ConnsToPeer(id) {
		t.mu.Lock()
		c := t.byConn[raw]
		t.mu.Unlock()
		if c == nil {
			c = t.Track(raw)
		}
		if !c.IsClosed() && (best == nil || best.Relayed || !c.Relayed) {
			best = c
		}
	}
	return best
}

// SawProof records that the peer is a member of the dataset with that topic.
func (c *Conn) SawProof(topic string) {
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	c.proved = topic
}

// SawEpoch records the epoch of the process at the other end of c.
func (c *Conn) SawEpoch(epoch uint64) {
	c.table.mu.Lock()
	changed := c.epoch != epoch
	c.epoch = epoch
	c.table.mu.Unlock()
	if changed {
		c.table.Restarted(c.RemotePeer(), epoch)
	}
}

// Restarted gives up connections to an earlier life of a peer, which would
// otherwise swallow traffic until they timed out.
func (t *Table) Restarted(id peer.ID, epoch uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.byID {
		if c.RemotePeer() == id && c.epoch != 0 && c.epoch < epoch {
			c.Abort()
		}
	}
}
