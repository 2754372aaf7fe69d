package p2p

import (
	"context"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/order"
)

// sendTimeout bounds a send or a flush that makes no progress at all.
const sendTimeout = 5 * time.Second

// Broadcast implements ephemeral.Transport.
func (r *room) Broadcast(ctx context.Context, b ephemeral.Batch) error {
	if err := r.pace.Wait(ctx); err != nil {
		return err
	}
	if err := r.awaitCapacity(ctx); err != nil {
		return err
	}
	stamp, err := r.stamp(b)
	if err != nil {
		return err
	}
	raw, seq := r.seal(b, stamp)
	if b.Coalesce {
		err = r.publishValue(raw, seq)
	} else {
		err = r.publish(raw, seq)
	}
	if err != nil {
		return err
	}
	r.lock()
	defer r.unlock()
	r.published = max(r.published, seq)
	return nil
}

// awaitCapacity waits until the fastest neighbor is ready for another broadcast.
func (r *room) awaitCapacity(ctx context.Context) error {
	for moved := r.topic.Congested(); moved != nil; moved = r.topic.Congested() {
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

// stamp counts b among the broadcasts that receivers may expect, if it can be sent.
func (r *room) stamp(b ephemeral.Batch) (order.Stamp, error) {
	r.lock()
	defer r.unlock()
	switch {
	case len(r.links.Neighbors()) == 0:
		return order.Stamp{}, r.noNeighbor()
	case b.Coalesce:
		return order.Stamp{}, nil
	}
	return r.stamper.Stamp(time.Now(), b.Tag, len(b.Items)), nil
}

// seal makes b the next broadcast.
func (r *room) seal(b ephemeral.Batch, stamp order.Stamp) (raw []byte, seq uint64) {
	seq = r.seq.Add(1)
	return r.author.Broadcast(seq, b, stamp), seq
}

func (r *room) publish(raw []byte, seq uint64) error {
	r.lock()
	linked := r.links.Published(seq)
	r.unlock()
	if !linked {
		return r.noNeighbor()
	}
	return r.topic.Publish(r.tasks.Context(), raw)
}

// publishValue sends a coalesced broadcast in its feed, if it can have one.
func (r *room) publishValue(raw []byte, seq uint64) error {
	value := r.keys.OpenValue(raw)
	if value == nil {
		return r.publish(raw, seq)
	}
	r.lock()
	defer r.unlock()
	if !r.links.Publish(r.now, value) {
		return r.noNeighbor()
	}
	return nil
}

func (r *room) noNeighbor() error {
	return fmt.Errorf("%w: no neighbor in %s", ephemeral.ErrUnreachable, r.dataset.URI)
}

// Flush implements ephemeral.Transport.
func (r *room) Flush(ctx context.Context) error {
	r.lock()
	target, confirmed := r.published, r.links.Confirmed(r.published)
	r.unlock()
	if confirmed {
		return nil
	}
	return r.awaitConfirmed(ctx, target)
}

// awaitConfirmed returns once our broadcast target has reached the neighbors.
// Gossipsub has no acknowledgement, so each is asked on its link.
func (r *room) awaitConfirmed(ctx context.Context, target uint64) error {
	timeout := time.After(sendTimeout)
	var grace <-chan time.Time
	for expired := false; ; {
		r.lock()
		confirmed, pending := r.links.Confirm(r.now, target)
		progress := r.awaitProgress()
		r.unlock()
		switch {
		case confirmed && (!pending || expired):
			return nil
		case !pending || expired:
			return fmt.Errorf("%w: no neighbor in %s confirmed the last broadcast", ephemeral.ErrUnreachable, r.dataset.URI)
		case confirmed && grace == nil:
			grace = time.After(links.StragglerGrace)
		}
		select {
		case <-progress:
		case <-grace:
			expired = true
		case <-timeout:
			expired = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
