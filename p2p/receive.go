package p2p

import (
	"bytes"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
)

// banTime is how long a peer that kept sending invalid envelopes is refused.
const banTime = time.Minute

// receive checks and delivers one broadcast, and reports whether to forward it.
// The cheap checks come first: most copies are duplicates, and need no signature
// check. Nothing is recorded until that check has passed.
func (r *room) receive(raw []byte, via *conn) bool {
	l, err := r.keys.unseal(raw, "")
	if err != nil {
		r.strike(via, err)
		return false
	}
	if !r.admit(l, via) {
		return false
	}
	agent, err := r.authenticate(l, "")
	if err != nil {
		r.strike(via, err)
		return false
	}

	r.mu.Lock()
	s, from := r.attribute(l, agent)
	d := l.delivery(from, false)
	if d.Epoch > s.window.epoch {
		r.node.conns.restarted(s.id, d.Epoch)
	}
	s.window.mark(d.Epoch, d.Seq)
	s.allowance(d.Batch.Tag).Allow()
	r.book.heard(s.id)
	if link := r.links[s.id]; link != nil {
		r.answerPings(link)
	}
	if d.Batch.Tag == overlay.Tag && r.listener != nil {
		r.hear(d, raw, via)
	}
	r.mu.Unlock()

	if d.Batch.Tag == findTag {
		r.handleFind(s.id, d)
	} else {
		r.inbox.Deliver(d)
	}
	return true
}

// admit reports whether l is worth a signature check.
func (r *room) admit(l letter, via *conn) bool {
	if bytes.Equal(l.envelope.GetDevice(), r.author.device) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s, known := r.senders.peek(l.device())
	switch {
	case r.isBanned(via.RemotePeer()):
		r.node.drop("banned")
	case !known && !via.newcomers.Allow():
		r.node.drop("new-client-rate")
	case known && !s.window.fresh(l.envelope.GetEpoch(), l.body.GetSeq()):
		r.node.drop("duplicate")
	case known && s.allowance(l.body.GetTag()).Tokens() < 1:
		r.node.drop("rate")
	default:
		return true
	}
	return false
}

// hear passes a presence broadcast to the listener. It needs r.mu.
func (r *room) hear(d ephemeral.Delivery, raw []byte, via *conn) {
	var hop identity.ClientID
	if l := r.links[via.RemotePeer()]; l != nil {
		hop = l.client
	} else {
		hop = identity.ClientID(via.RemotePeer().String())
	}
	if record, ok := recordOf(d, raw); ok {
		r.listener.Heard(record, hop)
	}
}

// strike scores an invalid envelope against the connection that brought it.
// Members check before they forward, so an honest one brings none.
func (r *room) strike(via *conn, cause error) {
	r.node.drop("invalid")
	if via.strikes.Allow() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if id := via.RemotePeer(); !r.isBanned(id) {
		r.node.log.Warn("refusing a peer that keeps sending invalid envelopes", "peer", id, "for", banTime, "err", cause.Error())
		r.banned.Add(id, time.Now().Add(banTime))
	}
	via.abort()
}

// isBanned needs r.mu.
func (r *room) isBanned(id peer.ID) bool {
	until, ok := r.banned.Peek(id)
	return ok && time.Now().Before(until)
}
