package p2p

import (
	"context"
	"slices"
	"sync"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/gossip"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// A visitor speaks to an owned room frame by frame, with whatever its ticket holds. It heeds
// no removal, expiry or role, and notes all that it is sent.
type visitor struct {
	w      *world
	id     *identity.Identity
	host   host.Host
	keys   envelope.Keys
	author *envelope.Author
	seat   string
	seq    uint64
	// removals are those that its hello stands for, and refusal what it answers one with.
	removals []admission.Removal
	refusal  *admission.Refusal

	link, gossip *wire.Stream

	mu   sync.Mutex
	seen []string
}

func (w *world) visitor(t Ticket) *visitor {
	v := &visitor{w: w, id: identity.Guest(), keys: envelope.DeriveKeys(t.Dataset)}
	v.host, v.author = w.host(v.id), newAuthor(v.keys, v.id)
	if held, err := v.keys.ReadSeat(t.Dataset.Seat); err == nil {
		v.seat = held.Seat.Seat
		v.author.Sit(held)
	}
	v.host.SetStreamHandler(link.Protocol, func(raw network.Stream) { v.readLink(wire.Framed(raw), raw.Conn().RemotePeer(), true) })
	v.host.SetStreamHandler(gossip.Protocol, v.readGossip)
	v.host.SetStreamHandler(direct.Protocol, v.readDirect)
	return v
}

func (v *visitor) note(what string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.seen = append(v.seen, what)
}

// sent returns what has come within a second, and since the last call.
func (v *visitor) sent() (seen []string) {
	time.Sleep(time.Second)
	v.mu.Lock()
	defer v.mu.Unlock()
	seen, v.seen = v.seen, nil
	return seen
}

func (v *visitor) wantSent(want ...string) {
	v.w.Helper()
	if got := slices.Compact(v.sent()); !slices.Equal(got, want) {
		v.w.Errorf("the visitor was sent %q, want %q", got, want)
	}
}

func (v *visitor) badge(to peer.ID) []byte {
	if v.refusal != nil {
		return v.author.Refusal(string(v.host.ID()), string(to), *v.refusal)
	}
	return v.author.Badge(string(v.host.ID()), string(to), admission.NewRoll(nil, v.removals).Digest())
}

func (v *visitor) hello(to peer.ID, topic string) *wirepb.LinkFrame {
	return &wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{
		Topic: topic, Proof: v.keys.Proof(string(v.host.ID()), string(to)), Epoch: v.author.Epoch(), WantPeers: true, Badge: v.badge(to),
	}}}
}

// isRefusal reports whether a badge from a peer is one.
func (v *visitor) isRefusal(raw []byte, from peer.ID) bool {
	device, _ := wire.DeviceOf(from)
	badge, err := v.keys.OpenBadge(raw, string(from), string(v.host.ID()), device)
	return err == nil && badge.Seat == nil
}

func (v *visitor) readLink(s *wire.Stream, from peer.ID, answers bool) {
	for frame := (&wirepb.LinkFrame{}); s.Receive(frame, 1<<20) == nil; {
		m, hello := frame.ProtoReflect(), frame.GetHello()
		if v.isRefusal(hello.GetBadge(), from) {
			v.note("refusal")
		} else {
			v.note(string(m.WhichOneof(m.Descriptor().Oneofs().Get(0)).Name()))
		}
		if hello != nil && answers {
			_ = s.Send(v.hello(from, hello.GetTopic()))
		}
	}
}

func (v *visitor) readGossip(raw network.Stream) {
	s := wire.Framed(raw)
	for rpc := (&pubsubpb.RPC{}); s.Receive(rpc, 1<<20) == nil; {
		if len(rpc.GetSubscriptions()) > 0 {
			v.note("subscription")
		}
		for _, message := range rpc.GetPublish() {
			if l, err := v.keys.Open(message.GetData(), envelope.Everyone); err == nil && l.Body.GetTag() == "chat" {
				v.note("broadcast " + string(l.Body.GetItems()[0].GetPayload()))
			} else {
				v.note("broadcast")
			}
		}
	}
}

