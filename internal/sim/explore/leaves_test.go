package explore

import (
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/sim"
)

// addLeaves opens so many tabs by one member's ticket, and lets the room settle.
func (c *crowd) addLeaves(count int) []Client {
	c.Helper()
	leaves := c.add(count, JoinsLeaf, c.members[0])
	c.agreeWithin(10*time.Second, slices.Concat(c.members, leaves))
	c.wait(time.Minute)
	return leaves
}

// broadcasts returns how many the members make in a while.
func (c *crowd) broadcasts(while time.Duration) (count int) {
	for _, m := range c.members {
		c.process(m).member.Tally = sim.Tally{}
	}
	c.wait(while)
	for _, m := range c.members {
		count += c.process(m).member.Tally.Broadcasts
	}
	return count
}

func TestIdleLeavesCostOnlyTheirNeighbors(t *testing.T) {
	t.Parallel()
	// The same room twice, since who is whose partner moves a node's traffic by more.
	bare, c := newCrowd(t, 30, 0), newCrowd(t, 30, 0)
	bare.wait(70 * time.Second)
	leaves, others := c.addLeaves(10), c.members
	for _, leaf := range leaves {
		nodes := c.neighbors(leaf)
		if len(nodes) != links.LeafLinks {
			t.Fatalf("the leaf %v is linked to %v", leaf, nodes)
		}
		others = slices.DeleteFunc(slices.Clone(others), func(m Client) bool { return slices.Contains(nodes, m) })
	}
	if len(others) == 0 {
		t.Fatal("every node has a leaf")
	}
	bytesInAnHour := func(c *crowd) map[Client]int64 {
		bytes := map[Client]int64{}
		for _, m := range others {
			c.machines[m].host.Counters = sim.Counters{}
		}
		c.wait(time.Hour)
		for _, m := range others {
			bytes[m] = c.machines[m].host.Counters.BytesSent + c.machines[m].host.Counters.BytesReceived
		}
		return bytes
	}
	without, with := bytesInAnHour(bare), bytesInAnHour(c)
	var most float64
	for _, m := range others {
		most = max(most, float64(with[m])/float64(without[m]))
	}
	t.Logf("ten leaves change the traffic of the %d nodes that have none by at most %+.1f%%", len(others), 100*(most-1))
	if most >= 1.2 {
		t.Error("want under 20%")
	}
	c.wantSteady(slices.Concat(c.members, leaves), slices.Concat(c.members, leaves), 0)
}

func TestCrashedLeavesFallOnTimeAndMakeNobodyBeat(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 2, 30} {
		for _, how := range []Verb{Crashes, Resets, Vanishes} {
			c := newCrowd(t, size, 0)
			leaves := c.addLeaves(10)
			lost, rest, start := leaves[:6], slices.Concat(c.members, leaves[6:]), c.net.Now()
			c.do(how, lost...)
			c.wait(66 * time.Second)
			c.wantFalls(rest, lost, start, 5*time.Second, 2*time.Second)
			c.wantSteady(rest, rest, start)
			for _, m := range rest {
				if plain := size == 1 && m == c.members[0]; !plain && c.beaten[m] > start {
					t.Errorf("among %d nodes, %v beat after six leaves had fallen silent (%s)", size, m, how)
				}
			}
		}
	}
}

func TestClosedLeavesCostOnlyTheirByes(t *testing.T) {
	t.Parallel()
	c := newCrowd(t, 30, 0)
	c.do(Quits, c.addLeaves(10)...)
	if sent := c.broadcasts(time.Minute); sent > 0 {
		t.Errorf("the nodes broadcast %d times", sent)
	}
	c.wantRosters(c.members, c.members)
	for _, m := range c.members {
		if dials := c.process(m).member.Tally.Dials; dials > 0 {
			t.Errorf("%v dialled %d times", m, dials)
		}
	}
}

func TestLeafThatDiesWithAllItsWatchersFallsOnTime(t *testing.T) {
	t.Parallel()
	c := newCrowd(t, 30, 0)
	leaf := c.addLeaves(1)[0]
	nodes, start := c.neighbors(leaf), c.net.Now()
	c.do(Crashes, append(nodes, leaf)...)
	c.wait(70 * time.Second)
	c.wantFalls(c.allBut(nodes...), []Client{leaf}, start, 5*time.Second, 7*time.Second)
}

// Its only watcher makes no promise, so there is no doubt of that one to start from.
func TestLeafThatDiesWithALoneNodeFallsOnTimeForObservers(t *testing.T) {
	t.Parallel()
	c := newCrowd(t, 1, 0)
	observers := c.add(2, Observes, 0)
	leaf, start := c.addLeaves(1), c.net.Now()
	c.do(Crashes, c.members[0], leaf[0])
	c.wait(70 * time.Second)
	c.wantFalls(observers, leaf, start, 5*time.Second, 2*time.Second)
}

func TestLeafBridgesNoPartition(t *testing.T) {
	t.Parallel()
	c := newCrowd(t, 10, 0)
	leaf := c.addLeaves(1)[0]
	// Each side keeps a node of the leaf's, and the leaf can reach everyone.
	nodes := c.neighbors(leaf)
	side := slices.Concat(c.allBut(nodes...)[:4], nodes[:1])
	rest, start := c.allBut(side...), c.net.Now()
	for _, m := range rest {
		c.take(Step{Who: side, Verb: Cuts, Other: m})
	}
	c.wait(70 * time.Second)
	c.wantFalls(side, rest, start, 5*time.Second, 2*time.Second)
	c.wantFalls(rest, side, start, 5*time.Second, 2*time.Second)
	c.wait(10 * time.Minute)
	c.wantRosters(side, append(side, leaf))
	c.wantRosters(rest, append(rest, leaf))
	c.wantRosters([]Client{leaf}, append(c.allBut(), leaf))
	c.wantSteady(c.members, []Client{leaf}, start)
}

func TestLeafWhoseLinksStallMakesOnlyItselfBeat(t *testing.T) {
	t.Parallel()
	for _, stall := range []time.Duration{13 * time.Second, 25 * time.Second, 90 * time.Second} {
		c := newCrowd(t, 30, 0)
		leaf, start := c.addLeaves(1), c.net.Now()
		c.do(Parts, leaf...)
		c.wait(stall)
		c.do(Heals)
		c.agreeWithin(30*time.Second, slices.Concat(c.members, leaf))
		// One may be renewing its promise.
		if beat := slices.DeleteFunc(c.allBut(), func(m Client) bool { return c.beaten[m] < start }); len(beat) > 1 {
			t.Errorf("%v beat after a leaf was cut off for %v", beat, stall)
		}
	}
}
