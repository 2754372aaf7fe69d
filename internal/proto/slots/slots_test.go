package slots

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

// A relay is a table and what a driver knows beside it.
type relay struct {
	*testing.T
	*Table
	now    time.Duration
	inRoom map[string]bool
}

func newRelay(t *testing.T, limit int) *relay {
	r := &relay{T: t, inRoom: map[string]bool{}}
	r.Table = NewTable(limit, func(node string) bool { return r.inRoom[node] })
	return r
}

// enter lets time pass after it, so that of two nodes one is the older.
func (r *relay) enter(node, address, wantDisplaced string) *Slot {
	r.Helper()
	slot, displaced, err := r.Take(r.now, node, Origin{Address: address})
	if err != nil || displaced != wantDisplaced {
		r.Fatalf("%s displaces %q with the error %v, want %q and none", node, displaced, err, wantDisplaced)
	}
	r.now += time.Millisecond
	return slot
}

func (r *relay) meet(node, address string) *Slot {
	r.Helper()
	r.inRoom[node] = true
	return r.enter(node, address, "")
}

func (r *relay) wantRefused(address string, want Refusal) {
	r.Helper()
	if _, _, err := r.Take(r.now, "newcomer", Origin{Address: address}); !errors.Is(err, want) {
		r.Fatalf("a node from %s gets %v, want %v", address, err, want)
	}
}

func TestIdleNodesGiveWayOldestFirst(t *testing.T) {
	r := newRelay(t, 3)
	r.meet("ana", "a")
	r.enter("first idler", "b", "")
	r.enter("second idler", "c", "")
	r.wantRefused("d", Refusal{Nodes, 3}) // they may be about to name a room

	r.now += settling
	r.enter("bo", "d", "first idler")
	r.enter("cy", "e", "second idler")
	r.inRoom["bo"], r.inRoom["cy"] = true, true
	r.now += time.Hour
	r.wantRefused("f", Refusal{Nodes, 3})
	r.Free("ana")
	r.enter("di", "f", "")
}

func TestANodeWithACircuitKeepsItsSlot(t *testing.T) {
	r := newRelay(t, 2)
	var circuits Circuits
	c, _ := circuits.Ask(r.enter("ana", "a", ""), r.enter("bo", "a", ""))
	circuits.Next()
	r.now += time.Hour
	r.wantRefused("b", Refusal{Nodes, 2})
	circuits.End(c)
	r.enter("cy", "b", "ana")
}

func TestInventedRoomsHoldOnlyAnAddressesShare(t *testing.T) {
	r := newRelay(t, 5)
	for i := range 5 {
		r.meet(fmt.Sprint("crowd ", i), "crowd")
	}
	r.wantRefused("crowd", Refusal{Nodes, 5})
	r.enter("ana", "office", "crowd 4")
	r.enter("bo", "office", "crowd 3")
	r.wantRefused("office", Refusal{Nodes, 5}) // at 3 to 2 they would take turns
	r.wantRefused("crowd", Refusal{Nodes, 5})
	r.enter("cy", "home", "crowd 2")
}

func TestOneAddressHasALimitUnlessItIsTrusted(t *testing.T) {
	r := newRelay(t, 1000)
	r.enter("idler elsewhere", "home", "")
	r.enter("idler", "office", "")
	for i := range PerAddress - 1 {
		r.meet(fmt.Sprint(i), "office")
	}
	r.now += settling
	r.enter("ana", "office", "idler")
	r.wantRefused("office", Refusal{NodesPerAddress, PerAddress})
	if _, displaced, err := r.Take(r.now, "bo", Origin{Address: "office", Trusted: true}); err != nil || displaced != "" {
		t.Errorf("a trusted node displaces %q with the error %v", displaced, err)
	}
}

func TestACrowdInTheLobbyPushesOutOnlyItsOwn(t *testing.T) {
	var lobby Lobby[string]
	lobby.Add("ana", "home")
	for i := range 3 * LobbySize {
		evicted, full := lobby.Add(fmt.Sprint(i), "crowd")
		if oldest := i - (LobbySize - 1); full != (oldest >= 0) || full && evicted != fmt.Sprint(oldest) {
			t.Fatalf("connection %d evicts %q, with full %t", i, evicted, full)
		}
	}
	if lobby.Len() != LobbySize || !lobby.Remove("ana") || lobby.Remove("ana") {
		t.Errorf("%d wait, want %d with Ana there once", lobby.Len(), LobbySize)
	}
}

func TestTurnsGoFirstToNodesWithFewestCircuits(t *testing.T) {
	var circuits Circuits
	ask := func(a, b *Slot) *Circuit {
		c, err := circuits.Ask(a, b)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	ana, bo := &Slot{}, &Slot{}
	var opening []*Circuit
	for range MaxOpening {
		ask(ana, bo)
		opening = append(opening, circuits.Next())
	}
	older, newer, spare := ask(ana, &Slot{}), ask(&Slot{}, bo), ask(ana, bo)
	for i, want := range []*Circuit{newer, older, spare} {
		if circuits.Next() != nil {
			t.Fatalf("more than %d open at once", MaxOpening)
		}
		if circuits.Opened(opening[i]); circuits.Next() != want {
			t.Fatalf("turn %d went to another", i)
		}
	}
}

func TestANodeHasALimitOnCircuitsAtEitherEnd(t *testing.T) {
	var circuits Circuits
	var last *Circuit
	hub := &Slot{}
	for range MaxCircuits {
		last, _ = circuits.Ask(hub, &Slot{})
	}
	for _, ends := range [][2]*Slot{{hub, {}}, {{}, hub}} {
		if _, err := circuits.Ask(ends[0], ends[1]); !errors.Is(err, Refusal{TooManyCircuits, MaxCircuits}) {
			t.Errorf("one too many gives %v", err)
		}
	}
	circuits.End(last)
	if _, err := circuits.Ask(hub, &Slot{}); err != nil {
		t.Errorf("after one has ended, another gives %v", err)
	}
}

func TestARelaysOwnWordsAreQuotedAndCut(t *testing.T) {
	text := Refusal{Reason: Reason("\x1b[2J" + string(make([]byte, 1000)))}.Error()
	if len(text) > 250 || text[len(text)-1] != '"' {
		t.Errorf("the text is %q", text)
	}
	for _, r := range text {
		if r < ' ' {
			t.Fatalf("%q has a control character", text)
		}
	}
}
