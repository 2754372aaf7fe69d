package ephemeral

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// neighborWait is how long a payload waits for a first neighbor.
	neighborWait = 2 * time.Second
	// itemFraming is the allowance for encoding one item of a batch.
	itemFraming = 16
)

// A Receipt is the outcome of one [Channel.Post]. A coalesced value that was
// replaced shares the outcome of the value that replaced it.
type Receipt struct {
	done      chan struct{}
	delivered int
	err       error
	bulk      *bulk // nil unless it is of one
}

// Wait returns once the payload has been sent or has failed. For a direct
// message, delivered is how many clients acknowledged it. If ctx ends first the
// payload stays queued.
func (r *Receipt) Wait(ctx context.Context) (delivered int, err error) {
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	if !r.settled() {
		return 0, ctx.Err()
	}
	return r.delivered, r.err
}

func (r *Receipt) settled() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// A parcel is a batch that is being filled or sent.
type parcel struct {
	Batch
	channel *sharedChannel
	receipt *Receipt
	touched time.Time // when its newest item was posted
	size    int       // bytes once encoded, at most
}

// A manner is what the items of a batch have in common, besides their channel.
type manner struct{ anonymous, retained bool }

var asRetained = manner{retained: true}

func (p *parcel) takes(ch *sharedChannel, how manner) bool {
	return p.receipt.bulk == nil && p.channel == ch && how == manner{p.Anonymous, p.Retained}
}

func (p *parcel) cost() int { return p.size + len(p.Items)*(itemOverhead-itemFraming) }

// A laneID names a sequence of sends that must keep their order: those to one
// recipient, whatever the tag, or one tag's broadcasts. Coalescing channels get
// lanes of their own, so that throttling one holds up no other, and so does a tag
// while it has a [bulk] for the recipient.
type laneID struct {
	to  Recipient
	tag string
}

// A lane exists, with a goroutine that sends for it, only while it has something to send.
type lane struct {
	id       laneID
	waiting  []*parcel
	inFlight *parcel
	bytes    int
	slots    map[string]slot // where each coalescing key's waiting value is
	freed    chan struct{}   // closed when bytes falls; nil while nobody waits for that
	// No pause comes before hurried, unless that is nil, and hurry ends one.
	hurried *parcel
	hurry   tasks.Signal
}

type slot struct {
	parcel *parcel
	index  int
}

// outbox is the send queue of one dataset.
type outbox struct {
	scope    *sharedScope
	senders  sync.WaitGroup
	draining chan struct{} // closed when the dataset is being left

	mu    sync.Mutex
	lanes map[laneID]*lane
}

func newOutbox(s *sharedScope) *outbox {
	return &outbox{scope: s, draining: make(chan struct{}), lanes: map[laneID]*lane{}}
}

// post queues out. A lane that it has to make for that is handed to start, under o.mu.
func (o *outbox) post(ctx context.Context, ch *sharedChannel, out Outgoing, start func(*lane)) (*Receipt, error) {
	if len(out.Payload) > o.scope.mux.limits.PayloadBytes {
		return o.postLarge(ctx, ch, out)
	}
	for {
		receipt, freed, err := o.tryPost(ch, out, start)
		if freed == nil {
			return receipt, err
		}
		if err := o.awaitFreed(ctx, ch, freed); err != nil {
			return nil, err
		}
	}
}

func (o *outbox) awaitFreed(ctx context.Context, ch *sharedChannel, freed <-chan struct{}) error {
	select {
	case <-freed:
		return nil
	case <-ctx.Done():
		o.scope.mux.drops.Add("queue-full", 1)
		return fmt.Errorf("%w: the send queue of %q is at its limit of %d bytes: %w",
			ErrBusy, ch.tag, o.scope.mux.limits.QueueBytes, ctx.Err())
	}
}

// awaitRoom waits while a lane is full.
func (o *outbox) awaitRoom(ctx context.Context, id laneID, ch *sharedChannel) error {
	for {
		var freed <-chan struct{}
		o.mu.Lock()
		if l := o.lanes[id]; l != nil {
			freed = o.fullUntil(l)
		}
		o.mu.Unlock()
		if freed == nil {
			return nil
		}
		if err := o.awaitFreed(ctx, ch, freed); err != nil {
			return err
		}
	}
}

// fullUntil returns nil if the lane has room, and otherwise a channel to wait on. It needs o.mu.
func (o *outbox) fullUntil(l *lane) <-chan struct{} {
	if l.bytes < o.scope.mux.limits.QueueBytes {
		return nil
	}
	if l.freed == nil {
		l.freed = make(chan struct{})
	}
	return l.freed
}

// lane returns the one with an id, which is handed to start if it is new. It needs o.mu.
func (o *outbox) lane(id laneID, start func(*lane)) (*lane, error) {
	select {
	case <-o.draining:
		return nil, fmt.Errorf("dataset %s is %w", o.scope.dataset.URI, ErrClosed)
	default:
	}
	l := o.lanes[id]
	if l == nil {
		limits := o.scope.mux.limits
		if limit := limits.Clients + limits.Channels; len(o.lanes) >= limit {
			o.scope.mux.drops.Add("queue-full", 1)
			return nil, fmt.Errorf("%w: that would be %d send queues, limit %d", ErrBusy, limit+1, limit)
		}
		l = &lane{id: id}
		if id.tag != "" {
			l.hurry = tasks.NewSignal()
		}
		o.lanes[id] = l
		start(l)
	}
	return l, nil
}

