package ephemeral

import (
	"context"
	"fmt"
	"time"
)

// start gives a lane a goroutine of its own.
func (o *outbox) start(l *lane) { o.senders.Go(func() { o.run(l) }) }

// run sends a lane's parcels one at a time, and ends when none is left.
func (o *outbox) run(l *lane) {
	for {
		since, ok := o.peek(l)
		if !ok {
			return
		}
		err := o.awaitNeighbor(o.scope.ctx, since)
		p := o.take(l)
		if err != nil && p.touched.After(since) {
			// It was added to during the wait, and its newest item is owed a full one.
			err = o.awaitNeighbor(o.scope.ctx, p.touched)
		}
		started := time.Now()
		if p.receipt.bulk != nil {
			o.sendLarge(l, p)
			continue
		}
		if err == nil {
			p.receipt.delivered, err = o.send(l.id.to, p.Batch)
		}
		o.finish(l, p, err)
		o.throttle(l, p.channel.opts.MinInterval-time.Since(started))
	}
}

// peek returns when the next parcel was last added to, or removes the lane if
// it is empty.
func (o *outbox) peek(l *lane) (time.Time, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(l.waiting) == 0 {
		delete(o.lanes, l.id)
		return time.Time{}, false
	}
	return l.waiting[0].touched, true
}

func (o *outbox) take(l *lane) *parcel {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := l.waiting[0]
	l.waiting[0] = nil
	l.waiting, l.inFlight = l.waiting[1:], p
	if l.hurried == p {
		l.hurried = nil
	}
	if p.Coalesce {
		for _, item := range p.Items {
			if l.slots[item.Key].parcel == p {
				delete(l.slots, item.Key)
			}
		}
	}
	return p
}

// awaitNeighbor waits until the scope is connected, for neighborWait from since.
// Leaving ends the wait unless the first dials are still under way, and ctx does anyway.
func (o *outbox) awaitNeighbor(ctx context.Context, since time.Time) error {
	for {
		status, changed := o.scope.status.get()
		if status.State == Connected {
			return nil
		}
		var leaving <-chan struct{}
		if status.State != Connecting {
			leaving = o.draining
		}
		select {
		case <-changed:
			continue
		case <-leaving:
		case <-ctx.Done():
		case <-time.After(neighborWait - time.Since(since)):
			return fmt.Errorf("%w: no neighbor in %s after %v (%s)", ErrUnreachable, o.scope.dataset.URI, neighborWait, status.State)
		}
		return fmt.Errorf("%w: %s was closed while %s", ErrUnreachable, o.scope.dataset.URI, status.State)
	}
}

func (o *outbox) send(to Recipient, b Batch) (delivered int, err error) {
	ctx, transport := o.scope.ctx, o.scope.transport
	if err = ctx.Err(); err == nil {
		if to == (Recipient{}) {
			err = transport.Broadcast(ctx, b)
		} else {
			delivered, err = transport.Send(ctx, to, b)
		}
	}
	return delivered, o.explain(err)
}

// explain blames a failed send on the closing of the dataset, if it has closed.
func (o *outbox) explain(err error) error {
	if err != nil && o.scope.ctx.Err() != nil {
		return fmt.Errorf("dataset %s was %w before the payload was sent", o.scope.dataset.URI, ErrClosed)
	}
	return err
}

func (o *outbox) finish(l *lane, p *parcel, err error) {
	if err != nil {
		o.scope.mux.drops.Add("send-failed", len(p.Items))
	}
	p.channel.failures.record(err)

	// Under the lock, so that a flush does not report what its caller has seen.
	o.mu.Lock()
	defer o.mu.Unlock()
	p.receipt.err = err
	close(p.receipt.done)
	l.vacate(p)
}

// vacate needs outbox.mu.
func (l *lane) vacate(p *parcel) {
	l.inFlight = nil
	l.bytes -= p.cost()
	if l.freed != nil {
		close(l.freed)
		l.freed = nil
	}
}

// throttle pauses a lane, except that leaving sends the last value at once.
func (o *outbox) throttle(l *lane, pause time.Duration) {
	if pause <= 0 {
		return
	}
	for over := time.After(pause); !o.isHurried(l); {
		select {
		case <-l.hurry:
		case <-over:
			return
		case <-o.draining:
			return
		}
	}
}

func (o *outbox) isHurried(l *lane) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return l.hurried != nil
}
