package p2p

import (
	"bytes"
	"cmp"
	"context"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// Ticket returns an invitation to an open dataset, with this node's likeliest
// addresses and that dataset's relays as they are now.
func (n *Node) Ticket(uri string) (Ticket, error) {
	r, err := n.roomOf(uri)
	if err != nil {
		return Ticket{}, err
	}
	direct, relayed := n.hostAddrs()
	return Ticket{
		Dataset: ephemeral.Dataset{URI: r.dataset.URI, Secret: bytes.Clone(r.dataset.Secret)},
		Addrs:   wire.Strings(n.addrInfo(n.ranker.Shortlist(direct), relayed)),
		Relays:  wire.Strings(n.relayAddrs(r)...),
	}, nil
}

// OpenTicket opens a ticket's dataset as [Node.Open] does. The ticket's members
// and relays serve that dataset alone, for as long as it is open.
func (n *Node) OpenTicket(ctx context.Context, t Ticket) (*ephemeral.Scope, error) {
	members, membersErr := parsePeers("member", t.Addrs, false)
	relays, relaysErr := parsePeers("relay", t.Relays, false)
	if err := cmp.Or(membersErr, relaysErr); err != nil {
		return nil, err
	}
	invited := invitation{members, relays}
	scope, err := n.Open(context.WithValue(ctx, invitationKey{}, invited), t.Dataset)
	if err != nil {
		return nil, err
	}
	scope.Transport().(*room).accept(invited) // it may have been open already
	return scope, nil
}

// An invitation is a ticket's ways into its dataset.
type invitation struct{ members, relays []peer.AddrInfo }

// invitationKey carries one through the mux to a new room, which would otherwise
// report itself alone for a moment.
type invitationKey struct{}

func (r *room) accept(i invitation) {
	r.node.addRelays(r, i.relays)
	r.learn(invited, i.members...)
}