func (v *visitor) readDirect(raw network.Stream) {
	s := wire.Framed(raw)
	for m := (&wirepb.Direct{}); s.Receive(m, 1<<20) == nil; {
		ack := &wirepb.Ack{Delivered: true}
		if len(m.GetEnvelope()) > 0 {
			v.note("direct message")
		} else {
			v.note("badge")
			ack.Badge = v.badge(raw.Conn().RemotePeer())
		}
		_ = s.Send(ack)
	}
	v.note("reset")
}

// dial opens a link and subscribes, whatever the answer.
func (v *visitor) dial(to *member) {
	v.link, v.gossip = v.w.stream(v.host, to, link.Protocol), v.w.stream(v.host, to, gossip.Protocol)
	v.w.check(v.link.Send(v.hello(to.host.ID(), to.room.keys.Topic)))
	v.w.check(v.gossip.Send(subscription(to.room.keys.Topic, true)))
	go v.readLink(v.link, to.host.ID(), false)
	time.Sleep(time.Second)
}

// lure has a member dial the visitor.
func (v *visitor) lure(m *member) {
	m.room.Learn(links.Discovered, peer.AddrInfo{ID: v.host.ID(), Addrs: v.host.Addrs()})
}

func (v *visitor) tellRemovals() {
	removals := &wirepb.Removals{}
	for _, removal := range v.removals {
		removals.Removals = append(removals.Removals, envelope.EncodeRemoval(removal))
	}
	v.w.check(v.link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Removals{Removals: removals}}))
}

func (v *visitor) signed(b ephemeral.Batch) []byte {
	v.seq++
	return v.author.Broadcast(v.seq, b, order.Stamp{})
}

func (v *visitor) beat() []byte { return v.beatWith(`{}`) }

func (v *visitor) beatWith(state string) []byte {
	frame := &pb.Frame{Kind: &pb.Frame_Beat{Beat: &pb.Beat{HeartbeatMs: 5000, Body: &pb.Beat_State{State: []byte(state)}}}}
	return v.signed(ephemeral.Batch{Tag: overlay.Tag, Items: []ephemeral.Item{{Payload: must(proto.Marshal(frame))}}})
}

// flood sends broadcasts, which may be another's. The stream may have been reset.
func (v *visitor) flood(to *member, raws ...[]byte) {
	for _, raw := range raws {
		_ = v.gossip.Send(publication(to.room.keys.Topic, raw))
	}
}

// passOn tells the visitor's neighbor of another's latest record.
func (v *visitor) passOn(of *visitor) {
	latest := of.beat()
	item := &pb.Item{Client: liveness.KeyOf(of.id.Client()), Epoch: of.author.Epoch(), Seq: of.seq}
	note := must(proto.Marshal(&pb.Note{Records: []*pb.Record{{Item: item, Latest: latest}}}))
	v.w.check(v.link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Tell{Tell: note}}))
}

// openDirect opens a direct stream, with or without a badge, and returns how to send on it
// whatever the answer.
func (v *visitor) openDirect(to *member, withBadge bool) (send func(text string) (delivered bool)) {
	s, topic := v.w.stream(v.host, to, direct.Protocol), to.room.keys.Topic
	exchange := func(m *wirepb.Direct) bool {
		var ack wirepb.Ack
		if s.Send(m) != nil || s.Receive(&ack, 1<<10) != nil {
			return false
		}
		if v.isRefusal(ack.GetBadge(), to.host.ID()) {
			v.note("refusal")
		} else if len(ack.GetBadge()) > 0 {
			v.note("badge")
		}
		return ack.GetDelivered()
	}
	if withBadge {
		exchange(&wirepb.Direct{Topic: topic, Badge: v.badge(to.host.ID())})
	}
	return func(text string) bool {
		v.seq++
		return exchange(&wirepb.Direct{Topic: topic, Envelope: addressed(v.author, v.seq, text, to.host.ID())})
	}
}

// sendTo has a member send the visitor a direct message, over a connection that is open.
func (m *member) sendTo(v *visitor) error {
	m.w.check(v.host.Connect(m.w.Context(), m.reach.Self()))
	time.Sleep(100 * time.Millisecond)
	ctx, cancel := context.WithTimeout(m.w.Context(), time.Minute)
	defer cancel()
	_, err := m.channel.Send(ctx, ephemeral.Recipient{Client: v.id.Client()}, []byte("secret"))
	return err
}
