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
	present []*peer // with a room open, seen or unseen
	absent  []*simnet.Node
	all     []*peer // every peer that ever was, for its events
	changes int
	link    simnet.Link
}

func (h *history) enter(node *simnet.Node) { h.keep(h.join(node)) }

func (h *history) keep(p *peer) {
	h.present, h.all = append(h.present, p), append(h.all, p)
	h.move(p)
}

func (h *history) setLink(link simnet.Link) {
	h.link = link
	h.check(h.SetLink(link))
}

// unheard loses the broadcasts that act causes. A turn to invisible then looks as
// it does in the first release, which says no bye.
func (h *history) unheard(act func()) {
	h.check(h.SetLink(simnet.Link{Miss: 1}))
	act()
	time.Sleep(50 * time.Millisecond)
	h.setLink(h.link)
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

var (
	comingsAndGoings = []string{
		"join", "observer", "leave", "crash", "return", "restart", "invisible", "invisible unheard", "observe", "appear",
		"restart and observe", "restart and close",
	}
	changesAndFaults = []string{"second client", "change", "attend", "pin", "pause", "resume", "partition", "cut", "heal", "bad link"}

	shortWaits = []time.Duration{0, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, 6 * time.Second}
	longWaits  = []time.Duration{14 * time.Second, 31 * time.Second, 70 * time.Second}
)

func steps(actions []string, waits []time.Duration) *rapid.Generator[step] {
	return rapid.Custom(func(t *rapid.T) step {
		return step{
			rapid.SampledFrom(actions).Draw(t, "action"),
			rapid.IntRange(0, 63).Draw(t, "a"), rapid.IntRange(0, 63).Draw(t, "b"),
			rapid.SampledFrom(waits).Draw(t, "then"),
		}
	})
}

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
	case s.Action == "observer":
		h.keep(h.observe(h.add(peers...)))
	case s.Action == "invisible":
		h.check(a.room.SetAvailability(presence.Invisible))
	case s.Action == "invisible unheard":
		h.unheard(func() { h.check(a.room.SetAvailability(presence.Invisible)) })
	case s.Action == "observe":
		a.room.Leave()
	case s.Action == "appear":
		h.check(a.room.SetAvailability(presence.Available))
		h.check(a.room.Enter())
	case s.Action == "restart and observe" && a != first:
		h.present = slices.Delete(h.present, i, i+1)
		h.check(a.Restart())
		h.keep(h.observe(a.Node))
	case s.Action == "restart and close" && a != first:
		depart()
		h.check(a.Restart())
		h.join(a.Node).room.Close()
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
		h.setLink(simnet.Link{Jitter: 100 * time.Millisecond, Loss: 0.1, Reorder: 0.3, Duplicate: 0.1, Miss: float64(s.A%4) / 10})
	}
	time.Sleep(s.Then)
}

func (h *history) calm() {
	h.Heal()
	h.setLink(simnet.Link{})
	for _, p := range h.present {
		p.Resume()
	}
	// A link timeout, a redial and the whole ladder, with time to spare.
	time.Sleep(2 * time.Minute)
}

// rostersAreTheTruth checks that all who have a room show exactly those who are visible.
func (h *history) rostersAreTheTruth() error {
	truth := map[identity.ClientID]seen{}
	for _, p := range h.present {
		if _, visible := p.roster()[p.Self().Client]; visible {
			truth[p.Self().Client] = p.truth()
		}
	}
	for _, observer := range h.present {
		roster := observer.roster()
		for _, node := range h.Nodes() {
			if got, want := roster[node.Self().Client], truth[node.Self().Client]; got != want {
				return fmt.Errorf("%v sees %v as %+v, want %+v", observer, node, got, want)
			}
		}
	}
	return nil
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
		script := rapid.SliceOfN(steps(slices.Concat(comingsAndGoings, changesAndFaults), slices.Concat(shortWaits, longWaits)), 1, 40).Draw(t, "script")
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

			h.check(h.rostersAreTheTruth())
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

// The room has settled, so that all have promised long silences, and the steps come
// quickly, so that watchers go before they have missed anyone.
func TestNoComingsAndGoingsLeaveAGhost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed, size := rapid.Uint64().Draw(t, "seed"), rapid.IntRange(2, 12).Draw(t, "size")
		script := rapid.SliceOfN(steps(comingsAndGoings, shortWaits), size, 3*size).Draw(t, "script")
		rapid.SyncTest(t, func(t *rapid.T) {
			h := &history{world: &world{reporter: t, Network: must(simnet.New(simnet.Config{Seed: seed, Topology: simnet.Star}))}}
			defer h.Close()
			h.keep(h.observe(h.add()))
			for range size {
				h.enter(h.add())
			}
			time.Sleep(30 * time.Second)
			for _, s := range script {
				h.take(s)
			}
			// The ladder, and the 11 s for which a watcher that went may have been counting.
			time.Sleep(71 * time.Second)
			h.check(h.rostersAreTheTruth())
		})
	})
}
