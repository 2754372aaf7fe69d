package explore

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// ladderAndTolerance is the longest that a client shows once it is silent: the
// ladder, and the 11 s for which a watcher that left may have been counting.
const ladderAndTolerance = 71 * time.Second

// vanishings are the ways for a member to be gone with no goodbye, and still linked.
var vanishings = map[string][]Verb{
	"turns invisible":             {Vanishes},
	"restarts and observes":       {Observes},
	"restarts and leaves at once": {Joins, Hides},
}

// play has one client take steps. One that starts again has the ticket of another.
func (c *crowd) play(who Client, verbs []Verb, inviter Client) {
	for _, verb := range verbs {
		c.take(Step{Who: []Client{who}, Verb: verb, Other: inviter})
	}
}

// lonePair plays a story for each way in which a vanishes, and b then does something.
func lonePair(t *testing.T, sequels map[string][]Verb, story func(c *crowd, observer Client)) {
	for vanishing, vanish := range vanishings {
		for name, sequel := range sequels {
			t.Run(fmt.Sprintf("a %s and b %s", vanishing, name), func(t *testing.T) {
				c := newCrowd(t, 2, 0)
				observer := c.add(1, Observes, 0)[0]
				c.wait(time.Minute)
				c.play(0, vanish, observer)
				c.wait(3 * time.Second)
				c.play(1, sequel, observer)
				c.wait(ladderAndTolerance - 3*time.Second)
				story(c, observer)
			})
		}
	}
}

func TestSilentNeighborIsNoGhostOnceItsWatcherHasGone(t *testing.T) {
	goings := map[string][]Verb{"quits": {Quits}, "observes": {Hides}, "falls silent": {Vanishes}}
	lonePair(t, goings, func(c *crowd, observer Client) {
		c.wantRosters([]Client{observer}, nil)
		newcomer := c.add(1, Joins, observer)
		c.wait(time.Second)
		c.wantRosters(append(newcomer, observer), newcomer)
	})
}

func TestWatcherThatIsBackAtOnceStillMissesItsPartner(t *testing.T) {
	returns := map[string][]Verb{"leaves and enters": {Hides, Shows}, "restarts as a plain client": {JoinsPlain}}
	lonePair(t, returns, func(c *crowd, observer Client) { c.wantRosters([]Client{observer, 1}, []Client{1}) })
}

// In a room of this size links are shed, so promises name former partners.
func TestSilentClientIsNoGhostOnceAllItsPartnersHaveLeft(t *testing.T) {
	for vanishing, vanish := range vanishings {
		t.Run(vanishing, func(t *testing.T) {
			c := newCrowd(t, 24, 0)
			for range 3 {
				one, _ := c.pick(1)
				start, leavers := c.net.Now(), c.partners(one[0])
				c.members = c.allBut(append(one, leavers...)...)
				c.play(one[0], vanish, c.members[0])
				c.wait(3 * time.Second)
				c.do(Hides, leavers...)
				c.wait(ladderAndTolerance - 3*time.Second)
				c.wantRosters(slices.Concat(c.members, leavers), c.members)
				c.wantSteady(c.members, c.members, start)
			}
		})
	}
}
