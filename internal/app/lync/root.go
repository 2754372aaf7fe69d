package lync

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/tally"
)

const (
	tag = "$lync"
	// bindingLife is how long lync clients remember a silent client.
	bindingLife = 30 * time.Second
)

// A root is one lync room on this node.
type root struct {
	name    string
	scope   *ephemeral.Scope
	channel *ephemeral.Channel
	drops   *tally.Counts
	users   int // guarded by Endpoint.mu

	mu          sync.Mutex
	subscribers map[*socket]struct{}
	bindings    *simplelru.LRU[string, origin] // by client id, longest silent first
}

// An origin is the node that a frame came from, and its place in that node's order.
type origin struct {
	node       identity.ClientID
	epoch, seq uint64
	heard      time.Time
}

func (o origin) expired() bool { return time.Since(o.heard) >= bindingLife }

func (o origin) before(p origin) bool {
	return o.epoch < p.epoch || o.epoch == p.epoch && o.seq < p.seq
}

func newRoot(name string, scope *ephemeral.Scope, channel *ephemeral.Channel, drops *tally.Counts) *root {
	bindings, _ := simplelru.NewLRU[string, origin](scope.Limits().Clients, nil) // the size is positive
	return &root{
		name: name, scope: scope, channel: channel, drops: drops,
		subscribers: map[*socket]struct{}{}, bindings: bindings,
	}
}

// listen passes the mesh's frames to the subscribers, until the scope closes.
func (r *root) listen(sub *ephemeral.Subscription) {
	for m := range sub.Messages(context.Background()) {
		f, why := parse(m.Payload)
		if why != "" || f.client == "" || f.root != r.name {
			r.drops.Add("lync-malformed", 1)
			continue
		}
		r.mu.Lock()
		r.deliver(f, origin{m.From.Client, m.Epoch, m.Seq, time.Now()}, nil)
		r.mu.Unlock()
	}
}

// publish passes a socket's frame to the other subscribers, here and on other nodes.
func (r *root) publish(f frame, from *socket) error {
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deliver(f, origin{node: r.scope.Self().Client, heard: time.Now()}, from)
	// Nobody waits for the receipt: the client repeats a frame that is lost.
	_, err := r.channel.Post(noWait, ephemeral.Outgoing{Payload: f.text})
	return err
}

// deliver needs r.mu.
func (r *root) deliver(f frame, from origin, except *socket) {
	if refusal := r.bind(f.client, from); refusal != "" {
		r.drops.Add(refusal, 1)
		return
	}
	for s := range r.subscribers {
		if s != except {
			s.send(f.text)
		}
	}
}

// bind records that client spoke from an origin, or names the reason why its
// frame must be dropped. Order is the sending node's, not the frame's clock: a
// heartbeat repeats the clock, and a reloaded client starts it again.
func (r *root) bind(client string, from origin) (refusal string) {
	last, known := r.bindings.Peek(client)
	switch {
	case !known:
		if _, oldest, _ := r.bindings.GetOldest(); r.bindings.Len() >= r.scope.Limits().Clients && !oldest.expired() {
			return "lync-full"
		}
	case last.node != from.node && !last.expired():
		return "lync-bound-elsewhere"
	case last.node == from.node && from.before(last):
		return "lync-outdated"
	}
	r.bindings.Add(client, from)
	return ""
}

// subscribe answers with the live frame ahead of any presence.
func (r *root) subscribe(s *socket) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.send(liveFrame(r.name))
	r.subscribers[s] = struct{}{}
}

func (r *root) unsubscribe(s *socket) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.subscribers, s)
}
