package rooms

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/relaytoken"
)

const (
	secretBytes = 32
	// maxURIBytes is the longest URI that a node opens unless its limits are raised.
	maxURIBytes = 2048
	// maxIssued is how many seats are listed. Past it, the oldest that has ended gives way.
	maxIssued = 16384
	// confirmWithin is how long a removal waits for another node to acknowledge it.
	confirmWithin = 5 * time.Second
)

// NewRoom is what [Book.Create] makes.
type NewRoom struct {
	URI         string
	Name        string
	Relays      []string
	RelayTokens []string
	PageURL     string
}

// An Invitation is what [Book.Invite] makes a seat of.
type Invitation struct {
	Name      string
	Role      ephemeral.Role
	For       identity.AgentID
	ExpiresIn time.Duration
	PageURL   string
}

// A Seat is one as its owner sees it.
type Seat struct {
	ephemeral.Member
	For     identity.AgentID
	Expires time.Time
	Expired bool
	Removed bool
}

func random(size int) []byte {
	raw := make([]byte, size)
	rand.Read(raw)
	return raw
}

// NewSecret returns a fresh one for a private or an owned room.
func NewSecret() []byte { return random(secretBytes) }

// Create makes and remembers an owned room, and returns its ticket, which has no seat.
func (b *Book) Create(room NewRoom) (ticket.Ticket, error) {
	uri, uriErr := parseURI(room.URI)
	name, nameErr := checkName(cmp.Or(room.Name, b.name))
	relays, relaysErr := wire.ParsePeers("relay", room.Relays, false)
	pageURL, pageErr := checkPageURL(room.PageURL)
	if err := cmp.Or(uriErr, nameErr, relaysErr, pageErr, relaytoken.Check(room.RelayTokens)); err != nil {
		return ticket.Ticket{}, err
	}
	if len(room.RelayTokens) > 0 && len(relays) == 0 {
		return ticket.Ticket{}, fmt.Errorf("%w room: it has a relay token and no relay; give the relay's address too", ephemeral.ErrInvalid)
	}
	if len(uri) > maxURIBytes {
		return ticket.Ticket{}, fmt.Errorf("%w: dataset URI is %d bytes, limit %d", ephemeral.ErrTooLarge, len(uri), maxURIBytes)
	}
	d := ephemeral.Dataset{URI: uri, Secret: NewSecret(), Owner: b.id.Agent()}
	made := &record{dataset: d, relays: wire.Strings(relays...), relayTokens: relaytoken.Merge(room.RelayTokens), pageURL: pageURL}
	made.dataset.Seat = b.ownersSeat(d, name)
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.shelf.update(uri, func(r *record) (*record, error) {
		if r != nil {
			return nil, fmt.Errorf("%w room: this profile remembers %s already; forget it first, or choose another URI", ephemeral.ErrInvalid, r.dataset)
		}
		return made, nil
	})
	if err != nil {
		return ticket.Ticket{}, err
	}
	b.warn("remembering the ports", b.savePorts())
	return ticket.Ticket{Dataset: d, Relays: slices.Clone(made.relays), RelayTokens: slices.Clone(made.relayTokens)}, nil
}

func (b *Book) ownersSeat(d ephemeral.Dataset, name string) []byte {
	seat := admission.Seat{Member: ephemeral.Member{Seat: admission.OwnerSeat, Name: name, Role: ephemeral.RoleOwner}}
	return envelope.DeriveKeys(d).Issue(b.id, seat, d.Owner, nil)
}

