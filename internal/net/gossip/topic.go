package gossip

import (
	"context"
	"errors"
	"fmt"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/proto/backlog"
)

// A Receiver judges what arrives on one topic. Its methods are called one at a time
// in the loop that all topics share, with no lock held. They must not wait, nor call
// the [Topic], except for SendTo.
type Receiver interface {
	// Receive takes a message, which it may keep but not change.
	Receive(from *conns.Conn, data []byte) Verdict
	// Subscribed reports that the peer of c has subscribed to the topic, and was not
	// sent what came before.
	Subscribed(c *conns.Conn)
}

// A Verdict says what becomes of a message.
type Verdict int

const (
	// Unwelcome is for a message from a peer that has no link. It is treated just as
	// if the topic were not joined.
	Unwelcome Verdict = iota
	// Discard ends its way here.
	Discard
	// Forward passes it on to the other connections that carry the topic.
	Forward
)

// A Topic is one dataset's broadcasts. It is safe for concurrent use.
type Topic struct {
	router      *Router
	name        string
	receiver    Receiver
	topic       *pubsub.Topic
	unsubscribe func()
	outbound    *outbound
}

// Join subscribes to a topic. Self is the device key in this client's envelopes, whose
// backlog holds up its publisher.
func (r *Router) Join(name, self string, receiver Receiver) (*Topic, error) {
	topic, err := r.pubsub.Join(name)
	if err != nil {
		return nil, err
	}
	// Gossipsub only relays: messages reach the receiver through inspect.
	unsubscribe, err := topic.Relay()
	if err != nil {
		return nil, errors.Join(err, topic.Close())
	}
	dropped := func() { r.conns.Meter.Drop("slow-neighbor") }
	t := &Topic{
		router: r, name: name, receiver: receiver, topic: topic, unsubscribe: unsubscribe,
		outbound: &outbound{backlog: backlog.New[*pubsubpb.Message](self, dropped)},
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.topics[name] = t
	return t, nil
}

// Offer tells the peer of c, which has proved that it may know, of our subscription.
// It returns once the peer's has arrived, so that [Topic.Carry] would lose nothing.
func (t *Topic) Offer(ctx context.Context, c *conns.Conn) error {
	p := t.router.remoteOn(c)
	p.announce(t.name, true)
	if err := t.router.start(p); err != nil {
		return err
	}
	for {
		ready, changed := p.ready(t.name)
		if ready {
			return nil
		}
		select {
		case <-changed:
		case <-c.Life().Done():
			return errors.New("the connection ended")
		case <-ctx.Done():
			return fmt.Errorf("the peer did not subscribe to the topic: %w", ctx.Err())
		}
	}
}

// Carry has the topic's messages sent on c until stop is called. Calls can overlap.
// Leaf is true if the peer forwards none of them.
func (t *Topic) Carry(c *conns.Conn, leaf bool) (stop func()) {
	return t.router.remoteOn(c).carry(t.name, t.outbound, leaf)
}

// Publish queues a message for every connection that carries the topic.
func (t *Topic) Publish(ctx context.Context, data []byte) error { return t.topic.Publish(ctx, data) }

// SendTo queues a message for one of them, if its peer has subscribed. It never waits.
func (t *Topic) SendTo(c *conns.Conn, data []byte) {
	t.router.mu.Lock()
	p := t.router.byConn[c]
	t.router.mu.Unlock()
	if p == nil {
		return
	}
	if ready, _ := p.ready(t.name); ready {
		p.queue(&pubsubpb.Message{Data: data, Topic: &t.name})
	}
}

// Congested returns nil if the fastest of those connections is ready for another
// message, and otherwise a channel that is closed when that may have changed.
func (t *Topic) Congested() <-chan struct{} { return t.outbound.congested() }

// Close leaves the topic, once no Offer is under way and every Carry has been stopped.
func (t *Topic) Close() error {
	r := t.router
	r.mu.Lock()
	delete(r.topics, t.name)
	r.mu.Unlock()
	for _, p := range r.remotes() {
		p.announce(t.name, false)
	}
	t.unsubscribe()
	if err := t.topic.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
