package p2p

import (
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/tasks"
)

// streamsPerClient, times Limits.Clients, is how many pairs of author and tag a
// room keeps in order.
const streamsPerClient = 4

// ordering hands a room's broadcasts to its inbox, each author's on a tag in the
// order sent.
type ordering struct {
	mu     tasks.Guard
	sorter *order.Sorter
	timer  *time.Timer // nil unless a gap is waited for
}

func newOrdering(inbox *ephemeral.Inbox, limits ephemeral.Limits) *ordering {
	o := &ordering{}
	deliver := func(d ephemeral.Delivery) { o.mu.Later(func() { inbox.Deliver(d) }) }
	o.sorter = order.NewSorter(streamsPerClient*limits.Clients, deliver)
	return o
}

// add is [order.Sorter.Add].
func (o *ordering) add(d ephemeral.Delivery, stamp order.Stamp, since time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken := o.sorter.Add(time.Now(), d, stamp, since)
	if o.timer == nil && o.sorter.Waiting() {
		o.timer = time.AfterFunc(order.Patience, o.advance)
	}
	return taken
}

func (o *ordering) forget(d ephemeral.Delivery) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sorter.Forget(d.From.Client, d.Batch.Tag)
}

func (o *ordering) advance() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer = nil
	if at := o.sorter.Advance(time.Now()); !at.IsZero() {
		o.timer = time.AfterFunc(time.Until(at), o.advance)
	}
}
