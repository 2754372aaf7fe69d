package p2p

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"testing"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

func chat(text string) ephemeral.Batch {
	return ephemeral.Batch{Tag: "chat", Items: []ephemeral.Item{{Payload: []byte(text)}}}
}

// inject has a member publish bytes of its own choosing.
func (m *member) inject(raw []byte) {
	m.w.check(m.room.topic.Publish(m.w.Context(), raw))
	time.Sleep(time.Millisecond)
}

func TestAMemberCannotSpeakAsAnother(t *testing.T) {
	// Each forgery starts from a message that Ana has really sent.
	for name, forge := range map[string]func(mal, ana *author, sent letter) []byte{
		"with her grant": func(mal, _ *author, sent letter) []byte {
			return mal.sign(mal.seal(sent.body, ""), "")
		},
		"by signing her ciphertext as its own": func(mal, _ *author, sent letter) []byte {
			sent.envelope.Device = mal.device
			return mal.sign(sent.envelope, "")
		},
		"by sealing with her key": func(mal, ana *author, sent letter) []byte {
			sent.body.Seq++
			return mal.sign(ana.seal(sent.body, ""), "")
		},
		"with her signature on other text": func(_, ana *author, sent letter) []byte {
			forged := ana.seal(ana.body(sent.body.GetSeq()+1, chat("forged")), "")
			forged.Signature = sent.envelope.GetSignature()
			return must(proto.Marshal(forged))
		},
		"by outdating her with a huge epoch": func(mal, ana *author, sent letter) []byte {
			future := *ana
			future.epoch = 1 << 62
			future.cipher = ana.keys.cipher(ana.device, future.epoch)
			return mal.sign(future.seal(sent.body, ""), "")
		},
		"by broadcasting what she sent it directly": func(mal, ana *author, _ letter) []byte {
			to := deviceKey(mal.device).peerID()
			return ana.sign(ana.seal(ana.body(99, chat("private")), to), to)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				room := w.room(3)
				ana, bo, mal := room[0], room[1], room[2]
				raw, _ := ana.room.envelope(chat("real"))
				ana.inject(raw)
				bo.wantHeard("real")

				mal.inject(forge(mal.room.author, ana.room.author, must(mal.room.keys.unseal(raw, ""))))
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
		raw, _ := ana.room.envelope(chat("once"))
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

func TestADirectMessageCannotBePassedOn(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(3)
		ana, bo, mal := room[0].room.author, room[1], room[2]
		for _, to := range []peer.ID{mal.host.ID(), bo.host.ID()} {
			if w.sendDirect(mal.host, bo, ana.sign(ana.seal(ana.body(7, chat("psst")), to), to)) {
				w.Error("it was acknowledged")
			}
		}
		bo.wantHeard()
	})
}

func (w *world) stream(from host.Host, to *member, id protocol.ID) *wire.Stream {
	w.check(from.Connect(w.Context(), to.self()))
	s := must(from.NewStream(w.Context(), to.host.ID(), id))
	w.Cleanup(func() { _ = s.Reset() })
	return wire.Framed(s)
}

func (w *world) sendDirect(from host.Host, to *member, envelope []byte) (delivered bool) {
	s := w.stream(from, to, directProtocol)
	w.check(s.Send(&wirepb.Direct{Topic: to.room.keys.topic, Envelope: envelope}))
	var ack wirepb.Ack
	w.check(s.Receive(&ack, maxAckBytes))
	return ack.GetDelivered()
}

func TestKnowingTheTopicAloneReadsAndInjectsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(2)
		ana, bo := room[0], room[1]
		topic := ana.room.keys.topic

		id := identity.Guest()
		spy := w.host(id)
		spy.SetStreamHandler(gossipProtocol, func(s network.Stream) {
			w.Error("gossipsub was started with a stranger")
			_ = s.Reset()
		})
		guessed := deriveKeys(ephemeral.Dataset{URI: "test://guess"})
		guessed.topic = topic
		author := newAuthor(guessed, id)

		// Bo's proof is genuine, but made for Bo's own peer id.
		for _, proof := range [][]byte{nil, guessed.proof(spy.ID(), ana.host.ID()), bo.room.keys.proof(bo.host.ID(), ana.host.ID())} {
			link := w.stream(spy, ana, linkProtocol)
			w.check(link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{Topic: topic, Proof: proof, WantPeers: true}}}))
			if answer, _ := io.ReadAll(link); len(answer) > 0 {
				w.Errorf("a false proof was answered with %x", answer)
			}
		}
		w.check(w.stream(spy, ana, gossipProtocol).Send(&pubsubpb.RPC{
			Subscriptions: []*pubsubpb.RPC_SubOpts{{Topicid: &topic, Subscribe: new(true)}},
			Publish:       []*pubsubpb.Message{{Topic: &topic, Data: author.sign(author.seal(author.body(1, chat("boo")), ""), "")}},
		}))
		if to := ana.host.ID(); w.sendDirect(spy, ana, author.sign(author.seal(author.body(2, chat("boo")), to), to)) {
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
		_, _, err := mal.gossip.join(a.room.keys.topic)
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
		for _, id := range []protocol.ID{linkProtocol, directProtocol, gossipProtocol} {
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
		room := w.room(2)
		link := room[0].room.currentLinks()[0]
		must(link.stream.Write([]byte{3, 0xfa, 0x07, 0})) // field 127, empty
		room[0].say("after")
		room[1].wantHeard("after")
		if links := room[0].room.currentLinks(); len(links) != 1 || links[0] != link {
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
		time.Sleep(banTime / 2)
		mal.wantState(ephemeral.Alone)
		ana.say("peace")
		bo.wantHeard("peace")
		time.Sleep(banTime)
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
			raw, _ := mal.room.envelope(chat("flood"))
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
			mal.inject(author.sign(author.seal(author.body(1, chat("sybil")), ""), ""))
		}
		heard := len(ana.heard())
		ana.room.mu.Lock()
		remembered := len(ana.room.senders.all())
		ana.room.mu.Unlock()
		if heard > 1200 || remembered > 100 {
			w.Errorf("%d identities were heard and %d remembered", heard, remembered)
		}
	})
}

