package explore

import (
	"testing"
	"time"

	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// broadcastsDuring counts all that the room broadcasts for some act, and in the next 10 s.
func (c *crowd) broadcastsDuring(act func()) (count int) {
	for p := range c.processes {
		p.member.Tally.Broadcasts = 0
	}
	act()
	c.agreeWithin(10*time.Second, c.members)
	for p := range c.processes {
		count += p.member.Tally.Broadcasts
	}
	return count
}

func TestJoinCostsACalmRoomOneBroadcast(t *testing.T) {
	t.Parallel()
	// A promise may run out meanwhile, or a crowded client have no other link to shed.
	const joins, others = 20, 2
	c := newCrowd(t, 100, 0)
	count := 0
	for range joins {
		count += c.broadcastsDuring(func() { c.growTo(len(c.members) + 1) })
	}
	if count > joins+others {
		t.Errorf("%d joins set off %d broadcasts, want at most %d", joins, count, joins+others)
	}
}

func TestJoinerIsShownWithoutWaitingLongForPartners(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		size   int
		others Verb
		within time.Duration
	}{
		"in a small room":              {3, JoinsPlain, 300 * time.Millisecond},
		"where it finds them":          {20, Joins, 500 * time.Millisecond},
		"where nobody will be partner": {20, JoinsPlain, 900 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrowd(t, 1, 0)
			c.members = append(c.members, c.add(tc.size, tc.others, 0)...)
			c.agreeWithin(30*time.Second, c.members)
			joiner := c.add(1, Joins, 0)[0]
			c.wait(tc.within)
			for _, observer := range c.members {
				if rung := c.process(observer).views[joiner].rung; rung != liveness.Online {
					t.Fatalf("%v shows the joiner %s after %v", observer, rungNames[rung], tc.within)
				}
			}
		})
	}
}
