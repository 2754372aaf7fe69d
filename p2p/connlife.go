package p2p

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/protocol/ping"

	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
)

const (
	// connLinger is how long a connection that we dialled stays open unused. On the
	// node's own host the others stay for guestLinger, so that their dialler, if it
	// is a node, closes them first.
	connLinger  = 15 * time.Second
	guestLinger = 30 * time.Second
	// pingPatience is how long a connection has to show that it is alive.
	pingPatience = time.Second
	// protectionTag keeps a host's connection manager off the peers in use.
	protectionTag = "presence-node"
)

// adopt makes the node responsible for closing c once it is unused.
func (c *conn) adopt() {
	c.table.mu.Lock()
	c.ours = true
	c.table.mu.Unlock()
	c.hold()()
}

// hold keeps c open until release is called.
func (c *conn) hold() (release func()) {
	t, id := c.table, c.RemotePeer()
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.users++; c.users == 1 {
		c.stopIdling()
		count(t.inUse, id, +1)
		t.node.host.ConnManager().Protect(id, protectionTag)
	}
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if c.users--; c.users > 0 {
			return
		}
		c.startIdling()
		if count(t.inUse, id, -1) == 0 {
			t.node.host.ConnManager().Unprotect(id, protectionTag)
		}
	})
}

// startIdling needs table.mu.
func (c *conn) startIdling() {
	switch {
	case c.life.Err() != nil:
	case c.ours:
		c.idle = time.AfterFunc(connLinger, c.closeIfUnused)
	case c.table.node.ownsHost:
		c.idle = time.AfterFunc(guestLinger, c.closeIfUnused)
	}
}

// stopIdling needs table.mu.
func (c *conn) stopIdling() {
	if c.idle != nil {
		c.idle.Stop()
	}
}

func (c *conn) closeIfUnused() {
	needed := c.carriesCircuit() || c.protected()
	c.table.mu.Lock()
	unused := c.users == 0
	if unused && needed {
		c.stopIdling()
		c.startIdling()
	}
	c.table.mu.Unlock()
	if unused && !needed {
		_ = c.Close()
	}
}

// carriesCircuit reports whether the peer of c relays another connection.
func (c *conn) carriesCircuit() bool {
	return slices.ContainsFunc(c.table.node.host.Network().Conns(), func(other network.Conn) bool {
		return hostopts.RelayOf(other.RemoteMultiaddr()) == c.RemotePeer()
	})
}

// protected reports whether the host's owner protects the peer of c.
func (c *conn) protected() bool {
	t, id := c.table, c.RemotePeer()
	manager := t.node.host.ConnManager()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inUse[id] > 0 {
		manager.Unprotect(id, protectionTag) // a manager cannot list the other tags
		defer manager.Protect(id, protectionTag)
	}
	return manager.IsProtected(id, "")
}

// retire ends the node's use of c, and reports whether it is the node's to close.
func (c *conn) retire() (ours bool) {
	t := c.table
	t.mu.Lock()
	c.end()
	c.stopIdling()
	tracked := t.byAlias[c.alias] != nil
	if tracked {
		delete(t.byID, c.ID())
		delete(t.byAlias, c.alias)
	}
	ours = c.ours || t.node.ownsHost
	t.mu.Unlock()
	if tracked {
		t.node.tasks.Go(func(context.Context) { t.node.gossip.forget(c) })
	}
	return ours
}

// discard gives up a connection that is broken or seems dead. One that the host's
// owner or a peer made is closed only if it is dead, since libp2p would go on
// offering it until it timed out, and one that the owner protects never is.
func (c *conn) discard(ctx context.Context) {
	ours := c.retire()
	if !c.IsClosed() && !c.protected() && (ours || isDead(ctx, c.Conn)) {
		_ = c.Close()
	}
}

// abort discards c without waiting, so it can be called under any lock.
func (c *conn) abort() {
	if c.life.Err() == nil {
		c.table.node.tasks.Go(c.discard)
	}
}

// watchSilence returns a function to call if a request on c goes unanswered. It
// discards c unless anything has arrived meanwhile, as for another dataset.
func (c *conn) watchSilence() (unanswered func()) {
	before := c.arrivals.Load()
	return func() {
		if c.arrivals.Load() == before {
			c.discard(c.table.node.tasks.Context())
		}
	}
}

// closeAll runs once the node's goroutines have ended.
func (t *connTable) closeAll() {
	for _, c := range t.all() {
		if c.retire() && !c.protected() {
			_ = c.Close()
		}
	}
}

// isDead reports whether the far end of c fails to react to a libp2p ping. To
// refuse it is a sign of life too.
func isDead(ctx context.Context, c network.Conn) bool {
	attempt, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	if s, err := wire.Open(attempt, c, ping.ID); err == nil {
		context.AfterFunc(attempt, func() { _ = s.Reset() })
		echo := make([]byte, ping.PingSize)
		if _, err := s.Write(echo); err == nil {
			_, _ = s.Read(echo)
		}
	}
	return c.IsClosed() || errors.Is(attempt.Err(), context.DeadlineExceeded)
}
