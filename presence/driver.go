package presence

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/session"
)

// A machine makes every decision of a room, which only carries its events and effects.
type machine = session.Machine[State, Peer]

// run gives the machine a turn when something has arrived, or its timer is due.
func (r *Room) run(ctx context.Context) {
	for {
		select {
		case <-r.inbox.wake:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		if !r.closed {
			now := r.resume()
			for _, a := range r.inbox.take() {
				a.apply(now, r.machine)
			}
			r.advance(now)
		}
		r.mu.Unlock()
	}
}

func (r *Room) followStatus(ctx context.Context) {
	for status := range r.scope.WatchStatus(ctx) {
		r.mu.Lock()
		r.machine.SetStatus(status.State)
		r.mu.Unlock()
		r.inbox.wake.Raise()
	}
}

// write gives the machine a turn for one of the user's acts, and returns once its
// effects have been handed to the scope and the transport.
func (r *Room) write(act func(now time.Duration) error) error {
	r.mu.Lock()
	defer r.mu.UnlockAndWait()
	if r.closed {
		return fmt.Errorf("presence in %s is %w", r.codec.uri, ephemeral.ErrClosed)
	}
	now := r.resume()
	err := act(now)
	r.advance(now)
	return err
}

// The methods below need r.mu.

// now is the room's monotonic clock.
func (r *Room) now() time.Duration { return time.Since(r.start) }

// resume begins a turn, and returns its time.
func (r *Room) resume() (now time.Duration) {
	t := time.Now()
	now = t.Sub(r.start)
	r.machine.Resume(now, t.Sub(r.wallStart))
	return now
}

// advance ends a turn. What it asks of other layers is done once r.mu is free.
func (r *Room) advance(now time.Duration) {
	effects := r.machine.Advance(now)
	if effects.Conceal {
		r.mu.Later(r.conceal)
	}
	if effects.Reveal {
		r.mu.Later(r.reveal)
	}
	r.send(effects)
	for _, event := range effects.Events {
		r.put(event)
	}
	for _, change := range effects.Keys {
		if queue := r.claims[change.Key]; len(queue) > 0 {
			queue[0].set(change.Held, false)
		}
	}
	if effects.Woke {
		r.mu.Later(r.scope.CatchUp)
	}
	if effects.Synced {
		close(r.synced)
	}
	if at := r.machine.WakeAt(); at < r.timerAt || r.timerAt <= now {
		r.timerAt = at
		r.timer.Reset(at - now)
	}
}

func (r *Room) send(effects *session.Effects[Peer]) {
	for _, flood := range effects.Floods {
		if flood.Farewell {
			r.sayGoodbye(flood.Record)
		} else {
			r.mu.Later(func() { r.net.Flood(flood.Record) })
		}
	}
	if len(effects.Tells) > 0 {
		tells := slices.Clone(effects.Tells)
		r.mu.Later(func() {
			for _, tell := range tells {
				r.net.Tell(tell.To, tell.Payload)
			}
		})
	}
	for _, keep := range effects.Keeps {
		r.mu.Later(func() { r.net.Keep(keep.Neighbor, keep.Kept) })
	}
	if effects.Probe {
		r.mu.Later(r.net.Probe)
	}
}

// sayGoodbye does not wait for the bye to be delivered: r.farewell is closed then.
func (r *Room) sayGoodbye(bye overlay.Record) {
	earlier, done := r.farewell, make(chan struct{})
	r.farewell = done
	r.mu.Later(func() {
		r.tasks.Go(func(ctx context.Context) { // Close waits for done before it stops them
			defer close(done)
			r.net.Farewell(ctx, bye)
			<-earlier
		})
	})
}

// put applies an event to the roster.
func (r *Room) put(event liveness.Event[Peer]) {
	client := event.From.Client
	p := cmp.Or(event.State, r.view.peers[client]).at(livenesses[event.Rung])
	p.Agent, p.Client, p.Self = event.From.Agent, client, client == r.id.Client
	if p.Member = event.Seat.Vouched(); !event.Seat.MayClaim() {
		p.Activities = withoutType(p.Activities, ActivityClaim)
	}
	switch {
	case event.Removed:
		p.Reason = ReasonRemoved
	case event.Left:
		p.Reason = ReasonLeft
	case p.Liveness == Offline:
		p.Reason = ReasonTimeout
	}
	wasShown := r.view.put(p) != nil
	if shown := p.Liveness != Offline; shown != wasShown {
		r.mu.Later(func() { r.net.Show(client, shown) })
	}
	if p.Liveness != Online {
		event.Epoch = 0
	}
	if !p.Self {
		r.mu.Later(func() { r.scope.SetOnline(client, event.Epoch) })
	}
}

// dropLater is drop for the machine, which runs under r.mu.
func (r *Room) dropLater(reason string, cause error) {
	r.mu.Later(func() { r.drop(reason, cause) })
}

// The methods below run only through r.mu.Later, and so one at a time.

// conceal keeps the dataset's hidden channels from answering for the agent.
func (r *Room) conceal() { r.endConcealment = r.scope.Conceal() }

func (r *Room) reveal() {
	if r.endConcealment != nil {
		r.endConcealment()
		r.endConcealment = nil
	}
}
