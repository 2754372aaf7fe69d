package conns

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
func (c *Conn) adopt() {
	c.table.mu.Lock()
	c.ours = true
	c.table.mu.Unlock()
	c.Hold()()
}

// Hold keeps c open until release is called.
func (c *Conn) Hold() (release func()) {
	t, id := c.table, c.RemotePeer()
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.users++; c.users == 1 {
		c.stopIdling()
		count(t.inUse, id, +1)
		t.mu.Later(func() { t.Host.ConnManager().Protect(id, protectionTag) })
	}
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if c.users--; c.users > 0 {
			return
		}
		c.startIdling()
		if count(t.inUse, id, -1) == 0 {
			t.mu.Later(func() { t.Host.ConnManager().Unprotect(id, protectionTag) })
		}
	})
}

// startIdling needs table.mu.
func (c *Conn) startIdling() {
	switch {
	case c.life.Err() != nil:
	case c.ours:
		c.idle = time.AfterFunc(connLinger, c.closeIfUnused)
	case c.table.OwnsHost:
		c.idle = time.AfterFunc(guestLinger, c.closeIfUnused)
	}
}

// stopIdling needs table.mu.
func (c *Conn) stopIdling() {
	if c.idle != nil {
		c.idle.Stop()
	}
}

func (c *Conn) closeIfUnused() {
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
func (c *Conn) carriesCircuit() bool {
	return slices.ContainsFunc(c.table.Host.Network().Conns(), func(other network.Conn) bool {
		return hostopts.RelayOf(other.RemoteMultiaddr()) == c.RemotePeer()
	})
}

// protected reports whether the host's owner protects the peer of c.
func (c *Conn) protected() (protected bool) {
	t, id := c.table, c.RemotePeer()
	manager := t.Host.ConnManager()
	t.mu.Lock()
	inUse := t.inUse[id] > 0
	t.mu.Later(func() {
		if inUse {
			manager.Unprotect(id, protectionTag) // a manager cannot list the other tags
			defer manager.Protect(id, protectionTag)
		}
		protected = manager.IsProtected(id, "")
	})
	t.mu.UnlockAndWait()
	return protected
}

// retire ends the node's use of c, and reports whether it is the node's to close.
func (c *Conn) retire() (ours bool) {
	t := c.table
	t.mu.Lock()
	defer t.mu.Unlock()
	c.end()
	c.stopIdling()
	if t.byID[c.id] == c {
		delete(t.byID, c.id)
		delete(t.byConn, c.Conn)
	}
	return c.ours || t.OwnsHost
}

// Discard gives up a connection that is broken or seems dead. One that the host's
// owner or a peer made is closed only if it is dead, since libp2p would go on
// offering it until it timed out, and one that the owner protects never is.
func (c *Conn) Discard(ctx context.Context) {
	ours := c.retire()
	if !c.IsClosed() && !c.protected() && (ours || IsDead(ctx, c.Conn)) {
		_ = c.Close()
	}
}

// Abort discards c without waiting.
func (c *Conn) Abort() {
	if c.life.Err() == nil {
		c.table.tasks.Go(c.Discard)
	}
}

// Arrived notes that something has been read from c, for [Conn.WatchSilence].
func (c *Conn) Arrived() { c.arrivals.Add(1) }

// WatchSilence returns a function to call if a request on c goes unanswered. It
// discards c unless anything has arrived meanwhile, as for another dataset. A relayed
// connection is kept: its relay may be slowing it, and ends it if the far end dies.
func (c *Conn) WatchSilence() (unanswered func()) {
	before := c.arrivals.Load()
	return func() {
		if c.arrivals.Load() == before && !c.Relayed {
			c.Discard(c.table.tasks.Context())
		}
	}
}

// CloseDead closes every connection of the host that does not answer, so that after
// sleep or a move to another network it is redialled now rather than in half a minute.
// A relayed one goes with that to its relay.
func (t *Table) CloseDead() {
	for _, raw := range t.Host.Network().Conns() {
		t.tasks.Go(func(ctx context.Context) {
			if !hostopts.IsRelayed(raw.RemoteMultiaddr()) && IsDead(ctx, raw) {
				_ = raw.Close()
			}
		})
	}
}

// IsDead reports whether the far end of c fails to react to a libp2p ping. To
// refuse it is a sign of life too.
func IsDead(ctx context.Context, c network.Conn) bool { return IsSilentFor(ctx, c, pingPatience) }

// IsSilentFor is [IsDead] with a patience of the caller's choice.
func IsSilentFor(ctx context.Context, c network.Conn, patience time.Duration) bool {
	attempt, cancel := context.WithTimeout(ctx, patience)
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
