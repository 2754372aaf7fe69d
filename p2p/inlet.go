package p2p

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// acceptDirect delivers and acknowledges the messages of one direct stream.
func (n *Node) acceptDirect(ctx context.Context, c *conn, raw network.Stream) {
	s := wire.Framed(raw)
	defer func() { _ = s.Close() }()
	device, ok := deviceOf(c.RemotePeer())
	for first, patience := true, handshakeTimeout; ok; first, patience = false, 2*outletIdle {
		_ = s.SetDeadline(time.Now().Add(patience))
		var m wirepb.Direct
		if s.Receive(&m, n.maxEnvelope()+envelopeOverhead) != nil {
			return
		}
		c.arrivals.Add(1)
		n.counters.in.count(len(m.GetEnvelope()))
		r := n.room(m.GetTopic())
		if r == nil || !r.receiveDirect(&m, c, device, first) {
			// A stranger gets the same answer whether or not the topic is ours.
			c.noise.charge(1, len(m.GetEnvelope()))
			_ = s.Send(&wirepb.Ack{})
			return
		}
		if first {
			defer c.hold()()
		}
		r.mu.Lock()
		pace := r.account(c.RemotePeer()).direct
		r.mu.Unlock()
		ok = s.Send(&wirepb.Ack{Delivered: true, Epoch: r.author.epoch}) == nil && pace.Wait(ctx) == nil
	}
}

// receiveDirect reports whether a message from the peer of c, whose key is
// device, has been delivered.
func (r *room) receiveDirect(m *wirepb.Direct, c *conn, device deviceKey, first bool) bool {
	self := r.node.host.ID()
	var agent identity.AgentID
	l, err := r.keys.unseal(m.GetEnvelope(), self)
	switch {
	case err != nil:
	case l.device() != device:
		err = errSignature
	case first:
		agent, err = r.authenticate(l, self)
	default:
		agent, err = r.agentOf(l)
	}
	if err != nil || agent == "" {
		r.node.drop("invalid")
		return false
	}
	c.sawEpoch(l.envelope.GetEpoch())

	r.mu.Lock()
	defer r.mu.Unlock()
	s, from := r.attribute(l, agent)
	d := l.delivery(from, true)
	switch {
	case d.Epoch < s.directEpoch || d.Epoch == s.directEpoch && d.Seq <= s.directSeq:
		r.node.drop("duplicate")
		return d.Epoch == s.directEpoch && d.Seq == s.directSeq
	case d.Batch.Tag == findTag:
		if find, ok := r.parseFind(d); ok {
			r.takeAnswer(s, d.From, find)
		}
	case m.GetToAgent() && !r.inbox.Answers(d.Batch.Tag), !r.inbox.Deliver(d):
		return false
	}
	s.directEpoch, s.directSeq = d.Epoch, d.Seq
	return true
}
