package p2p

import (
	"context"
	cryptorand "crypto/rand"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/gossip"
	"github.com/presencenode/presence-node/internal/net/reach"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A room is the node's membership of one dataset: its ephemeral.Transport and its
// overlay.Transport. It decides nothing itself. It carries events from the layers of
// internal/net to the link machine and the gate, and their effects back.
//
// Every turn of the two goes between lock and unlock. No other layer is called in
// between: that is queued with mu.Later.
type room struct {
	node    *Node
	dataset ephemeral.Dataset
	keys    envelope.Keys
	author  *envelope.Author
	inbox   *ephemeral.Inbox
	opened  time.Time
	tasks   *tasks.Group
	// start lets the link machine act, and can be called twice.
	start func()

	topic    *gossip.Topic
	search   *reach.Dataset
	direct   *direct.Sender
	calls    *direct.Calls
	ordering *ordering

	// roll is the link machine's latest, for those that cannot take the lock. It is nil
	// unless the room has an owner.
	roll atomic.Pointer[admission.Roll]
	// changed is raised when there may be more for the node's book to remember.
	changed     tasks.Signal
	stopKeeping func()

	seq        atomic.Uint64 // of the latest broadcast
	suspendSeq func(last uint64)
	pace       *rate.Limiter // keeps our broadcasts under the receivers' limit

	mu       tasks.Guard
	now      time.Duration // since opened, at the start of this turn
	running  bool
	links    *links.Machine
	gate     *envelope.Gate
	timer    *time.Timer
	timerAt  time.Duration
	listener overlay.Listener
	stamper  order.Stamper
	// published is the latest broadcast from a channel.
	published uint64
	// progress, unless nil, is closed when a ping is answered or a link ends.
	progress chan struct{}
	// directEnded is signalled when a direct message has been delivered or refused.
	directEnded *sync.Cond
	seatWatches map[*seatWatch]bool
}

// attach returns a room that takes no turn of its own until it is started.
func (n *Node) attach(_ context.Context, d ephemeral.Dataset, inbox *ephemeral.Inbox) (ephemeral.Transport, error) {
	keys, perSecond := envelope.DeriveKeys(d), n.config.InboundRate
	r := &room{
		node: n, dataset: d, keys: keys, author: envelope.NewAuthor(keys, n.id, cryptorand.Reader), inbox: inbox,
		opened: time.Now(), tasks: tasks.NewGroup(), timer: time.NewTimer(0), changed: tasks.NewSignal(),
		pace:     rate.NewLimiter(rate.Limit(perSecond)*0.8, max(perSecond/2, 1)),
		ordering: newOrdering(inbox, n.limits), stamper: order.NewStamper(n.limits.Channels),
	}
	r.start = sync.OnceFunc(func() { r.tasks.Go(r.run) })
	r.directEnded = sync.NewCond(&r.mu)
	r.gate = envelope.NewGate(envelope.GateConfig{Self: r.author.Device(), Rate: perSecond, Clients: n.limits.Clients, Dropped: r.drop})
	linking := links.Config{
		Self: n.id.Client(), Epoch: r.author.Epoch(), Features: links.AllFeatures, Seed: rand.Uint64(),
		FrameRate: perSecond, Seen: r.seen, Dropped: r.drop,
	}
	if n.carrier != nil {
		linking.Features |= links.Carries
	}
	var door direct.Doorkeeper
	var err error
	if keys.Owned() {
		door = r
		if linking.Admission, err = r.sit(); err != nil {
			return nil, err
		}
	}
	r.links = links.New(0, linking)

	if r.topic, err = n.gossip.Join(keys.Topic, r.author.Device(), r); err != nil {
		return nil, err
	}
	var last uint64
	last, r.suspendSeq = n.id.Sequence(keys.Topic)
	r.seq.Store(last)
	r.search = n.reach.Join(d.URI, keys, r)
	r.direct = direct.NewSender(direct.Config{
		Conns: n.conns, Dialer: r.search, Room: r,
		Identity: n.id, Topic: keys.Topic, Author: r.author, Door: door, Listings: n.limits.Clients,
	})
	r.calls = direct.NewCalls(r.direct, &n.pacers, n.limits.TagBytes)
	r.stopKeeping = n.book.Attach(d, r, r.changed)

	n.mu.Lock()
	defer n.mu.Unlock()
	n.rooms[keys.Topic] = r
	return r, nil
}

// Close implements ephemeral.Transport.
func (r *room) Close() error {
	n := r.node
	n.mu.Lock()
	delete(n.rooms, r.keys.Topic)
	n.mu.Unlock()

	r.stopKeeping()
	r.leave()
	r.search.Close()
	r.direct.Close()
	r.calls.Close()
	r.tasks.Stop()
	r.suspendSeq(r.seq.Load())
	return r.topic.Close()
}

// leave says goodbye on every link, and waits until that has arrived or timed out.
func (r *room) leave() {
	r.lock()
	r.links.Leave(r.now)
	r.unlock()
	r.start() // for its timer
	for {
		r.lock()
		left, progress := r.links.Left(), r.awaitProgress()
		r.unlock()
		if left {
			return
		}
		<-progress
	}
}

// run gives the link machine a turn when its timer is due or its outlook has changed.
func (r *room) run(ctx context.Context) {
	for {
		outlook := r.search.Outlook()
		r.lock()
		r.running = true
		r.links.SetOutlook(outlook)
		r.unlock()
		select {
		case <-r.timer.C:
		case <-r.search.Changed():
		case <-ctx.Done():
			return
		}
	}
}

func (r *room) drop(reason string) { r.node.conns.Meter.Drop(reason) }

// lock begins a turn.
func (r *room) lock() {
	r.mu.Lock()
	if !r.keys.Owned() {
		r.now = time.Since(r.opened) // which reads one clock, where time.Now reads two
		return
	}
	wall := time.Now()
	r.now = wall.Sub(r.opened)
	r.links.SetClock(r.now, wall)
}

// unlock ends a turn, and carries out its effects.
func (r *room) unlock() {
	if r.running {
		for _, effect := range r.links.Advance(r.now) {
			r.apply(effect)
		}
		r.setTimer(r.links.WakeAt())
	}
	r.mu.Unlock()
}

// The methods below need the lock.

func (r *room) setTimer(at time.Duration) {
	switch {
	case at == timing.Never && r.timerAt != at:
		r.timer.Stop()
	case at != r.timerAt:
		r.timer.Reset(at - r.now)
	}
	r.timerAt = at
}

func (r *room) apply(e links.Effect) {
	switch e.Kind {
	case links.Send:
		s, frame := streamOf(e.Link), e.Frame
		r.mu.Later(func() { s.Send(frame) })
	case links.Relay:
		c, raw := streamOf(e.Link).Conn, e.Value.Content.(*envelope.Parts).Envelope
		r.mu.Later(func() { r.topic.SendTo(c, raw) })
	case links.Close:
		r.mu.Later(streamOf(e.Link).Close)
	case links.StartDial:
		r.startDial(e.Dial)
	case links.AbandonDial:
		r.mu.Later(e.Dial.Wire.(context.CancelFunc))
	case links.Linked:
		r.gate.Linked(r.now, peerOf(e.Link))
		r.reportLinked(e.Link)
		r.changed.Raise()
	case links.Unlinked:
		r.gate.Unlinked(r.now, peerOf(e.Link))
		r.report(overlay.Listener.Unlinked, e.Link.Peer)
	case links.Shed:
		r.gate.Unlinked(r.now, peerOf(e.Link))
		r.report(overlay.Listener.Shed, e.Link.Peer)
	case links.Barred:
		r.gate.Shun(peerOf(e.Link))
		r.mu.Later(e.Link.Wire.(*linkWire).stopCarrying)
	case links.SeatsEnded:
		r.seatsEnded()
	case links.Told:
		payload := e.Frame.Tell
		r.report(func(l overlay.Listener, neighbor identity.ClientID) { l.Told(neighbor, payload) }, e.Link.Peer)
	case links.StatusChanged:
		status := r.links.Status()
		r.mu.Later(func() { r.inbox.SetStatus(status) })
	case links.Progressed:
		if r.progress != nil {
			close(r.progress)
			r.progress = nil
		}
	}
}

// report tells presence, if it listens, of an event that concerns a neighbor.
func (r *room) report(event func(overlay.Listener, identity.ClientID), neighbor identity.ClientID) {
	if listener := r.listener; listener != nil {
		r.mu.Later(func() { event(listener, neighbor) })
	}
}

func (r *room) reportLinked(l *links.Link) {
	if l.Leaf() {
		r.report(overlay.Listener.LeafLinked, l.Peer)
	} else {
		r.report(overlay.Listener.Linked, l.Peer)
	}
}

// awaitProgress returns a channel that the next [links.Progressed] closes.
func (r *room) awaitProgress() <-chan struct{} {
	if r.progress == nil {
		r.progress = make(chan struct{})
	}
	return r.progress
}

// seen is [links.Config] Seen.
func (r *room) seen(client identity.ClientID, epoch uint64) (seen links.Seqs) {
	device, _ := wire.DeviceOf(wire.PeerOf(client)) // a neighbor has one
	seen.Topic, seen.Values = r.gate.Latest(device, epoch)
	return seen
}
