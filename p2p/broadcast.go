package p2p

import (
	"context"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/order"
)

const (
	// sendTimeout bounds a send or a flush that makes no progress at all.
	sendTimeout = 5 * time.Second
	// stragglerGrace is how long a flush waits for the other neighbors after the
	// first has confirmed.
	stragglerGrace = 250 * time.Millisecond
)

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
	raw, seq := r.stamped(b, stamp)
	if err := r.publish(raw, seq); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.published = max(r.published, seq)
	return nil
}

// stamp counts b among the broadcasts that receivers may expect, if it can be sent.
func (r *room) stamp(b ephemeral.Batch) (order.Stamp, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case len(r.links) == 0:
		return order.Stamp{}, r.noNeighbor()
	case b.Coalesce:
		return order.Stamp{}, nil
	}
	return r.stamper.Stamp(time.Now(), b.Tag, len(b.Items)), nil
}

// envelope signs b as the next broadcast, which depends on no other.
func (r *room) envelope(b ephemeral.Batch) (raw []byte, seq uint64) {
	return r.stamped(b, order.Stamp{})
}

func (r *room) stamped(b ephemeral.Batch, stamp order.Stamp) (raw []byte, seq uint64) {
	seq = r.seq.Add(1)
	body := r.author.body(seq, b)
	body.Offset, body.BurstMs = stamp.Offset, uint64(stamp.Burst.Milliseconds())
	return r.author.sign(r.author.seal(body, ""), ""), seq
}

func (r *room) publish(raw []byte, seq uint64) error {
	r.mu.Lock()
	linked := len(r.links) > 0
	for _, l := range r.links {
		l.published = max(l.published, seq)
	}
	r.mu.Unlock()
	if !linked {
		return r.noNeighbor()
	}
	return r.topic.Publish(r.tasks.Context(), raw)
}

func (r *room) noNeighbor() error {
	return fmt.Errorf("%w: no neighbor in %s", ephemeral.ErrUnreachable, r.dataset.URI)
}

// Flush implements ephemeral.Transport.
func (r *room) Flush(ctx context.Context) error {
	r.mu.Lock()
	target, confirmed := r.published, r.confirmed
	r.mu.Unlock()
	if confirmed >= target {
		return nil
	}
	return r.awaitConfirmed(ctx, target)
}

// awaitConfirmed returns once our broadcast target has reached the neighbors.
// Gossipsub has no acknowledgement, so each is asked on its link.
func (r *room) awaitConfirmed(ctx context.Context, target uint64) error {
	asked := map[*link]bool{}
	timeout := time.After(sendTimeout)
	var grace <-chan time.Time
	for expired := false; ; {
		r.mu.Lock()
		for _, l := range r.links {
			if !asked[l] && l.confirmed < target && target <= l.published {
				asked[l] = true
				l.ping(target)
			}
		}
		confirmed, progress := r.confirmed >= target, r.progress
		pending := false
		for l := range asked {
			pending = pending || l.confirmed < target && !l.ended
		}
		r.mu.Unlock()
		switch {
		case confirmed && (!pending || expired):
			return nil
		case !pending || expired:
			return fmt.Errorf("%w: no neighbor in %s confirmed the last broadcast", ephemeral.ErrUnreachable, r.dataset.URI)
		case confirmed && grace == nil:
			grace = time.After(stragglerGrace)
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
