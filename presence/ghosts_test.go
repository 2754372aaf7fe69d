package presence_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// ladderAndTolerance is the longest that a client shows once it is silent: the
// ladder, and the 11 s for which a watcher that left may have been counting.
const ladderAndTolerance = 71 * time.Second

// vanishings are the ways for a member to be gone with no goodbye, and still linked.
var vanishings = map[string]func(*crowd, *member){
	"turns invisible": (*crowd).fallSilent,
	"closes its room": func(_ *crowd, m *member) {
		m.tap.muted.Store(true)
		m.room.Close()
	},
	"restarts and observes": func(c *crowd, m *member) {
		check(c, m.Restart())
		c.enter(m, presence.Config{Availability: presence.Invisible})
		m.tap.muted.Store(true)
	},
	"restarts and leaves at once": func(c *crowd, m *member) {
		check(c, m.Restart())
		c.enter(m, presence.Config{})
		m.room.Close()
	},
}

// observer adds an invisible member, which is not among c.members.
func (c *crowd) observer(peers ...*simnet.Node) *member {
	m := c.join(presence.Config{Availability: presence.Invisible}, peers...)
	c.members = c.members[:len(c.members)-1]
	return m
}

func (c *crowd) wantRosters(observers, members []*member) {
	c.Helper()
	settle()
	check(c, disagreement(observers, members))
}

func TestSilentNeighborIsNoGhostOnceItsWatcherHasGone(t *testing.T) {
	goings := map[string]func(*crowd, *member){
		"quits":        func(c *crowd, m *member) { check(c, m.Stop()) },
		"observes":     func(_ *crowd, m *member) { m.room.Leave() },
		"falls silent": (*crowd).fallSilent,
	}
	for vanishing, vanish := range vanishings {
		for going, goAway := range goings {
			t.Run(fmt.Sprintf("ana %s and bo %s", vanishing, going), func(t *testing.T) {
				inCrowd(t, 2, simnet.Config{}, func(c *crowd) {
					ana, bo := c.members[0], c.members[1]
					observer := c.observer(ana.Node, bo.Node)
					time.Sleep(time.Minute)
					vanish(c, ana)
					time.Sleep(3 * time.Second)
					goAway(c, bo)
					time.Sleep(ladderAndTolerance - 3*time.Second)
					c.wantRosters([]*member{observer}, nil)

					newcomer := c.join(presence.Config{}, observer.Node)
					time.Sleep(time.Second)
					c.wantRosters([]*member{observer, newcomer}, []*member{newcomer})
				})
			})
		}
	}
}

func TestWatcherThatIsBackAtOnceStillMissesItsPartner(t *testing.T) {
	returns := map[string]func(*crowd, *member){
		"leaves and enters": func(c *crowd, m *member) {
			m.room.Leave()
			check(c, m.room.Enter())
		},
		"restarts as a plain client": func(c *crowd, m *member) {
			check(c, m.Restart())
			c.enter(m, presence.Config{BroadcastHeartbeats: true})
		},
	}
	for vanishing, vanish := range vanishings {
		for name, comeBack := range returns {
			t.Run(fmt.Sprintf("ana %s and bo %s", vanishing, name), func(t *testing.T) {
				inCrowd(t, 2, simnet.Config{}, func(c *crowd) {
					ana, bo := c.members[0], c.members[1]
					observer := c.observer(ana.Node, bo.Node)
					time.Sleep(time.Minute)
					vanish(c, ana)
					time.Sleep(3 * time.Second)
					comeBack(c, bo)
					time.Sleep(ladderAndTolerance - 3*time.Second)
					c.wantRosters([]*member{observer, bo}, []*member{bo})
				})
			})
		}
	}
}

// In a room of this size partnerships are pruned, so promises name former partners.
func TestSilentClientIsNoGhostOnceAllItsPartnersHaveLeft(t *testing.T) {
	for vanishing, vanish := range vanishings {
		t.Run(vanishing, func(t *testing.T) {
			inCrowd(t, 24, simnet.Config{}, func(c *crowd) {
				for range 3 {
					one, rest := c.pick(1)
					_, _, partners := one[0].tap.lastSigns()
					leavers, rest := split(nil, rest, partners)
					start := time.Now()
					vanish(c, one[0])
					time.Sleep(3 * time.Second)
					for _, m := range leavers {
						m.room.Leave()
					}
					time.Sleep(ladderAndTolerance - time.Since(start))
					c.members = rest
					c.wantRosters(slices.Concat(rest, leavers), rest)
					c.wantSteady(rest, rest, start)
				}
			})
		})
	}
}

func TestObserversCostTheRoomNoBroadcastsAndSeeACrashOnTime(t *testing.T) {
	inCrowd(t, 10, simnet.Config{}, func(c *crowd) {
		observers := []*member{c.observer(), c.observer(), c.observer()}
		time.Sleep(time.Minute)
		start := time.Now()
		// Changes in flight make digests differ, so that anchors must be asked.
		for i := range 2000 {
			check(c, c.members[i%10].room.SetFocus(presence.Focus{Path: fmt.Sprint("/", i)}))
			time.Sleep(25 * time.Millisecond)
		}
		time.Sleep(5 * time.Minute)
		c.wantSteady(observers, c.members, start)
		for _, m := range observers {
			wantEqual(c, "an observer's broadcasts", m.tap.floods.Load(), 0)
		}
		for range 5 {
			one, rest := c.pick(1)
			first, last, _ := one[0].tap.lastSigns()
			one[0].Crash()
			time.Sleep(66 * time.Second)
			c.members = rest
			c.wantFalls(slices.Concat(observers, rest), one, last, last.Sub(first)+2*time.Second, 2*time.Second)
		}
	})
}
