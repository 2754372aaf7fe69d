package reach

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/discovery"

	"github.com/presencenode/presence-node/internal/proto/links"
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
func (d *Dataset) advertise(ctx context.Context) {
	for retry := firstSearch; ; {
		attempt, cancel := context.WithTimeout(ctx, searchTimeout)
		ttl, err := d.service.discovery.Advertise(attempt, d.token)
		cancel()
		wait := max(ttl*7/8, firstSearch)
		if err != nil {
			d.service.log.Debug("discovery did not advertise", "dataset", d.uri, "err", err)
			wait, retry = retry, min(2*retry, lonelySearch)
		}
		if !tasks.Sleep(ctx, wait, nil) {
			return
		}
	}
}

// discover asks the configured Discovery for members.
func (d *Dataset) discover(ctx context.Context) {
	var searched time.Time
	for wait := firstSearch; ; wait = min(2*wait, lonelySearch) {
		if d.wantsSearch(searched) {
			d.search(ctx)
			searched = time.Now()
		}
		if !tasks.Sleep(ctx, wait, nil) {
			return
		}
	}
}

func (d *Dataset) wantsSearch(last time.Time) bool {
	return d.seeker.Lonely() || time.Since(last) >= idleSearch
}

func (d *Dataset) search(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	found, err := d.service.discovery.FindPeers(ctx, d.token, discovery.Limit(2*links.SampleSize))
	if err != nil {
		d.service.log.Debug("discovery found nobody", "dataset", d.uri, "err", err)
		return
	}
	for {
		select {
		case p, ok := <-found:
			if !ok {
				return
			}
			d.seeker.Learn(links.Discovered, p)
		case <-ctx.Done():
			return
		}
	}
}
