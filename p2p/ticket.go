package p2p

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// A Ticket is an invitation: all that it takes to enter a dataset. It holds the
// secret of a private one, so share it as you would a password.
type Ticket struct {
	Dataset ephemeral.Dataset
	// Addrs are multiaddrs of members, and Relays those of relays, each ending
	// in /p2p/….
	Addrs, Relays []string
}

// NewSecret returns 32 random bytes, to make a dataset private.
func NewSecret() []byte {
	secret := make([]byte, 32)
	rand.Read(secret)
	return secret
}

// String returns the ticket as one word, for [ParseTicket]. Addresses that are
// not full multiaddrs are left out.
func (t Ticket) String() string { return ticket.Ticket(t).String() }

// ParseTicket reads a room as a person gives it: text that holds a ticket, or a
// dataset URI, which gives a ticket with no secret and no addresses.
//
// A ticket is known by its checksum, so it may be in any case, wrapped over any
// lines, and amid labels, quotes, links or other words. A damaged ticket, tickets
// to different rooms and the link to a node's page are [ephemeral.ErrInvalid],
// even where they have the form of a URI. Any other text is read, or refused, as
// by [ephemeral.ParseURI].
func ParseTicket(s string) (Ticket, error) {
	t, err := ticket.Parse(s)
	return Ticket(t), err
}

// Ticket returns an invitation to an open dataset, with this node's likeliest
// addresses and that dataset's relays as they are now.
func (n *Node) Ticket(uri string) (Ticket, error) {
	r, err := n.roomOf(uri)
	if err != nil {
		return Ticket{}, err
	}
	self, relays := r.search.Invitation()
	return Ticket{
		Dataset: ephemeral.Dataset{URI: r.dataset.URI, Secret: bytes.Clone(r.dataset.Secret)},
		Addrs:   wire.Strings(self),
		Relays:  wire.Strings(relays...),
	}, nil
}

// OpenTicket opens a ticket's dataset as [Node.Open] does. The ticket's members
// and relays serve that dataset alone, for as long as it is open.
func (n *Node) OpenTicket(ctx context.Context, t Ticket) (*ephemeral.Scope, error) {
	members, membersErr := wire.ParsePeers("member", t.Addrs, false)
	relays, relaysErr := wire.ParsePeers("relay", t.Relays, false)
	if err := cmp.Or(membersErr, relaysErr); err != nil {
		return nil, err
	}
	scope, err := n.mux.Open(ctx, t.Dataset)
	if err != nil {
		return nil, err
	}
	r, err := n.roomOf(scope.URI())
	if err != nil {
		return nil, err // the node is closing, and closes the scope
	}
	r.search.AddRelays(relays)
	r.Learn(links.Invited, members...)
	// Only now, or a new room would report itself alone for a moment.
	r.start()
	return scope, nil
}
