package simnet

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// A process is one run of a node, from a start to a stop or a crash.
type process interface {
	ephemeral.Port
	neighbors(uri string) []identity.ClientID
	// unplug takes the process off the network for good. It needs the lock.
	unplug()
	// Close says goodbye, if it is still plugged in, and frees everything.
	Close() error
}

// A Node is one machine running one client. It is an [ephemeral.Port].
type Node struct {
	net   *Network
	index int
	self  ephemeral.Sender
	addr  netip.AddrPort
	peers []*Node
	// deadAddress is NodeConfig.DeadAddress.
	deadAddress bool
	// turn is held through a start, stop or crash. It is a channel because
	// virtual time stands still while a goroutine waits for a mutex.
	turn chan struct{}

	id       *identity.Identity
	process  process // nil while stopped
	paused   bool
	side     int // of a partition
	clock    time.Duration
	dice     *rand.Rand
	counters Counters
}

// Counters is a node's traffic since it was added, across restarts. On the full
// stack a message is a UDP packet, and its bytes include IP and UDP headers. On
// the fast engine it is one hop of one frame, and its bytes are an estimate.
type Counters struct {
	MessagesSent, MessagesReceived int64
	BytesSent, BytesReceived       int64
}

func (c *Counters) sent(size int)     { c.MessagesSent++; c.BytesSent += int64(size) }
func (c *Counters) received(size int) { c.MessagesReceived++; c.BytesReceived += int64(size) }

// String returns "node 0" for the first node added, and so on.
func (n *Node) String() string { return fmt.Sprintf("node %d", n.index) }

func (n *Node) logger() *slog.Logger { return n.net.config.Logger.With("node", n.index) }

// Self returns the node's client and agent, which no restart changes.
func (n *Node) Self() ephemeral.Sender { return n.self }

// Identity returns the identity of the node's latest start. Adding a node with
// it, once this one has crashed, is a restart at another address.
func (n *Node) Identity() *identity.Identity {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	return n.id
}

// Counters returns the node's traffic so far.
func (n *Node) Counters() Counters {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	return n.counters
}

func (n *Node) current() process {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	return n.process
}

// Open implements [ephemeral.Port]. It fails with [ephemeral.ErrClosed] while
// the node is not running.
func (n *Node) Open(ctx context.Context, d ephemeral.Dataset) (*ephemeral.Scope, error) {
	p := n.current()
	if p == nil {
		return nil, fmt.Errorf("%v is %w: restart it first", n, ephemeral.ErrClosed)
	}
	return p.Open(ctx, d)
}

// Neighbors returns the clients that the node believes it is linked to in a
// dataset, in no order.
func (n *Node) Neighbors(uri string) []identity.ClientID {
	uri, err := ephemeral.ParseURI(uri)
	p := n.current()
	if p == nil || err != nil {
		return nil
	}
	return p.neighbors(uri)
}

func (n *Node) takeTurn() (release func()) {
	n.turn <- struct{}{}
	return func() { <-n.turn }
}

// Stop shuts the node down in good order, closing its scopes, so that its peers
// hear a goodbye. It does nothing if the node is not running.
func (n *Node) Stop() error {
	defer n.takeTurn()()
	p := n.current()
	if p == nil {
		return nil
	}
	defer n.unplug()
	return p.Close()
}

// Crash kills the node: nothing more leaves it, and its peers are left to time
// out. Its scopes close, unheard, within seconds. It does nothing if the node is
// not running.
func (n *Node) Crash() {
	defer n.takeTurn()()
	n.crash()
}

func (n *Node) crash() {
	if p := n.unplug(); p != nil {
		// A goodbye that reaches nobody may well fail.
		n.net.running.Go(func() { _ = p.Close() })
	}
}

func (n *Node) unplug() process {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	p := n.process
	if p != nil {
		n.process, n.paused = nil, false
		p.unplug()
	}
	return p
}

// Restart starts the node again at the same address, with the same keys and
// their next epoch, after crashing it if it is running. It remembers only the
// peers it was first given, and has no dataset open.
func (n *Node) Restart() error {
	defer n.takeTurn()()
	n.crash()

	n.net.mu.Lock()
	n.id = n.id.RestartedAt(time.Now().Add(n.clock))
	id, closed := n.id, n.net.closed
	n.net.mu.Unlock()
	if closed {
		return errNetworkClosed
	}
	p, err := n.net.engine.start(n, id)
	if err != nil {
		return fmt.Errorf("start %v: %w", n, err)
	}
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	n.process = p
	return nil
}

// SetClock sets how far the node's wall clock is from the true time. A node
// reads that clock only when it starts, to choose its epoch.
func (n *Node) SetClock(offset time.Duration) {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	n.clock = offset
}

// Pause makes the node silent and deaf with its sockets open, as when a laptop's
// lid is shut, until [Node.Resume]. What is sent to it waits for as long as
// buffers and timeouts allow. Its goroutines and timers still run, since Go
// cannot suspend them.
func (n *Node) Pause() { n.net.changePaths(func() { n.paused = n.process != nil }) }

// Resume ends a pause.
func (n *Node) Resume() { n.net.changePaths(func() { n.paused = false }) }
