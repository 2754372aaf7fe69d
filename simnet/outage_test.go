package simnet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// wantLadder checks that observer saw subject decay, each rung within its bounds
// in seconds after since.
func (w *world) wantLadder(observer, subject *peer, since time.Time, bounds [3][2]float64) {
	w.Helper()
	changes := slices.DeleteFunc(observer.changes(subject), func(c change) bool { return !c.at.After(since) })
	if got := fmt.Sprint(changes); got != "[updated idle updated stale removed timeout]" {
		w.Fatalf("%v saw of %v: %s", observer, subject, timeline(changes))
	}
	for i, c := range changes {
		if after := c.at.Sub(since).Seconds(); after < bounds[i][0] || after > bounds[i][1] {
			w.Errorf("%v saw %v %q after %.1f s, want %v", observer, subject, c, after, bounds[i])
		}
	}
}

func TestKilledPeerDecaysOnTimeAndTakesItsCalls(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(2)
		a, b := room[0], room[1]
		w.check(b.room.SetActivity(presence.Activity{Type: presence.ActivityCall, ID: "standup"}, 0))
		w.within(100*time.Millisecond, agree(a, b))
		if calls := a.room.Roster().Calls(); len(calls) != 1 {
			w.Fatalf("the calls are %+v, want one", calls)
		}
		b.Crash()
		killed := time.Now()
		time.Sleep(61 * time.Second)
		w.wantLadder(a, b, killed, [3][2]float64{{14.8, 15.2}, {29.8, 30.2}, {59.8, 60.2}})
		if calls := a.room.Roster().Calls(); len(calls) != 0 {
			w.Fatalf("the calls are still %+v", calls)
		}
		time.Sleep(5 * time.Minute)
		w.wantLadder(a, b, killed, [3][2]float64{{14.8, 15.2}, {29.8, 30.2}, {59.8, 60.2}})
	})
}

func TestCrashInARoomOfTwentyShowsOnTimeToEveryone(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(scaled(20))
		time.Sleep(20 * time.Second)
		victim, rest := room[3], slices.Delete(slices.Clone(room), 3, 4)
		victim.Crash()
		killed := time.Now()
		time.Sleep(65 * time.Second)
		for _, observer := range rest {
			// The last pulse was up to 5 s before the crash.
			w.wantLadder(observer, victim, killed, [3][2]float64{{8, 17}, {23, 32}, {53, 62}})
		}
		w.wantSteady(rest...)
	})
}

// wantTraffic checks that changes and broadcasts pass both ways within limit.
func (w *world) wantTraffic(limit time.Duration, a, b *peer) {
	w.Helper()
	mark := fmt.Sprint("/", time.Now().UnixNano())
	ka, kb := w.talker(a.Node), w.talker(b.Node)
	a.focus(mark)
	b.focus(mark)
	w.within(limit, agree(a, b))
	ka.say(mark)
	kb.say(mark)
	w.within(time.Second, ka.hears(mark))
	w.within(time.Second, kb.hears(mark))
}

func TestRestartAfterAKillIsHeardAndStaysSo(t *testing.T) {
	restarts := map[string]func(*world, *peer, *peer) *simnet.Node{
		"same port": func(w *world, _, b *peer) *simnet.Node {
			w.check(b.Restart())
			return b.Node
		},
		"new port": func(w *world, a, b *peer) *simnet.Node {
			b.Crash()
			return must(w.Add(simnet.NodeConfig{Identity: b.Identity(), SameIP: b.Node, Peers: []*simnet.Node{a.Node}}))
		},
	}
	for name, restart := range restarts {
		t.Run(name, func(t *testing.T) {
			onBothEngines(t, simnet.Config{}, func(w *world) {
				room := w.crowd(2)
				a, b := room[0], room[1]
				time.Sleep(10 * time.Second)
				b = w.join(restart(w, a, b))
				w.wantTraffic(4*time.Second, a, b)
				// The old connection dies somewhere in here.
				for range 9 {
					time.Sleep(10 * time.Second)
					w.wantTraffic(time.Second, a, b)
				}
				w.wantOnline(2, a, b)
				w.wantSteady(a, b)
			})
		})
	}
}

