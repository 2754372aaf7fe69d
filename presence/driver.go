package presence

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// now is the room's monotonic clock.
func (r *Room) now() time.Duration { return time.Since(r.start) }

// resume begins a turn, and returns its time. If the client has slept, it says so
// in its bids before it sends or answers anything. It needs r.mu.
func (r *Room) resume() (now time.Duration) {
	t := time.Now()
	now = t.Sub(r.start)
	if r.machine.Slept(now, t.Sub(r.wallStart)) {
		r.claims.slept()
		r.show(now)
		r.step(now, false)
	}
	return now
}

// run feeds the protocol what has arrived, and wakes it when it asked to be.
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
			r.step(now, false)
		}
		r.mu.Unlock()
	}
}

func (r *Room) followStatus(ctx context.Context) {
	for status := range r.scope.WatchStatus(ctx) {
		r.mu.Lock()
		r.status = status.State
		r.mu.Unlock()
		r.inbox.wake.Raise()
	}
}

// write applies a change to the client's own state, and acts on it at once.
func (r *Room) write(change func(now time.Duration) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return fmt.Errorf("presence in %s is %w", r.codec.uri, ephemeral.ErrClosed)
	}
	now := r.resume()
	err := change(now)
	if err == nil {
		r.step(now, true)
	}
	return err
}

// step brings everything up to date and does what the protocol asks. It needs r.mu.
func (r *Room) step(now time.Duration, written bool) {
	if written && !r.self.visible() {
		r.show(now) // before anything that is due can be sent
	}
	r.act(r.machine.Advance(now))
	written = r.self.age(now) || written
	informed := r.machine.Synced() || r.status == ephemeral.Alone || r.status == ephemeral.Disconnected
	r.claims.follow(now, r.machine.Contact())
	if r.claims.decide(now, r.self.visible(), informed) || written {
		r.show(now)
		r.act(r.machine.Advance(now))
	}
	if r.machine.Synced() {
		select {
		case <-r.synced:
		default:
			close(r.synced)
		}
	}
	if at := min(r.machine.WakeAt(), r.self.wakeAt(), r.claims.wakeAt(now)); at < r.timerAt || r.timerAt <= now {
		r.timerAt = at
		r.timer.Reset(at - now)
	}
}

func (r *Room) act(effects liveness.Effects[Peer]) {
	for _, record := range effects.Floods {
		r.net.Flood(record)
	}
	for _, tell := range effects.Tells {
		r.net.Tell(tell.To, tell.Payload)
	}
	if effects.Probe {
		r.net.Probe()
	}
	for _, event := range effects.Events {
		p := cmp.Or(event.State, r.view.peers[event.From.Client]).at(livenesses[event.Rung])
		p.Agent, p.Client = event.From.Agent, event.From.Client
		if event.Left {
			p.Reason = ReasonLeft
		} else if p.Liveness == Offline {
			p.Reason = ReasonTimeout
		}
		r.claims.observe(r.put(p), p)
	}
}

// put changes the roster, and returns what it replaced.
func (r *Room) put(p Peer) (old *Peer) {
	old = r.view.put(p)
	if shown := p.Liveness != Offline; shown != (old != nil) {
		r.net.Show(p.Client, shown)
	}
	return old
}
