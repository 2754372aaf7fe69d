package presence

import (
	"context"
	"iter"
	"sync"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// Watch yields everyone who is known, as Added, and then each change, until ctx
// ends or the room closes. Decay raises changes on time with no traffic, and a
// heartbeat that changes nothing raises none. A slow reader stalls nobody: what
// happened meanwhile is merged into its next change.
func (r *Room) Watch(ctx context.Context) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for change := range r.watch(ctx, false) {
			if !yield(change) {
				return
			}
		}
	}
}

// WatchComplete is [Room.Watch] that also says, with each change, whether the
// reader has had a complete roster: the room is [Room.Synced], or its scope has
// found itself [ephemeral.Alone]. That turns true once, with an empty change if
// there is no other. It stays false while members are known of but out of reach.
func (r *Room) WatchComplete(ctx context.Context) iter.Seq2[Change, bool] {
	return r.watch(ctx, true)
}

// watch follows the roster, and with completeness that too.
func (r *Room) watch(ctx context.Context, completeness bool) iter.Seq2[Change, bool] {
	return func(yield func(Change, bool) bool) {
		r.mu.Lock()
		w := r.view.watch()
		r.mu.Unlock()
		var statuses sync.WaitGroup
		ctx, cancel := context.WithCancel(ctx)
		var synced <-chan struct{} // nil unless the reader has yet to be told
		if completeness {
			synced = r.synced
			statuses.Go(func() {
				for range r.scope.WatchStatus(ctx) {
					w.wake.Raise()
				}
			})
		}
		defer func() {
			cancel()
			statuses.Wait()
			r.mu.Lock()
			delete(r.view.watchers, w)
			r.mu.Unlock()
		}()
		for first := true; first || ctx.Err() == nil; first = false {
			// Asked before the changes are taken, so that they hold all that it speaks of.
			completed := synced != nil && r.complete()
			if completed {
				synced = nil
			}
			r.mu.Lock()
			unseen, online, closed := w.unseen, len(r.view.agents), r.closed
			w.unseen = map[identity.ClientID]transition{}
			r.mu.Unlock()
			change, changed := changeOf(unseen, online)
			if (first || changed || completed) && !yield(change, synced == nil) || closed {
				return
			}
			select {
			case <-synced:
			case <-w.wake:
			case <-r.done:
			case <-ctx.Done():
			}
		}
	}
}

func (r *Room) complete() bool {
	select {
	case <-r.synced:
		return true
	default:
		return r.scope.Status().State == ephemeral.Alone
	}
}
