package simnet_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// A history is a room that arbitrary things happen to.
type history struct {
	*world
	present []*peer
	absent  []*simnet.Node
	all     []*peer // every peer that ever was, for its events
	changes int
}

func (h *history) enter(node *simnet.Node) {
	p := h.join(node)
	h.present, h.all = append(h.present, p), append(h.all, p)
	h.move(p)
}

// move gives p a path with a higher number than any before.
func (h *history) move(p *peer) {
	h.changes++
	p.focus("/" + strconv.Itoa(h.changes))
}

// A step is drawn before the network exists, so that rapid can shrink it.
type step struct {
	Action string
	A, B   int
	Then   time.Duration
}

var steps = rapid.Custom(func(t *rapid.T) step {
	actions := []string{"join", "second client", "change", "attend", "pin", "leave", "crash", "return", "restart", "pause", "resume", "partition", "cut", "heal", "bad link"}
	waits := []time.Duration{0, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, 6 * time.Second, 14 * time.Second, 31 * time.Second, 70 * time.Second}
	return step{
		rapid.SampledFrom(actions).Draw(t, "action"),
		rapid.IntRange(0, 63).Draw(t, "a"), rapid.IntRange(0, 63).Draw(t, "b"),
		rapid.SampledFrom(waits).Draw(t, "then"),
	}
})

// take does s. The first peer never goes, and all know its address: a room whose
// members know only the departed has no way to find itself.
func (h *history) take(s step) {
	i := s.A % len(h.present)
	a, b, first := h.present[i], h.present[s.B%len(h.present)], h.present[0]
	peers := slices.Compact([]*simnet.Node{first.Node, a.Node})
	depart := func() { h.present, h.absent = slices.Delete(h.present, i, i+1), append(h.absent, a.Node) }
	switch {
	case s.Action == "join":
		h.enter(h.add(peers...))
	case s.Action == "second client":
		id := a.Identity().WithDevice(nil)
		h.enter(must(h.Add(simnet.NodeConfig{Identity: id, Peers: peers})))
	case s.Action == "change":
		h.move(a)
	case s.Action == "attend":
		h.check(a.room.ReportFocused())
	case s.Action == "pin":
		h.check(a.room.Update(func(s *presence.State) { s.Pinned = !s.Pinned }))
	case s.Action == "leave" && a != first:
		h.check(a.Stop())
		depart()
	case s.Action == "crash" && a != first:
		a.Crash()
		depart()
	case s.Action == "restart" && a != first:
		depart()
		fallthrough
	case s.Action == "return" && len(h.absent) > 0:
		node := h.absent[len(h.absent)-1]
		h.absent = h.absent[:len(h.absent)-1]
		node.SetClock(time.Duration(s.B-32) * time.Hour)
		h.check(node.Restart())
		h.enter(node)
	case s.Action == "pause":
		a.Pause()
	case s.Action == "resume":
		a.Resume()
	case s.Action == "partition":
		h.Partition(nodesOf(h.present[i:])...)
	case s.Action == "cut":
		h.Cut(a.Node, b.Node)
	case s.Action == "heal":
		h.Heal()
	case s.Action == "bad link":
		h.check(h.SetLink(simnet.Link{Jitter: 100 * time.Millisecond, Loss: 0.1, Reorder: 0.3, Duplicate: 0.1, Miss: float64(s.A%4) / 10}))
	}
	time.Sleep(s.Then)
}

func (h *history) calm() {
	h.Heal()
	h.check(h.SetLink(simnet.Link{}))
	for _, p := range h.present {
		p.Resume()
	}
	// A link timeout, a redial and the whole ladder, with time to spare.
	time.Sleep(2 * time.Minute)
}

// eventsGiveRoster replays p's events, which must each make sense when they come.
func eventsGiveRoster(p *peer) error {
	replayed := map[identity.ClientID]seen{}
	for _, c := range p.events() {
		if _, known := replayed[c.client]; known == (c.kind == "added") {
			return fmt.Errorf("%v got %q for a client that it had: %t", p, c, known)
		}
		if replayed[c.client] = c.seen; c.kind == "removed" {
			delete(replayed, c.client)
		}
	}
	if roster := p.roster(); !maps.Equal(replayed, roster) {
		return fmt.Errorf("%v: the events give %v, the roster is %v", p, replayed, roster)
	}
	return nil
}

func nothingWentBackwards(p *peer) error {
	latest := map[identity.ClientID]int{}
	for _, c := range p.events() {
		// A client has no path for the moment between joining and its first move.
		if n, err := strconv.Atoi(strings.TrimPrefix(c.path, "/")); err == nil {
			if n < latest[c.client] {
				return fmt.Errorf("%v saw %s go from /%d back to /%d", p, c.client, latest[c.client], n)
			}
			latest[c.client] = n
		}
	}
	return nil
}

func (p *peer) leaders() map[identity.AgentID]identity.ClientID {
	leaders := map[identity.AgentID]identity.ClientID{}
	for _, leader := range p.room.Roster().Agents {
		leaders[leader.Agent] = leader.Client
	}
	return leaders
}

// The same histories are drawn on every run, unless -rapid.seed or
// -rapid.checks asks for others.
func init() {
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": 100} {
		if err := flag.Set(name, strconv.Itoa(value)); err != nil {
			panic(err)
		}
	}
}

func TestAnyHistoryEndsInTheTruth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed, size := rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 16).Draw(t, "size")
		script := rapid.SliceOfN(steps, 1, 40).Draw(t, "script")
		rapid.SyncTest(t, func(t *rapid.T) {
			h := &history{world: &world{reporter: t, Network: must(simnet.New(simnet.Config{Seed: seed, Topology: simnet.Star}))}}
			defer h.Close()
			for range size {
				h.enter(h.add())
			}
			for _, s := range script {
				h.take(s)
			}
			h.calm()

			h.check(agree(h.present...)())
			for _, p := range h.present {
				h.check(eventsGiveRoster(p))
				// One total order makes every observer pick the same leaders.
				if got, want := p.leaders(), h.present[0].leaders(); !maps.Equal(got, want) {
					t.Fatalf("%v has the leaders %v, and the first peer has %v", p, got, want)
				}
			}
			for _, p := range h.all {
				h.check(nothingWentBackwards(p))
			}
		})
	})
}
