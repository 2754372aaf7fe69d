package p2p

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

func TestLeafBeyondTheLimitIsToldItAfterTheHello(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		for range links.MaxLeaves {
			w.handmadeWith(ana, links.Leaf)
		}
		late, keys := w.host(identity.Guest()), ana.room.keys
		s := w.stream(late, ana, link.Protocol)
		hello := &wirepb.Hello{Topic: keys.Topic, Proof: keys.Proof(string(late.ID()), string(ana.host.ID())), Epoch: 1, Features: uint64(links.Leaf)}
		w.check(s.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: hello}}))
		var answer, peers, last wirepb.LinkFrame
		for _, frame := range []*wirepb.LinkFrame{&answer, &peers, &last} {
			w.check(s.Receive(frame, 1<<20))
		}
		if g := last.GetGoodbye(); answer.GetHello() == nil || g.GetReason() != wirepb.Goodbye_FULL || g.GetLimit() != links.MaxLeaves {
			w.Errorf("it was sent %v and at last %v", &answer, &last)
		}
		if named := len(peers.GetPeers().GetPeers()); named != 1 {
			w.Errorf("it was told of %d peers, want only the node", named)
		}
		if got := ana.scope.Status().Neighbors; got != links.MaxLeaves {
			w.Errorf("the node has %d neighbors", got)
		}
	})
}

func TestLeafThatARelayListsIsOfferedOneLink(t *testing.T) {
	inWorld(t, func(w *world) {
		relay, tab := w.relay(), w.host(identity.Guest())
		var offers atomic.Int32
		tab.SetStreamHandler(link.Protocol, func(s network.Stream) {
			offers.Add(1)
			_ = s.Reset()
		})
		w.check(tab.Connect(w.Context(), addrsOf(relay)))
		s := wire.Framed(must(tab.NewStream(w.Context(), relay.ID(), "/presence-node/meet/1")))
		w.check(s.Send(&wirepb.Meet{Token: envelope.DeriveKeys(lobby).Token, Addrs: wire.EncodeAddrs(tab.Addrs()), Leaf: true}))
		w.check(s.Receive(&wirepb.RelayAnswer{}, 1<<20))

		w.join(w.start(Config{Relays: wire.Strings(addrsOf(relay))}))
		time.Sleep(time.Minute)
		if got := offers.Load(); got != 1 {
			w.Errorf("it was offered %d links", got)
		}
	})
}

func TestLeafThatAsksForAMemberIsNotOfferedALink(t *testing.T) {
	for _, leaf := range []bool{false, true} {
		inWorld(t, func(w *world) {
			ana, id := w.join(w.start(Config{})), identity.Guest()
			bo, asker := w.handmade(ana), w.host(id)
			var offered atomic.Bool
			asker.SetStreamHandler(link.Protocol, func(s network.Stream) {
				offered.Store(true)
				_ = s.Close()
			})
			find := &wirepb.Find{Id: 1, Agent: string(ana.Self().Agent), Tag: "chat", Direct: true, Addrs: wire.EncodeAddrs(asker.Addrs()), Leaf: leaf}
			question := newAuthor(ana.room.keys, id).Broadcast(1, direct.FindBatch(find, true), order.Stamp{})
			w.check(bo.gossip.Send(publication(ana.room.keys.Topic, question)))
			time.Sleep(time.Second)
			if !slices.Contains(asker.Network().Peers(), ana.host.ID()) || offered.Load() == leaf {
				w.Errorf("an asker that is a leaf (%t) is connected to %v, and was offered a link: %t", leaf, asker.Network().Peers(), offered.Load())
			}
		})
	}
}
