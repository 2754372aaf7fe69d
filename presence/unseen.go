package presence

import (
	"context"
	"time"
)

// The methods in this file need r.mu.

// sayGoodbye ends the client's presence, and has the room told if it had heard of
// the client. It does not wait: r.farewell is closed when that is over.
func (r *Room) sayGoodbye(now time.Duration) {
	record, owed := r.machine.Bye(now)
	if !owed {
		return
	}
	earlier, done := r.farewell, make(chan struct{})
	r.farewell = done
	r.tasks.Go(func(ctx context.Context) { // Close waits for done before it stops them
		defer close(done)
		r.net.Farewell(ctx, record)
		<-earlier
	})
}

// conceal keeps the dataset's hidden channels from answering for the agent, or
// lets them again.
func (r *Room) conceal(concealed bool) {
	switch {
	case concealed && r.reveal == nil:
		r.reveal = r.scope.Conceal()
	case !concealed && r.reveal != nil:
		r.reveal()
		r.reveal = nil
	}
}
