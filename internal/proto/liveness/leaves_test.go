package liveness

import (
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// takeLeafsPromise takes a beat that has no pulses.
func (l *listener) takeLeafsPromise(from identity.ClientID, watchers ...key) {
	frame := &pb.Frame{Kind: &pb.Frame_Beat{Beat: &pb.Beat{
		HeartbeatMs: 5000, PromiseMs: 3_600_000, Watchers: watchers, Body: &pb.Beat_State{State: []byte("{}")},
	}}}
	l.intake.accept(overlay.Record{From: ephemeral.Sender{Agent: "agent", Client: from}, Epoch: 1, Seq: 1, Payload: encode(frame)}, frame, hearsay{})
}

func (l *listener) addLeaves(ids ...identity.ClientID) {
	for _, id := range ids {
		l.LeafLinked(l.env.now, id)
		l.takeLeafsPromise(id, l.env.self)
	}
}

func (l *listener) pulseFrom(id identity.ClientID, digest uint64) Effects[string] {
	l.Told(l.env.now, id, encode(&pb.Note{Pulse: &pb.Pulse{Digest: digest}}))
	return l.Advance(l.env.now)
}

func TestLeafIsPulsedBackAtOnceAndNotComparedWith(t *testing.T) {
	l := newWatcher()
	l.LeafLinked(0, "tab")
	l.runUntil(3 * time.Second)
	tells := l.pulseFrom("tab", 12345).Tells
	if len(tells) != 1 {
		t.Fatalf("sent %d notes, want one", len(tells))
	}
	if p, ok := parseLonePulse(tells[0].Payload); !ok || p.kind != pb.Pulse_PARTNER {
		t.Errorf("sent %x, want a partner's pulse", tells[0].Payload)
	}
}

func TestLeavesAreNeitherCountedAsPartnersNorNamed(t *testing.T) {
	l := newWatcher()
	l.addLeaves("t1", "t2", "t3", "t4", "t5", "t6") // which with four nodes is no small room
	l.pulsedUntil(20 * time.Second)
	if len(l.own.watchers) > 0 {
		t.Fatalf("its beat names %v", l.own.watchers)
	}
	for _, id := range []identity.ClientID{"bo", "cy", "di", "ed"} {
		l.Linked(l.env.now, id)
		l.takePromise(id, 1, 0, KeyOf("far"))
	}
	l.Advance(l.env.now)
	if got := l.neighbors.count(func(n *neighbor) bool { return n.partner && !n.leaf }); got != wantPartners {
		t.Errorf("it has %d nodes for partners, want %d", got, wantPartners)
	}
}

func TestLostLeavesAreDoubtedAloneAndBringNoRollCall(t *testing.T) {
	l := newWatcher("cy")
	l.takePromise("di", 1, 0, KeyOf("cy"))
	for _, id := range []identity.ClientID{"t1", "t2"} {
		l.LeafLinked(0, id)
		l.takeLeafsPromise(id, l.env.self, KeyOf("di"))
	}
	l.pulsedUntil(20 * time.Second)
	both := []key{KeyOf("t1"), KeyOf("t2")}
	slices.Sort(both)
	if got, want := l.doubtsUntil(time.Minute), [][]key{both}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("broadcast the doubts %v, want %v", got, want)
	}
}

func TestLeafThatIsShedIsDoubtedUnlessItBeats(t *testing.T) {
	l := newWatcher("cy")
	l.addLeaves("tab")
	l.pulsedUntil(20 * time.Second)
	l.Shed(l.env.now, "tab")
	if got, want := l.doubtsUntil(32*time.Second), [][]key{{KeyOf("tab")}}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("broadcast the doubts %v, want %v", got, want)
	}
}

func TestNoChainLeadsThroughALeaf(t *testing.T) {
	l := newWatcher("cy")
	l.takePromise("far", 1, 0, KeyOf("farther"))
	l.takePromise("farther", 1, 0, KeyOf("far"))
	l.LeafLinked(0, "tab")
	l.takeLeafsPromise("tab", l.env.self, KeyOf("far"))
	l.takeLeafsPromise("cy's tab", KeyOf("cy"))
	l.takeLeafsPromise("far tab", KeyOf("far"))
	l.pulsedUntil(16 * time.Second)
	for id, want := range map[identity.ClientID]Rung{"tab": Online, "cy's tab": Online, "far": Idle, "far tab": Idle} {
		if got := l.roster.entries[KeyOf(id)].rung; got != want {
			t.Errorf("%s is on rung %d, want %d", id, got, want)
		}
	}
}

func TestLeafsPulsesDoNotHideThatTheRoomIsCutOff(t *testing.T) {
	l := newWatcher("bo")
	l.takePromise("di", 1, 0, KeyOf("bo"))
	l.addLeaves("tab")
	l.pulsedUntil(20 * time.Second)
	l.Shed(l.env.now, "bo")
	l.pulsedUntil(31 * time.Second)
	if l.doubts.lastRollCallAt != 31*time.Second {
		t.Errorf("the roll was last called at %v, want 31s", l.doubts.lastRollCallAt)
	}
}

func TestNodeThatIsLeftWithItsLeavesCallsNoRoll(t *testing.T) {
	l := newWatcher("bo")
	l.addLeaves("tab")
	l.pulsedUntil(20 * time.Second)
	l.intake.end("bo", grave{left: true})
	l.Unlinked(l.env.now, "bo")
	l.pulsedUntil(time.Minute)
	if at := l.doubts.lastRollCallAt; at != longAgo {
		t.Errorf("the roll was called at %v", at)
	}
}
