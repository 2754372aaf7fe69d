package p2p

import (
	"io"
	"sync"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/gossip"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// A handmade neighbor speaks the protocol frame by frame, as it pleases.
type handmade struct {
	w            *world
	host         host.Host
	to           *member
	link, gossip *wire.Stream
	features     links.Features

	mu         sync.Mutex
	topics     []string // that it has been told of
	broadcasts int
	told       links.Features // in the latest hello to it
}

func (w *world) handmade(to *member) *handmade { return w.handmadeWith(to, 0) }

func (w *world) handmadeWith(to *member, features links.Features) *handmade {
	return w.handmadeOn(w.host(identity.Guest()), to, features)
}

func (w *world) handmadeOn(own host.Host, to *member, features links.Features) *handmade {
	h := &handmade{w: w, host: own, to: to, features: features}
	h.host.SetStreamHandler(gossip.Protocol, func(raw network.Stream) {
		s := wire.Framed(raw)
		for rpc := (&pubsubpb.RPC{}); s.Receive(rpc, 1<<20) == nil; {
			h.mu.Lock()
			h.broadcasts += len(rpc.GetPublish())
			for _, sub := range rpc.GetSubscriptions() {
				h.topics = append(h.topics, sub.GetTopicid())
			}
			h.mu.Unlock()
		}
	})
	h.link, h.gossip = h.greet(), w.stream(h.host, to, gossip.Protocol)
	w.check(h.gossip.Send(subscription(to.room.keys.Topic, true)))
	time.Sleep(time.Second)
	return h
}

// greet opens a link, and discards all that comes on it after the hello.
func (h *handmade) greet() *wire.Stream {
	s, keys := h.w.stream(h.host, h.to, link.Protocol), h.to.room.keys
	hello := &wirepb.Hello{Topic: keys.Topic, Proof: keys.Proof(string(h.host.ID()), string(h.to.host.ID())), Epoch: 1, Features: uint64(h.features)}
	h.w.check(s.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: hello}}))
	go func() {
		var answer wirepb.LinkFrame
		if s.Receive(&answer, 1<<20) == nil {
			h.mu.Lock()
			h.told = links.Features(answer.GetHello().GetFeatures())
			h.mu.Unlock()
		}
		_, _ = io.Copy(io.Discard, s)
	}()
	return s
}

func subscription(topic string, subscribed bool) *pubsubpb.RPC {
	return &pubsubpb.RPC{Subscriptions: []*pubsubpb.RPC_SubOpts{{Topicid: &topic, Subscribe: &subscribed}}}
}

func publication(topic string, data []byte) *pubsubpb.RPC {
	return &pubsubpb.RPC{Publish: []*pubsubpb.Message{{Topic: &topic, Data: data}}}
}
