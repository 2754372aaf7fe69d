package explore

import (
	"fmt"
	"slices"
	"testing"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/sim"
	"github.com/presencenode/presence-node/internal/virtual"
)

// A trial is one event and what every observer must make of it. It leaves the
// crowd whole, so that a large one need be gathered only once.
type trial struct {
	name string
	run  func(c *crowd)
}

var trials = []trial{
	{"one crashes", func(c *crowd) { c.replace(c.allBut(c.silenceOne(Crashes))) }},
	{"one pauses", func(c *crowd) {
		c.do(Wakes, c.silenceOne(Pauses))
		c.agreeWithin(10*time.Second, c.members)
	}},
	{"one falls silent and stays linked", func(c *crowd) {
		c.do(Shows, c.silenceOne(Vanishes))
		c.agreeWithin(10*time.Second, c.members)
	}},
	{"a client and all its partners crash", func(c *crowd) {
		one, _ := c.pick(1)
		c.crashTogether(append(c.partners(one[0]), one...))
	}},
	{"a fifth crash", func(c *crowd) {
		lost, _ := c.pick(len(c.members) / 5)
		c.crashTogether(lost)
	}},
	{"halves part, and later part again", func(c *crowd) {
		side, _ := c.pick(len(c.members) / 2)
		c.partition(side)
		c.wait(time.Minute)
		c.partition(side) // where few links, and fewer partners, now cross
	}},
	{"three part from the rest", func(c *crowd) {
		// Three strangers in a large room would not know where to find each other.
		one, _ := c.pick(1)
		c.partition(append(one, c.neighbors(one[0])[:2]...))
	}},
	{"one parts from the rest", func(c *crowd) {
		side, _ := c.pick(1)
		c.partition(side)
	}},
	{"a cut shorter than the link timeout", func(c *crowd) {
		side, _ := c.pick(len(c.members) / 2)
		c.do(Parts, side...)
		c.wait(20 * time.Second)
		c.do(Heals)
		c.agreeWithin(20*time.Second, c.members)
	}},
	{"a change and a bye are lost", func(c *crowd) {
		two, rest := c.pick(2)
		leaver, mover := two[0], two[1]
		// Only the leaver's neighbors hear its bye, and nobody hears the change.
		clean, deaf := c.quality, c.quality
		clean.Miss, deaf.Miss = 0, 1
		c.net.SetQuality(deaf)
		for _, m := range rest {
			c.net.SetPath(sim.Path{From: c.machines[leaver].host, To: c.machines[m].host}, clean)
		}
		c.do(Moves, mover)
		c.do(Quits, leaver)
		c.wait(500 * time.Millisecond)
		c.net.SetQuality(c.quality)
		c.agreeWithin(9500*time.Millisecond, c.allBut(leaver))
		c.replace(c.allBut(leaver))
	}},
}

func TestTolerancesHoldForEveryObserver(t *testing.T) {
	t.Parallel()
	sizes := []int{10, 100}
	switch {
	case largeRooms:
		sizes = []int{500}
	case virtual.RaceDetector:
		sizes = []int{10}
	}
	for _, size := range sizes {
		for _, miss := range []float64{0, 0.01, 0.05} {
			t.Run(fmt.Sprintf("peers=%d/miss=%v", size, miss), func(t *testing.T) {
				t.Parallel()
				c := newCrowd(t, size, miss)
				for _, trial := range trials {
					c.Logf("at %v %s", c.net.Now(), trial.name)
					trial.run(c)
					c.wait(30*time.Second + time.Duration(c.dice.IntN(5000))*time.Millisecond)
				}
			})
		}
	}
}

func (c *crowd) silenceOne(how Verb) Client {
	c.Helper()
	one, rest := c.pick(1)
	first, last := c.lastSigns(one[0])
	c.do(how, one...)
	c.wait(65 * time.Second)
	c.wantFalls(rest, one, last, last-first+2*time.Second, 2*time.Second)
	c.wantSteady(rest, rest, last)
	return one[0]
}

func (c *crowd) crashTogether(lost []Client) {
	c.Helper()
	start, rest := c.net.Now(), c.allBut(lost...)
	c.do(Crashes, lost...)
	c.wait(70 * time.Second)
	c.wantFalls(rest, lost, start, 5*time.Second, 7*time.Second)
	c.wantSteady(rest, rest, start)
	c.replace(rest)
}

// partition holds a lossy room only to the upper bounds: a client whose last
// beat was missed has been silent for longer than the cut.
func (c *crowd) partition(side []Client) {
	c.Helper()
	start, rest, early := c.net.Now(), c.allBut(side...), 5*time.Second
	if c.quality.Miss > 0 {
		early = 15 * time.Second
	}
	c.do(Parts, side...)
	c.wait(65 * time.Second)
	c.wantFalls(side, rest, start, early, 2*time.Second)
	c.wantFalls(rest, side, start, early, 2*time.Second)
	c.do(Moves, side[0], rest[0])
	c.do(Heals)
	c.agreeWithin(10*time.Second, c.members)
	c.wait(20 * time.Second)
	c.wantSteady(side, side, start)
	c.wantSteady(rest, rest, start)
}

