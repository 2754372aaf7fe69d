package explore

import (
	"fmt"
	"testing"
	"time"
)

var mouse = cursor{0, "x"}

// stroke has the first client's cursor move for a while, and returns the longest that any
// honest member then went without a move.
func (c *crowd) stroke(while time.Duration) (longestGap time.Duration) {
	start := c.net.Now()
	for c.net.Now() < start+while {
		c.take(Step{Who: []Client{0}, Verb: Points, Key: mouse.key, Other: Nobody})
		for range strokeMoves {
			c.wait(moveGap)
			for p := range c.processes {
				if !p.member.Withholds() {
					longestGap = max(longestGap, c.net.Now()-max(p.cursors[mouse].at, start))
				}
			}
		}
	}
	return longestGap
}

func (c *crowd) feedFrames() (frames int) {
	for p := range c.processes {
		frames += p.member.Tally.FeedFrames
	}
	return frames
}

func TestAMoveCostsOneFrameForEachMemberAndRestCostsNone(t *testing.T) {
	for _, size := range []int{20, 100} {
		c := newCrowd(t, size, 0)
		if frames := c.feedFrames(); frames > 0 {
			t.Errorf("a room of %d sent %d frames of feeds with no cursor", size, frames)
		}
		c.stroke(time.Second)
		before, first := c.feedFrames(), c.messages
		c.stroke(10 * time.Second)
		if each := float64(c.feedFrames()-before) / float64(c.messages-first) / float64(size-1); each < 1 || each > 1.25 {
			t.Errorf("in a room of %d a move costs %.2f frames a member, offers included", size, each)
		}
		c.wait(time.Second)
		before = c.feedFrames()
		if c.wait(time.Minute); c.feedFrames() > before {
			t.Errorf("a room of %d sent %d frames of feeds at rest", size, c.feedFrames()-before)
		}
	}
}

func TestACursorFindsItsWayRoundAnyOneForwarder(t *testing.T) {
	const size = 20
	for _, verb := range []Verb{Crashes, Resets, Quits, Withholds, Teases} {
		for forwarder := Client(1); forwarder < size; forwarder++ {
			t.Run(fmt.Sprint(forwarder, " ", verb), func(t *testing.T) {
				c := newCrowd(t, size, 0)
				c.stroke(time.Second)
				c.take(Step{Who: []Client{forwarder}, Verb: verb, Other: Nobody})
				if gap := c.stroke(4 * time.Second); gap > lastValueWithin {
					t.Errorf("a member went %v without a move", gap)
				}
			})
		}
	}
}

func TestTheLastMoveOfOneThatQuitsAtOnceReachesEveryone(t *testing.T) {
	c := newCrowd(t, 20, 0)
	c.stroke(time.Second)
	c.machines[0].process.point(mouse.key, 1)
	c.take(Step{Who: []Client{0}, Verb: Quits, Other: Nobody})
	c.wait(lastValueWithin)
	for p := range c.processes {
		if got := p.cursors[mouse].number; got != c.messages {
			t.Errorf("%v has move %d of %d", p.self, got, c.messages)
		}
	}
}
