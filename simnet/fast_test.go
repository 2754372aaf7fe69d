package simnet_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/simnet"
)

// diameter returns the most hops from the first node to another, or -1 if one
// cannot be reached.
func diameter(nodes []*simnet.Node) int {
	graph := map[identity.ClientID][]identity.ClientID{}
	for _, node := range nodes {
		graph[node.Self().Client] = node.Neighbors(lobby.URI)
	}
	queue := []identity.ClientID{nodes[0].Self().Client}
	hops := map[identity.ClientID]int{queue[0]: 0}
	for i := 0; i < len(queue); i++ {
		for _, next := range graph[queue[i]] {
			if _, seen := hops[next]; !seen {
				hops[next], queue = hops[queue[i]]+1, append(queue, next)
			}
		}
	}
	if len(queue) < len(nodes) {
		return -1
	}
	return hops[queue[len(queue)-1]]
}

func TestFastMeshIsBoundedAndShallow(t *testing.T) {
	const size, gap, soon = 200, 300 * time.Millisecond, 20 * time.Second
	for _, c := range []struct {
		topology    simnet.Topology
		gap, settle time.Duration
		hops        int
	}{
		{simnet.Random, 0, soon, 8},
		{simnet.Random, gap, soon, 8},
		{simnet.Star, 0, soon, 8},
		{simnet.Star, gap, soon, 8},
		// Everyone dials all whom it was given. Those left short by the shedding keep
		// their crowded links until the others have had their rest.
		{simnet.Full, 0, soon + links.SurplusRest, 8},
		{simnet.Full, gap, soon + links.SurplusRest, 8},
		// A node links to its neighbors' contacts and then looks no further, so a chain
		// stays long, as it does on the full stack.
		{simnet.Chain, 0, soon, size / 4},
		{simnet.Chain, gap, soon, 12},
	} {
		run(t, string(c.topology)+"/"+c.gap.String(), simnet.Config{Topology: c.topology}, func(w *world) {
			for range size {
				w.open(w.add())
				time.Sleep(c.gap)
			}
			time.Sleep(c.settle)
			for _, node := range w.Nodes() {
				if n := len(node.Neighbors(lobby.URI)); n < links.MinLinks || n > links.RoomyLinks {
					w.Fatalf("%v has %d links, want %d to %d", node, n, links.MinLinks, links.RoomyLinks)
				}
			}
			if hops := diameter(w.Nodes()); hops < 0 || hops > c.hops {
				w.Fatalf("the farthest node is %d hops away, limit %d", hops, c.hops)
			}
		})
	}
}

func TestFastRecordsCannotBeForged(t *testing.T) {
	run(t, "fast", simnet.Config{}, func(w *world) {
		a, b := w.add(), w.add()
		author, reader := overlayOf(w.open(a)), overlayOf(w.open(b))
		record := author.Sign([]byte("here"), false)
		got, err := reader.Verify(record.Raw)
		if err != nil || got.From != a.Self() || string(got.Payload) != "here" {
			w.Fatalf("a true record gave %+v, %v", got, err)
		}
		for i := range record.Raw {
			changed := bytes.Clone(record.Raw)
			changed[i] ^= 1
			if _, err := reader.Verify(changed); err == nil {
				w.Errorf("a record with byte %d changed was accepted", i)
			}
			if _, err := reader.Verify(record.Raw[:i]); err == nil {
				w.Errorf("a record cut to %d bytes was accepted", i)
			}
		}
		elsewhere := must(b.Open(w.Context(), ephemeral.Dataset{URI: "sim://other"}))
		if _, err := overlayOf(elsewhere).Verify(record.Raw); err == nil {
			w.Error("a record was accepted in another dataset")
		}
		if got := must(reader.Verify(author.Sign(nil, true).Raw)); got.From.Agent != "" {
			w.Errorf("an anonymous record names %s", got.From.Agent)
		}
	})
}

func TestFastMissLosesThatShareOfBroadcasts(t *testing.T) {
	run(t, "fast", simnet.Config{Link: simnet.Link{Miss: 0.25}}, func(w *world) {
		a, b := w.talkingPair()
		for range 1000 {
			a.say("x")
			time.Sleep(time.Millisecond) // or they would share one broadcast
		}
		time.Sleep(time.Second)
		if n := len(b.heard()); n < 700 || n > 800 {
			w.Fatalf("%d of 1000 arrived, want about 750", n)
		}
	})
}

func TestFastSeedFixesTheNetwork(t *testing.T) {
	build := func(seed uint64) (graph [][]identity.ClientID) {
		run(t, "fast", simnet.Config{Seed: seed}, func(w *world) {
			for range 30 {
				w.open(w.add())
			}
			time.Sleep(time.Minute)
			for _, node := range w.Nodes() {
				graph = append(graph, node.Neighbors(lobby.URI))
			}
		})
		return graph
	}
	first := build(1)
	if !slices.EqualFunc(first, build(1), slices.Equal) {
		t.Error("one seed gave two networks")
	}
	if slices.EqualFunc(first, build(2), slices.Equal) {
		t.Error("two seeds gave one network")
	}
}

func overlayOf(scope *ephemeral.Scope) overlay.Transport {
	return scope.Transport().(overlay.Transport)
}
