package p2p

import (
	"sync"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"

	"github.com/presencenode/presence-node/internal/tasks"
)

// gossipState is how far gossipsub has come on one connection. Being a neighbor in
// one dataset proves nothing in another, so the peer is told only of topics that it
// has proved, and sent only those in which the connection has a link.
type gossipState struct {
	wake tasks.Signal // there is something to write

	mu      sync.Mutex
	started bool
	writing bool            // our stream is open
	topics  map[string]bool // the peer's subscriptions
	changed chan struct{}
	// announced is our subscriptions, and unsent the changes to them that wait.
	announced, unsent map[string]bool
	lanes             map[string]*lane // by topic
	turns             []*lane          // the scheduled ones
}

func newGossipState() gossipState {
	return gossipState{
		wake: tasks.NewSignal(), topics: map[string]bool{}, changed: make(chan struct{}),
		announced: map[string]bool{}, unsent: map[string]bool{}, lanes: map[string]*lane{},
	}
}

func (s *gossipState) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *gossipState) start() (first bool) {
	s.update(func() { first, s.started = !s.started, true })
	return first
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
func (s *gossipState) subscribe(topic string, subscribed bool) (changed bool, count int) {
	s.update(func() { changed, count = setMember(s.topics, topic, subscribed), len(s.topics) })
	return changed, count
}

// announce tells the peer of a subscription of ours, or of its end.
func (s *gossipState) announce(topic string, subscribed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if setMember(s.announced, topic, subscribed) {
		s.unsent[topic] = subscribed
		s.wake.Raise()
	}
}

func (s *gossipState) ready(topic string) (bool, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writing && s.topics[topic], s.changed
}

// carry has a room's broadcasts sent on the connection until stop is called.
func (s *gossipState) carry(topic string, out *outbound) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lanes[topic]
	if l == nil {
		l = out.openLane()
		s.lanes[topic] = l
	}
	l.links++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if l.links--; l.links == 0 {
			delete(s.lanes, topic)
			l.close()
		}
	}
}

func (s *gossipState) carriesAny() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.lanes) > 0
}

// queue takes a message that gossipsub sends.
func (s *gossipState) queue(m *pubsubpb.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.lanes[m.GetTopic()]; l != nil && l.push(m) {
		s.turns = append(s.turns, l)
		s.wake.Raise()
	}
}

// next returns what to write next, or nil.
func (s *gossipState) next() *pubsubpb.RPC {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unsent) > 0 {
		rpc := &pubsubpb.RPC{}
		for topic, subscribed := range s.unsent {
			rpc.Subscriptions = append(rpc.Subscriptions, &pubsubpb.RPC_SubOpts{Topicid: &topic, Subscribe: &subscribed})
		}
		clear(s.unsent)
		return rpc
	}
	for len(s.turns) > 0 {
		l := s.turns[0]
		s.turns[0], s.turns = nil, s.turns[1:]
		m, more := l.pop()
		if more {
			s.turns = append(s.turns, l)
		}
		if m != nil {
			return &pubsubpb.RPC{Publish: []*pubsubpb.Message{m}}
		}
	}
	return nil
}