func TestPausedPeerDecaysAndRecoversWithoutUpsettingOthers(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(5)
		b, rest := room[4], room[:4]
		b.Pause()
		rest[0].focus("/meanwhile")
		time.Sleep(90 * time.Second)
		w.check(agree(rest...)())
		b.Resume()
		w.within(10*time.Second, agree(room...))
		time.Sleep(time.Minute)
		w.wantSteady(rest...)
		for _, observer := range rest {
			w.wantStory(observer, b, "added online", "updated idle", "updated stale", "removed timeout", "added online")
		}
	})
}

func TestPartitionDecaysTheOtherSideAndHeals(t *testing.T) {
	size := scaled(20)
	for name, cut := range map[string]int{"halves": size / 2, "three": 3, "one": 1} {
		t.Run(name, func(t *testing.T) {
			onBothEngines(t, simnet.Config{}, func(w *world) {
				room := w.crowd(size)
				time.Sleep(20 * time.Second)
				left, right := room[:size-cut], room[size-cut:]
				w.Partition(nodesOf(right)...)
				since := time.Now()
				time.Sleep(time.Minute + 5*time.Second)
				for _, l := range left {
					for _, r := range right {
						w.wantLadder(l, r, since, [3][2]float64{{10, 17}, {25, 32}, {55, 62}})
						w.wantLadder(r, l, since, [3][2]float64{{10, 17}, {25, 32}, {55, 62}})
					}
				}
				left[0].focus("/left")
				right[0].focus("/right")
				time.Sleep(55 * time.Second)
				w.check(agree(left...)())
				w.check(agree(right...)())

				w.Heal()
				w.within(10*time.Second, agree(room...))
				w.wantSteady(left...)
				w.wantSteady(right...)
			})
		})
	}
}

func TestPartitionShorterThanTheLinkTimeoutHeals(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(10)
		w.Partition(nodesOf(room[5:])...)
		room[0].focus("/left")
		room[9].focus("/right")
		time.Sleep(20 * time.Second)
		w.Heal()
		w.within(20*time.Second, agree(room...))
		w.wantSteady(room[:5]...)
		w.wantSteady(room[5:]...)
	})
}

func TestFirstPeerReturnsKnowingNobody(t *testing.T) {
	stops := map[string]func(*simnet.Node) error{
		"stop":  (*simnet.Node).Stop,
		"crash": func(n *simnet.Node) error { n.Crash(); return nil },
	}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			onBothEngines(t, simnet.Config{Topology: simnet.Star}, func(w *world) {
				room := w.crowd(9)
				hub, rest := room[0], room[1:]
				w.check(stop(hub.Node))
				time.Sleep(2 * time.Minute)
				w.check(agree(rest...)())
				w.check(hub.Restart())
				room[0] = w.join(hub.Node)
				w.within(15*time.Second, agree(room...))
				w.wantSteady(rest...)
			})
		})
	}
}

func TestFlappingLinkWorksBothWaysAfterwards(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(2)
		a, b := room[0], room[1]
		// Outages and respites on either side of every timeout.
		spans := []time.Duration{100 * time.Millisecond, 2 * time.Second, 7 * time.Second, 29 * time.Second, 31 * time.Second, 50 * time.Second, 60 * time.Millisecond}
		for i := range 50 {
			switch i % 3 {
			case 0:
				w.Partition(b.Node)
			case 1:
				w.Cut(a.Node, b.Node)
			case 2:
				w.Cut(b.Node, a.Node)
			}
			time.Sleep(spans[i%len(spans)])
			w.Heal()
			time.Sleep(spans[i/len(spans)%len(spans)])
		}
		w.wantTraffic(20*time.Second, a, b)
		time.Sleep(time.Minute)
		w.wantTraffic(time.Second, a, b)
	})
}

func TestWrongWallClockChangesNothing(t *testing.T) {
	const day = 24 * time.Hour
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a := w.join(w.add())
		b := w.join(must(w.Add(simnet.NodeConfig{Clock: day})))
		for _, next := range []time.Duration{0, -day, day} {
			w.wantTraffic(time.Second, a, b)
			time.Sleep(time.Minute)
			b.SetClock(next)
			w.check(b.Restart())
			b = w.join(b.Node)
		}
		w.wantTraffic(time.Second, a, b)
		w.wantSteady(a, b)
	})
}

func TestLossAndJitterMakeNobodyIdle(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(10)
		w.check(w.SetLink(simnet.Link{Loss: 0.1, Jitter: 50 * time.Millisecond}))
		time.Sleep(10 * time.Minute)
		w.wantSteady(room...)
	})
}
