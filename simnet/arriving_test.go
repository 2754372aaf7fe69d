package simnet_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

func TestJoinerAndHostSeeEachOtherAtOnceEveryTime(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a := w.join(w.add())
		for range scaled(100) {
			b := w.join(w.add(a.Node))
			w.within(time.Second, agree(a, b))
			w.check(b.Stop())
		}
	})
}

func TestJoinerGetsTheWholeRosterThroughOnePeer(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(10)
		time.Sleep(time.Minute)
		b := w.join(w.add(room[7].Node))
		w.within(time.Second, agree(append(room, b)...))
	})
}

func TestLeaverIsDroppedAtOnceEveryTime(t *testing.T) {
	for _, loss := range []float64{0, 0.1} {
		t.Run(fmt.Sprint("loss ", loss), func(t *testing.T) {
			onBothEngines(t, simnet.Config{}, func(w *world) {
				a := w.join(w.add())
				for range scaled(100) {
					w.check(w.SetLink(simnet.Link{}))
					b := w.join(w.add(a.Node))
					w.within(time.Second, agree(a, b))
					w.check(w.SetLink(simnet.Link{Loss: loss}))
					start := time.Now()
					w.check(b.Stop())
					time.Sleep(time.Second)
					w.wantStory(a, b, "added online", "removed left")
					if took := a.changes(b)[1].at.Sub(start); took > time.Second {
						w.Fatalf("removed after %v", took)
					}
				}
			})
		})
	}
}

func TestTurningInvisibleLooksLikeLeavingEvenIfTheNodeStopsAtOnce(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a := w.join(w.add())
		for i := range scaled(20) {
			w.check(w.SetLink(simnet.Link{}))
			b := w.join(w.add(a.Node))
			w.within(time.Second, agree(a, b))
			w.check(w.SetLink(simnet.Link{Loss: 0.1}))
			start := time.Now()
			w.check(b.room.SetAvailability(presence.Invisible))
			if took := time.Since(start); took > 0 {
				w.Fatalf("the update waited for %v", took)
			}
			if i%2 == 0 {
				w.check(b.Stop())
			}
			time.Sleep(time.Second)
			w.wantStory(a, b, "added online", "removed left")
			w.check(b.Stop())
		}
	})
}

func TestRoomOutlivesThePeerInTheMiddle(t *testing.T) {
	onBothEngines(t, simnet.Config{Topology: simnet.Chain}, func(w *world) {
		room := w.crowd(3)
		a, b, c := room[0], room[1], room[2]
		w.check(b.Stop())
		time.Sleep(2 * time.Minute)
		w.wantStory(a, b, "added online", "removed left")
		w.wantStory(c, b, "added online", "removed left")
		w.wantSteady(a, c)
		a.focus("/still-here")
		w.within(time.Second, agree(a, c))
	})
}

func TestRejoiningAtOnceIsSeenEachTime(t *testing.T) {
	leaves := map[string]func(*peer) error{
		"room":    func(p *peer) error { p.room.Close(); return nil },
		"dataset": func(p *peer) error { return p.scope.Close() },
	}
	for name, leave := range leaves {
		t.Run(name, func(t *testing.T) {
			onBothEngines(t, simnet.Config{}, func(w *world) {
				room := w.crowd(2)
				a, b := room[0], room[1]
				story := []string{"added online"}
				for range 20 {
					w.check(leave(b))
					b = w.join(b.Node)
					time.Sleep(time.Second)
					w.check(agree(a, b)())
					story = append(story, "removed left", "added online")
				}
				w.wantStory(a, b, story...)
			})
		})
	}
}

// A recorder is a member that runs no presence, and keeps every record it hears.
type recorder struct {
	overlay.Transport
	stop func()

	mu      sync.Mutex
	records []overlay.Record
}

func (w *world) recorder(node *simnet.Node) *recorder {
	r := &recorder{Transport: overlayOf(w.open(node))}
	r.stop = must(r.Listen(r))
	return r
}

func (*recorder) Linked(identity.ClientID)       {}
func (*recorder) LeafLinked(identity.ClientID)   {}
func (*recorder) Unlinked(identity.ClientID)     {}
func (*recorder) Shed(identity.ClientID)         {}
func (*recorder) SeatsEnded()                    {}
func (*recorder) Shows(identity.ClientID) bool   { return false }
func (*recorder) Told(identity.ClientID, []byte) {}

func (r *recorder) Heard(record overlay.Record, _ identity.ClientID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records = append(r.records, record)
}

func (r *recorder) by(p *peer) []overlay.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.records), func(record overlay.Record) bool { return record.From != p.Self() })
}

// The bye goes by a slow path, and the next hello by a quick one through c.
func TestByeThatArrivesAfterTheNextHelloRemovesNobody(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a := w.join(w.add())
		b := w.join(w.add(a.Node))
		w.within(time.Second, agree(a, b))
		w.check(w.SetPath(b.Node, a.Node, simnet.Link{Latency: 8 * time.Second}))
		b.room.Close()

		c := w.join(w.add(a.Node, b.Node))
		time.Sleep(500 * time.Millisecond)
		b = w.join(b.Node)
		b.focus("/back")
		w.within(2*time.Second, agree(a, b, c))
		w.check(w.SetLink(simnet.Link{}))
		from := len(a.changes(b))
		time.Sleep(time.Minute)
		if late := a.changes(b)[from:]; len(late) > 0 {
			w.Fatalf("the late bye caused %v", late)
		}
		w.check(agree(a, b, c)())
	})
}

func TestReplayedMessagesRaiseNoGhost(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a := w.join(w.add())
		m := w.recorder(w.add(a.Node))
		time.Sleep(2 * time.Second)
		b := w.join(w.add(a.Node))
		time.Sleep(2 * time.Second)
		b.focus("/here")
		time.Sleep(2 * time.Second)
		old := m.by(b)
		if len(old) == 0 {
			w.Fatal("nothing was recorded")
		}
		w.check(b.Stop())
		for _, wait := range []time.Duration{100 * time.Millisecond, 10 * time.Minute} {
			time.Sleep(wait)
			for _, record := range old {
				m.Flood(record)
			}
		}
		time.Sleep(time.Minute)
		w.wantStory(a, b, "added online", "updated online", "removed left")
	})
}

func TestChangingFocusIsOnlyAnUpdate(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(2)
		a, b := room[0], room[1]
		for _, path := range []string{"/kanban", "/chat"} {
			b.focus(path)
			w.within(time.Second, agree(a, b))
		}
		time.Sleep(time.Minute)
		w.wantStory(a, b, "added online", "updated online", "updated online")
	})
}

func TestAgentOnTwoClientsCountsOnce(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(2)
		a, laptop := room[0], room[1]
		second := laptop.Identity().WithDevice(nil)
		phone := w.join(must(w.Add(simnet.NodeConfig{Identity: second})))
		w.within(time.Second, agree(a, laptop, phone))
		w.wantOnline(2, a, laptop, phone)

		w.check(laptop.Stop())
		w.within(time.Second, agree(a, phone))
		w.wantOnline(2, a, phone)
	})
}

func TestTwentyWhoArriveTogetherSeeEachOtherAtOnce(t *testing.T) {
	for seed := range uint64(3) {
		onBothEngines(t, simnet.Config{Seed: seed}, func(w *world) {
			var room []*peer
			for range 20 {
				room = append(room, w.join(w.add()))
			}
			w.within(time.Second, agree(room...))
		})
	}
}
