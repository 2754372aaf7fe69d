package presence_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/identity"
	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/virtual"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// A trial is one event and what every observer must make of it. It leaves the
// crowd whole, so that a large one need be gathered only once.
type trial struct {
	name string
	run  func(c *crowd, lossy bool)
}

var trials = []trial{
	{"one crash", func(c *crowd, _ bool) { c.silenceOne((*member).Crash); c.replaceCrashed() }},
	{"one pause", func(c *crowd, _ bool) {
		c.silenceOne((*member).Pause).Resume()
		c.agreeWithin(10*time.Second, c.members)
	}},
	{"one falls silent and stays linked", func(c *crowd, _ bool) {
		m := c.silenceOne(c.fallSilent)
		m.tap.muted.Store(false)
		check(c, m.room.SetAvailability(presence.Available))
		c.agreeWithin(10*time.Second, c.members)
	}},
	{"a client and all its partners crash", func(c *crowd, _ bool) {
		lost, rest := c.pick(1)
		_, _, partners := lost[0].tap.lastSigns()
		c.crashTogether(split(lost, rest, partners))
	}},
	{"a fifth crash", func(c *crowd, _ bool) { c.crashTogether(c.pick(len(c.members) / 5)) }},
	{"halves part", func(c *crowd, lossy bool) {
		side, rest := c.pick(len(c.members) / 2)
		c.partition(side, rest, lossy)
	}},
	{"three part from the rest", func(c *crowd, lossy bool) {
		// Three strangers in a large room would not know where to find each other.
		one, rest := c.pick(1)
		side, rest := split(one, rest, one[0].Neighbors(lobby)[:2])
		c.partition(side, rest, lossy)
	}},
	{"one parts from the rest", func(c *crowd, lossy bool) {
		side, rest := c.pick(1)
		c.partition(side, rest, lossy)
	}},
	{"a cut shorter than the link timeout", func(c *crowd, _ bool) {
		side, _ := c.pick(len(c.members) / 2)
		c.Partition(nodesOf(side)...)
		time.Sleep(20 * time.Second)
		c.Heal()
		c.agreeWithin(20*time.Second, c.members)
	}},
	{"a change and a bye are lost", func(c *crowd, _ bool) {
		two, rest := c.pick(2)
		// Only the leaver's neighbors hear its bye, and nobody hears the change.
		deaf := c.link
		deaf.Miss = 1
		check(c, c.SetLink(deaf))
		for _, m := range rest {
			check(c, c.SetPath(two[0].Node, m.Node, simnet.Link{}))
		}
		check(c, two[1].room.SetFocus(presence.Focus{Path: "/elsewhere"}))
		check(c, two[0].Stop())
		check(c, c.SetLink(c.link))
		c.agreeWithin(10*time.Second, append(rest, two[1]))
		c.replaceCrashed()
	}},
}

func TestTolerancesHoldForEveryObserver(t *testing.T) {
	t.Parallel()
	rooms := map[int][]float64{10: {0, 0.01, 0.05}, 100: {0.05}}
	switch {
	case largeRooms:
		rooms = map[int][]float64{100: {0, 0.01, 0.05}, 500: {0.01}}
	case virtual.RaceDetector || testing.Short():
		delete(rooms, 100)
	}
	for size, misses := range rooms {
		for _, miss := range misses {
			t.Run(fmt.Sprintf("peers=%d/miss=%v", size, miss), func(t *testing.T) {
				t.Parallel()
				inCrowd(t, size, simnet.Config{Link: simnet.Link{Miss: miss}}, func(c *crowd) {
					for _, trial := range trials {
						c.Log(trial.name)
						trial.run(c, miss > 0)
						time.Sleep(30*time.Second + time.Duration(c.dice.IntN(5000))*time.Millisecond)
					}
					for _, m := range c.members {
						wantEqual(c, "what honest members made each other drop", m.room.Drops(), map[string]uint64{})
					}
				})
			})
		}
	}
}

// split moves clients from rest to side.
func split(side, rest []*member, clients []identity.ClientID) (_, _ []*member) {
	rest = slices.DeleteFunc(rest, func(m *member) bool {
		moves := slices.Contains(clients, m.Self().Client)
		if moves {
			side = append(side, m)
		}
		return moves
	})
	return side, rest
}

func (c *crowd) silenceOne(silence func(*member)) *member {
	c.Helper()
	one, rest := c.pick(1)
	first, last, _ := one[0].tap.lastSigns()
	silence(one[0])
	time.Sleep(65 * time.Second)
	c.wantFalls(rest, one, last, last.Sub(first)+2*time.Second, 2*time.Second)
	c.wantSteady(rest, rest, last)
	return one[0]
}