func FuzzEnvelope(f *testing.F) {
	keys := deriveKeys(lobby)
	ana := newAuthor(keys, identity.FromSeed([32]byte{1}))
	body := ana.body(1, chat("hello"))
	f.Add(ana.sign(ana.seal(body, ""), ""), must(proto.Marshal(body)))
	f.Add([]byte{}, []byte{0x22, 0xff})
	f.Fuzz(func(t *testing.T, raw, plain []byte) {
		if l, err := keys.unseal(raw, ""); err == nil && keys.verify(l, "") == nil && !proto.Equal(l.body, body) {
			t.Errorf("accepted a body that was never signed: %v", l.body)
		}
		// A member can seal and sign anything at all.
		sealed := &wirepb.Envelope{Device: ana.device, Epoch: ana.epoch, Sealed: ana.cipher.Seal(nil, nil, plain, keys.binding(""))}
		l, err := keys.unseal(ana.sign(sealed, ""), "")
		if err != nil {
			if !errors.Is(err, errMalformed) {
				t.Errorf("got %v, want %v", err, errMalformed)
			}
			return
		}
		if _, err := identity.VerifyGrant(l.body.GetGrant(), ana.device); err == nil && !bytes.Equal(l.body.GetGrant(), ana.grant) {
			t.Errorf("accepted a grant that was never made: %x", l.body.GetGrant())
		}
		if d := l.delivery(ephemeral.Sender{}, false); len(d.Batch.Items) != len(l.body.GetItems()) {
			t.Errorf("%d items became %d", len(l.body.GetItems()), len(d.Batch.Items))
		}
	})
}
