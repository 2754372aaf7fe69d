package p2p

import (
	"bytes"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
)

// receive checks and delivers one broadcast, at the cost of the neighbor via, and
// reports whether to forward it. The cheap checks come first: most copies are
// duplicates, and need no signature check. Nothing is recorded until that check
// has passed.
func (r *room) receive(raw []byte, via peer.ID, payer *account) bool {
	l, err := r.keys.unseal(raw, "")
	if err != nil {
		r.strike(via, payer, err)
		return false
	}
	if !r.admit(l, payer) {
		return false
	}
	agent, err := r.authenticate(l, "")
	if err != nil {
		r.strike(via, payer, err)
		return false
	}
	open := r.inbox.IsOpen(l.body.GetTag())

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
	if !open && !d.Batch.Coalesce && !isReserved(d.Batch.Tag) {
		s.skippedAt = time.Now()
	}
	since := r.listeningSince(s)
	r.mu.Unlock()

	switch {
	case d.Batch.Tag == findTag:
		r.handleFind(s, d)
	case d.Batch.Coalesce:
		r.inbox.Deliver(d)
	case !open:
		r.ordering.forget(d)
	case !r.ordering.add(d, l.stamp(), since):
		r.node.drop("late")
	}
	return true
}

// listeningSince returns the time from which all that s has broadcast on the open
// tags should arrive. It needs r.mu.
func (r *room) listeningSince(s *sender) time.Time {
	switch {
	case len(r.links) == 0:
		return time.Now()
	case s.skippedAt.After(r.linkedAt):
		return s.skippedAt
	default:
		return r.linkedAt
	}
}

// admit reports whether l is worth a signature check.
func (r *room) admit(l letter, payer *account) bool {
	if bytes.Equal(l.envelope.GetDevice(), r.author.device) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s, known := r.senders.peek(l.device())
	switch {
	case !known && !payer.newcomers.Allow():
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
func (r *room) hear(d ephemeral.Delivery, raw []byte, via peer.ID) {
	var hop identity.ClientID
	if l := r.links[via]; l != nil {
		hop = l.client
	} else {
		hop = identity.ClientID(via.String())
	}
	if record, ok := recordOf(d, raw); ok {
		r.listener.Heard(record, hop)
	}
}
