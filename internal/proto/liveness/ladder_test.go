package liveness

import (
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// A listener is an unseen client with no neighbor, and what it has reported.
type listener struct {
	*Machine[string]
	rungs []Rung
}

func newListener() *listener { return &listener{Machine: New(listenerConfig())} }

func listenerConfig() Config[string] {
	const s = time.Second
	return Config[string]{
		Self: "ana", Clients: 10, Timings: Timings{5 * s, 15 * s, 30 * s, 60 * s, 300 * s},
		Decode: func(state []byte) (string, error) { return string(state), nil },
	}
}

// runUntil wakes the machine whenever it asks to be, as a driver does.
func (l *listener) runUntil(end time.Duration) {
	for now := l.env.now; now <= end; now = l.WakeAt() {
		for _, event := range l.Advance(now).Events {
			l.rungs = append(l.rungs, event.Rung)
		}
	}
}

func (l *listener) hearBeat(at time.Duration, epoch, seq uint64) {
	l.runUntil(at)
	beat := &pb.Beat{HeartbeatMs: 5000, Body: &pb.Beat_State{State: []byte("{}")}}
	l.Heard(at, overlay.Record{
		From: ephemeral.Sender{Agent: "bo", Client: "bo"}, Epoch: epoch, Seq: seq,
		Payload: encode(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}}),
	}, "")
	l.runUntil(at)
}

func (l *listener) wantRungs(t *testing.T, want ...Rung) {
	t.Helper()
	if !slices.Equal(l.rungs, want) {
		t.Fatalf("the client went through the rungs %v, want %v", l.rungs, want)
	}
}

func TestSilentClientIsEvictedAfterFiveMinutesAndOnlyANewerBeatBringsItBack(t *testing.T) {
	l := newListener()
	l.hearBeat(0, 1, 7)
	l.runUntil(5*time.Minute - 1)
	if len(l.roster.entries) != 1 {
		t.Fatal("it was evicted early")
	}
	l.runUntil(5 * time.Minute)
	if len(l.roster.entries)+len(l.roster.agenda)+l.roster.offline.Len() != 0 {
		t.Fatal("it was not evicted")
	}
	l.hearBeat(time.Hour, 1, 7)
	l.wantRungs(t, Online, Idle, Stale, Offline)
	l.hearBeat(time.Hour, 2, 1)
	l.wantRungs(t, Online, Idle, Stale, Offline, Online)
}

func TestBeatWithoutAGreaterClockIsNoSignOfLife(t *testing.T) {
	l := newListener()
	l.hearBeat(0, 2, 7)
	l.hearBeat(12*time.Second, 2, 7)
	l.hearBeat(13*time.Second, 2, 6)
	l.hearBeat(14*time.Second, 1, 99)
	l.runUntil(15 * time.Second)
	l.wantRungs(t, Online, Idle)
}
