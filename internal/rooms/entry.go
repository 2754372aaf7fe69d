package rooms

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
)

// A Way is what is remembered of how to reach a room's members: multiaddrs, and tokens.
type Way struct{ Members, Relays, RelayTokens []string }

// Open has open enter the room that a ticket leads to. A URI alone leads to the one that is
// remembered, and anything more wins over that. An owned room is remembered from now on,
// unless that would replace something.
func (b *Book) Open(t ticket.Ticket, open func(ephemeral.Dataset, Way) (*ephemeral.Scope, error)) (*ephemeral.Scope, error) {
	d, way, err := b.resolve(t)
	if err != nil {
		return nil, err
	}
	scope, err := open(d, way)
	if err != nil {
		return nil, err
	}
	if k := b.keeperOf(d.URI); k != nil {
		k.opened(t.Addrs)
	}
	return scope, nil
}

func (b *Book) resolve(t ticket.Ticket) (d ephemeral.Dataset, way Way, err error) {
	d = t.Dataset
	if d.URI, err = ephemeral.ParseURI(d.URI); err != nil {
		return d, way, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	kept, err := b.shelf.read(nameOf(d.URI))
	bare := len(d.Secret)+len(d.Owner)+len(d.Seat)+len(t.Addrs)+len(t.Relays) == 0
	switch {
	case err != nil && (bare || d.Owner != ""): // it may be another room, or have removals
		return d, way, err
	case kept != nil && bare:
		d = kept.dataset
		d.Seat = nil
	}
	if kept.is(d) {
		way = Way{Members: slices.Concat(kept.own, addrsOf(kept.members)), Relays: kept.relays, RelayTokens: kept.relayTokens}
	}
	if envelope.DeriveKeys(d).Owned() { // the port refuses a malformed owner
		d.Seat, err = b.seatFor(d, kept)
		return d, way, err
	}
	return d, way, nil
}

// seatFor returns the seat on which to enter an owned room. It needs the lock.
func (b *Book) seatFor(d ephemeral.Dataset, kept *record) ([]byte, error) {
	switch k := b.open[d.URI]; {
	case len(d.Seat) > 0 && !b.owns(d):
		_, _, err := b.seatIn(d)
		return d.Seat, err
	case k != nil && k.dataset.SameRoom(d):
		return k.dataset.Seat, k.live.Roll().Admits(d.URI, b.now())
	case kept.is(d):
		return kept.dataset.Seat, nil
	case b.owns(d):
		return b.ownersSeat(d, b.name), nil
	}
	return nil, fmt.Errorf("%w: %s is an owned room, and this ticket has no seat in it; ask its owner for an invitation", ephemeral.ErrForbidden, d.URI)
}

// SeatIn returns the seat of an owned room that is being attached, and the removals to start
// with. It fails unless the seat is this agent's to take now.
func (b *Book) SeatIn(d ephemeral.Dataset) (envelope.Holding, []admission.Removal, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.seatIn(d)
}

func (b *Book) seatIn(d ephemeral.Dataset) (held envelope.Holding, removals []admission.Removal, err error) {
	if held, err = envelope.DeriveKeys(d).ReadSeat(d.Seat); err != nil {
		return held, nil, fmt.Errorf("%w seat in %s: %w", ephemeral.ErrInvalid, d.URI, err)
	}
	if agent := b.id.Agent(); held.For != "" && held.For != agent {
		return held, nil, fmt.Errorf("%w: the seat %q in %s is for the agent %s alone, and this is %s", ephemeral.ErrForbidden, held.Name, d.URI, held.For, agent)
	}
	kept, err := b.shelf.read(nameOf(d.URI))
	if err != nil {
		return held, nil, err
	}
	if kept.is(d) {
		removals = kept.removals
	}
	return held, removals, admission.NewRoll(held.Seat, removals).Admits(d.URI, b.now())
}

// Remember keeps an open room, in place of another with its URI, or of another seat in it.
func (b *Book) Remember(uri string) error {
	uri, err := ephemeral.ParseURI(uri)
	if err != nil {
		return err
	}
	k := b.keeperOf(uri)
	switch {
	case !b.Lasts():
		return fmt.Errorf("%w: a guest writes nothing, so it takes a profile to remember a room", ephemeral.ErrInvalid)
	case k == nil:
		return fmt.Errorf("dataset %s is %w", uri, ephemeral.ErrClosed)
	}
	return k.keep(true)
}

// Remembered returns what a URI alone would open on the next run, if anything is stored.
func (b *Book) Remembered(uri string) (d ephemeral.Dataset, ok bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r, err := b.shelf.read(nameOf(uri))
	if r == nil {
		return d, false, err
	}
	return r.dataset, true, nil
}

// PageURL returns the address of the page that is remembered for d's room, or "".
func (b *Book) PageURL(d ephemeral.Dataset) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r, _ := b.shelf.read(nameOf(d.URI)); r.is(d) { // opening the room reports a damaged file
		return r.pageURL
	}
	return ""
}

// Remembers reports whether an open room, and the seat in it, outlast this run.
func (b *Book) Remembers(uri string) bool {
	k := b.keeperOf(uri)
	d, ok, _ := b.Remembered(uri)
	return ok && k != nil && b.Lasts() && d.SameRoom(k.dataset) && bytes.Equal(d.Seat, k.dataset.Seat)
}

// Differs tells a user how an open room differs from the one that its URI alone would lead to.
// It is empty if it does not, or nothing is remembered.
func (b *Book) Differs(uri string) string {
	k := b.keeperOf(uri)
	kept, ok, _ := b.Remembered(uri)
	switch {
	case k == nil || !ok:
		return ""
	case !kept.SameRoom(k.dataset):
		return fmt.Sprintf("this %s room is not the %s room that is remembered as %s", kind(k.dataset), kind(kept), uri)
	case !bytes.Equal(kept.Seat, k.dataset.Seat):
		return "this seat is not the one that is remembered in " + uri
	}
	return ""
}

func kind(d ephemeral.Dataset) string { return Kind(len(d.Secret) > 0, d.Owner != "") }

// Kind returns the word for who can enter a room.
func Kind(private, owned bool) string {
	switch {
	case owned:
		return "owned"
	case private:
		return "private"
	}
	return "public"
}

// parseURI takes a ticket too, since people paste one wherever a room goes.
func parseURI(text string) (string, error) {
	t, err := ticket.Parse(text)
	return t.Dataset.URI, err
}
