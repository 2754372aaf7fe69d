package ephemeral

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/calls"
)

// A bulk is a direct message that is too large for a batch. It goes as a call, in a goroutine
// of its own. An empty parcel keeps its place in a lane for its recipient and tag, so that it
// stays in order there and holds up no other tag.
type bulk struct {
	cancel context.CancelFunc
	turn   chan struct{} // closed when it may go
	// after, unless nil, is that of the tag's last message in the lane that all tags share.
	after *Receipt
}

// Cancel gives up a direct message that is too large for a broadcast, which then fails with
// [context.Canceled] unless it has arrived. Any other payload is sent all the same.
func (r *Receipt) Cancel() {
	if r.bulk != nil {
		r.bulk.cancel()
	}
}

// postLarge is post for such a message.
func (o *outbox) postLarge(ctx context.Context, ch *sharedChannel, out Outgoing) (*Receipt, error) {
	release, err := o.scope.sending.take(ctx, out.To.String(), len(out.Payload))
	if err != nil {
		o.scope.mux.drops.Add("queue-full", 1)
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	l, err := o.lane(laneID{out.To, ch.tag}, o.start)
	if err != nil {
		release()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	b := &bulk{cancel: cancel, turn: make(chan struct{})}
	if shared := o.lanes[laneID{to: out.To}]; shared != nil {
		for _, earlier := range slices.Concat([]*parcel{shared.inFlight}, shared.waiting) {
			if earlier != nil && earlier.Tag == ch.tag {
				b.after = earlier.receipt
			}
		}
	}
	receipt := &Receipt{done: make(chan struct{}), bulk: b}
	clear(l.slots) // or a later value would overtake it
	l.waiting = append(l.waiting, &parcel{Batch: Batch{Tag: ch.tag}, channel: ch, receipt: receipt, touched: time.Now()})
	o.senders.Go(func() {
		defer close(receipt.done)
		defer release()
		var outcome calls.Outcome
		select {
		case <-b.turn:
			outcome, receipt.err = o.scope.call(ctx, calls.Head{Tag: ch.tag, OneWay: true, Key: out.Key}, out)
		case <-ctx.Done():
			receipt.err = ctx.Err()
		}
		if receipt.delivered = outcome.Delivered; !errors.Is(receipt.err, context.Canceled) {
			ch.failures.record(receipt.err)
		}
	})
	return receipt, nil
}

// sendLarge lets a bulk go, and waits until it has.
func (o *outbox) sendLarge(l *lane, p *parcel) {
	if after := p.receipt.bulk.after; after != nil {
		<-after.done
	}
	close(p.receipt.bulk.turn)
	<-p.receipt.done
	o.mu.Lock()
	defer o.mu.Unlock()
	l.vacate(p)
}
