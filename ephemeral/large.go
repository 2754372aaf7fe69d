package ephemeral

import (
	"context"
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/calls"
)

// A bulk is what a parcel has if its one item is too large for a batch. It goes as a call, in
// a lane for its recipient and tag, so that it keeps its place there and holds up no other tag.
type bulk struct {
	ctx      context.Context // ends if it is cancelled
	cancel   context.CancelFunc
	progress func(Progress)
	// after, unless nil, is that of the tag's last message in the lane that all tags share.
	after   *Receipt
	release func()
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
	p := &parcel{
		Batch:   Batch{Tag: ch.tag, Items: []Item{{out.Key, out.Payload}}},
		channel: ch, receipt: &Receipt{done: make(chan struct{})}, touched: time.Now(),
		bulk: &bulk{progress: out.Progress, release: release},
	}
	p.receipt.bulk = p.bulk
	p.bulk.ctx, p.bulk.cancel = context.WithCancel(context.Background())
	if shared := o.lanes[laneID{to: out.To}]; shared != nil {
		for _, earlier := range slices.Concat([]*parcel{shared.inFlight}, shared.waiting) {
			if earlier != nil && earlier.Tag == ch.tag {
				p.bulk.after = earlier.receipt
			}
		}
	}
	clear(l.slots) // or a later value would overtake it
	l.waiting = append(l.waiting, p)
	l.bytes += p.cost()
	return p.receipt, nil
}

func (o *outbox) sendLarge(to Recipient, p *parcel) (delivered int, err error) {
	if p.bulk.after != nil {
		<-p.bulk.after.done
	}
	item := p.Items[0]
	head := calls.Head{Tag: p.Tag, OneWay: true, Key: item.Key}
	outcome, err := o.scope.call(p.bulk.ctx, head, Outgoing{To: to, Payload: item.Payload, Progress: p.bulk.progress})
	return outcome.Delivered, err
}
