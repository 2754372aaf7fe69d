package p2p

import (
	"context"
	"fmt"
	"sync"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/backlog"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// writeTimeout is how long a neighbor may leave one broadcast unread.
const writeTimeout = 30 * time.Second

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
	links int // guarded by gossipState.mu

	// Guarded by out.mu. A lane is scheduled while the connection's writer knows
	// that it has something.
	queue     *backlog.Lane[*pubsubpb.Message] // nil once closed
	scheduled bool
}

func (o *outbound) openLane() *lane {
	o.mu.Lock()
	defer o.mu.Unlock()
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
	_ = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(m.GetData(), &head) // the room has checked it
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

// awaitCapacity waits until the fastest neighbor is ready for another broadcast.
func (r *room) awaitCapacity(ctx context.Context) error {
	for moved := r.outbound.congested(); moved != nil; moved = r.outbound.congested() {
		select {
		case <-moved:
		case <-time.After(sendTimeout):
			return fmt.Errorf("%w: no neighbor in %s has taken any traffic for %v", ephemeral.ErrBusy, r.dataset.URI, sendTimeout)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// writeGossip writes c's subscriptions and broadcasts to our gossipsub stream,
// its datasets taking turns, until the node stops using c.
func (c *conn) writeGossip(s *wire.Stream) {
	for {
		rpc := c.gossip.next()
		if rpc == nil {
			select {
			case <-c.gossip.wake:
				continue
			case <-c.life.Done():
				return
			}
		}
		_ = s.SetWriteDeadline(time.Now().Add(writeTimeout))
		if s.Send(rpc) != nil {
			c.abort()
			return
		}
		for _, m := range rpc.GetPublish() {
			c.table.node.counters.out.count(len(m.GetData()))
		}
	}
}
