package ephemeral

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/presencenode/presence-node/internal/proto/retained"
)

// itemOverhead is what a queued payload costs beyond its bytes.
const itemOverhead = 128

// A Subscription is one reader's queue of a channel's messages. It never stalls
// the network or other readers: when it is full it drops outdated coalesced
// values first, then its oldest messages, and counts them in [Message.Missed].
// Large direct messages have room of their own; see [Limits.DirectBytes].
type Subscription struct {
	channel *Channel
	ready   chan struct{} // holds a token while there may be something to read
	once    sync.Once
	done    chan struct{}
	recalls bool // guarded by sharedChannel.mu

	mu     sync.Mutex
	queue  []queued
	bytes  int
	large  int // the bytes of the large messages, which are not among those
	missed int
}

type queued struct {
	Message
	coalesced bool
	large     int // its size if it is past Limits.PayloadBytes, or else zero
}

func (q queued) cost() int { return len(q.Payload) - q.large + itemOverhead }

// Subscribe starts queueing the channel's messages for one reader, until the
// subscription or the channel is closed.
func (c *Channel) Subscribe() *Subscription {
	sub := &Subscription{channel: c, ready: make(chan struct{}, 1), done: make(chan struct{})}
	c.shared.mu.Lock()
	defer c.shared.mu.Unlock()
	if !c.isClosed() {
		c.shared.subs = append(c.shared.subs, sub)
	}
	return sub
}

// Next waits for the next message. Once the subscription or its channel is
// closed, and what was queued has been read, it fails with [ErrClosed].
func (s *Subscription) Next(ctx context.Context) (Message, error) {
	for {
		if err := ctx.Err(); err != nil {
			return Message{}, err
		}
		if m, ok := s.pop(); ok {
			return m, nil
		}
		var closed error
		select {
		case <-s.ready:
		case <-ctx.Done():
		case <-s.done:
			closed = fmt.Errorf("subscription is %w", ErrClosed)
		case <-s.channel.done:
			closed = s.channel.closedError()
		}
		if closed != nil {
			if m, ok := s.pop(); ok {
				return m, nil
			}
			return Message{}, closed
		}
	}
}

// Messages yields what [Subscription.Next] returns, until it fails.
func (s *Subscription) Messages(ctx context.Context) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for {
			m, err := s.Next(ctx)
			if err != nil || !yield(m) {
				return
			}
		}
	}
}

// Close stops queueing messages. Later calls do nothing.
func (s *Subscription) Close() {
	s.once.Do(func() {
		s.channel.scope.shared.retention.unsubscribe(s.channel.shared, func(other *Subscription) bool { return other == s })
		close(s.done)
	})
}

func (s *Subscription) push(d Delivery, items []Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range items {
		s.enqueue(queued{
			Message: Message{
				From: d.From, Member: d.Member, Epoch: d.Epoch, Seq: d.Seq, Direct: d.Direct,
				Key: item.Key, Payload: item.Payload, Missed: d.Missed, Retained: d.Batch.Retained,
			},
			coalesced: d.Batch.Coalesce,
		})
		d.Missed = 0
	}
	s.missed += d.Missed // if it had no item for this reader
}

func (s *Subscription) pushChange(c retained.Change[author]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(queued{
		Message: Message{
			From: c.From.Author.from, Member: c.From.Author.member, Epoch: c.From.Epoch, Seq: c.From.Seq,
			Key: c.Key, Payload: c.Payload, Retained: !c.Cleared, Cleared: c.Cleared,
		},
		coalesced: true,
	})
}

// enqueue needs s.mu.
func (s *Subscription) enqueue(q queued) {
	mux := s.channel.scope.shared.mux
	if len(q.Payload) > mux.limits.PayloadBytes {
		q.large = len(q.Payload)
	}
	s.queue = append(s.queue, q)
	s.bytes += q.cost()
	for s.large += q.large; s.large > largestAtOnce/2*mux.limits.DirectBytes; {
		s.dropOldestLarge()
		mux.drops.Add("slow-subscriber", 1)
	}
	if s.bytes > mux.limits.QueueBytes {
		// Making room for a quarter at once keeps the cost per message constant.
		dropped := s.shrink(mux.limits.QueueBytes / 4 * 3)
		mux.drops.Add("slow-subscriber", dropped)
	}
	s.signal()
}

// dropOldestLarge counts it as missed before the next message, of which there is one.
func (s *Subscription) dropOldestLarge() {
	i := slices.IndexFunc(s.queue, func(q queued) bool { return q.large > 0 })
	q := s.queue[i]
	s.queue = slices.Delete(s.queue, i, i+1)
	s.queue[i].Missed += 1 + q.Missed
	s.bytes -= q.cost()
	s.large -= q.large
}

// shrink drops messages until the queue is down to target bytes or one message,
// and returns how many went. They count as missed, with those missed before them.
func (s *Subscription) shrink(target int) int {
	before := len(s.queue)
	for _, q := range s.queue {
		s.missed += 1 + q.Missed
	}
	seen := map[valueID]bool{}
	kept := make([]queued, 0, before)
	s.bytes, s.large = 0, 0
	for _, q := range slices.Backward(s.queue) {
		if q.coalesced {
			id := valueID{q.From.Client, q.Key, q.Direct}
			if seen[id] {
				continue
			}
			seen[id] = true
		}
		if len(kept) > 0 && s.bytes+q.cost() > target {
			break
		}
		kept = append(kept, q)
		s.bytes += q.cost()
		s.large += q.large
		s.missed -= 1 + q.Missed
	}
	slices.Reverse(kept)
	s.queue = kept
	return before - len(kept)
}

func (s *Subscription) pop() (Message, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return Message{}, false
	}
	q := s.queue[0]
	s.queue[0] = queued{}
	s.queue = s.queue[1:]
	s.bytes -= q.cost()
	s.large -= q.large
	q.Missed, s.missed = q.Missed+s.missed, 0
	if len(s.queue) > 0 {
		s.signal()
	}
	return q.Message, true
}

func (s *Subscription) signal() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
