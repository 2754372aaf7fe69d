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
	// bye is a node's last payload in a root. No socket sends or receives it.
	bye = `{"t":"bye"}`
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
	bindings    *simplelru.LRU[string, origin]            // by client id, longest silent first
	byes        *simplelru.LRU[identity.ClientID, origin] // the latest of each node
	spoke       bool                                      // whether this node has published
}

// An origin is the node that a frame came from, and its place in that node's order.
type origin struct {
	node       identity.ClientID
	epoch, seq uint64
	heard      time.Time
}

func (o origin) before(p origin) bool {
	return o.epoch < p.epoch || o.epoch == p.epoch && o.seq < p.seq
}

func newRoot(name string, scope *ephemeral.Scope, channel *ephemeral.Channel, drops *tally.Counts) *root {
	bindings, _ := simplelru.NewLRU[string, origin](scope.Limits().Clients, nil) // the size is positive
	byes, _ := simplelru.NewLRU[identity.ClientID, origin](scope.Limits().Clients, nil)
	return &root{
		name: name, scope: scope, channel: channel, drops: drops,
		subscribers: map[*socket]struct{}{}, bindings: bindings, byes: byes,
	}
}

// listen passes the mesh's frames to the subscribers, until the scope closes.
func (r *root) listen(sub *ephemeral.Subscription) {
	for m := range sub.Messages(context.Background()) {
		from := origin{m.From.Client, m.Epoch, m.Seq, time.Now()}
		if string(m.Payload) == bye {
			r.heardBye(from)
			continue
		}
		f, why := parse(m.Payload)
		if why != "" || f.client == "" || f.root != r.name {
			r.drops.Add("lync-malformed", 1)
			continue
		}
		r.mu.Lock()
		r.deliver(f, from, nil)
		r.mu.Unlock()
	}
}

// publish passes a socket's frame to the other subscribers, here and on other nodes.
func (r *root) publish(f frame, from *socket) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deliver(f, origin{node: r.scope.Self().Client, heard: time.Now()}, from)
	r.spoke = true
	return r.post(f.text)
}

// post waits for nothing: a client repeats a frame that is lost.
func (r *root) post(payload []byte) error {
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := r.channel.Post(noWait, ephemeral.Outgoing{Payload: payload})
	return err
}

// sayBye frees this node's clients to speak through another, such as the guest that it
// restarts as. A node that has only listened has none, and does not disclose its agent.
func (r *root) sayBye() {
	r.mu.Lock()
	defer r.mu.Unlock()
	// With no neighbor it would only hold up the closing.
	if r.spoke && r.scope.Status().State == ephemeral.Connected {
		_ = r.post([]byte(bye)) // without it the bindings expire
	}
}

func (r *root) heardBye(from origin) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last, _ := r.byes.Peek(from.node); !from.before(last) {
		r.byes.Add(from.node, from)
	}
}

// binds reports whether a client that last spoke from o is still that node's. It needs r.mu.
func (r *root) binds(o origin) bool {
	left, said := r.byes.Peek(o.node)
	return time.Since(o.heard) < bindingLife && (!said || left.before(o))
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
		if _, oldest, _ := r.bindings.GetOldest(); r.bindings.Len() >= r.scope.Limits().Clients && r.binds(oldest) {
			return "lync-full"
		}
	case last.node != from.node && r.binds(last):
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
