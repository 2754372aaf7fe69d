package simnet

import (
	"context"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
)

// sendTimeout is how long a direct message waits for its acknowledgements.
const sendTimeout = 5 * time.Second

// A member is one process in one dataset on the fast engine: its
// [ephemeral.Transport] and its [overlay.Transport].
type member struct {
	net     *Network
	node    *Node
	process *fastProcess
	room    *room
	inbox   *ephemeral.Inbox
	left    chan struct{} // closed when gone is set

	mesh
	gone     bool
	listener overlay.Listener
	newest   []version // the latest broadcast heard, by author
	flooded  uint64    // the highest sequence number that it has broadcast
}

type version struct{ epoch, seq uint64 }

// A flood is one broadcast on its way round a room: a record or a batch.
type flood struct {
	author int
	overlay.Record
	batch *ephemeral.Batch
	// replay is set if the record has been broadcast before, or is not the
	// sender's own, so that it must pass each receiver's replay window.
	replay bool
	seen   []uint64 // a bit for each node
}

func (f *flood) reached(n *Node) bool {
	return n.index/64 < len(f.seen) && f.seen[n.index/64]&(1<<(n.index%64)) != 0
}

func (f *flood) reach(n *Node) {
	f.seen = grown(f.seen, n.index/64)
	f.seen[n.index/64] |= 1 << (n.index % 64)
}

// grown returns list with room for index.
func grown[T any](list []T, index int) []T {
	if index < len(list) {
		return list
	}
	return append(list, make([]T, index+1-len(list))...)
}

func batchSize(b ephemeral.Batch) int {
	size := len(b.Tag)
	for _, item := range b.Items {
		size += len(item.Key) + len(item.Payload)
	}
	return size
}

// originate needs the network's lock.
func (m *member) originate(f *flood, size int) {
	f.reach(m.node)
	m.forward(&frame{size: size + frameOverhead + signedOverhead, flood: f}, nil, m.net.queue.now())
}

func (m *member) forward(f *frame, from *linkEnd, now time.Duration) {
	for _, end := range m.links {
		if end != from {
			end.send(f, now)
		}
	}
}

func (m *member) hear(fr *frame, via *linkEnd, now time.Duration) {
	f := fr.flood
	if f.reached(m.node) {
		return
	}
	f.reach(m.node)
	if in := via.far.out; in.roll(in.link().Miss) || f.author == m.process.author || !m.admit(f) {
		return
	}
	m.found(f.From.Client)
	m.forward(fr, via, now)

	d := ephemeral.Delivery{From: f.From, Epoch: f.Epoch, Seq: f.Seq}
	switch {
	case f.batch != nil:
		d.Batch = *f.batch
	case m.listener != nil:
		m.listener.Heard(f.Record, via.peer())
		return
	default:
		d.Batch = ephemeral.Batch{Tag: overlay.Tag, Anonymous: f.From.Agent == "", Items: []ephemeral.Item{{Payload: f.Payload}}}
	}
	m.inbox.Deliver(d)
}

// admit is the replay window.
func (m *member) admit(f *flood) bool {
	m.newest = grown(m.newest, f.author)
	newest := &m.newest[f.author]
	if f.Epoch > newest.epoch || f.Epoch == newest.epoch && f.Seq > newest.seq {
		*newest = version{f.Epoch, f.Seq}
		return true
	}
	return f.Epoch == newest.epoch && !f.replay
}

func (m *member) Broadcast(_ context.Context, b ephemeral.Batch) error {
	if b.Tag == overlay.Tag {
		for _, item := range b.Items {
			m.Flood(m.Sign(item.Payload, b.Anonymous))
		}
		return nil
	}
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	m.originate(&flood{author: m.process.author, Record: m.next(b.Anonymous), batch: &b}, batchSize(b))
	return nil
}

// Send finds its recipients by looking into the room, and charges for a dial
// where there is no link.
func (m *member) Send(ctx context.Context, to ephemeral.Recipient, b ephemeral.Batch) (int, error) {
	m.net.mu.Lock()
	next := m.next(false)
	d := ephemeral.Delivery{From: next.From, Epoch: next.Epoch, Seq: next.Seq, Direct: true, Batch: b}
	var answers []<-chan bool
	for _, other := range m.room.members {
		if other != m && to.Matches(other.node.self) && (to.Agent == "" || other.inbox.Answers(b.Tag)) {
			answers = append(answers, m.sendTo(other, d))
		}
	}
	m.net.mu.Unlock()

	delivered := 0
	for _, answer := range answers {
		select {
		case acked := <-answer:
			if acked {
				delivered++
			}
		case <-m.left:
		case <-ctx.Done():
			return delivered, ctx.Err()
		}
	}
	if delivered == 0 {
		return 0, fmt.Errorf("%w: %s cannot be reached, or has no channel %q open", ephemeral.ErrUnreachable, to, b.Tag)
	}
	return delivered, nil
}

func (m *member) sendTo(other *member, d ephemeral.Delivery) <-chan bool {
	answer := make(chan bool, 1)
	out, queue := path{m.node, other.node}, m.net.queue
	back := out.reverse()
	fail := func() { answer <- false }
	if m.gone || !out.clear() {
		queue.after(sendTimeout, fail)
		return answer
	}
	delay := out.transit(out.link())
	if m.linkTo(other.node.self.Client) == nil {
		delay += out.roundTrips(dialRoundTrips)
	}
	size := batchSize(d.Batch) + frameOverhead
	m.node.counters.sent(size)
	queue.after(delay, func() {
		if other.gone {
			queue.after(sendTimeout, fail)
			return
		}
		other.node.counters.received(size)
		acked := other.inbox.Deliver(d)
		if !back.clear() {
			queue.after(sendTimeout, fail)
			return
		}
		other.node.counters.sent(frameOverhead)
		queue.after(back.transit(back.link()), func() {
			m.node.counters.received(frameOverhead)
			answer <- acked
		})
	})
	return answer
}

func (m *member) Flush(context.Context) error { return nil }

func (m *member) Close() error {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	if !m.gone {
		m.leave()
	}
	return nil
}
