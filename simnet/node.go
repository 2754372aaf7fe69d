package simnet

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/internal/sim"
	"github.com/presencenode/presence-node/p2p"
)

// A process is one run of a node, from a start to a stop or a crash.
type process interface {
	ephemeral.Port
	neighbors(uri string) []identity.ClientID
	// unplug takes the process off the network for good. It needs the lock.
	unplug()
	// resume follows the end of a pause. It needs the lock.
	resume()
	// Close says goodbye, if it is still plugged in, and frees everything.
	Close() error
}

// A Node is one machine running one client. It is an [ephemeral.Port].
type Node struct {
	net   *Network
	host  *sim.Host
	addr  netip.AddrPort
	peers []*Node
	// deadAddress is NodeConfig.DeadAddress.
	deadAddress bool
	book        *rooms.Book
	// turn is held through a start, stop or crash. It is a channel because
	// virtual time stands still while a goroutine waits for a mutex.
	turn chan struct{}

	id      *identity.Identity
	process process // nil while stopped
	clock   time.Duration
}

// Counters is a node's traffic since it was added, across restarts. On the full
// stack a message is a UDP packet, and its bytes include IP and UDP headers. On
// the fast engine it is one hop of one frame, and its bytes are an estimate.
type Counters struct {
	MessagesSent, MessagesReceived int64
	BytesSent, BytesReceived       int64
}

// String returns "node 0" for the first node added, and so on.
func (n *Node) String() string { return fmt.Sprintf("node %d", n.host.Index()) }

func (n *Node) logger() *slog.Logger { return n.net.config.Logger.With("node", n.host.Index()) }

// Self returns the node's client and agent, which no restart changes.
func (n *Node) Self() ephemeral.Sender { return n.host.Self }

// Identity returns the identity of the node's latest start. Adding a node with
// it, once this one has crashed, is a restart at another address.
func (n *Node) Identity() *identity.Identity {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	return n.id
}

// Rooms returns the node's owned rooms, where it can create one, invite and remove. They
// outlast restarts, as in a profile. To enter, open the Dataset of an invitation's ticket:
// members are found by the topology, whatever addresses that holds.
func (n *Node) Rooms() *p2p.Rooms { return (*p2p.Rooms)(n.book) }

// Counters returns the node's traffic so far.
func (n *Node) Counters() Counters {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	return Counters(n.host.Counters)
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
	n.net.lock()
	defer n.net.unlock()
	p := n.process
	if p != nil {
		n.process = nil
		p.unplug()
	}
	if n.paused() {
		n.host.SetHalt(sim.Running)
	}
	return p
}

// Restart starts the node again at the same address, with the same keys and
// their next epoch, after crashing it if it is running. It remembers only the
// peers it was first given and its [Node.Rooms], and has no dataset open.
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
// reads that clock only when it starts, to choose its epoch. Seats expire by the true time.
func (n *Node) SetClock(offset time.Duration) {
	n.net.mu.Lock()
	defer n.net.mu.Unlock()
	n.clock = offset
}

// Pause makes the node silent and deaf with its sockets open, as when a laptop's
// lid is shut, until [Node.Resume]. What is sent to it waits for as long as
// buffers and timeouts allow. Its goroutines and timers still run, since Go
// cannot suspend them.
func (n *Node) Pause() {
	n.net.lock()
	defer n.net.unlock()
	if n.process != nil {
		n.host.SetHalt(sim.Muted)
	}
}

// Resume ends a pause.
func (n *Node) Resume() {
	n.net.lock()
	defer n.net.unlock()
	if n.paused() {
		n.host.SetHalt(sim.Running)
		n.process.resume()
	}
}

// paused needs the network's lock.
func (n *Node) paused() bool { return n.host.Halt() != sim.Running }
