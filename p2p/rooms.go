package p2p

import (
	"context"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/rooms"
)

// Rooms is the rooms that a client remembers, and what their owner can do. It works with
// or without a node, and serves one at a time; see [Config]. Its methods are safe for
// concurrent use, also by several processes on one profile. A damaged file is an error, and
// is never overwritten.
//
// Get one from [RoomsOf] or [Node.Rooms].
type Rooms rooms.Book

func (r *Rooms) book() *rooms.Book { return (*rooms.Book)(r) }

// RoomsOf returns the rooms of a profile.
func RoomsOf(profile *identity.Profile) *Rooms { return (*Rooms)(rooms.OfProfile(profile)) }

// Rooms returns those of the node's [Config], or else rooms that last as long as the node.
func (n *Node) Rooms() *Rooms { return (*Rooms)(n.book) }

// Remember keeps a room that is open on the node, so that its URI is enough to come back. It
// replaces another room with that URI, unless this agent owns that one. An owned room is
// remembered without it, where that replaces nothing.
func (r *Rooms) Remember(uri string) error { return r.book().Remember(uri) }

// A RememberedRoom is one that its URI alone opens.
type RememberedRoom struct {
	URI     string `json:"dataset"`
	Private bool   `json:"private"`
	// Owner and Member, which is this client's seat, are set if the room is owned.
	Owner  identity.AgentID  `json:"owner,omitempty"`
	Member *ephemeral.Member `json:"member,omitempty"`
	// Removed is true if the seat is known to have been removed, or has expired.
	Removed bool `json:"removed,omitempty"`
	// PageURL is the page that its links lead to, if it has one; see [Ticket.Link].
	PageURL string `json:"pageUrl,omitempty"`
}

// List returns the rooms in order of URI. If some cannot be read, it returns the rest too.
func (r *Rooms) List() ([]RememberedRoom, error) {
	summaries, err := r.book().List()
	list := make([]RememberedRoom, len(summaries))
	for i, summary := range summaries {
		list[i] = RememberedRoom(summary)
	}
	return list, err
}

// Forget drops a room, and leaves it open if it is. Without force it refuses one that this
// agent owns, and one whose file is damaged.
func (r *Rooms) Forget(uri string, force bool) error { return r.book().Forget(uri, force) }

// A RoomConfig describes a new owned room. Only URI is required.
type RoomConfig struct {
	URI string
	// Name is the one on the owner's own seat. Empty means that of the profile.
	Name string
	// Relays are multiaddrs of relays, which every invitation will name.
	Relays []string
	// RelayTokens are for those of them that want one. Every invitation will carry them.
	RelayTokens []string
	// PageURL is remembered as the page that its links lead to; see [Ticket.Link].
	PageURL string
}

// Create makes a room that this agent owns, with a fresh secret, and remembers it. It fails
// if the URI is remembered already. The ticket has no seat, and so admits only the owner.
func (r *Rooms) Create(config RoomConfig) (Ticket, error) {
	t, err := r.book().Create(rooms.NewRoom(config))
	return Ticket(t), err
}

// An Invitation describes a new seat. Only Name is required.
type Invitation struct {
	// Name is shown to everyone as the owner's word. It is at most 64 bytes.
	Name string
	// Role is [ephemeral.RoleMember] if empty, or [ephemeral.RoleViewer].
	Role ephemeral.Role
	// For is the one agent that the seat admits. Empty means whoever holds the ticket.
	For identity.AgentID
	// ExpiresIn is how long the seat lasts. Zero means until it is removed.
	ExpiresIn time.Duration
	// PageURL, unless empty, replaces the one that the room remembers.
	PageURL string
}

// A Seat is one as the room's owner sees it.
type Seat struct {
	ephemeral.Member
	For     identity.AgentID `json:"for,omitempty"`
	Expires time.Time        `json:"expires,omitzero"`
	Expired bool             `json:"expired,omitempty"`
	Removed bool             `json:"removed"`
}

// Invite makes a seat in a room that this agent owns, and returns the only ticket to it. The
// owner need not be online when that is used. The ticket has no address if the room has
// never been open and has no relay.
func (r *Rooms) Invite(uri string, invitation Invitation) (Ticket, Seat, error) {
	t, seat, err := r.book().Invite(uri, rooms.Invitation(invitation))
	return Ticket(t), Seat(seat), err
}

// Members returns the owner's seat, and then those that were issued on this device.
func (r *Rooms) Members(uri string) ([]Seat, error) {
	seats, err := r.book().Members(uri)
	list := make([]Seat, len(seats))
	for i, seat := range seats {
		list[i] = Seat(seat)
	}
	return list, err
}

// Remove ends a seat for good, by its name or its id. An id need not be among [Rooms.Members];
// the seat returned then has no name. The removal is stored, and handed to the room by the
// node, if there is one. Confirmed reports whether another node acknowledged it within 5 s, or
// before ctx ended. If not, it spreads when this client next meets a member.
func (r *Rooms) Remove(ctx context.Context, uri, nameOrSeat string) (seat Seat, confirmed bool, err error) {
	removed, handOver, err := r.book().Remove(uri, nameOrSeat)
	if err != nil {
		return Seat{}, false, err
	}
	return Seat(removed), handOver(ctx), nil
}
