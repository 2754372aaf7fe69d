package presence_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/presence"
)

// vectors is testdata/vectors-v1.json. Released peers send these bytes, so the
// file must never be changed to suit the code.
type vectors struct {
	Keys   map[identity.ClientID]string
	Digest string
	States []struct {
		Name, State, Hash string
		Shown             map[string]any
	}
	Frames, Notes []messageVector
}

type messageVector struct {
	Name, Hex string
	Message   json.RawMessage
}

func readVectors(t testing.TB) (v vectors) {
	check(t, json.Unmarshal(must(os.ReadFile("testdata/vectors-v1.json")), &v))
	return v
}

func (v vectors) frame(name string) []byte {
	for _, frame := range v.Frames {
		if frame.Name == name {
			return must(hex.DecodeString(frame.Hex))
		}
	}
	panic("no vector named " + name)
}

func TestVectorsDecode(t *testing.T) {
	v := readVectors(t)
	for kind, list := range map[proto.Message][]messageVector{&pb.Frame{}: v.Frames, &pb.Note{}: v.Notes} {
		for _, vector := range list {
			got, want := proto.Clone(kind), proto.Clone(kind)
			check(t, proto.Unmarshal(must(hex.DecodeString(vector.Hex)), got))
			check(t, protojson.Unmarshal(vector.Message, want))
			if !proto.Equal(got, want) {
				t.Errorf("%s decodes to %v, want %v", vector.Name, got, want)
			}
		}
	}
}

func TestVectorsOfStatesShowAsListed(t *testing.T) {
	for _, vector := range readVectors(t).States {
		onStage(t, func(s *stage) {
			wantEqual(s, vector.Name+": hash", fmt.Sprintf("%016x", hashOf(vector.State)), vector.Hash)
			ana, w := s.join(presence.Config{}), s.wire()
			w.write(beatWith(vector.State))
			var shown map[string]any
			if p := ana.sees(w.id); p.Client != "" {
				check(s, json.Unmarshal(must(json.Marshal(p)), &shown))
				for _, derived := range []string{"agentId", "clientId", "self", "liveness", "tone"} {
					delete(shown, derived)
				}
			}
			wantEqual(s, vector.Name, shown, vector.Shown)
		})
	}
}

func TestVectorsAreWhatAPlainClientSends(t *testing.T) {
	v := readVectors(t)
	onStage(t, func(s *stage) {
		w := s.wire()
		ana := s.join(presence.Config{})
		time.Sleep(5 * time.Second)
		ana.Close()
		var sent [][]byte
		for _, m := range w.read() {
			sent = append(sent, m.Payload)
		}
		wantEqual(s, "frames", sent, [][]byte{v.frame("beat with state"), v.frame("ask everyone"), v.frame("beat with hash"), v.frame("bye")})
	})
}

type unsigned struct{ overlay.Transport }

func (unsigned) Sign(payload []byte, _ bool) overlay.Record { return overlay.Record{Payload: payload} }

func TestVectorsOfKeysAndDigestAreWhatAWatchedClientSends(t *testing.T) {
	v := readVectors(t)
	var ids []identity.ClientID
	for id := range v.Keys {
		ids = append(ids, id)
	}
	m := liveness.New(liveness.Config[int]{
		Self: ids[0], Clients: 1, Neighbors: true, Notary: unsigned{},
		Timings: liveness.Timings{Heartbeat: 5e9, IdleAfter: 15e9, StaleAfter: 30e9, OfflineAfter: 60e9, EvictAfter: 60e9},
		Decode:  func([]byte) (int, error) { return 0, nil },
	})
	m.Publish(0, []byte(v.States[0].State))
	m.Linked(0, ids[1])
	m.Advance(0)
	beat := overlay.Record{Seq: 1, Payload: v.frame("beat with state")}
	beat.From.Agent, beat.From.Client = "someone", ids[1]
	m.Heard(0, beat, ids[1])
	m.Told(0, ids[1], must(proto.Marshal(&pb.Note{Pulse: &pb.Pulse{Kind: pb.Pulse_POLL}})))
	m.Told(0, ids[1], must(proto.Marshal(&pb.Note{Summary: &pb.Summary{Kind: pb.Summary_COMPLETE}})))

	var answers pb.Note
	for _, tell := range m.Advance(0).Tells {
		check(t, proto.UnmarshalOptions{Merge: true}.Unmarshal(tell.Payload, &answers))
	}
	wantEqual(t, "digest", fmt.Sprintf("%016x", answers.GetPulse().GetDigest()), v.Digest)
	got := map[string]bool{}
	for _, item := range answers.GetSummary().GetItems() {
		got[fmt.Sprintf("%016x", item.GetClient())] = true
	}
	wantEqual(t, "keys", got, map[string]bool{v.Keys[ids[0]]: true, v.Keys[ids[1]]: true})
}