// maxSize is that of the largest parcel.
func (o *outbox) maxSize() int {
	return o.scope.mux.limits.PayloadBytes + o.scope.mux.limits.TagBytes + itemFraming
}

// force queues a retained value however full its lane is. If there can be no lane, the
// next announcement carries it.
func (o *outbox) force(id laneID, ch *sharedChannel, out Outgoing) {
	o.mu.Lock()
	defer o.mu.Unlock()
	item := Item{Key: out.Key, Payload: out.Payload}
	if l, err := o.lane(id, o.start); err == nil && l.replace(ch, item, asRetained, o.maxSize()) == nil {
		l.append(ch, item, asRetained, o.maxSize())
	}
}

// interject queues a note of the retained values' protocol among the broadcasts of a tag:
// after all that were posted before it, and before all that are posted later. It ends
// any pause that they are waiting out, since notes would otherwise pile up behind those.
func (o *outbox) interject(tag string, ch *sharedChannel, item Item, how manner) {
	o.mu.Lock()
	defer o.mu.Unlock()
	l, err := o.lane(laneID{tag: tag}, o.start)
	if err != nil {
		return // the protocol repeats what matters
	}
	if n := len(l.waiting); n == 0 || l.waiting[n-1].channel != ch {
		clear(l.slots)
	}
	if l.replace(ch, item, how, o.maxSize()) == nil {
		l.append(ch, item, how, o.maxSize())
	}
	l.hurried = l.waiting[len(l.waiting)-1]
	l.hurry.Raise()
}

// tryPost queues out, or returns a channel to wait on if the lane is full.
func (o *outbox) tryPost(ch *sharedChannel, out Outgoing, start func(*lane)) (*Receipt, <-chan struct{}, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	id := laneID{out.To, ch.tag}
	if out.To != (Recipient{}) && !ch.opts.Coalesce && o.lanes[id] == nil {
		id.tag = ""
	}
	l, err := o.lane(id, start)
	if err != nil {
		return nil, nil, err
	}
	item := Item{Key: out.Key, Payload: out.Payload}
	how := manner{anonymous: out.Anonymous}
	if receipt := l.replace(ch, item, how, o.maxSize()); receipt != nil {
		return receipt, nil, nil
	}
	if freed := o.fullUntil(l); freed != nil {
		return nil, freed, nil
	}
	return l.append(ch, item, how, o.maxSize()), nil, nil
}

// replace puts item in the place of the waiting value with its key, if there is
// one and item fits there.
func (l *lane) replace(ch *sharedChannel, item Item, how manner, maxSize int) *Receipt {
	s, ok := l.slots[item.Key]
	if !ok || !s.parcel.takes(ch, how) {
		return nil
	}
	p := s.parcel
	growth := len(item.Payload) - len(p.Items[s.index].Payload)
	if p.size+growth > maxSize {
		return nil
	}
	p.Items[s.index] = item
	p.size += growth
	p.touched = time.Now()
	l.bytes += growth
	return p.receipt
}

func (l *lane) append(ch *sharedChannel, item Item, how manner, maxSize int) *Receipt {
	size := len(item.Payload) + len(item.Key) + itemFraming
	var p *parcel
	if n := len(l.waiting); n > 0 {
		p = l.waiting[n-1]
	}
	if p == nil || !p.takes(ch, how) || p.size+size > maxSize {
		p = &parcel{
			Batch:   Batch{Tag: ch.tag, Coalesce: ch.opts.Coalesce, Anonymous: how.anonymous, Retained: how.retained},
			channel: ch, receipt: &Receipt{done: make(chan struct{})},
		}
		l.waiting = append(l.waiting, p)
	}
	if p.Coalesce {
		if l.slots == nil {
			l.slots = map[string]slot{}
		}
		l.slots[item.Key] = slot{p, len(p.Items)}
	}
	l.bytes -= p.cost()
	p.Items = append(p.Items, item)
	p.size += size
	p.touched = time.Now()
	l.bytes += p.cost()
	return p.receipt
}

// unsent returns the receipts that are outstanding on tag.
func (o *outbox) unsent(tag string) []*Receipt {
	o.mu.Lock()
	defer o.mu.Unlock()
	var receipts []*Receipt
	for _, l := range o.lanes {
		for _, p := range append([]*parcel{l.inFlight}, l.waiting...) {
			if p != nil && p.Tag == tag {
				receipts = append(receipts, p.receipt)
			}
		}
	}
	return receipts
}

// drain refuses new payloads and waits for the queued ones, until ctx ends.
func (o *outbox) drain(ctx context.Context) {
	o.mu.Lock()
	close(o.draining)
	o.mu.Unlock()
	defer context.AfterFunc(ctx, o.scope.cancel)()
	o.senders.Wait()
}
