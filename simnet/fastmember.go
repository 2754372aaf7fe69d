package simnet

import (
	"context"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/sim"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A member is one process in one dataset on the fast engine: its
// [ephemeral.Transport] and its [overlay.Transport].
type member struct {
	net     *Network
	node    *Node
	process *fastProcess
	uri     string
	room    string // the URI, the secret and the owner
	inbox   *ephemeral.Inbox
	sim     *sim.Member
	left    chan struct{} // closed when gone is set
	// changed tells the node's book of a removal, until stopKeeping is called.
	changed     tasks.Signal
	stopKeeping func()

	gone     bool
	listener overlay.Listener
	server   calls.Server
}

// act gives the simulated member something to do and then its turn, unless it has gone.
func (m *member) act(do func()) {
	m.net.lock()
	defer m.net.unlock()
	if !m.gone {
		do()
		m.sim.Turn()
	}
}

func (m *member) Broadcast(_ context.Context, b ephemeral.Batch) error {
	m.act(func() {
		if b.Tag != overlay.Tag {
			m.sim.Broadcast(b)
			return
		}
		for _, item := range b.Items {
			m.sim.Flood(m.sim.Sign(item.Payload, b.Anonymous))
		}
	})
	return nil
}

func (m *member) Flush(context.Context) error { return nil }

// Close returns once the neighbors have had their goodbyes, or their time.
func (m *member) Close() error {
	m.stopKeeping()
	done := make(chan struct{})
	m.net.lock()
	if !m.gone {
		m.process.detach(m)
	}
	// Queued, so that nothing reaches the inbox after Close has returned.
	m.sim.Leave(func() { m.net.mu.Later(func() { close(done) }) })
	m.sim.Turn()
	m.net.unlock()
	<-done
	return nil
}

// A user is a member as the simulation sees it. Its methods are called with the
// network's lock, so they queue what they have for the inbox and the listener.
type user struct{ *member }

func (u user) Linked(neighbor identity.ClientID)     { u.report(overlay.Listener.Linked, neighbor) }
func (u user) LeafLinked(neighbor identity.ClientID) { u.report(overlay.Listener.LeafLinked, neighbor) }
func (u user) Unlinked(neighbor identity.ClientID)   { u.report(overlay.Listener.Unlinked, neighbor) }
func (u user) Shed(neighbor identity.ClientID)       { u.report(overlay.Listener.Shed, neighbor) }

func (u user) report(change func(overlay.Listener, identity.ClientID), neighbor identity.ClientID) {
	if l := u.listener; l != nil {
		u.net.mu.Later(func() { change(l, neighbor) })
	}
}

func (u user) Told(neighbor identity.ClientID, payload []byte) {
	if l := u.listener; l != nil {
		u.net.mu.Later(func() { l.Told(neighbor, payload) })
	}
}

// Heard gives a record to the listener or, with none, to a plain channel on its tag.
func (u user) Heard(r overlay.Record, via identity.ClientID) {
	if l := u.listener; l != nil {
		u.net.mu.Later(func() { l.Heard(r, via) })
		return
	}
	batch := ephemeral.Batch{Tag: overlay.Tag, Anonymous: r.From.Agent == "", Items: []ephemeral.Item{{Payload: r.Payload}}}
	u.Deliver(ephemeral.Delivery{From: r.From, Member: r.Seat.Vouched(), Epoch: r.Epoch, Seq: r.Seq, Batch: batch})
}

func (u user) Deliver(d ephemeral.Delivery) { u.net.mu.Later(func() { u.inbox.Deliver(d) }) }

func (u user) SetStatus(s ephemeral.Status) { u.net.mu.Later(func() { u.inbox.SetStatus(s) }) }

// What runs on a member has goroutines and timers of its own, and takes no turns.

func (user) Advance()              {}
func (user) WakeAt() time.Duration { return timing.Never }
