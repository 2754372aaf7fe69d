package p2p

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/retained"
	"github.com/presencenode/presence-node/internal/wirepb"
)

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.DecodeString(string(text))
	return err
}

// readVectors reads a file on which peers of every release depend, and which never changes.
func readVectors[T any](name string) (v T) {
	must(0, json.Unmarshal(must(os.ReadFile("testdata/vectors-"+name+".json")), &v))
	return v
}

// baseVectors are the inputs in docs/protocol.md, which the other files continue.
type baseVectors struct {
	URI                           string
	Secret, AgentSeed, DeviceSeed hexBytes
	Epoch                         uint64
	Recipient                     identity.ClientID
}

func (v baseVectors) dataset() ephemeral.Dataset {
	return ephemeral.Dataset{URI: v.URI, Secret: v.Secret}
}

func (v baseVectors) identity() *identity.Identity { return identityOf(v.AgentSeed, v.DeviceSeed) }

func identityOf(agentSeed, deviceSeed []byte) *identity.Identity {
	return identity.FromSeed([32]byte(agentSeed)).WithDevice(ed25519.NewKeyFromSeed(deviceSeed))
}

// callVectors are those of docs/protocol-calls.md.
type callVectors struct {
	CalleeAgentSeed, CalleeDeviceSeed           hexBytes
	MessageBytes                                int
	Hello, HelloAnswer, OwnedHello              hexBytes
	Request, Reply, AgentRequest, Failure       hexBytes
	Message, Ready, Piece, Got, Acknowledgement hexBytes
	StrayRequest, Refusal                       hexBytes
}

func (v callVectors) callee() *identity.Identity {
	return identityOf(v.CalleeAgentSeed, v.CalleeDeviceSeed)
}

func withLength(frame []byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(frame))), frame...)
}

func (w *world) sendFrame(s io.Writer, frame []byte) {
	w.Helper()
	if _, err := s.Write(withLength(frame)); err != nil {
		w.Error(err)
	}
}

func (w *world) wantFrame(s io.Reader, frame []byte) {
	w.Helper()
	want := withLength(frame)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(s, got); err != nil || !bytes.Equal(got, want) {
		w.Errorf("got %x, want %x: %v", got, want, err)
	}
}

func TestACalleeAnswersAsInTheVectors(t *testing.T) {
	base, v := readVectors[baseVectors]("v1"), readVectors[callVectors]("calls")
	inWorld(t, func(w *world) {
		bo := w.open(w.start(Config{Identity: v.callee()}), base.dataset())
		bo.channel.Handle(func(_ context.Context, request ephemeral.Message) ([]byte, error) {
			if string(request.Payload) != "ping" {
				return nil, &ephemeral.RemoteError{Message: "no such page", Code: "missing"}
			}
			return []byte("pong"), nil
		})
		s, large := w.stream(w.host(base.identity()), bo, direct.CallProtocol), make([]byte, v.MessageBytes)
		for _, step := range [][2][]byte{{v.Hello, v.HelloAnswer}, {v.Request, v.Reply}, {v.AgentRequest, v.Failure}, {v.Message, v.Ready}} {
			w.sendFrame(s, step[0])
			w.wantFrame(s, step[1])
		}
		w.sendFrame(s, v.Piece)
		must(s.Write(large))
		w.wantFrame(s, v.Got)
		w.wantFrame(s, v.Acknowledgement)
		w.sendFrame(s, v.StrayRequest)
		w.wantFrame(s, v.Refusal)
		if got := bo.heard(); len(got) != 1 || got[0].Key != "photo" || !bytes.Equal(got[0].Payload, large) || bo.Self().Client != base.Recipient {
			w.Errorf("%s heard %d messages", bo.Self().Client, len(got))
		}
	})
}

func TestACallerAsksAsInTheVectors(t *testing.T) {
	base, v := readVectors[baseVectors]("v1"), readVectors[callVectors]("calls")
	inWorld(t, func(w *world) {
		ana, bo := w.start(Config{Identity: base.identity()}), w.host(v.callee())
		// Only a message on a channel that coalesces has a key.
		chat := must(must(ana.Open(w.Context(), base.dataset())).Channel("chat", ephemeral.ChannelOptions{Coalesce: true}))
		w.open(w.start(Config{}, ana), base.dataset())
		bo.SetStreamHandler(direct.CallProtocol, func(s network.Stream) {
			for _, step := range [][2][]byte{{v.Hello, v.HelloAnswer}, {v.Request, v.Reply}, {v.Message, v.Refusal}} {
				w.wantFrame(s, step[0])
				w.sendFrame(s, step[1])
			}
		})
		w.check(bo.Connect(w.Context(), ana.reach.Self()))
		time.Sleep(time.Second)

		to := ephemeral.Recipient{Client: base.Recipient}
		reply := must(chat.Request(w.Context(), ephemeral.Outgoing{To: to, Payload: []byte("ping")}))
		if string(reply.Payload) != "pong" || reply.From.Agent != v.callee().Agent() {
			w.Errorf("the reply is %q, from %v", reply.Payload, reply.From)
		}
		receipt := must(chat.Post(w.Context(), ephemeral.Outgoing{To: to, Key: "photo", Payload: make([]byte, v.MessageBytes)}))
		if _, err := receipt.Wait(w.Context()); !errors.Is(err, ephemeral.ErrUnreachable) {
			w.Errorf("a message that is not taken gives %v", err)
		}
	})
}

