package p2p

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"google.golang.org/protobuf/proto"
)

const (
	// gossipProtocol is gossipsub 1.1 under a name of our own, so that a host can
	// run another gossipsub beside it.
	gossipProtocol protocol.ID = "/presence-node/meshsub/1.1.0"
	// gossipQueue is how many messages gossipsub holds for one connection. They
	// move on to the lanes of outbound.go without waiting for the network.
	gossipQueue = 1024
	// envelopeOverhead covers everything in a message but its payload, tag and key.
	envelopeOverhead = 1024
	maxTopicBytes    = 64
)

// gossip runs one gossipsub for all of a node's datasets.
//
// Every neighbor is an explicit ("direct") gossipsub peer and there is no other
// mesh. The links already are a small random graph, and forwarding on all of
// them leaves no graft to wait for, no backoff after a rejoin and no hub that
// prunes its leaves.
type gossip struct {
	node   *Node
	pubsub *pubsub.PubSub
	// announce tells gossipsub of a new peer.
	announce event.Emitter
	cancel   context.CancelFunc
}

func newGossip(n *Node) (*gossip, error) {
	bus := eventbus.NewBus()
	announce, err := bus.Emitter(new(event.EvtPeerProtocolsUpdated))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	g := &gossip{node: n, announce: announce, cancel: cancel}

	params := pubsub.DefaultGossipSubParams()
	params.D, params.Dlo, params.Dhi, params.Dout, params.Dscore, params.Dlazy, params.GossipFactor = 0, 0, 0, 0, 0, 0, 0
	params.HistoryLength, params.HistoryGossip = 1, 0
	params.Connectors = 1
	params.SlowHeartbeatWarning = 0

	// Given a router, gossipsub leaves out its tagging of connections.
	h := &gossipHost{Host: n.host, node: n, bus: bus}
	g.pubsub, err = pubsub.NewGossipSubWithRouter(ctx, h, pubsub.DefaultGossipSubRouter(h),
		pubsub.WithLogger(n.log),
		pubsub.WithGossipSubParams(params),
		pubsub.WithGossipSubProtocols([]protocol.ID{gossipProtocol}, func(f pubsub.GossipSubFeature, _ protocol.ID) bool {
			return f == pubsub.GossipSubFeatureMesh
		}),
		pubsub.WithPeerFilter(func(peer.ID, string) bool { return false }), // nobody may graft
		// Envelopes carry their own signature, so that they can be passed on
		// outside gossipsub too.
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		pubsub.WithMessageIdFn(func(m *pubsubpb.Message) string {
			digest := sha256.Sum256(m.GetData())
			return string(digest[:16])
		}),
		pubsub.WithSeenMessagesTTL(30*time.Second), // replay windows do the rest
		pubsub.WithMaxMessageSize(n.maxEnvelope()+envelopeOverhead),
		pubsub.WithPeerOutboundQueueSize(gossipQueue),
		pubsub.WithValidateWorkers(1),
		pubsub.WithAppSpecificRpcInspector(g.inspect),
	)
	if err != nil {
		cancel()
		return nil, errors.Join(err, announce.Close())
	}
	return g, nil
}

func (n *Node) maxEnvelope() int {
	return n.limits.PayloadBytes + 2*n.limits.TagBytes + envelopeOverhead
}

func (g *gossip) close() {
	g.node.host.RemoveStreamHandler(gossipProtocol)
	g.cancel()
	_ = g.announce.Close()
}

// join subscribes to a topic. Its messages reach the room through inspect.
func (g *gossip) join(name string) (*pubsub.Topic, func(), error) {
	topic, err := g.pubsub.Join(name)
	if err != nil {
		return nil, nil, err
	}
	cancel, err := topic.Relay()
	if err != nil {
		return nil, nil, errors.Join(err, topic.Close())
	}
	return topic, cancel, nil
}

// inspect validates and delivers the messages of an RPC, and leaves in it those
// that gossipsub should forward. It runs in gossipsub's own loop rather than as
// a validator, whose queue reorders and silently drops: here a busy node slows
// its neighbors' streams instead.
func (g *gossip) inspect(alias peer.ID, rpc *pubsub.RPC) error {
	c := g.node.conns.get(alias)
	if c == nil {
		return errors.New("connection is closed")
	}
	// A node sends one message in an RPC, and seldom anything else.
	c.noise.charge(max(len(rpc.GetPublish())-1, 0)+len(rpc.GetSubscriptions()), 0)
	if len(rpc.GetPublish()) == 0 || rpc.GetControl() != nil {
		c.noise.charge(1, proto.Size(&rpc.RPC))
	}
	changes, err := g.subscribe(c, rpc.GetSubscriptions())
	if err != nil {
		return err
	}
	// There is no mesh to manage, so nothing else is of use.
	rpc.RPC = pubsubpb.RPC{
		Subscriptions: changes,
		Publish:       slices.DeleteFunc(rpc.Publish, func(m *pubsubpb.Message) bool { return !g.receive(c, m) }),
	}
	return nil
}

// subscribe records a peer's subscriptions, and returns those that are changes.
func (g *gossip) subscribe(c *conn, subs []*pubsubpb.RPC_SubOpts) (changes []*pubsubpb.RPC_SubOpts, err error) {
	for _, sub := range subs {
		topic := sub.GetTopicid()
		changed, count := c.gossip.subscribe(topic, sub.GetSubscribe())
		if len(topic) > maxTopicBytes || count > 4*g.node.limits.Datasets {
			g.node.drop("subscription-limit")
			c.abort()
			return nil, errors.New("too many or too long subscriptions")
		}
		if !changed {
			continue
		}
		changes = append(changes, sub)
		if r := g.node.room(topic); r != nil && sub.GetSubscribe() {
			r.resubscribed(c)
		}
	}
	return changes, nil
}

// receive hands m to its room, and reports whether to forward it. From a peer with
// no link there it is not even opened, just as if the room were not.
func (g *gossip) receive(c *conn, m *pubsubpb.Message) bool {
	g.node.counters.in.count(len(m.GetData()))
	var payer *account
	r := g.node.room(m.GetTopic())
	if r != nil {
		payer = r.welcomed(c.RemotePeer())
	}
	if payer == nil {
		g.node.drop("no-link")
		c.noise.charge(1, proto.Size(m))
		return false
	}
	if !r.receive(m.GetData(), c.RemotePeer(), payer) {
		return false
	}
	// Whatever else the sender put there is unsigned, and goes no further.
	*m = pubsubpb.Message{Data: m.GetData(), Topic: m.Topic}
	return true
}

// await starts gossipsub on c if need be, and returns once a message published
// on topic would be sent there.
func (g *gossip) await(ctx context.Context, c *conn, topic string) error {
	c.gossip.announce(topic, true)
	if c.gossip.start() {
		err := errors.Join(
			g.pubsub.AddDirectPeer(peer.AddrInfo{ID: c.alias}),
			g.announce.Emit(event.EvtPeerProtocolsUpdated{Peer: c.alias, Added: []protocol.ID{gossipProtocol}}))
		if c.life.Err() != nil {
			g.forget(c)
		}
		if err != nil {
			return err
		}
	}
	for {
		ready, changed := c.gossip.ready(topic)
		if ready {
			return nil
		}
		select {
		case <-changed:
		case <-c.life.Done():
			return errors.New("the connection ended")
		case <-ctx.Done():
			return errors.New("the peer did not subscribe to the topic")
		}
	}
}

func (g *gossip) forget(c *conn) {
	_ = g.pubsub.RemoveDirectPeer(c.alias) // fails only once gossipsub has stopped
}
