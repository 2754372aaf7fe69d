package p2p

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	cryptorand "crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/gossip"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

func chat(text string) ephemeral.Batch {
	return ephemeral.Batch{Tag: "chat", Items: []ephemeral.Item{{Payload: []byte(text)}}}
}

func newAuthor(keys envelope.Keys, id *identity.Identity) *envelope.Author {
	return envelope.NewAuthor(keys, id, cryptorand.Reader)
}

// said returns text as a broadcast.
func said(author *envelope.Author, seq uint64, text string) []byte {
	return author.Broadcast(seq, chat(text), order.Stamp{})
}

// addressed returns text as a direct message.
func addressed(author *envelope.Author, seq uint64, text string, to peer.ID) []byte {
	return author.Sign(author.Seal(author.Body(seq, chat(text)), string(to)), string(to))
}

// sealInLobby seals a broadcast for any device and epoch, as docs/protocol.md says.
func sealInLobby(device string, epoch uint64, body *wirepb.Body) *wirepb.Envelope {
	labelled := func(label string, parts ...string) (joined []byte) {
		for _, part := range append([]string{"presence-node/v1/" + label}, parts...) {
			joined = append(binary.BigEndian.AppendUint32(joined, uint32(len(part))), part...)
		}
		return joined
	}
	info := labelled("seal", device, string(binary.BigEndian.AppendUint64(nil, epoch)))
	key := must(hkdf.Key(sha256.New, labelled("room", lobby.URI, ""), nil, string(info), 32))
	aead := must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
	sealed := aead.Seal(nil, nil, must(proto.Marshal(body)), labelled("binding", envelope.DeriveKeys(lobby).Topic, ""))
	return &wirepb.Envelope{Device: []byte(device), Epoch: epoch, Sealed: sealed}
}

// inject has a member publish bytes of its own choosing.
func (m *member) inject(raw []byte) {
	m.w.check(m.room.topic.Publish(m.w.Context(), raw))
	time.Sleep(time.Millisecond)
}

func TestAMemberCannotSpeakAsAnother(t *testing.T) {
	// Each forgery starts from a message that Ana has really sent.
	const everyone = envelope.Everyone
	for name, forge := range map[string]func(mal, ana *envelope.Author, sent envelope.Letter) []byte{
		"with her grant": func(mal, _ *envelope.Author, sent envelope.Letter) []byte {
			return mal.Sign(mal.Seal(sent.Body, everyone), everyone)
		},
		"by signing her ciphertext as its own": func(mal, _ *envelope.Author, sent envelope.Letter) []byte {
			sent.Envelope.Device = []byte(mal.Device())
			return mal.Sign(sent.Envelope, everyone)
		},
		"by sealing with her key": func(mal, ana *envelope.Author, sent envelope.Letter) []byte {
			sent.Body.Seq++
			return mal.Sign(ana.Seal(sent.Body, everyone), everyone)
		},
		"with her signature on other text": func(_, ana *envelope.Author, sent envelope.Letter) []byte {
			forged := ana.Seal(ana.Body(sent.Body.GetSeq()+1, chat("forged")), everyone)
			forged.Signature = sent.Envelope.GetSignature()
			return envelope.Marshal(forged)
		},
		"by outdating her with a huge epoch": func(mal, ana *envelope.Author, sent envelope.Letter) []byte {
			forged := mal.Sign(sealInLobby(ana.Device(), 1<<62, sent.Body), everyone)
			must(envelope.DeriveKeys(lobby).Open(forged, everyone)) // only its signature is wrong
			return forged
		},
		"by broadcasting what she sent it directly": func(mal, ana *envelope.Author, _ envelope.Letter) []byte {
			return addressed(ana, 99, "private", wire.PeerOfDevice(mal.Device()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				room := w.room(3)
				ana, bo, mal := room[0], room[1], room[2]
				raw, _ := ana.room.seal(chat("real"), order.Stamp{})
				ana.inject(raw)
				bo.wantHeard("real")

				mal.inject(forge(mal.room.author, ana.room.author, must(mal.room.keys.Open(raw, everyone))))
				bo.wantHeard()
				if drops := bo.Stats().Drops; drops["invalid"] != 1 {
					w.Errorf("drops are %v, want one invalid", drops)
				}
				ana.say("still me")
				bo.wantHeard("still me")
			})
		})
	}
}

