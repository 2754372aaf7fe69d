package p2p

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"

	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/meeting"
	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// relayCheck is how often a room with no neighbor asks a relay for members.
	relayCheck = 10 * time.Second
	// reservationRenewal is well within the hour that a reservation lasts.
	reservationRenewal = 10 * time.Minute
)

// A relayClient keeps the node reachable through one relay, and met there in the
// datasets that the relay serves. It ends when it serves none.
type relayClient struct {
	node *Node
	id   peer.ID
	wake tasks.Signal

	// Written by run, under node.mu.
	err    error // why there is no reservation, or nil
	visits map[*room]visit

	// Owned by run.
	conn    *conn
	release func()
	// renewAt is when the reservation on conn is next renewed.
	renewAt time.Time
}

// A visit is a room's latest registration at the meeting point.
type visit struct {
	at  time.Time
	err error
}

func (c *relayClient) run(ctx context.Context) {
	defer c.hangUp()
	for retry := firstRetry; ctx.Err() == nil; {
		relay, rooms, wanted := c.duties()
		err := c.withdraw(ctx, rooms)
		if !wanted {
			return
		}
		if err == nil {
			err = c.reserve(ctx, relay)
		}
		if err == nil {
			c.report(nil)
			err = c.meet(ctx, rooms)
		}
		if err == nil {
			retry = firstRetry
			tasks.Sleep(ctx, relayCheck, c.wake)
			continue
		}
		if c.conn != nil && ctx.Err() == nil {
			c.conn.discard(ctx) // it may be dead, and would be offered again
		}
		c.hangUp()
		c.report(briefCause(err))
		tasks.Sleep(ctx, retry, nil)
		retry = min(2*retry, redialEvery/2)
	}
}

// duties returns the relay's addresses and the rooms that it serves. If nobody
// wants it any more, it takes the client off the node's list.
func (c *relayClient) duties() (relay peer.AddrInfo, rooms []*room, wanted bool) {
	n := c.node
	n.mu.Lock()
	defer n.mu.Unlock()
	configured, everywhere := n.relays[c.id]
	relay = peer.AddrInfo{ID: c.id, Addrs: slices.Clone(configured)}
	for _, r := range n.rooms {
		if addrs, named := r.relays[c.id]; named || everywhere {
			relay.Addrs, rooms = append(relay.Addrs, addrs...), append(rooms, r)
		}
	}
	if wanted = everywhere || len(rooms) > 0; !wanted {
		delete(n.relayClients, c.id)
	}
	return relay, rooms, wanted
}

func (c *relayClient) hangUp() {
	if c.conn != nil {
		c.release()
		c.conn = nil
	}
	c.node.mu.Lock()
	defer c.node.mu.Unlock()
	clear(c.visits)
}

// reserve connects to the relay and reserves a slot, unless both still hold.
func (c *relayClient) reserve(ctx context.Context, relay peer.AddrInfo) error {
	if c.conn == nil || c.conn.life.Err() != nil {
		c.hangUp()
		conn, err := c.node.conns.dial(ctx, relay)
		if err != nil {
			return err
		}
		c.conn, c.release, c.renewAt = conn, conn.hold(), time.Time{}
	}
	if time.Now().Before(c.renewAt) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if _, err := circuit.Reserve(ctx, c.node.host, peer.AddrInfo{ID: c.id}); err != nil && !expiredByOurClock(err) {
		return err
	}
	c.renewAt = time.Now().Add(reservationRenewal)
	return nil
}

// expiredByOurClock reports whether err is libp2p refusing a reservation that the
// relay has granted, because this machine's clock is ahead. The relay's decides.
func expiredByOurClock(err error) bool {
	refusal, ok := errors.AsType[circuit.ReservationError](err)
	return ok && strings.Contains(refusal.Reason, "expiration date in the past")
}

func (c *relayClient) report(err error) {
	n := c.node
	n.mu.Lock()
	lost := c.err == nil && err != nil
	c.err = err
	n.mu.Unlock()
	if lost && n.tasks.Context().Err() == nil {
		n.log.Warn("lost the relay; redialling", "relay", c.id, "err", err)
	}
	n.replanAll()
}

// withdraw ends the registrations of rooms that have closed.
func (c *relayClient) withdraw(ctx context.Context, open []*room) error {
	for _, r := range slices.Collect(maps.Keys(c.visits)) {
		if slices.Contains(open, r) {
			continue
		}
		c.node.mu.Lock()
		delete(c.visits, r)
		c.node.mu.Unlock()
		if err := meeting.Leave(ctx, c.conn.Conn, r.keys.token); err != nil && isDead(ctx, c.conn.Conn) {
			return err
		}
	}
	return nil
}

// meet registers the rooms that are due. A failure is that room's alone, unless
// the connection has died.
func (c *relayClient) meet(ctx context.Context, rooms []*room) error {
	for _, r := range rooms {
		if last := c.visits[r]; time.Since(last.at) < relayCheck || last.err == nil && !r.wantsSearch(last.at) {
			continue
		}
		addrs := c.node.selfIn(r).Addrs
		if !hostopts.IsLoopback(c.conn.RemoteMultiaddr()) {
			addrs = slices.DeleteFunc(addrs, hostopts.IsLoopback)
		}
		peers, err := meeting.Meet(ctx, c.conn.Conn, r.keys.token, addrs)
		if err != nil && isDead(ctx, c.conn.Conn) {
			return err
		}
		c.node.mu.Lock()
		c.visits[r] = visit{time.Now(), err}
		c.node.mu.Unlock()
		r.learn(discovered, peers...)
	}
	return nil
}
