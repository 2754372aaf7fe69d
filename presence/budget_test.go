package presence_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/presence"
)

// A rig is one room whose neighbors, "bo" and "greedy", are played by the test. It
// is that room's transport, and counts what the room spends.
type rig struct {
	*stage
	overlay.Listener
	room *presence.Room

	mu       sync.Mutex
	records  map[string]overlay.Record // by their raw form
	spent    spending
	told     map[identity.ClientID][]*pb.Note
	onVerify func()
}

// spending is what a room has done, with the notes and bytes that went to greedy.
type spending struct{ checks, floods, notes, bytes int }

func onRig(t *testing.T, story func(*rig)) {
	onStage(t, func(s *stage) {
		g := &rig{stage: s, records: map[string]overlay.Record{}, told: map[identity.ClientID][]*pb.Note{}}
		g.room = must(presence.JoinOver(s.open(nil, lobby), presence.Config{}, g))
		for _, neighbor := range []identity.ClientID{"bo", "greedy"} {
			g.Linked(neighbor)
			g.tell(neighbor, &pb.Note{Summary: &pb.Summary{Kind: pb.Summary_ANSWER}})
		}
		for i := range 500 {
			g.Heard(g.record(regular(i), 1, beatWith(`{}`)), "bo")
		}
		g.spending()
		story(g)
	})
}

func regular(i int) identity.ClientID { return identity.ClientID(fmt.Sprint("member ", i)) }

func (g *rig) Listen(l overlay.Listener) (func(), error) {
	g.Listener = l
	return func() {}, nil
}

func (g *rig) Sign(payload []byte, _ bool) overlay.Record { return g.record("self", 1, payload) }
func (g *rig) Farewell(context.Context, overlay.Record)   {}
func (g *rig) Probe()                                     {}

func (*rig) Show(identity.ClientID, bool) {}

func (*rig) Keep(identity.ClientID, bool) {}

func (*rig) Seed() uint64 { return 1 }

func (g *rig) Flood(overlay.Record) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.spent.floods++
}

func (g *rig) Tell(neighbor identity.ClientID, payload []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if neighbor == "greedy" {
		g.spent.notes++
		g.spent.bytes += len(payload)
		return
	}
	note := &pb.Note{}
	check(g, proto.Unmarshal(payload, note))
	g.told[neighbor] = append(g.told[neighbor], note)
}

func (g *rig) Verify(raw []byte) (overlay.Record, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.spent.checks++; g.onVerify != nil {
		g.onVerify()
	}
	if r, ok := g.records[string(raw)]; ok {
		return r, nil
	}
	return overlay.Record{}, errors.New("forged")
}

// record signs in any name, in an envelope of about the real size.
func (g *rig) record(author identity.ClientID, seq uint64, payload []byte) overlay.Record {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := overlay.Record{From: ephemeral.Sender{Agent: "agent", Client: author}, Epoch: 1, Seq: seq, Payload: payload}
	r.Raw = fmt.Appendf(nil, "%200s %d %s", author, seq, payload)
	g.records[string(r.Raw)] = r
	return r
}

func itemOf(client identity.ClientID, seq uint64) *pb.Item {
	return &pb.Item{Client: keyOf(client), Epoch: 1, Seq: seq}
}

func (g *rig) tell(from identity.ClientID, note *pb.Note) {
	g.Told(from, must(proto.Marshal(note)))
	synctest.Wait()
}

// spending returns what the room has spent since it was last called.
func (g *rig) spending() spending {
	synctest.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	spent := g.spent
	g.spent, g.told = spending{}, map[identity.ClientID][]*pb.Note{}
	return spent
}

func (g *rig) toldTo(neighbor identity.ClientID) []*pb.Note {
	synctest.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.told[neighbor])
}

func (g *rig) wantShown(client identity.ClientID) {
	g.Helper()
	synctest.Wait()
	if _, ok := g.room.Roster().Peer(client); !ok {
		g.Fatalf("%s is not in the roster; the drops are %v", client, g.room.Drops())
	}
}

