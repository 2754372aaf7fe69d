package gossip

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"google.golang.org/protobuf/proto"
)

// These tests hold go-libp2p-pubsub to what this package relies on and it does not
// promise. The package's comment has the list.

func TestContractTheInspectorMayEditAnRPC(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, bo := w.neighbor(newKey()), w.neighbor(newKey())
		sent := messages(lobby, "discard", "kept", "unwelcome", "padded")
		// Gossipsub would reject these fields, if it saw the message as it came.
		sent[3].From, sent[3].Seqno, sent[3].Signature = []byte("ana"), []byte("1"), []byte("padding")
		ana.send(&pubsubpb.RPC{Publish: sent})

		got, want := bo.received().GetPublish(), messages(lobby, "kept", "padded")
		if !slices.EqualFunc(got, want, func(a, b *pubsubpb.Message) bool { return proto.Equal(a, b) }) {
			w.Errorf("forwarded %v, want %v", got, want)
		}
		ana.wantMessages()
	})
}

func TestContractOneWriteIsOneRPC(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.neighbor(newKey())
		// A buffered writer would join the small ones, and split the large ones.
		var want []string
		for i := range 300 {
			size := 0
			if i%100 == 50 {
				size = maxMessage - 100
			}
			want = append(want, strconv.Itoa(i)+strings.Repeat(".", size))
			w.check(w.topic.Publish(w.Context(), []byte(want[i])))
		}
		ana.wantMessages(want...)
		if ana.conn.Life().Err() != nil || ana.streamsOpened() != 1 {
			w.Error("a write failed, and took the stream with it")
		}
	})
}

func framed(rpc *pubsubpb.RPC) []byte {
	return append(binary.AppendUvarint(nil, uint64(proto.Size(rpc))), must(proto.Marshal(rpc))...)
}

func TestAWriteThatIsNotOneRPCFails(t *testing.T) {
	one := framed(&pubsubpb.RPC{Publish: messages(lobby, "hello")})
	for name, written := range map[string][]byte{
		"nothing": nil, "only a length": one[:1], "part of one": one[:len(one)-1], "two": slices.Concat(one, one),
	} {
		if _, err := new(stream).Write(written); !errors.Is(err, errNotOneRPC) {
			t.Errorf("%s: got %v, want %v", name, err, errNotOneRPC)
		}
	}
}

// mixed has one of everything, around two messages for the lobby.
func mixed() *pubsubpb.RPC {
	return &pubsubpb.RPC{
		Subscriptions: subscriptions("vault"),
		Publish:       slices.Concat(messages(lobby, "first"), messages("vault", "secret"), messages(lobby, "second")),
		Control:       &pubsubpb.ControlMessage{Graft: []*pubsubpb.ControlGraft{{TopicID: new(lobby)}}},
	}
}

func TestAMixedRPCFromGossipsubLosesOnlyWhatThePeerMayNotHave(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.neighbor(newKey())
		ana.received()
		must((&stream{remote: w.router.remoteOn(ana.conn)}).Write(framed(mixed())))
		if got, want := ana.received(), (&pubsubpb.RPC{Publish: messages(lobby, "first", "second")}); !proto.Equal(got, want) {
			w.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAMixedRPCFromAPeerIsNotDroppedWhole(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, bo := w.neighbor(newKey()), w.neighbor(newKey())
		ana.send(mixed())
		bo.wantMessages("first", "second")
	})
}

func TestContractAConnectionPassesAsAPeer(t *testing.T) {
	inWorld(t, func(w *world) {
		// One peer id on two connections, as after a restart.
		key := newKey()
		before, after := w.neighbor(key), w.neighbor(key)
		aliases := w.router.pubsub.ListPeers(lobby)
		if len(aliases) != 2 {
			w.Fatalf("gossipsub's peers are %q, want one for each connection", aliases)
		}
		for _, alias := range aliases {
			if slices.Contains(w.conns.Host.Peerstore().Peers(), alias) {
				w.Errorf("%q is in the host's peerstore", alias)
			}
		}
		before.send(&pubsubpb.RPC{Publish: messages(lobby, "across")})
		after.wantMessages("across")

		w.check(before.conn.Close())
		time.Sleep(time.Second)
		w.check(w.topic.Publish(w.Context(), []byte("still here")))
		after.wantMessages("still here")
		if peers := w.router.pubsub.ListPeers(lobby); len(peers) != 1 || len(w.router.remotes()) != 1 {
			w.Errorf("gossipsub's peers are %q, and the closed connection should be forgotten", peers)
		}
	})
}

func TestContractOurEventAndNothingElseStartsAPeer(t *testing.T) {
	inWorld(t, func(w *world) {
		// It is connected and identified, speaks the protocol, and has subscribed.
		ana := w.connect(newKey())
		time.Sleep(time.Minute)
		if ana.streamsOpened() != 0 {
			w.Fatal("gossipsub started a peer that was offered nothing")
		}

		// Any other way of starting would have to wait for a timer of gossipsub's.
		ctx, cancel := context.WithTimeout(w.Context(), time.Millisecond)
		defer cancel()
		w.check(w.topic.Offer(ctx, ana.conn))
		defer w.topic.Carry(ana.conn, false)()
		w.check(w.topic.Publish(w.Context(), []byte("at once")))
		want := &pubsubpb.RPC{Subscriptions: subscriptions(lobby), Publish: messages(lobby, "at once")}
		if got := ana.received(); !proto.Equal(got, want) || ana.streamsOpened() != 1 {
			w.Errorf("got %v on %d streams, want %v on one", got, ana.streamsOpened(), want)
		}
	})
}