func (c *crowd) crashTogether(lost, rest []*member) {
	c.Helper()
	start := time.Now()
	for _, m := range lost {
		m.Crash()
	}
	time.Sleep(70 * time.Second)
	c.wantFalls(rest, lost, start, 5*time.Second, 7*time.Second)
	c.wantSteady(rest, rest, start)
	c.replaceCrashed()
}

// replaceCrashed brings the crowd back to its size.
func (c *crowd) replaceCrashed() {
	c.Helper()
	size := len(c.members)
	c.members = slices.DeleteFunc(c.members, func(m *member) bool {
		select {
		case <-m.room.Done():
			return true
		default:
			return false
		}
	})
	for len(c.members) < size {
		c.join(presence.Config{})
	}
	c.agreeWithin(10*time.Second, c.members)
}

// partition holds a lossy room only to the upper bounds: a client whose last
// beat was missed has been silent for longer than the cut.
func (c *crowd) partition(side, rest []*member, lossy bool) {
	c.Helper()
	start, early := time.Now(), 5*time.Second
	if lossy {
		early = 15 * time.Second
	}
	c.Partition(nodesOf(side)...)
	time.Sleep(65 * time.Second)
	c.wantFalls(side, rest, start, early, 2*time.Second)
	c.wantFalls(rest, side, start, early, 2*time.Second)
	check(c, side[0].room.SetFocus(presence.Focus{Path: start.String()}))
	check(c, rest[0].room.SetFocus(presence.Focus{Path: start.String()}))
	c.Heal()
	c.agreeWithin(10*time.Second, c.members)
	time.Sleep(20 * time.Second)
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
			inCrowd(t, size, simnet.Config{Link: simnet.Link{Miss: 0.01}}, func(c *crowd) {
				const seconds = 20
				start, liar := time.Now(), c.members[0].tap.Transport
				for _, m := range c.members {
					m.tap.floods.Store(0)
				}
				for second := range seconds {
					doubt := &pb.Doubt{}
					if second%2 == 1 {
						doubt.Clients = []uint64{keyOf(c.members[1].Self().Client), keyOf(c.members[2].Self().Client)}
					}
					liar.Flood(liar.Sign(must(proto.Marshal(&pb.Frame{Kind: &pb.Frame_Doubt{Doubt: doubt}})), false))
					time.Sleep(time.Second)
				}
				for _, m := range c.members {
					if floods := m.tap.floods.Load(); floods > seconds/5 {
						c.Fatalf("%v broadcast %d times in %d s, want at most once in 5 s", m, floods, seconds)
					}
				}
				time.Sleep(20 * time.Second)
				c.wantSteady(c.members, c.members, start)
			})
		})
	}
}

func TestIdleCostIsFlatInTheSizeOfTheRoom(t *testing.T) {
	small, large := 40, 100
	switch {
	case largeRooms:
		small, large = 100, 1000
	case virtual.RaceDetector || testing.Short():
		t.Skip("an average needs more peers and time than this run can afford")
	}
	t.Parallel()
	idle := func(size int) (messages float64) {
		inCrowd(t, size, simnet.Config{}, func(c *crowd) {
			start := time.Now()
			var bytes float64
			// Refreshes come at random, so a longer count is a steadier one.
			window := time.Hour
			if size > 100 {
				window = 20 * time.Minute
			}
			messages, bytes = c.received(window)
			c.Logf("%d peers: each receives %.2f messages and %.0f bytes a second", size, messages, bytes)
			c.wantSteady(c.members, c.members, start)
		})
		return messages
	}
	if few, many := idle(small), idle(large); many > 1.15*few || many > 1 {
		t.Errorf("a node receives %.2f messages a second among %d and %.2f among %d, want the same and under 1", few, small, many, large)
	}
}

func TestSmallerRoomsHaveMorePartners(t *testing.T) {
	t.Parallel()
	for size, want := range map[int]int{8: 6, 10: 4, 20: 3} {
		inCrowd(t, size, simnet.Config{}, func(c *crowd) {
			time.Sleep(time.Minute)
			for _, m := range c.members {
				if _, _, partners := m.tap.lastSigns(); len(partners) < want {
					c.Fatalf("%v has %d partners in a room of %d, want at least %d", m, len(partners), size, want)
				}
			}
		})
	}
}
