package gossip

import (
	"sync"
	"sync/atomic"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/tasks"
)

// writeTimeout is how long a neighbor may leave one broadcast unread. There is none
// through a relay, which may be what is slow.
const writeTimeout = 30 * time.Second

// A remote is how far gossipsub has come on one connection. Being a neighbor in
// one dataset proves nothing in another, so the peer is told only of topics that it
// has proved, and sent only those in which the connection has a link.
type remote struct {
	conn *conns.Conn
	// alias is the peer id under which gossipsub knows the connection.
	alias   peer.ID
	started atomic.Bool
	wake    tasks.Signal // there is something to write

	mu      sync.Mutex
	writing bool            // our stream is open
	topics  map[string]bool // the peer's subscriptions
	changed chan struct{}
	// announced is our subscriptions, and unsent the changes to them that wait.
	announced, unsent map[string]bool
	lanes             map[string]*lane // by topic
	turns             []*lane          // the scheduled ones
}

func newRemote(c *conns.Conn, alias peer.ID) *remote {
	return &remote{
		conn: c, alias: alias, wake: tasks.NewSignal(), topics: map[string]bool{}, changed: make(chan struct{}),
		announced: map[string]bool{}, unsent: map[string]bool{}, lanes: map[string]*lane{},
	}
}

func (p *remote) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
}

// setMember adds key to a set or takes it out, and reports whether that is a change.
func setMember(set map[string]bool, key string, member bool) (changed bool) {
	changed = set[key] != member
	if set[key] = true; !member {
		delete(set, key)
	}
	return changed
}

// subscribe records a subscription of the peer's, and returns how many it has.
func (p *remote) subscribe(topic string, subscribed bool) (changed bool, count int) {
	p.update(func() { changed, count = setMember(p.topics, topic, subscribed), len(p.topics) })
	return changed, count
}

// announce tells the peer of a subscription of ours, or of its end.
func (p *remote) announce(topic string, subscribed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if setMember(p.announced, topic, subscribed) {
		p.unsent[topic] = subscribed
		p.wake.Raise()
	}
}

func (p *remote) ready(topic string) (bool, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writing && p.topics[topic], p.changed
}

// carry has a topic's broadcasts sent on the connection until stop is called.
func (p *remote) carry(topic string, out *outbound, leaf bool) (stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lanes[topic]
	if l == nil {
		l = out.openLane(leaf)
		p.lanes[topic] = l
	}
	l.links++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if l.links--; l.links == 0 {
			delete(p.lanes, topic)
			l.close()
		}
	}
}

func (p *remote) carriesAny() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.lanes) > 0
}

// queue takes a message that gossipsub sends.
func (p *remote) queue(m *pubsubpb.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lanes[m.GetTopic()]; l != nil && l.push(m) {
		p.turns = append(p.turns, l)
		p.wake.Raise()
	}
}

// next returns what to write next, or nil.
func (p *remote) next() *pubsubpb.RPC {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unsent) > 0 {
		rpc := &pubsubpb.RPC{}
		for topic, subscribed := range p.unsent {
			rpc.Subscriptions = append(rpc.Subscriptions, &pubsubpb.RPC_SubOpts{Topicid: &topic, Subscribe: &subscribed})
		}
		clear(p.unsent)
		return rpc
	}
	for len(p.turns) > 0 {
		l := p.turns[0]
		p.turns[0], p.turns = nil, p.turns[1:]
		m, more := l.pop()
		if more {
			p.turns = append(p.turns, l)
		}
		if m != nil {
			return &pubsubpb.RPC{Publish: []*pubsubpb.Message{m}}
		}
	}
	return nil
}

// write sends subscriptions and broadcasts on our gossipsub stream,
// the topics taking turns, until the node stops using the connection.
func (p *remote) write(s *wire.Stream) {
	for {
		rpc := p.next()
		if rpc == nil {
			select {
			case <-p.wake:
				continue
			case <-p.conn.Life().Done():
				return
			}
		}
		if !p.conn.Relayed {
			_ = s.SetWriteDeadline(time.Now().Add(writeTimeout))
		}
		if s.Send(rpc) != nil {
			p.conn.Abort()
			return
		}
		for _, m := range rpc.GetPublish() {
			p.conn.Meter().Out.Count(len(m.GetData()))
		}
	}
}
