package liveness

import (
	"testing"
	"time"

	"github.com/presencenode/presence-node/identity"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// idleHeartbeat returns a function that takes a client through one heartbeat in
// which each of its neighbors sends a pulse of the given kind.
func idleHeartbeat(l *listener, kind pb.Pulse_Kind) func() {
	payload := encode(&pb.Note{Pulse: &pb.Pulse{Kind: kind, Digest: l.roster.digest()}})
	now := l.env.now
	return func() {
		now += 5 * time.Second
		for _, n := range l.neighbors.all {
			l.Told(now, n.id, payload)
			l.Advance(now)
			l.WakeAt()
		}
	}
}

var fourNeighbors = []identity.ClientID{"bo", "cy", "di", "ed"}

func TestIdlePartnerAllocatesNothing(t *testing.T) {
	l := newWatcher(fourNeighbors...)
	l.pulsedUntil(20 * time.Second)
	if got := testing.AllocsPerRun(20, idleHeartbeat(l, pb.Pulse_PARTNER)); got != 0 {
		t.Errorf("an idle heartbeat made %v allocations, want none", got)
	}
}

func TestIdleObserverAllocatesNothing(t *testing.T) {
	l := newWatcher(fourNeighbors...)
	l.pulsedUntil(20 * time.Second)
	l.Bye(l.env.now)
	if got := testing.AllocsPerRun(20, idleHeartbeat(l, pb.Pulse_ANSWER)); got != 0 {
		t.Errorf("an idle heartbeat made %v allocations, want none", got)
	}
}

func BenchmarkIdleHeartbeat(b *testing.B) {
	const perPromise = 600 // heartbeats, which the neighbors' promises outlast
	for done := 0; done < b.N; done += perPromise {
		b.StopTimer()
		l := newWatcher(fourNeighbors...)
		l.pulsedUntil(20 * time.Second)
		heartbeat := idleHeartbeat(l, pb.Pulse_PARTNER)
		b.StartTimer()
		for range min(perPromise, b.N-done) {
			heartbeat()
		}
	}
}
