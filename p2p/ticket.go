package p2p

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/reach"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/relaytoken"
	"github.com/presencenode/presence-node/internal/rooms"
)

// A Ticket is an invitation: all that it takes to enter a dataset. It holds the
// secret of a private one, so share it as you would a password. To an owned room
// it takes one with a seat, from [Rooms.Invite].
type Ticket struct {
	Dataset ephemeral.Dataset
	// Addrs are multiaddrs of members, and Relays those of relays, each ending
	// in /p2p/…. The first member is the issuer, who is looked for the longest.
	Addrs, Relays []string
	// RelayTokens are for those of the relays that want one. Whoever has the ticket can
	// use such a relay, for any dataset.
	RelayTokens []string
}

// NewSecret returns 32 random bytes, to make a dataset private.
func NewSecret() []byte { return rooms.NewSecret() }

// String returns the ticket as one word, for [ParseTicket]. Addresses that are
// not full multiaddrs are left out.
func (t Ticket) String() string { return ticket.Ticket(t).String() }

// Link returns the ticket as a link for a browser: the address of a page that runs the browser
// peer, with the ticket as its fragment. [ParseTicket] reads it too. The address must be https,
// or http on localhost, with no fragment and no credentials. Whoever serves the page can change
// its code, and so read the room.
func (t Ticket) Link(pageURL string) (string, error) {
	pageURL, err := ticket.ParsePageURL(pageURL)
	if err != nil {
		return "", err
	}
	return ticket.Ticket(t).Link(pageURL), nil
}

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
// addresses, those of up to three visible members, and that dataset's relays and their
// tokens as they are now. That of an owned room has no seat: it opens only for the owner, and
// where the room is open or remembered.
func (n *Node) Ticket(uri string) (Ticket, error) {
	r, err := n.roomOf(uri)
	if err != nil {
		return Ticket{}, err
	}
	where := r.Whereabouts()
	return Ticket{
		Dataset: ephemeral.Dataset{URI: r.dataset.URI, Secret: bytes.Clone(r.dataset.Secret), Owner: r.dataset.Owner},
		Addrs:   where.Addrs(), Relays: where.Relays, RelayTokens: where.RelayTokens,
	}, nil
}

// Whereabouts implements rooms.Live.
func (r *room) Whereabouts() rooms.Whereabouts {
	self, relays, tokens := r.search.Invitation()
	where := rooms.Whereabouts{Own: wire.Strings(self), Relays: wire.Strings(relays...), RelayTokens: tokens}
	r.lock()
	companions, distant := r.links.Companions(), r.links.Distant()
	r.unlock()
	// In a large room, the one member that lets browsers in may be no neighbor.
	if !slices.ContainsFunc(companions, letsBrowsersIn) {
		if i := slices.IndexFunc(distant, letsBrowsersIn); i >= 0 {
			companions = append(companions, distant[i])
		}
	}
	for _, c := range companions {
		member := wire.AddrInfo(c.Peer)
		member.Addrs = hostopts.Cut(member.Addrs, reach.FirstAddrs)
		contact := rooms.Contact{Addrs: wire.Strings(member)}
		if c.Seat != nil {
			contact.Seat = c.Seat.Seat
		}
		if len(contact.Addrs) > 0 {
			where.Members = append(where.Members, contact)
		}
	}
	return where
}

func letsBrowsersIn(c links.Companion) bool {
	return slices.ContainsFunc(wire.AddrInfo(c.Peer).Addrs, func(addr ma.Multiaddr) bool { return hostopts.ForBrowsers(addr) && !hostopts.IsRelayed(addr) })
}

// OpenTicket opens a ticket's dataset as [Node.Open] does. The ticket's members
// and relays serve that dataset alone, for as long as it is open. An owned room
// is [ephemeral.ErrForbidden] without a seat, or with one that has expired or is known to
// have been removed. A removal that is news shows later, in the scope's status.
func (n *Node) OpenTicket(ctx context.Context, t Ticket) (*ephemeral.Scope, error) {
	members, membersErr := wire.ParsePeers("member", t.Addrs, false)
	relays, relaysErr := wire.ParsePeers("relay", t.Relays, false)
	if err := cmp.Or(membersErr, relaysErr, relaytoken.Check(t.RelayTokens)); err != nil {
		return nil, err
	}
	open := func(d ephemeral.Dataset, way rooms.Way) (*ephemeral.Scope, error) {
		remembered, _ := wire.ParsePeers("", way.Members, false) // the book has checked them
		moreRelays, _ := wire.ParsePeers("", way.Relays, false)
		return n.enter(ctx, d, leads{
			members: append(members, remembered...), inviters: min(len(members), 1),
			relays: append(relays, moreRelays...), relayTokens: relaytoken.Merge(t.RelayTokens, way.RelayTokens),
		})
	}
	return n.book.Open(ticket.Ticket(t), open)
}

// leads are where to look for the members of a dataset.
type leads struct {
	members []peer.AddrInfo
	// inviters is how many of the first members have invited us.
	inviters    int
	relays      []peer.AddrInfo
	relayTokens []string
}

// enter opens a dataset and looks for its members.
func (n *Node) enter(ctx context.Context, d ephemeral.Dataset, l leads) (*ephemeral.Scope, error) {
	scope, err := n.mux.Open(ctx, d)
	if err != nil {
		return nil, err
	}
	r, err := n.roomOf(scope.URI())
	if err != nil {
		return nil, err // the node is closing, and closes the scope
	}
	r.search.AddRelays(l.relays, l.relayTokens)
	r.Learn(links.Remembered, l.members[l.inviters:]...)
	r.Learn(links.Invited, l.members[:l.inviters]...)
	// Only now, or a new room would report itself alone for a moment.
	r.start()
	return scope, nil
}
