package p2p

import (
	"io"
	"sync"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// A handmade neighbor speaks the protocol frame by frame, as it pleases.
type handmade struct {
	w            *world
	host         host.Host
	to           *member
	link, gossip *wire.Stream

	mu         sync.Mutex
	topics     []string // that it has been told of
	broadcasts int
}

func (w *world) handmade(to *member) *handmade {
	h := &handmade{w: w, host: w.host(identity.Guest()), to: to}
	h.host.SetStreamHandler(gossipProtocol, func(raw network.Stream) {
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
	h.link, h.gossip = h.greet(), w.stream(h.host, to, gossipProtocol)
	w.check(h.gossip.Send(subscription(to.room.keys.topic, true)))
	time.Sleep(time.Second)
	return h
}

// greet opens a link, and discards all that comes on it.
func (h *handmade) greet() *wire.Stream {
	s, keys := h.w.stream(h.host, h.to, linkProtocol), h.to.room.keys
	hello := &wirepb.Hello{Topic: keys.topic, Proof: keys.proof(h.host.ID(), h.to.host.ID()), Epoch: 1}
	h.w.check(s.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: hello}}))
	go func() { _, _ = io.Copy(io.Discard, s) }()
	return s
}

func subscription(topic string, subscribed bool) *pubsubpb.RPC {
	return &pubsubpb.RPC{Subscriptions: []*pubsubpb.RPC_SubOpts{{Topicid: &topic, Subscribe: &subscribed}}}
}

func publication(topic string, data []byte) *pubsubpb.RPC {
	return &pubsubpb.RPC{Publish: []*pubsubpb.Message{{Topic: &topic, Data: data}}}
}