func TestGreedyNeighborSpendsOnlyItsOwnAllowance(t *testing.T) {
	const rounds = 3000 // a millisecond apart
	tells := func(note *pb.Note) func(*rig, int) {
		return func(g *rig, _ int) { g.tell("greedy", note) }
	}
	passesOn := func(copies int, claimed uint64, state string) func(*rig, int) {
		return func(g *rig, _ int) {
			record := &pb.Record{Item: itemOf(regular(0), claimed), Latest: g.record(regular(0), min(claimed, 2), beatWith(state)).Raw}
			g.tell("greedy", &pb.Note{Records: slices.Repeat([]*pb.Record{record}, copies)})
		}
	}
	broadcasts := func(frame *pb.Frame) func(*rig, int) {
		return func(g *rig, round int) {
			g.Heard(g.record("greedy", uint64(round+1), must(proto.Marshal(frame))), "greedy")
			time.Sleep(19 * time.Millisecond)
		}
	}
	ask := &pb.Frame{Kind: &pb.Frame_Ask{Ask: &pb.Ask{}}}
	wantsOld := slices.Repeat([]*pb.Item{{Client: keyOf(regular(0))}}, 20)
	const megabyte = 1 << 20

	for name, tc := range map[string]struct {
		act  func(g *rig, round int)
		most spending // zero means any
		drop string
	}{
		"an old record under a newer clock": {passesOn(20, 9, `{}`), spending{checks: 150}, "invalid-record"},
		"a record with an invalid state":    {passesOn(20, 2, `[]`), spending{checks: 1100}, "record-rate"},
		"forged records": {
			tells(&pb.Note{Records: []*pb.Record{{Item: itemOf("nobody", 1), Latest: make([]byte, 200)}}}),
			spending{checks: 150}, "record-rate",
		},
		"polls":              {tells(&pb.Note{Pulse: &pb.Pulse{Kind: pb.Pulse_POLL}}), spending{notes: 2600}, "note-rate"},
		"complete summaries": {tells(&pb.Note{Summary: &pb.Summary{Kind: pb.Summary_COMPLETE}}), spending{bytes: 2 * megabyte}, "request-rate"},
		"requests":           {tells(&pb.Note{Summary: &pb.Summary{Items: wantsOld}}), spending{bytes: 2 * megabyte}, "request-rate"},
		"links":              {func(g *rig, _ int) { g.Linked("greedy") }, spending{bytes: 2 * megabyte}, "request-rate"},
		"new links": {
			func(g *rig, _ int) { g.Unlinked("greedy"); synctest.Wait(); g.Linked("greedy") },
			spending{bytes: 2 * megabyte}, "request-rate",
		},
		"asks": {broadcasts(ask), spending{floods: 60}, "request-rate"},
		"beats without their state": {
			broadcasts(&pb.Frame{Kind: &pb.Frame_Beat{Beat: &pb.Beat{HeartbeatMs: 5000, Body: &pb.Beat_StateHash{StateHash: 7}}}}),
			spending{floods: 45}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, func(g *rig) {
				for round := range rounds {
					tc.act(g, round)
					time.Sleep(time.Millisecond)
				}
				got, over := g.spending(), func(got, most int) bool { return most > 0 && got > most }
				if over(got.checks, tc.most.checks) || over(got.floods, tc.most.floods) || over(got.notes, tc.most.notes) || over(got.bytes, tc.most.bytes) {
					g.Errorf("the room spent %+v, want at most %+v", got, tc.most)
				}
				if tc.drop != "" && g.room.Drops()[tc.drop] == 0 {
					g.Errorf("the drops are %v, want some for %s", g.room.Drops(), tc.drop)
				}

				cy := g.record("cy", 1, beatWith(`{}`))
				g.tell("bo", &pb.Note{Records: []*pb.Record{{Item: itemOf("cy", 1), Latest: cy.Raw}}, Summary: &pb.Summary{Kind: pb.Summary_COMPLETE}})
				g.wantShown("cy")
				answered := slices.ContainsFunc(g.toldTo("bo"), func(n *pb.Note) bool { return n.GetSummary().GetKind() == pb.Summary_ANSWER })
				wantEqual(g, "bo is answered", answered, true)
			})
		})
	}
}

