package p2p

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/order"
)

var _ overlay.Transport = (*room)(nil)

// Listen implements overlay.Transport.
func (r *room) Listen(listener overlay.Listener) (func(), error) {
	r.mu.Lock()
	defer r.mu.UnlockAndWait()
	if r.listener != nil {
		return nil, fmt.Errorf("%w: this client is already present in %s", ephemeral.ErrBusy, r.dataset.URI)
	}
	r.listener = listener
	for _, l := range r.links.Neighbors() {
		r.reportLinked(l)
	}
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.UnlockAndWait() // so that the listener hears nothing afterwards
		r.listener = nil
		r.links.ShowNobody()
	}), nil
}

// Show implements overlay.Transport.
func (r *room) Show(client identity.ClientID, shown bool) {
	r.lock()
	defer r.unlock()
	if r.listener != nil {
		r.links.Show(client, shown)
		if r.links.LinkTo(client) != nil {
			r.changed.Raise()
		}
	}
}

// Seed implements overlay.Transport.
func (r *room) Seed() uint64 { return rand.Uint64() }

// Sign implements overlay.Transport.
func (r *room) Sign(payload []byte, anonymous bool) overlay.Record {
	batch := ephemeral.Batch{Tag: overlay.Tag, Anonymous: anonymous, Items: []ephemeral.Item{{Payload: payload}}}
	raw, seq := r.seal(batch, order.Stamp{})
	from := r.node.Self()
	seat := r.Seat()
	if anonymous {
		from.Agent, seat = "", nil
	}
	return overlay.Record{From: from, Seat: seat, Epoch: r.author.Epoch(), Seq: seq, Payload: payload, Raw: raw}
}

// Verify implements overlay.Transport.
func (r *room) Verify(raw []byte) (overlay.Record, error) { return r.keys.OpenRecord(raw) }

// Flood implements overlay.Transport.
func (r *room) Flood(record overlay.Record) {
	_ = r.publish(record.Raw, record.Seq) // presence repairs what is lost
}

// Tell implements overlay.Transport.
func (r *room) Tell(neighbor identity.ClientID, payload []byte) {
	r.lock()
	defer r.unlock()
	r.links.Tell(neighbor, payload)
}

// Keep implements overlay.Transport.
func (r *room) Keep(neighbor identity.ClientID, kept bool) {
	r.lock()
	defer r.unlock()
	r.links.Keep(neighbor, kept)
}

// Probe implements overlay.Transport.
func (r *room) Probe() {
	r.lock()
	r.links.Probe(r.now)
	r.unlock()
}

// Farewell implements overlay.Transport.
func (r *room) Farewell(ctx context.Context, record overlay.Record) {
	ctx, cancel := context.WithTimeout(ctx, links.FarewellTimeout)
	defer cancel()
	r.Flood(record)
	_ = r.awaitConfirmed(ctx, record.Seq) // a lost bye falls back to decay
}
