package slots

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A history is nodes that come, meet, open circuits and go, in an order that a seed decides.
type history struct {
	*relay
	random   *rand.Rand
	circuits Circuits
	held     map[string]*Slot
	all      []*Slot // also those that were lost
	asked    []*Circuit
	// What the history itself has seen of each circuit.
	hadTurn, opened, ended map[*Circuit]bool
}

func TestEveryHistoryKeepsTheRules(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := &history{
				relay: newRelay(t, 2+int(seed%12)), random: rand.New(rand.NewPCG(seed, 0)), held: map[string]*Slot{},
				hadTurn: map[*Circuit]bool{}, opened: map[*Circuit]bool{}, ended: map[*Circuit]bool{},
			}
			for range 200 {
				h.step()
				h.giveTurns()
			}
			h.wantNothingLeft()
		})
	}
}

func pick[V any](h *history, from []V) V { return from[h.random.IntN(len(from))] }

func (h *history) step() {
	nodes := slices.Sorted(maps.Keys(h.held))
	switch choice := h.random.IntN(12); {
	case choice < 3 || len(nodes) == 0:
		h.arrive()
	case choice == 3:
		h.now += time.Duration(h.random.Int64N(int64(2 * settling)))
	case choice == 4:
		h.inRoom[pick(h, nodes)] = h.random.IntN(4) > 0
	case choice == 5:
		node := pick(h, nodes)
		h.Free(node)
		delete(h.held, node)
	case choice < 10 || len(h.asked) == 0:
		if c, err := h.circuits.Ask(h.held[pick(h, nodes)], h.held[pick(h, nodes)]); err == nil {
			h.asked = append(h.asked, c)
		}
	case choice == 10:
		c := pick(h, h.asked)
		h.circuits.Opened(c)
		h.opened[c] = h.hadTurn[c]
	default:
		c := pick(h, h.asked)
		h.circuits.End(c)
		h.ended[c] = true
	}
}

func (h *history) carries(s *Slot) bool {
	return slices.ContainsFunc(h.asked, func(c *Circuit) bool { return h.hadTurn[c] && !h.ended[c] && slices.Contains(c.ends[:], s) })
}

func (h *history) isIdle(s *Slot) bool {
	return !h.inRoom[s.node] && !h.carries(s) && h.now-s.since >= settling
}

func (h *history) countFrom(address string) (n int) {
	for _, s := range h.held {
		if s.address == address {
			n++
		}
	}
	return n
}

func (h *history) arrive() {
	node, address := fmt.Sprint("node ", len(h.all)), pick(h, []string{"a", "a", "a", "b", "c"})
	full, anyIdle := len(h.held) == h.limit, slices.ContainsFunc(slices.Collect(maps.Values(h.held)), h.isIdle)
	slot, displaced, err := h.Take(h.now, node, Origin{Address: address})
	switch loser := h.held[displaced]; {
	case err != nil && (!full || anyIdle):
		h.Fatalf("%s gets %v, with full %t and an idle node %t", node, err, full, anyIdle)
	case err != nil:
		return
	case full != (loser != nil):
		h.Fatalf("%s displaces %q, with full %t", node, displaced, full)
	case full && !h.isIdle(loser) && (anyIdle || h.carries(loser) || h.countFrom(loser.address) < h.countFrom(address)+2):
		h.Fatalf("%s displaces %s, which was neither idle nor past its address's share", node, displaced)
	}
	delete(h.held, displaced)
	h.held[node], h.all = slot, append(h.all, slot)
}

func (h *history) giveTurns() {
	for c := h.circuits.Next(); c != nil; c = h.circuits.Next() {
		if h.hadTurn[c] || h.ended[c] {
			h.Fatal("a turn went to a circuit that was not waiting")
		}
		h.hadTurn[c] = true
	}
	opening, waiting := 0, 0
	for _, c := range h.asked {
		switch {
		case h.ended[c] || h.opened[c]:
		case h.hadTurn[c]:
			opening++
		default:
			waiting++
		}
	}
	if opening > MaxOpening || waiting > 0 && opening < MaxOpening {
		h.Fatalf("%d circuits are opening, and %d wait", opening, waiting)
	}
}

func (h *history) wantNothingLeft() {
	for _, c := range h.asked {
		h.circuits.End(c)
	}
	for _, s := range h.all {
		if h.Free(s.node); s.asked != 0 || s.circuits != 0 {
			h.Errorf("%s is left as %+v", s.node, s)
		}
	}
	if len(h.slots)+len(h.byAddress)+len(h.circuits.waiting)+h.circuits.opening != 0 {
		h.Errorf("left over: %+v and %+v", h.Table, h.circuits)
	}
}
