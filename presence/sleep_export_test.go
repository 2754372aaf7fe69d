package presence

import (
	"time"

	"github.com/presencenode/presence-node/internal/tasks"
)

// Freeze stops the room's goroutines until thaw is called. If the machine is
// suspended, and not only the process stopped, its monotonic clock stops too.
func (r *Room) Freeze(suspended bool) (thaw func()) {
	r.tasks.Stop()
	frozenAt := time.Now()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if suspended {
			r.start = r.start.Add(time.Since(frozenAt))
		}
		r.tasks, r.timerAt = tasks.NewGroup(), 0
		r.tasks.Go(r.run)
		r.tasks.Go(r.followStatus)
	}
}
