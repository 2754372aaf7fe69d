package p2p

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/internal/hostopts"
)

const (
	dialTimeout = 5 * time.Second
	// connLinger is how long a connection that we dialled stays open unused.
	connLinger = 15 * time.Second
)

// A conn is a libp2p connection that the node uses, for any number of datasets.
type conn struct {
	network.Conn
	// alias is the peer id under which gossipsub knows this connection.
	alias   peer.ID
	relayed bool
	// strikes is spent by invalid envelopes, and newcomers by unknown authors.
	strikes, newcomers *rate.Limiter
	table              *connTable
	gossip             gossipState

	// Guarded by table.mu.
	ours  bool // we dialled it, so we close it when it is unused
	users int
	idle  *time.Timer
	epoch uint64 // the peer's, if it has said
}

// connTable tracks the connections that the node uses. Nothing else is locked or
// waited for under its lock.
type connTable struct {
	node *Node

	mu      sync.Mutex
	byAlias map[peer.ID]*conn
}

func newConnTable(n *Node) *connTable { return &connTable{node: n, byAlias: map[peer.ID]*conn{}} }

func aliasOf(c network.Conn) peer.ID { return peer.ID(c.ID()) }

// track returns the entry for c, adding it if need be.
func (t *connTable) track(c network.Conn) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	alias := aliasOf(c)
	tracked := t.byAlias[alias]
	if tracked == nil {
		tracked = &conn{
			Conn: c, alias: alias, relayed: hostopts.IsRelayed(c.RemoteMultiaddr()), table: t,
			strikes: rate.NewLimiter(1, 32), newcomers: rate.NewLimiter(50, 1024), gossip: newGossipState(),
		}
		if !c.IsClosed() {
			t.byAlias[alias] = tracked
		}
	}
	return tracked
}

func (t *connTable) get(alias peer.ID) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byAlias[alias]
}

func (t *connTable) closed(c network.Conn) {
	t.mu.Lock()
	tracked := t.byAlias[aliasOf(c)]
	delete(t.byAlias, aliasOf(c))
	if tracked != nil && tracked.idle != nil {
		tracked.idle.Stop()
	}
	t.mu.Unlock()
	if tracked != nil {
		t.node.tasks.Go(func(context.Context) { t.node.gossip.forget(tracked) })
	}
}

func (t *connTable) closeAll() {
	t.mu.Lock()
	conns := slices.Collect(maps.Values(t.byAlias))
	clear(t.byAlias)
	conns = slices.DeleteFunc(conns, func(c *conn) bool {
		if c.idle != nil {
			c.idle.Stop()
		}
		return !c.ours
	})
	t.mu.Unlock()
	for _, c := range conns {
		t.closeUnlessProtected(c)
	}
}

// closeUnlessProtected spares relays, and peers that the host's owner protects.
func (t *connTable) closeUnlessProtected(c *conn) {
	if id := c.RemotePeer(); !t.node.isRelay(id) && !t.node.host.ConnManager().IsProtected(id, "") {
		_ = c.Close()
	}
}

// peers returns the other ends of the tracked connections.
func (t *connTable) peers() []peer.AddrInfo {
	t.mu.Lock()
	defer t.mu.Unlock()
	var peers []peer.AddrInfo
	for _, c := range t.byAlias {
		peers = append(peers, peer.AddrInfo{ID: c.RemotePeer()})
	}
	return peers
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

// dial returns a connection to p, making one if there is none.
func (t *connTable) dial(ctx context.Context, p peer.AddrInfo) (*conn, error) {
	if c := t.best(p.ID); c != nil {
		return c, nil
	}
	raw, err := t.node.dialAddrs(ctx, peer.AddrInfo{ID: p.ID, Addrs: slices.Concat(p.Addrs, t.node.circuitAddrs())})
	if err != nil {
		return nil, err
	}
	c := t.track(raw)
	if raw.Stat().Direction == network.DirOutbound {
		c.adopt()
	}
	return c, nil
}

// dialAddrs connects at once: the callers have their own, shorter, backoff.
func (n *Node) dialAddrs(ctx context.Context, p peer.AddrInfo) (network.Conn, error) {
	addrs := slices.Clone(p.Addrs)
	if n.config.Loopback {
		addrs = slices.DeleteFunc(addrs, func(addr ma.Multiaddr) bool { return !hostopts.IsLoopback(addr) })
		if len(addrs) == 0 && len(p.Addrs) > 0 {
			return nil, errors.New("it has no loopback address, and only loopback is allowed")
		}
	}
	n.host.Peerstore().AddAddrs(p.ID, addrs, peerstore.TempAddrTTL)
	if s, ok := n.host.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(p.ID)
	}
	ctx, cancel := context.WithTimeout(network.WithAllowLimitedConn(ctx, "presence-node"), dialTimeout)
	defer cancel()
	c, err := n.host.Network().DialPeer(ctx, p.ID)
	return c, briefDialError(err)
}

// briefDialError cuts libp2p's account of every address down to one cause.
func briefDialError(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no answer")
	}
	if dialErr, ok := errors.AsType[*swarm.DialError](err); ok {
		if len(dialErr.DialErrors) > 0 {
			return dialErr.DialErrors[0].Cause
		}
		return dialErr.Cause
	}
	return err
}

// adopt makes the node responsible for closing c once it is unused.
func (c *conn) adopt() {
	c.table.mu.Lock()
	c.ours = true
	c.table.mu.Unlock()
	c.hold()()
}

// hold keeps c open until release is called.
func (c *conn) hold() (release func()) {
	t := c.table
	t.mu.Lock()
	defer t.mu.Unlock()
	c.users++
	if c.idle != nil {
		c.idle.Stop()
	}
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if c.users--; c.users == 0 && c.ours && t.byAlias[c.alias] == c {
			c.idle = time.AfterFunc(connLinger, c.closeIfUnused)
		}
	})
}

func (c *conn) closeIfUnused() {
	c.table.mu.Lock()
	unused := c.users == 0
	c.table.mu.Unlock()
	if unused {
		c.table.closeUnlessProtected(c)
	}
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

// restarted closes connections to an earlier life of a peer, which would
// otherwise swallow traffic until they timed out.
func (t *connTable) restarted(id peer.ID, epoch uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.byAlias {
		if c.RemotePeer() == id && c.epoch != 0 && c.epoch < epoch {
			c.abort()
		}
	}
}

// abort closes c without waiting, so it can be called under any lock.
func (c *conn) abort() {
	c.table.node.tasks.Go(func(context.Context) { _ = c.Close() })
}
