package gossip

import (
	"sync"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/proto/backlog"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// outbound holds what gossipsub has sent in one dataset and the connections have
// yet to take. Gossipsub's own queue is one for all datasets of a connection, and
// drops the newest.
type outbound struct {
	mu      sync.Mutex
	backlog *backlog.Backlog[*pubsubpb.Message]
	moved   chan struct{} // closed when a lane moves, if anyone waits for that
}

// A lane is one dataset's queue for one connection.
type lane struct {
	out   *outbound
	links int // guarded by remote.mu

	// Guarded by out.mu. A lane is scheduled while the connection's writer knows
	// that it has something.
	queue     *backlog.Lane[*pubsubpb.Message] // nil once closed
	scheduled bool
}

func (o *outbound) openLane(leaf bool) *lane {
	o.mu.Lock()
	defer o.mu.Unlock()
	if leaf {
		return &lane{out: o, queue: o.backlog.OpenLeaf()}
	}
	return &lane{out: o, queue: o.backlog.Open()}
}

func (l *lane) close() {
	l.out.mu.Lock()
	defer l.out.mu.Unlock()
	l.queue.Close()
	l.queue = nil
	l.out.wakeWaiters()
}

// push reports whether the caller must schedule the lane.
func (l *lane) push(m *pubsubpb.Message) (schedule bool) {
	var head wirepb.EnvelopeHead
	_ = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(m.GetData(), &head) // its receiver has checked it
	l.out.mu.Lock()
	defer l.out.mu.Unlock()
	if l.queue == nil {
		return false
	}
	l.queue.Push(time.Now(), string(head.GetDevice()), m, len(m.GetData()))
	schedule, l.scheduled = !l.scheduled, true
	return schedule
}

// pop returns the next message, if any, and whether the lane stays scheduled.
func (l *lane) pop() (m *pubsubpb.Message, more bool) {
	l.out.mu.Lock()
	defer l.out.mu.Unlock()
	if l.queue == nil {
		return nil, false
	}
	m, _ = l.queue.Pop(time.Now())
	l.scheduled = !l.queue.Empty()
	l.out.wakeWaiters()
	return m, l.scheduled
}

// wakeWaiters needs o.mu.
func (o *outbound) wakeWaiters() {
	if o.moved != nil {
		close(o.moved)
		o.moved = nil
	}
}

// congested returns nil, or a channel that is closed when that may have changed.
func (o *outbound) congested() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.backlog.Congested() {
		return nil
	}
	if o.moved == nil {
		o.moved = make(chan struct{})
	}
	return o.moved
}
