package p2p

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const farewellTimeout = time.Second

// Listen implements overlay.Transport.
func (r *room) Listen(listener overlay.Listener) (func(), error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listener != nil {
		return nil, fmt.Errorf("%w: this client is already present in %s", ephemeral.ErrBusy, r.dataset.URI)
	}
	r.listener, r.roster = listener, map[identity.ClientID]bool{}
	for _, l := range r.links {
		listener.Linked(l.client)
	}
	stopped := false
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !stopped {
			r.listener, r.roster, stopped = nil, nil, true
		}
	}, nil
}

// Show implements overlay.Transport.
func (r *room) Show(client identity.ClientID, shown bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.roster, client); shown && r.roster != nil {
		r.roster[client] = true
	}
}

// Seed implements overlay.Transport.
func (r *room) Seed() uint64 { return rand.Uint64() }

// Sign implements overlay.Transport.
func (r *room) Sign(payload []byte, anonymous bool) overlay.Record {
	raw, seq := r.envelope(ephemeral.Batch{Tag: overlay.Tag, Anonymous: anonymous, Items: []ephemeral.Item{{Payload: payload}}})
	from := r.node.Self()
	if anonymous {
		from.Agent = ""
	}
	return overlay.Record{From: from, Epoch: r.author.epoch, Seq: seq, Payload: payload, Raw: raw}
}

// Verify implements overlay.Transport.
func (r *room) Verify(raw []byte) (overlay.Record, error) {
	l, err := r.keys.unseal(raw, "")
	if err != nil {
		return overlay.Record{}, err
	}
	agent, err := r.authenticate(l, "")
	if err != nil {
		return overlay.Record{}, err
	}
	// A record can be old, so it shows that its author is known to the room but
	// not that it is alive. It takes no place in the replay cache.
	device := l.device()
	r.mu.Lock()
	r.book.accounted(device.peerID())
	r.mu.Unlock()
	record, ok := recordOf(l.delivery(ephemeral.Sender{Agent: agent, Client: identity.ClientIDOf(device[:])}, false), raw)
	if !ok {
		return record, errors.New("envelope is not a presence record")
	}
	return record, nil
}

// recordOf reports false unless d is one presence payload and little else: a
// record is kept for as long as its author stays, so it may not be padded.
func recordOf(d ephemeral.Delivery, raw []byte) (overlay.Record, bool) {
	if d.Batch.Tag != overlay.Tag || len(d.Batch.Items) != 1 || len(raw) > len(d.Batch.Items[0].Payload)+envelopeOverhead {
		return overlay.Record{}, false
	}
	return overlay.Record{From: d.From, Epoch: d.Epoch, Seq: d.Seq, Payload: d.Batch.Items[0].Payload, Raw: raw}, true
}

// Flood implements overlay.Transport.
func (r *room) Flood(record overlay.Record) {
	_ = r.publish(record.Raw, record.Seq) // presence repairs what is lost
}

// Tell implements overlay.Transport.
func (r *room) Tell(neighbor identity.ClientID, payload []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.byClient[neighbor]; l != nil {
		l.send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Tell{Tell: payload}})
	}
}

// Farewell implements overlay.Transport.
func (r *room) Farewell(ctx context.Context, record overlay.Record) {
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	r.Flood(record)
	_ = r.awaitConfirmed(ctx, record.Seq) // a lost bye falls back to decay
}
