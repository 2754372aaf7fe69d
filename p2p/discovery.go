package p2p

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/discovery"

	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// Searches start at firstSearch apart and slow to lonelySearch, or to
	// idleSearch while the room has a neighbor.
	firstSearch   = 500 * time.Millisecond
	lonelySearch  = 15 * time.Second
	idleSearch    = 5 * time.Minute
	searchTimeout = 30 * time.Second
)

// advertise keeps the room's token registered with the configured Discovery.
func (r *room) advertise(ctx context.Context) {
	for retry := firstSearch; ; {
		attempt, cancel := context.WithTimeout(ctx, searchTimeout)
		ttl, err := r.node.config.Discovery.Advertise(attempt, r.keys.token)
		cancel()
		wait := max(ttl*7/8, firstSearch)
		if err != nil {
			r.node.log.Debug("discovery did not advertise", "dataset", r.dataset.URI, "err", err)
			wait, retry = retry, min(2*retry, lonelySearch)
		}
		if !tasks.Sleep(ctx, wait, nil) {
			return
		}
	}
}

// discover asks the configured Discovery for members.
func (r *room) discover(ctx context.Context) {
	var searched time.Time
	for wait := firstSearch; ; wait = min(2*wait, lonelySearch) {
		if r.wantsSearch(searched) {
			r.search(ctx)
			searched = time.Now()
		}
		if !tasks.Sleep(ctx, wait, nil) {
			return
		}
	}
}

func (r *room) wantsSearch(last time.Time) bool {
	return len(r.currentLinks()) == 0 || time.Since(last) >= idleSearch
}

func (r *room) search(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	found, err := r.node.config.Discovery.FindPeers(ctx, r.keys.token, discovery.Limit(2*sampleSize))
	if err != nil {
		r.node.log.Debug("discovery found nobody", "dataset", r.dataset.URI, "err", err)
		return
	}
	for {
		select {
		case p, ok := <-found:
			if !ok {
				return
			}
			r.learn(discovered, p)
		case <-ctx.Done():
			return
		}
	}
}
