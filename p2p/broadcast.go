package p2p

import (
	"context"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// stragglerPatience is how long one congested neighbor may hold up our
	// broadcasts while another is ready for them.
	stragglerPatience = time.Second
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
	return r.publish(r.envelope(b))
}

// envelope signs b as the next broadcast.
func (r *room) envelope(b ephemeral.Batch) (raw []byte, seq uint64) {
	seq = r.nextSeq()
	return r.author.sign(r.author.seal(r.author.body(seq, b), ""), ""), seq
}

func (r *room) publish(raw []byte, seq uint64) error {
	r.mu.Lock()
	linked := len(r.links) > 0
	for _, l := range r.links {
		l.published = max(l.published, seq)
		r.published = max(r.published, seq)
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

// awaitCapacity waits for gossipsub's queues to drain, since it drops what does
// not fit in them.
func (r *room) awaitCapacity(ctx context.Context) error {
	for start := time.Now(); ; {
		var awaited, straggler <-chan struct{}
		ready := false
		for _, l := range r.currentLinks() {
			switch since, changed := l.conn.gossip.congested(); {
			case since.IsZero():
				ready = true
			case time.Since(since) < stragglerPatience:
				awaited = changed
			default:
				straggler = changed
			}
		}
		if awaited == nil {
			if ready || straggler == nil {
				return nil
			}
			awaited = straggler
		}
		if time.Since(start) >= sendTimeout {
			return fmt.Errorf("%w: no neighbor in %s has taken any traffic for %v", ephemeral.ErrBusy, r.dataset.URI, sendTimeout)
		}
		if !tasks.Sleep(ctx, stragglerPatience/10, awaited) {
			return ctx.Err()
		}
	}
}

// Flush implements ephemeral.Transport. Gossipsub has no acknowledgement, so each
// neighbor is asked on its link to answer once it has our latest broadcast.
func (r *room) Flush(ctx context.Context) error {
	r.mu.Lock()
	target := r.published
	owed := map[*link]uint64{}
	for _, l := range r.links {
		if r.confirmed < target && l.confirmed < l.published {
			owed[l] = l.published
			l.ping(l.published)
		}
	}
	r.mu.Unlock()

	timeout := time.After(sendTimeout)
	var grace <-chan time.Time
	for expired := false; ; {
		r.mu.Lock()
		confirmed, progress := r.confirmed >= target, r.progress
		pending := false
		for l, seq := range owed {
			pending = pending || l.confirmed < seq && !l.ended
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
