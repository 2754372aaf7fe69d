package presence

import (
	"context"
	"iter"
	"sync"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// WatchComplete is [Room.Watch] that also says, with each change, whether the
// reader has had a complete roster: the room is [Room.Synced], or its scope has
// found itself [ephemeral.Alone]. That turns true once, with an empty change if
// there is no other. It stays false while members are known of but out of reach.
func (r *Room) WatchComplete(ctx context.Context) iter.Seq2[Change, bool] {
	return func(yield func(Change, bool) bool) {
		r.mu.Lock()
		w := r.view.watch()
		r.mu.Unlock()
		var statuses sync.WaitGroup
		ctx, cancel := context.WithCancel(ctx)
		statuses.Go(func() {
			for range r.scope.WatchStatus(ctx) {
				w.wake.Raise()
			}
		})
		defer func() {
			cancel()
			statuses.Wait()
			r.mu.Lock()
			delete(r.view.watchers, w)
			r.mu.Unlock()
		}()
		synced := r.synced // nil once the reader has been told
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
