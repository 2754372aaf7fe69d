package explore

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/session"
	"github.com/presencenode/presence-node/internal/sim"
)

// largeRooms switches on the rooms that take too long for every run.
var largeRooms = os.Getenv("PRESENCE_LARGE_ROOMS") != ""

// A crowd is a room whose steps a test takes one by one, so that each can depend on
// who is whose partner by then. The explorer's own checks go on beside the test's.
type crowd struct {
	*testing.T
	*Room
	dice    *rand.Rand
	members []Client
	unused  Client // the first that has never run

	// fell is when one client last showed another reach a rung, except by its bye.
	fell map[fall]time.Duration
	// pulsed is when one last pulsed another, and beaten when each last beat.
	pulsed map[Client]map[Client]time.Duration
	beaten map[Client]time.Duration
}

type fall struct {
	observer, subject Client
	to                liveness.Rung
}

// newCrowd returns a settled room. PRESENCE_SEED picks another.
func newCrowd(t *testing.T, size int, miss float64) *crowd {
	seed, _ := strconv.ParseUint(os.Getenv("PRESENCE_SEED"), 10, 64)
	const newcomers = 24
	quality := sim.Quality{Latency: 20 * time.Millisecond, Jitter: 10 * time.Millisecond, Miss: miss}
	c := &crowd{
		T: t, Room: newRoom(seed, quality, size+size/5+newcomers, nil), dice: rand.New(rand.NewPCG(seed, 0)),
		fell: map[fall]time.Duration{}, pulsed: map[Client]map[Client]time.Duration{}, beaten: map[Client]time.Duration{},
	}
	c.onTurn = c.note
	const waves = 25
	for wave := range waves {
		c.growTo((size*(wave+1) + waves - 1) / waves)
		c.wait(5 * time.Second / waves)
	}
	c.agreeWithin(10*time.Second, c.members)
	c.wait(30 * time.Second)
	return c
}

func (c *crowd) note(p *process, effects *session.Effects[document]) {
	now := c.net.Now()
	for _, event := range effects.Events {
		if subject := clientNamed(event.From.Client); event.Rung > p.views[subject].rung && !event.Left {
			c.fell[fall{p.self, subject, event.Rung}] = now
		}
	}
	for _, flood := range effects.Floods {
		if isBeat(flood.Record.Payload) {
			c.beaten[p.self] = now
		}
	}
	for _, tell := range effects.Tells {
		if note := new(pb.Note); isPulse(tell.Payload) && note.UnmarshalVT(tell.Payload) == nil && note.GetPulse().GetKind() == pb.Pulse_PARTNER {
			c.pulsed[p.self][clientNamed(tell.To)] = now
		}
	}
}

func (c *crowd) do(verb Verb, who ...Client) { c.take(Step{Who: who, Verb: verb, Other: Nobody}) }

func (c *crowd) wait(d time.Duration) {
	c.Helper()
	c.runUntil(c.net.Now() + d)
	if c.failure != nil {
		c.Fatal(c.failure)
	}
}

// add starts so many new clients with one's ticket. They are not yet among c.members.
func (c *crowd) add(count int, verb Verb, inviter Client) (added []Client) {
	for range count {
		c.pulsed[c.unused] = map[Client]time.Duration{}
		added = append(added, c.unused)
		c.unused++
	}
	c.take(Step{Who: added, Verb: verb, Other: inviter})
	return added
}

func (c *crowd) growTo(size int) {
	inviter := Client(0)
	if len(c.members) > 0 {
		inviter = c.members[c.dice.IntN(len(c.members))]
	}
	if count := size - len(c.members); count > 0 {
		c.members = append(c.members, c.add(count, Joins, inviter)...)
	}
}

// replace brings the crowd back to its size, of which only rest is left.
func (c *crowd) replace(rest []Client) {
	c.Helper()
	size := len(c.members)
	c.members = rest
	c.growTo(size)
	c.agreeWithin(10*time.Second, c.members)
}

// pick returns some members at random, and the rest.
func (c *crowd) pick(count int) (picked, rest []Client) {
	all := slices.Clone(c.members)
	c.dice.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:count:count], all[count:]
}

func (c *crowd) allBut(some ...Client) []Client {
	return slices.DeleteFunc(slices.Clone(c.members), func(m Client) bool { return slices.Contains(some, m) })
}

func (c *crowd) process(of Client) *process { return c.machines[of].process }

func (c *crowd) neighbors(of Client) (neighbors []Client) {
	c.process(of).member.Flowing(func(host *sim.Host) { neighbors = append(neighbors, Client(host.Index())) })
	return neighbors
}

func (c *crowd) partners(of Client) (partners []Client) {
	for neighbor, at := range c.pulsed[of] {
		if c.net.Now()-at <= ladder.Heartbeat {
			partners = append(partners, neighbor)
		}
	}
	slices.Sort(partners)
	return partners
}

// lastSigns returns the earliest and the latest of the last signs of life that a
// client's partners have had. They differ only if it has taken a partner since its
// last round of pulses.
func (c *crowd) lastSigns(of Client) (first, last time.Duration) {
	var signs []time.Duration
	for _, partner := range c.partners(of) {
		signs = append(signs, max(c.pulsed[of][partner], c.beaten[of]))
	}
	return slices.Min(signs), slices.Max(signs)
}

// wantRosters checks that each observer shows exactly these clients, online and as they are.
func (c *crowd) wantRosters(observers, there []Client) {
	c.Helper()
	want := slices.Repeat([]liveness.Rung{liveness.Offline}, len(c.machines))
	for _, subject := range there {
		want[subject] = liveness.Online
	}
	for _, observer := range observers {
		for subject, v := range c.process(observer).views {
			if v.rung != want[subject] || v.rung == liveness.Online && v.shown.version != c.machines[subject].version {
				c.Fatalf("at %v, %v shows %v %s as %v, want %s at v%d", c.net.Now(),
					observer, Client(subject), rungNames[v.rung], v.shown, rungNames[want[subject]], c.machines[subject].version)
			}
		}
	}
}

func (c *crowd) agreeWithin(limit time.Duration, members []Client) {
	c.Helper()
	c.wait(limit)
	c.wantRosters(members, members)
}

// wantFalls checks that every observer saw every subject reach each rung no more
// than early before and late after its time, counted from since.
func (c *crowd) wantFalls(observers, subjects []Client, since, early, late time.Duration) {
	c.Helper()
	for _, observer := range observers {
		for _, subject := range subjects {
			for rung := liveness.Idle; rung <= liveness.Offline; rung++ {
				at, ok := c.fell[fall{observer, subject, rung}]
				if took, due := at-since, leftAfter[rung-1]; !ok || took < due-early || took > due+late {
					c.Fatalf("%v saw %v %s after %v (at all: %t), want %v to %v", observer, subject, rungNames[rung], took, ok, due-early, due+late)
				}
			}
		}
	}
}

// wantSteady checks that no observer has seen any subject go idle since then.
func (c *crowd) wantSteady(observers, subjects []Client, since time.Duration) {
	c.Helper()
	for _, observer := range observers {
		for _, subject := range subjects {
			if at := c.fell[fall{observer, subject, liveness.Idle}]; at > since {
				c.Fatalf("%v saw %v go idle after %v", observer, subject, at-since)
			}
		}
	}
}
