package gossip

import (
	"errors"
	"slices"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/net/conns"
)

const (
	maxTopicBytes = 64
	// subscriptionsPerDataset, times the datasets allowed, bounds those of one peer.
	subscriptionsPerDataset = 4
)

// inspect hands the messages of an RPC to their receivers, and leaves in it those
// that gossipsub should forward. It runs in gossipsub's own loop rather than as
// a validator, whose queue reorders and silently drops: here a busy node slows
// its neighbors' streams instead.
func (r *Router) inspect(alias peer.ID, rpc *pubsub.RPC) error {
	p := r.remoteNamed(alias)
	if p == nil {
		return errors.New("connection is closed")
	}
	// A node sends one message in an RPC, and seldom anything else.
	p.conn.ChargeNoise(max(len(rpc.GetPublish())-1, 0)+len(rpc.GetSubscriptions()), 0)
	if len(rpc.GetPublish()) == 0 || rpc.GetControl() != nil {
		p.conn.ChargeNoise(1, proto.Size(&rpc.RPC))
	}
	changes, err := r.subscribe(p, rpc.GetSubscriptions())
	if err != nil {
		return err
	}
	// There is no mesh to manage, so nothing else is of use.
	rpc.RPC = pubsubpb.RPC{
		Subscriptions: changes,
		Publish:       slices.DeleteFunc(rpc.Publish, func(m *pubsubpb.Message) bool { return !r.receive(p.conn, m) }),
	}
	return nil
}

// subscribe records a peer's subscriptions, and returns those that are changes.
func (r *Router) subscribe(p *remote, subs []*pubsubpb.RPC_SubOpts) (changes []*pubsubpb.RPC_SubOpts, err error) {
	for _, sub := range subs {
		name := sub.GetTopicid()
		changed, count := p.subscribe(name, sub.GetSubscribe())
		if len(name) > maxTopicBytes || count > subscriptionsPerDataset*r.conns.Datasets {
			r.conns.Meter.Drop("subscription-limit")
			p.conn.Abort()
			return nil, errors.New("too many or too long subscriptions")
		}
		if !changed {
			continue
		}
		changes = append(changes, sub)
		if t := r.topic(name); t != nil && sub.GetSubscribe() {
			t.receiver.Subscribed(p.conn)
		}
	}
	return changes, nil
}

// receive hands m to its topic's receiver, and reports whether to forward it.
func (r *Router) receive(c *conns.Conn, m *pubsubpb.Message) bool {
	r.conns.Meter.In.Count(len(m.GetData()))
	verdict := Unwelcome
	if t := r.topic(m.GetTopic()); t != nil {
		verdict = t.receiver.Receive(c, m.GetData())
	}
	switch verdict {
	case Unwelcome:
		r.conns.Meter.Drop("no-link")
		c.ChargeNoise(1, proto.Size(m))
	case Forward:
		// Whatever else the sender put there is unsigned, and goes no further.
		*m = pubsubpb.Message{Data: m.GetData(), Topic: m.Topic}
	}
	return verdict == Forward
}