func TestAReplayIsNeverDelivered(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(3)
		ana, bo, mal := room[0], room[1], room[2]
		raw, _ := ana.room.seal(chat("once"), order.Stamp{})
		ana.inject(raw)
		bo.wantHeard("once")
		w.check(ana.Close())
		time.Sleep(10 * time.Minute)
		before := bo.Stats().Drops["duplicate"]
		mal.inject(raw)
		bo.wantHeard()
		if bo.Stats().Drops["duplicate"] != before+1 {
			w.Error("the replay never arrived")
		}
	})
}

func TestACopyIsDroppedBeforeItIsUnsealed(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		bo, cy := w.handmade(ana), w.handmade(ana)
		topic, author := ana.room.keys.Topic, newAuthor(ana.room.keys, identity.Guest())
		first, second := said(author, 1, "once"), said(author, 2, "unreadable")
		w.check(bo.gossip.Send(publication(topic, first)))
		ana.wantHeard("once")

		// From here on, whatever Ana tries to unseal counts as invalid.
		synctest.Wait()
		ana.room.keys = envelope.DeriveKeys(vault)
		ana.room.keys.Topic = topic
		w.check(cy.gossip.Send(publication(topic, first)))
		w.check(cy.gossip.Send(publication(topic, second)))
		ana.wantHeard()
		if drops := ana.Stats().Drops; drops["duplicate"] != 1 || drops["invalid"] != 1 {
			w.Errorf("drops are %v, want the copy as a duplicate and the other as invalid", drops)
		}
	})
}

func TestADirectMessageCannotBePassedOn(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(3)
		ana, bo, mal := room[0].room.author, room[1], room[2]
		for _, to := range []peer.ID{mal.host.ID(), bo.host.ID()} {
			if w.sendDirect(mal.host, bo, addressed(ana, 7, "psst", to)) {
				w.Error("it was acknowledged")
			}
		}
		bo.wantHeard()
	})
}

func (w *world) stream(from host.Host, to *member, id protocol.ID) *wire.Stream {
	w.check(from.Connect(w.Context(), to.reach.Self()))
	s := must(from.NewStream(w.Context(), to.host.ID(), id))
	w.Cleanup(func() { _ = s.Reset() })
	return wire.Framed(s)
}

func (w *world) sendDirect(from host.Host, to *member, raw []byte) (delivered bool) {
	s := w.stream(from, to, direct.Protocol)
	w.check(s.Send(&wirepb.Direct{Topic: to.room.keys.Topic, Envelope: raw}))
	var ack wirepb.Ack
	w.check(s.Receive(&ack, 64))
	return ack.GetDelivered()
}

func TestKnowingTheTopicAloneReadsAndInjectsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(2)
		ana, bo := room[0], room[1]
		topic := ana.room.keys.Topic

		id := identity.Guest()
		spy := w.host(id)
		spy.SetStreamHandler(gossip.Protocol, func(s network.Stream) {
			w.Error("gossipsub was started with a stranger")
			_ = s.Reset()
		})
		guessed := envelope.DeriveKeys(ephemeral.Dataset{URI: "test://guess"})
		guessed.Topic = topic
		author := newAuthor(guessed, id)

		// Bo's proof is genuine, but made for Bo's own peer id.
		for _, proof := range [][]byte{nil, guessed.Proof(string(spy.ID()), string(ana.host.ID())), bo.room.keys.Proof(string(bo.host.ID()), string(ana.host.ID()))} {
			s := w.stream(spy, ana, link.Protocol)
			w.check(s.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{Topic: topic, Proof: proof, WantPeers: true}}}))
			if answer, _ := io.ReadAll(s); len(answer) > 0 {
				w.Errorf("a false proof was answered with %x", answer)
			}
		}
		w.check(w.stream(spy, ana, gossip.Protocol).Send(&pubsubpb.RPC{
			Subscriptions: []*pubsubpb.RPC_SubOpts{{Topicid: &topic, Subscribe: new(true)}},
			Publish:       []*pubsubpb.Message{{Topic: &topic, Data: said(author, 1, "boo")}},
		}))
		if w.sendDirect(spy, ana, addressed(author, 2, "boo", ana.host.ID())) {
			w.Error("a stranger's direct message was acknowledged")
		}

		bo.say("members only")
		ana.wantHeard("members only")
		bo.wantHeard()
		if drops := ana.Stats().Drops; drops["bad-proof"] != 3 || drops["no-link"] != 1 || drops["invalid"] != 1 || ana.scope.Status().Neighbors != 1 {
			w.Errorf("drops are %v and status is %+v", drops, ana.scope.Status())
		}
	})
}