func TestOneNoteHoldsTheRoomOnlyBriefly(t *testing.T) {
	onRig(t, func(g *rig) {
		var genuine []*pb.Record
		for seq := uint64(2); len(genuine) < 4000; seq++ {
			genuine = append(genuine, &pb.Record{Item: itemOf(regular(0), seq), Latest: g.record(regular(0), seq, beatWith(`{}`)).Raw})
		}
		g.tell("greedy", &pb.Note{Records: genuine})
		if checks := g.spending().checks; checks > 320 {
			g.Errorf("it checked %d signatures for one note, want at most 320", checks)
		}

		emptyItems := bytes.Repeat([]byte{2<<3 | byte(protowire.BytesType), 0}, 500_000)
		g.Told("greedy", protowire.AppendBytes(protowire.AppendTag(nil, 2, protowire.BytesType), emptyItems))
		synctest.Wait()
		wantEqual(g, "drops", g.room.Drops(), map[string]uint64{"record-rate": 1, "malformed": 1})
	})
}

func TestOneNeighborsBacklogNeitherCrowdsOutNorHoldsUpAnother(t *testing.T) {
	onRig(t, func(g *rig) {
		thaw := g.room.Freeze(false)
		forged := &pb.Record{Item: itemOf("nobody", 1), Latest: make([]byte, 60<<10)}
		for _, note := range []*pb.Note{{Records: []*pb.Record{forged}}, {}} {
			payload := must(proto.Marshal(note))
			for range 1000 {
				g.Told("greedy", payload)
			}
		}
		g.Heard(g.record("cy", 1, beatWith(`{}`)), "bo")
		g.tell("bo", &pb.Note{Pulse: &pb.Pulse{Kind: pb.Pulse_POLL}})
		checksFirst := 0
		g.onVerify = func() {
			if len(g.told["bo"]) == 0 {
				checksFirst++
			}
		}
		thaw()
		g.wantShown("cy")
		if checksFirst > 5 || g.room.Drops()["inbox-full"] == 0 {
			g.Errorf("bo waited for %d of the other's notes, and the drops are %v", checksFirst, g.room.Drops())
		}
	})
}

func TestBusyAuthorDoesNotUseUpTheNeighborThatForwardsIt(t *testing.T) {
	onRig(t, func(g *rig) {
		beat := beatWith(`{"via":"` + strings.Repeat("x", 4000) + `"}`)
		for seq := range uint64(20_000) {
			g.Heard(overlay.Record{From: ephemeral.Sender{Agent: "agent", Client: "greedy"}, Epoch: 1, Seq: seq + 1, Payload: beat}, "bo")
		}
		g.Heard(g.record("cy", 1, beatWith(`{}`)), "bo")
		g.wantShown("cy")
		if dropped := g.room.Drops()["broadcast-rate"]; dropped < 18_000 {
			g.Errorf("%d broadcasts were dropped, want at least 18,000", dropped)
		}
	})
}

func TestNeighborThatOffersAndNeverSendsHoldsUpNoRecord(t *testing.T) {
	offer := &pb.Note{Summary: &pb.Summary{Items: []*pb.Item{itemOf("cy", 1)}}}
	for name, stall := range map[string]func(*rig){
		"it says nothing":  func(*rig) { time.Sleep(2 * time.Second) },
		"it sends a blank": func(g *rig) { g.tell("greedy", &pb.Note{Records: []*pb.Record{{Item: itemOf("cy", 0)}}}) },
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, func(g *rig) {
				g.tell("greedy", offer)
				stall(g)
				g.spending()
				g.tell("greedy", offer)
				g.tell("bo", offer)
				wantEqual(g, "requests to bo", len(g.toldTo("bo")), 1)
			})
		})
	}
}
