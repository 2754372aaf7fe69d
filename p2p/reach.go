package p2p

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/hostopts"
	"github.com/presencenode/presence-node/internal/meeting"
	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// maxRelays bounds what tickets can add.
	maxRelays = 16
	// relayCheck is how often a room with no neighbor asks a relay for members.
	relayCheck = 10 * time.Second
	// reservationRenewal is well within the hour that a reservation lasts.
	reservationRenewal = 10 * time.Minute
)

var circuitSuffix = ma.StringCast("/p2p-circuit")

// A relayClient keeps the node reachable through one relay, and met there.
type relayClient struct {
	node *Node
	wake tasks.Signal

	// Guarded by node.mu.
	peer.AddrInfo
	reserved bool
	err      error // why it is not

	// Owned by run.
	conn network.Conn
	// renewAt is when the reservation on conn is next renewed.
	renewAt time.Time
	met     map[*room]time.Time
}

func (n *Node) addRelay(relay peer.AddrInfo) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.relays[relay.ID]; c != nil {
		c.Addrs = mergeAddrs(c.Addrs, relay.Addrs)
		return
	}
	if len(n.relays) >= maxRelays {
		n.drop("relay-limit")
		return
	}
	c := &relayClient{node: n, wake: tasks.NewSignal(), AddrInfo: relay, err: errors.New("no answer"), met: map[*room]time.Time{}}
	n.relays[relay.ID] = c
	n.hasRelays.Store(true)
	n.tasks.Go(c.run)
}

func (n *Node) wakeRelays() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.relays {
		c.wake.Raise()
	}
}

func (n *Node) isRelay(id peer.ID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.relays[id] != nil
}

func (n *Node) relayAddrs() []peer.AddrInfo {
	n.mu.Lock()
	defer n.mu.Unlock()
	var relays []peer.AddrInfo
	for _, id := range slices.Sorted(maps.Keys(n.relays)) {
		relays = append(relays, n.relays[id].AddrInfo)
	}
	return relays
}

// circuitAddrs returns the ways through the relays at which we hold a reservation.
// They lead to this node, and to any member that uses the same relay.
func (n *Node) circuitAddrs() []ma.Multiaddr {
	n.mu.Lock()
	defer n.mu.Unlock()
	var addrs []ma.Multiaddr
	for _, id := range slices.Sorted(maps.Keys(n.relays)) {
		if c := n.relays[id]; c.reserved {
			full, _ := peer.AddrInfoToP2pAddrs(&c.AddrInfo) // the id came from a multiaddr
			for _, addr := range full {
				addrs = append(addrs, addr.Encapsulate(circuitSuffix))
			}
		}
	}
	return addrs
}

// relayProblem says why no relay can be used, if there are some and none can.
func (n *Node) relayProblem() (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(n.relays)) {
		c := n.relays[id]
		if c.reserved {
			return nil
		}
		err = fmt.Errorf("cannot reach the relay %s: %w", id, c.err)
	}
	return err
}

func (c *relayClient) run(ctx context.Context) {
	for retry := firstRetry; ; {
		err := c.reserve(ctx)
		if err == nil {
			c.report(nil)
			err = c.meet(ctx)
		}
		if err == nil {
			retry = firstRetry
			if !tasks.Sleep(ctx, relayCheck, c.wake) {
				return
			}
			continue
		}
		if c.conn != nil && ctx.Err() == nil {
			_ = c.conn.Close() // it may be dead, and would be offered again
		}
		c.conn = nil
		c.report(err)
		if !tasks.Sleep(ctx, retry, nil) {
			return
		}
		retry = min(2*retry, redialEvery/2)
	}
}

// reserve connects to the relay and reserves a slot, unless both still hold.
func (c *relayClient) reserve(ctx context.Context) error {
	n := c.node
	n.mu.Lock()
	relay := c.AddrInfo
	n.mu.Unlock()
	if c.conn == nil || c.conn.IsClosed() {
		conn, err := n.dialAddrs(ctx, relay)
		if err != nil {
			return err
		}
		c.conn, c.renewAt = conn, time.Time{}
		clear(c.met)
	}
	if time.Now().Before(c.renewAt) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if _, err := circuit.Reserve(ctx, n.host, peer.AddrInfo{ID: relay.ID}); err != nil {
		return err
	}
	c.renewAt = time.Now().Add(reservationRenewal)
	return nil
}

func (c *relayClient) report(err error) {
	n := c.node
	n.mu.Lock()
	changed := c.reserved != (err == nil)
	c.reserved, c.err = err == nil, err
	n.mu.Unlock()
	if changed && err != nil && n.tasks.Context().Err() == nil {
		n.log.Warn("lost the relay; redialling", "relay", c.ID, "err", err)
	}
	for _, r := range n.openRooms() {
		r.replan.Raise()
	}
}

// meet registers the open rooms that are due, and withdraws the closed ones.
func (c *relayClient) meet(ctx context.Context) error {
	rooms := c.node.openRooms()
	for r := range c.met {
		if !slices.Contains(rooms, r) {
			delete(c.met, r)
			if err := meeting.Leave(ctx, c.conn, r.keys.token); err != nil {
				return err
			}
		}
	}
	for _, r := range rooms {
		if last := c.met[r]; time.Since(last) < relayCheck || !r.wantsSearch(last) {
			continue
		}
		addrs := c.node.self().Addrs
		if !hostopts.IsLoopback(c.conn.RemoteMultiaddr()) {
			addrs = slices.DeleteFunc(addrs, hostopts.IsLoopback)
		}
		peers, err := meeting.Meet(ctx, c.conn, r.keys.token, addrs)
		if err != nil {
			return err
		}
		c.met[r] = time.Now()
		r.learn(discovered, peers...)
	}
	return nil
}
