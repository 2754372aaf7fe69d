package p2p

import (
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// A connection is congested while more than this waits in gossipsub's queue.
const (
	congestedMessages = 64
	congestedBytes    = 512 << 10
)

// backlog is what gossipsub has queued for one connection and not yet written.
type backlog struct {
	messages, bytes int
	congestedSince  time.Time // zero while it is not
}

func (s *gossipState) queued(rpc *pubsub.RPC, sign int) {
	s.mu.Lock()
	b := &s.backlog
	for _, m := range rpc.GetPublish() {
		b.messages += sign
		b.bytes += sign * len(m.GetData())
	}
	congested := b.messages > congestedMessages || b.bytes > congestedBytes
	cleared := !congested && !b.congestedSince.IsZero()
	if cleared {
		b.congestedSince = time.Time{}
	} else if congested && b.congestedSince.IsZero() {
		b.congestedSince = time.Now()
	}
	s.mu.Unlock()
	if cleared {
		s.update(func() {})
	}
}

// congested returns since when the connection has been, or zero, and a channel
// that is closed when that may have changed.
func (s *gossipState) congested() (time.Time, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog.congestedSince, s.changed
}

// backlogTracer is the only view into gossipsub's send queues, whose overflow it
// does not otherwise report.
type backlogTracer struct{ node *Node }

func (t backlogTracer) SendRPC(rpc *pubsub.RPC, alias peer.ID) { t.queued(rpc, alias, +1) }
func (t backlogTracer) DropRPC(*pubsub.RPC, peer.ID)           { t.node.drop("slow-neighbor") }

func (t backlogTracer) SendRPCCompleted(rpc *pubsub.RPC, alias peer.ID, _ time.Duration) {
	t.queued(rpc, alias, -1)
}

func (t backlogTracer) queued(rpc *pubsub.RPC, alias peer.ID, sign int) {
	if c := t.node.conns.get(alias); c != nil {
		c.gossip.queued(rpc, sign)
	}
}

func (backlogTracer) OnNewOutboundStream(peer.ID, protocol.ID) {}
func (backlogTracer) OnClosedOutboundStream(peer.ID)           {}
func (backlogTracer) Join(string)                              {}
func (backlogTracer) Leave(string)                             {}
func (backlogTracer) Graft(peer.ID, string)                    {}
func (backlogTracer) Prune(peer.ID, string)                    {}
func (backlogTracer) ValidateMessage(*pubsub.Message)          {}
func (backlogTracer) DeliverMessage(*pubsub.Message)           {}
func (backlogTracer) RejectMessage(*pubsub.Message, string)    {}
func (backlogTracer) DuplicateMessage(*pubsub.Message)         {}
func (backlogTracer) ThrottlePeer(peer.ID)                     {}
func (backlogTracer) RecvRPC(*pubsub.RPC)                      {}
func (backlogTracer) UndeliverableMessage(*pubsub.Message)     {}