func TestFalseDoubtsShowNothingAndCostNoMoreThanBroadcastHeartbeats(t *testing.T) {
	t.Parallel()
	sizes := []int{10, 30}
	if largeRooms {
		sizes = []int{100, 500}
	}
	for _, size := range sizes {
		t.Run(fmt.Sprint("peers=", size), func(t *testing.T) {
			t.Parallel()
			const seconds = 20
			c := newCrowd(t, size, 0.01)
			start, liar := c.net.Now(), c.process(0).member
			for p := range c.processes {
				p.member.Tally = sim.Tally{}
			}
			for second := range seconds {
				doubt := &pb.Doubt{}
				if second%2 == 1 {
					doubt.Clients = []uint64{liveness.KeyOf("b"), liveness.KeyOf("c")}
				}
				payload, _ := (&pb.Frame{Kind: &pb.Frame_Doubt{Doubt: doubt}}).MarshalVT()
				liar.Flood(liar.Sign(payload, false))
				liar.Tally.Broadcasts--
				c.wait(time.Second)
			}
			for p := range c.processes {
				if sent := p.member.Tally.Broadcasts; sent > seconds/5 {
					c.Fatalf("%v broadcast %d times in %d s, want at most once in 5 s", p.self, sent, seconds)
				}
			}
			c.wait(20 * time.Second)
			c.wantSteady(c.members, c.members, start)
		})
	}
}

// received returns how many messages a member receives in a second, over a while.
func (c *crowd) received(while time.Duration) float64 {
	total := func() (messages int64) {
		for _, m := range c.members {
			messages += c.machines[m].host.Counters.MessagesReceived
		}
		return messages
	}
	start, before := c.net.Now(), total()
	c.wait(while)
	c.wantSteady(c.members, c.members, start)
	return float64(total()-before) / while.Seconds() / float64(len(c.members))
}

func TestIdleCostIsFlatInTheSizeOfTheRoom(t *testing.T) {
	small, large := 40, 100
	switch {
	case largeRooms:
		small, large = 100, 1000
	case virtual.RaceDetector:
		t.Skip("an average needs more peers and time than this run can afford")
	}
	t.Parallel()
	// Refreshes come at random, so a long count is a steadier one.
	few, many := newCrowd(t, small, 0).received(time.Hour), newCrowd(t, large, 0).received(time.Hour)
	t.Logf("a node receives %.2f messages a second among %d, and %.2f among %d", few, small, many, large)
	if many > 1.15*few || many > 1 {
		t.Error("want the same, and under 1")
	}
}

func TestSmallerRoomsHaveMorePartners(t *testing.T) {
	t.Parallel()
	for size, want := range map[int]int{8: 6, 10: 3, 20: 3} {
		c := newCrowd(t, size, 0)
		c.wait(time.Minute)
		for _, m := range c.members {
			if partners := c.partners(m); len(partners) < want {
				c.Errorf("%v has the partners %v in a room of %d, want at least %d", m, partners, size, want)
			}
		}
	}
}

func TestObserversCostTheRoomNoBroadcastsAndSeeACrashOnTime(t *testing.T) {
	t.Parallel()
	c := newCrowd(t, 10, 0)
	observers := c.add(3, Observes, 0)
	c.wait(time.Minute)
	start := c.net.Now()
	// Changes in flight make digests differ, so that anchors must be asked.
	for i := range 2000 {
		c.do(Moves, c.members[i%10])
		c.wait(25 * time.Millisecond)
	}
	c.wait(5 * time.Minute)
	c.wantSteady(observers, c.members, start)
	for _, m := range observers {
		if sent := c.process(m).member.Tally.Broadcasts; sent > 0 {
			c.Errorf("the observer %v broadcast %d times", m, sent)
		}
	}
	for range 5 {
		one, rest := c.pick(1)
		first, last := c.lastSigns(one[0])
		c.do(Crashes, one...)
		c.wait(66 * time.Second)
		c.members = rest
		c.wantFalls(slices.Concat(observers, rest), one, last, last-first+2*time.Second, 2*time.Second)
	}
}

// It has doubted everyone meanwhile, and must not have the whole room answer for that.
func TestClientThatWasCutOffReturnsWithoutMakingTheRoomBeat(t *testing.T) {
	t.Parallel()
	c := newCrowd(t, 40, 0)
	one, rest := c.pick(1)
	c.do(Parts, one...)
	c.wait(50 * time.Second)
	healedAt := c.net.Now()
	c.do(Heals)
	c.agreeWithin(30*time.Second, c.members)
	if beat := slices.DeleteFunc(rest, func(m Client) bool { return c.beaten[m] < healedAt }); len(beat) > 0 {
		t.Errorf("%v beat after %v came back", beat, one)
	}
}