func TestTheHelloOfACallInAnOwnedRoomMatchesTheVectors(t *testing.T) {
	base, want := readVectors[baseVectors]("v1"), readVectors[callVectors]("calls").OwnedHello
	seats := readVectors[struct {
		Owner identity.AgentID
		Badge hexBytes
	}]("seats")
	keys := envelope.DeriveKeys(ephemeral.Dataset{URI: base.URI, Secret: base.Secret, Owner: seats.Owner})
	from, to := must(peer.Decode(string(base.identity().Client()))), must(peer.Decode(string(base.Recipient)))
	hello := &wirepb.CallHello{Topic: keys.Topic, Proof: keys.Proof(string(from), string(to)), Badge: seats.Badge}
	if got := must(proto.Marshal(hello)); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

// retainedVectors are those of docs/protocol-retained.md.
type retainedVectors struct {
	Announcement, Ask, AskEveryone                      hexBytes
	ValueBody, AnnouncementBody, AskBody                hexBytes
	ValueBroadcast, AnnouncementBroadcast, AskBroadcast hexBytes
}

const restingMove = `{"x":1}`

// nextNote runs a machine until it has something to broadcast.
func nextNote(m *retained.Machine[int], now time.Duration) []byte {
	for ; ; now = m.WakeAt() {
		effects := m.Advance(now)
		if notes := slices.Concat(effects.Announcements, effects.Asks); len(notes) > 0 {
			return notes[0].Payload
		}
	}
}

func TestAnnouncementsAndAsksMatchTheVectors(t *testing.T) {
	base, want := readVectors[baseVectors]("v1"), readVectors[retainedVectors]("retained")
	id, keys := base.identity(), envelope.DeriveKeys(base.dataset())
	machine := func() *retained.Machine[int] {
		m := retained.New[int](retained.Config{Self: id.Client(), PayloadBytes: 64 << 10, KeyBytes: 64, HeldBytes: 1 << 20})
		m.SetConnected(0, true)
		return m
	}
	mover, reader, got := machine(), machine(), want
	must(mover.Set(time.Minute, &retained.Holder{Tag: "cursor"}, "mouse", []byte(restingMove)))
	got.Announcement = nextNote(mover, time.Minute)

	// A reader asks everyone first, and then by name an author that has been silent.
	reader.Follow(time.Minute, "cursor")
	got.AskEveryone = nextNote(reader, time.Minute)
	reader.Announced(2*time.Minute, retained.Origin[int]{Client: base.Recipient, Clock: retained.Clock{Epoch: 1, Seq: 1}}, "cursor", got.Announcement)
	got.Ask = nextNote(reader, 2*time.Minute)

	bodyOf := func(raw []byte, seq uint64, b ephemeral.Batch, key string, payload []byte) []byte {
		b.Coalesce, b.Items = true, []ephemeral.Item{{Key: key, Payload: payload}}
		body, l := envelope.NewAuthor(keys, id, nil).Body(seq, b), must(keys.Open(raw, envelope.Everyone))
		if keys.Verify(l, envelope.Everyone) != nil || l.Head().Epoch != base.Epoch || !proto.Equal(l.Body, body) {
			t.Errorf("broadcast %d holds %v, want %v", seq, l.Body, body)
		}
		return must(proto.Marshal(body))
	}
	got.ValueBody = bodyOf(want.ValueBroadcast, 7, ephemeral.Batch{Tag: "cursor", Retained: true}, "mouse", []byte(restingMove))
	got.AnnouncementBody = bodyOf(want.AnnouncementBroadcast, 8, ephemeral.Batch{Tag: retained.AnnounceTag}, "cursor", got.Announcement)
	got.AskBody = bodyOf(want.AskBroadcast, 9, ephemeral.Batch{Tag: retained.AskTag, Anonymous: true}, "cursor", got.Ask)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestTheAnnouncementOfTheVectorsGivesALatecomerTheValue(t *testing.T) {
	base, v := readVectors[baseVectors]("v1"), readVectors[retainedVectors]("retained")
	inWorld(t, func(w *world) {
		bo := w.open(w.start(Config{}), base.dataset())
		bo.sub = must(bo.scope.Channel("cursor", ephemeral.ChannelOptions{Coalesce: true})).Subscribe()
		bo.sub.Recall()
		w.check(w.handmade(bo).gossip.Send(publication(bo.room.keys.Topic, v.AnnouncementBroadcast)))
		if got := bo.heard(); len(got) != 1 || got[0].Key != "mouse" || string(got[0].Payload) != restingMove || got[0].From.Agent != base.identity().Agent() {
			w.Errorf("it heard %+v", got)
		}
	})
}