func TestANeighborInOneDatasetGetsNothingOfAnother(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(3)
		ana, bo, mal := room[0], room[1], room[2]
		private := ephemeral.Dataset{URI: "test://private", Secret: NewSecret()}
		a := w.member(ana.Node, must(ana.Open(w.Context(), private)))
		b := w.member(bo.Node, must(bo.Open(w.Context(), private)))
		_, err := mal.gossip.Join(a.room.keys.Topic, mal.room.author.Device(), mal.room)
		w.check(err)
		time.Sleep(time.Minute)

		before := mal.Stats().BytesIn
		secret := string(bytes.Repeat([]byte("s"), 10_000))
		a.say(secret)
		b.wantHeard(secret)
		if got := mal.Stats().BytesIn - before; got >= 10_000 {
			w.Errorf("the outsider was sent %d bytes", got)
		}
	})
}

func TestBrokenFramesHarmNobody(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(2)
		spy := w.host(identity.Guest())
		for _, id := range []protocol.ID{link.Protocol, direct.Protocol, direct.CallProtocol, gossip.Protocol} {
			for _, frame := range [][]byte{{5, 1}, {0xff, 0xff, 0xff, 0xff, 0x0f}, {3, 0xff, 0xff, 0xff}, {0}} {
				s := w.stream(spy, room[0], id)
				must(s.Write(frame))
				w.check(s.CloseWrite())
				time.Sleep(time.Second)
			}
		}
		room[1].say("unharmed")
		room[0].wantHeard("unharmed")
	})
}

func TestUnknownFrameKindsAreSkipped(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		bo := w.handmade(ana)
		before := ana.currentLinks()[0]
		must(bo.link.Write([]byte{3, 0xfa, 0x07, 0})) // field 127, empty
		w.check(bo.gossip.Send(publication(ana.room.keys.Topic, said(newAuthor(ana.room.keys, identity.Guest()), 1, "after"))))
		ana.wantHeard("after")
		if after := ana.currentLinks(); len(after) != 1 || after[0] != before {
			w.Error("the link did not survive")
		}
	})
}

func TestAMemberThatKeepsSendingGarbageIsRefusedForAWhile(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(3)
		ana, bo, mal := room[0], room[1], room[2]
		for i := range 100 {
			mal.inject([]byte("garbage " + strconv.Itoa(i)))
		}
		time.Sleep(envelope.BanTime / 2)
		mal.wantState(ephemeral.Alone)
		ana.say("peace")
		bo.wantHeard("peace")
		time.Sleep(envelope.BanTime)
		mal.wantState(ephemeral.Connected)
	})
}

func TestAFloodIsThrottledAndStarvesNothingElse(t *testing.T) {
	inWorld(t, func(w *world) {
		const rate = 100
		ana := w.join(w.start(Config{InboundRate: rate}))
		mal := w.join(w.start(Config{}, ana.Node))
		own := must(ana.scope.Channel("$own", ephemeral.ChannelOptions{})).Subscribe()
		time.Sleep(time.Second)
		for range 1000 { // over one second
			raw, _ := mal.room.seal(chat("flood"), order.Stamp{})
			mal.inject(raw)
		}
		w.check(must(mal.scope.Channel("$own", ephemeral.ChannelOptions{})).Publish(w.Context(), nil))
		must(mal.channel.Send(w.Context(), ephemeral.Recipient{Client: ana.Self().Client}, nil))
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		must(own.Next(ctx))
		if n := len(ana.heard()); n < 2*rate || n > 3*rate+5 {
			w.Errorf("%d got through, want the burst of %d and about %d more", n, 2*rate, rate)
		}
	})
}

func TestNewIdentitiesAreBudgetedAndForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{Limits: ephemeral.Limits{Clients: 100}}))
		mal := w.join(w.start(Config{}, ana.Node))
		time.Sleep(time.Second)
		for range 1500 {
			author := newAuthor(mal.room.keys, identity.Guest())
			mal.inject(said(author, 1, "sybil"))
		}
		heard := len(ana.heard())
		ana.room.lock()
		remembered := ana.room.gate.Authors()
		ana.room.unlock()
		if heard > 1200 || remembered > 100 {
			w.Errorf("%d identities were heard and %d remembered", heard, remembered)
		}
	})
}