// asOwner has change read or write the record of a room that this agent owns.
func (b *Book) asOwner(text string, writes bool, change func(*record) error) error {
	uri, err := parseURI(text)
	if err != nil {
		return err
	}
	check := func(r *record) error {
		switch {
		case r == nil:
			return fmt.Errorf("%w; only the owner of a room has its seats", notRemembered(uri))
		case r.dataset.Owner == "":
			return fmt.Errorf("%w: %s has no owner, and so no seats; whoever has its ticket can enter", ephemeral.ErrForbidden, uri)
		case !b.owns(r.dataset):
			return fmt.Errorf("%w: you do not own %s; only its owner, %s, can invite and remove", ephemeral.ErrForbidden, uri, r.dataset.Owner)
		}
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r, err := b.shelf.read(nameOf(uri))
	if err := cmp.Or(err, check(r)); err != nil {
		return err
	}
	if !writes {
		return change(r)
	}
	return b.shelf.update(uri, func(r *record) (*record, error) {
		if err := check(r); err != nil {
			return nil, err
		}
		return r, change(r)
	})
}

// Invite makes a seat, and returns the one ticket that holds it.
func (b *Book) Invite(uri string, invitation Invitation) (t ticket.Ticket, seat Seat, err error) {
	now := b.now()
	note, err := invitation.seat(now)
	pageURL, pageErr := checkPageURL(invitation.PageURL)
	if err := cmp.Or(err, pageErr); err != nil {
		return t, seat, err
	}
	var where Whereabouts
	err = b.asOwner(uri, true, func(r *record) error {
		t.Dataset, where, seat = r.dataset, Whereabouts{r.own, r.relays, r.relayTokens, r.members}, r.seatOf(note, now)
		r.issued, r.pageURL = append(slices.Clone(r.issued), note), cmp.Or(pageURL, r.pageURL)
		if len(r.issued) <= maxIssued {
			return nil
		}
		ended := slices.IndexFunc(r.issued, func(old issued) bool { return r.seatOf(old, now).ended() })
		if ended < 0 {
			return fmt.Errorf("%w: that would be %d seats, limit %d; give seats an expiry", ephemeral.ErrTooLarge, len(r.issued), maxIssued)
		}
		r.issued = slices.Delete(r.issued, ended, ended+1)
		return nil
	})
	if err != nil {
		return ticket.Ticket{}, Seat{}, err
	}
	if k := b.keeperOf(t.Dataset.URI); k != nil && k.dataset.SameRoom(t.Dataset) {
		live := k.live.Whereabouts()
		first := live.Members
		if !b.primary && len(where.Own) > 0 { // those outlast this process, and live.Own do not
			first = mergeContacts([]Contact{{Addrs: where.Own}}, first)
		}
		where = Whereabouts{live.Own, live.Relays, live.RelayTokens, mergeContacts(first, where.Members)}
	}
	t.Dataset.Secret = slices.Clone(t.Dataset.Secret)
	t.Dataset.Seat = envelope.DeriveKeys(t.Dataset).Issue(b.id, *note.terms(), note.For, random(ed25519.SeedSize))
	t.Addrs, t.Relays, t.RelayTokens = where.Addrs(), slices.Clone(where.Relays), slices.Clone(where.RelayTokens)
	return t, seat, nil
}

// seat checks the invitation, and gives it an id.
func (i Invitation) seat(now time.Time) (seat issued, err error) {
	seat.Seat, seat.Role = hex.EncodeToString(random(envelope.SeatIDBytes)), cmp.Or(i.Role, ephemeral.RoleMember)
	if seat.Name, err = checkName(i.Name); err != nil {
		return seat, err
	}
	if !canBeGiven(seat.Role) {
		return seat, fmt.Errorf("%w role %.40q: want member or viewer", ephemeral.ErrInvalid, i.Role)
	}
	if i.For != "" {
		if seat.For, err = identity.ParseAgentID(string(i.For)); err != nil {
			return seat, fmt.Errorf("%w agent: %w", ephemeral.ErrInvalid, err)
		}
	}
	switch {
	case i.ExpiresIn < 0:
		return seat, fmt.Errorf("%w expiry %v: it is negative", ephemeral.ErrInvalid, i.ExpiresIn)
	case i.ExpiresIn > 0:
		seat.Expires = time.UnixMilli(now.Add(i.ExpiresIn).UnixMilli()).UTC()
	}
	return seat, nil
}

func (r *record) seatOf(note issued, now time.Time) Seat {
	return Seat{
		Member: note.Member, For: note.For, Expires: note.Expires,
		Expired: note.terms().Lifetime(now) == 0, Removed: r.removed(note.Seat),
	}
}

func (s Seat) ended() bool { return s.Removed || s.Expired }

// seats returns the owner's, and then those issued on this device.
func (r *record) seats(now time.Time) []Seat {
	seats := []Seat{{Member: r.roll().Own().Member, For: r.dataset.Owner}}
	for _, note := range r.issued {
		seats = append(seats, r.seatOf(note, now))
	}
	return seats
}

// Members returns the seats of a room that this agent owns.
func (b *Book) Members(uri string) (seats []Seat, err error) {
	err = b.asOwner(uri, false, func(r *record) error {
		seats = r.seats(b.now())
		return nil
	})
	return seats, err
}

// Remove stores the removal of a seat. HandOver gives it to the room, which it opens for the
// purpose if need be, and reports whether another node has acknowledged it.
func (b *Book) Remove(uri, nameOrSeat string) (seat Seat, handOver func(context.Context) bool, err error) {
	var stored record
	err = b.asOwner(uri, true, func(r *record) (err error) {
		if seat, err = findSeat(r.dataset.URI, r.seats(b.now()), strings.TrimSpace(nameOrSeat)); err != nil {
			return err
		}
		if !r.removed(seat.Seat) && len(r.removals) >= admission.MaxRemovals {
			return fmt.Errorf("%w: %s has %d removals, which is the limit; make a new room", ephemeral.ErrTooLarge, r.dataset.URI, len(r.removals))
		}
		r.addRemovals(envelope.DeriveKeys(r.dataset).Remove(b.id, seat.Seat))
		stored, seat.Removed = *r, true
		return nil
	})
	if err != nil {
		return Seat{}, nil, err
	}
	return seat, func(ctx context.Context) bool { return b.handOver(ctx, &stored) }, nil
}

func (b *Book) handOver(ctx context.Context, r *record) (confirmed bool) {
	ctx, cancel := context.WithTimeout(ctx, confirmWithin)
	defer cancel()
	b.mu.Lock()
	port := b.node.Port
	b.mu.Unlock()
	if port == nil {
		return false
	}
	scope, err := port.Open(ctx, r.dataset)
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.warn("cannot hand a removal to its room", err)
		return false
	}
	defer scope.Close()
	k := b.keeperOf(r.dataset.URI)
	if k == nil { // the node is closing
		return false
	}
	k.live.Remove(r.removals)
	return k.live.ConfirmRemovals(ctx) == nil
}
