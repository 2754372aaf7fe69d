package localapi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/p2p"
)

// maxExpiresMs is a century, which a [time.Duration] holds.
const maxExpiresMs = 100 * 365 * 24 * 3600 * 1000

func (s *Server) book() *rooms.Book { return (*rooms.Book)(s.node.Rooms()) }

// pageOf returns the page that links to a room lead to, or "".
func (s *Server) pageOf(d ephemeral.Dataset) string { return cmp.Or(s.book().PageURL(d), s.pageURL) }

// givenPageURL does not take one that is empty, as from a variable that was never set, for none.
func givenPageURL(given *string) (string, error) {
	if given == nil {
		return "", nil
	}
	return ticket.ParsePageURL(*given)
}

// CheckRole fails if the node's seat in a room may not send on a tag.
func CheckRole(scope *ephemeral.Scope, tag string) error {
	member, owned := scope.Member()
	if !owned {
		return nil
	}
	seat := admission.Seat{Member: member}
	return seat.Permits(scope.URI(), tag)
}

// roomParams name a room that need not be open.
type roomParams struct{ Dataset string }

func (p roomParams) check() error {
	if p.Dataset == "" {
		return missing("dataset")
	}
	return nil
}

type createParams struct {
	roomParams
	Name                string
	Relays, RelayTokens []string
	PageURL             *string `json:"pageUrl"`
}

func (w *Window) createRoom(p createParams) (any, error) {
	pageURL, err := givenPageURL(p.PageURL)
	if err := cmp.Or(p.check(), err); err != nil {
		return nil, err
	}
	s := w.server
	t, err := s.node.Rooms().Create(p2p.RoomConfig{URI: p.Dataset, Name: p.Name, Relays: p.Relays, RelayTokens: p.RelayTokens, PageURL: pageURL})
	if err != nil {
		return nil, err
	}
	seats, err := s.node.Rooms().Members(t.Dataset.URI)
	if err != nil {
		return nil, err
	}
	access := Access{Private: true, Remembered: s.book().Lasts(), Owner: t.Dataset.Owner, Member: &seats[0].Member, PageURL: s.pageOf(t.Dataset)}
	return Opened{t.Dataset.URI, t.String(), access}, nil
}

// In inviteParams, a field is nil if it is absent. One that is empty, as from a variable that
// was never set, must not pass for no restriction.
type inviteParams struct {
	roomParams
	Name      string
	Role      *ephemeral.Role
	For       *identity.AgentID
	Expires   *string
	ExpiresMs *float64
	PageURL   *string `json:"pageUrl"`
}

func (p inviteParams) invitation() (i p2p.Invitation, err error) {
	i = p2p.Invitation{Name: p.Name, Role: *cmp.Or(p.Role, new(ephemeral.RoleMember)), For: *cmp.Or(p.For, new(identity.AgentID))}
	switch {
	case i.Role == "":
		return i, missing("role")
	case p.For != nil && i.For == "":
		return i, missing("for")
	case p.Expires != nil && p.ExpiresMs != nil:
		return i, invalidf(`params: give either "expires" or "expiresMs"`)
	case p.Expires != nil:
		i.ExpiresIn, err = rooms.ParseExpiry(*p.Expires)
	case p.ExpiresMs != nil && (*p.ExpiresMs < 1 || *p.ExpiresMs > maxExpiresMs):
		return i, invalidf("expiresMs %v: want 1 to %d", *p.ExpiresMs, int64(maxExpiresMs))
	case p.ExpiresMs != nil:
		i.ExpiresIn = time.Duration(*p.ExpiresMs) * time.Millisecond
	}
	pageURL, pageErr := givenPageURL(p.PageURL)
	i.PageURL = pageURL
	return i, cmp.Or(p.check(), err, pageErr)
}

// checkTerms refuses an invitation with a parameter that is not known. Ignoring one could give
// a seat more than was meant.
func checkTerms(given members, known []string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, ok := findName(name, known); !ok {
			return invalidf("params: room.invite has no %.80q, and would make a seat without it; it takes %q", name, known)
		}
	}
	return nil
}

// Invited is the result of room.invite.
type Invited struct {
	Ticket string `json:"ticket"`
	// Link is the ticket for a browser, if a page is known.
	Link string `json:"link,omitempty"`
	p2p.Seat
}

// NewInvited takes the results of [p2p.Rooms.Invite] and the room's page, which may be "". The
// warning is empty unless there is a link, and no browser could get in by it.
func NewInvited(t p2p.Ticket, seat p2p.Seat, pageURL string) (invited Invited, warning string) {
	invited = Invited{Ticket: t.String(), Seat: seat}
	if pageURL == "" {
		return invited, ""
	}
	if invited.Link = ticket.Ticket(t).Link(pageURL); !ticket.Ticket(t).OpensIn(pageURL) {
		warning = "the link to " + t.Dataset.URI + " has no address that a browser can dial; " +
			"join the room with --browsers, or with a --relay that has that, and invite again"
	}
	return invited, warning
}

func (w *Window) invite(p inviteParams) (any, error) {
	invitation, err := p.invitation()
	if err != nil {
		return nil, err
	}
	t, seat, err := w.server.node.Rooms().Invite(p.Dataset, invitation)
	if err != nil {
		return nil, err
	}
	if len(t.Addrs)+len(t.Relays) == 0 {
		w.warn("the invitation to " + t.Dataset.URI + " has no address, so it works only on the LAN; open the room once before you invite")
	}
	invited, warning := NewInvited(t, seat, w.server.pageOf(t.Dataset))
	if warning != "" {
		w.warn(warning)
	}
	return invited, nil
}

// Members is the result of room.members.
type Members struct {
	Members []p2p.Seat `json:"members"`
}

func (w *Window) members(p roomParams) (any, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	seats, err := w.server.node.Rooms().Members(p.Dataset)
	return Members{seats}, err
}

type removeParams struct {
	roomParams
	Name, Seat string
}

// Removed is the result of room.remove.
type Removed struct {
	p2p.Seat
	Confirmed bool `json:"confirmed"`
}

func (w *Window) remove(p removeParams) (any, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if (p.Name == "") == (p.Seat == "") {
		return nil, invalidf(`params: give either "name" or "seat"`)
	}
	// It is stored before the window's next request starts.
	seat, confirm, err := w.server.book().Remove(p.Dataset, p.Name+p.Seat)
	if err != nil {
		return nil, err
	}
	return pending(func(ctx context.Context) (any, error) { return Removed{p2p.Seat(seat), confirm(ctx)}, nil }), nil
}

// RoomList is the result of room.list.
type RoomList struct {
	Rooms []ListedRoom `json:"rooms"`
}

// A ListedRoom is one that is remembered, or has only the Problem of a damaged file.
type ListedRoom struct {
	p2p.RememberedRoom
	Problem string `json:"problem,omitempty"`
}

// NewRoomList takes the results of [p2p.Rooms.List].
func NewRoomList(remembered []p2p.RememberedRoom, err error) RoomList {
	list := RoomList{Rooms: []ListedRoom{}}
	for _, room := range remembered {
		list.Rooms = append(list.Rooms, ListedRoom{RememberedRoom: room})
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, problem := range joined.Unwrap() {
			list.Rooms = append(list.Rooms, ListedRoom{Problem: problem.Error()})
		}
	}
	return list
}

func (w *Window) listRooms(noParams) (any, error) {
	list, err := w.server.node.Rooms().List()
	for i := range list {
		list[i].PageURL = cmp.Or(list[i].PageURL, w.server.pageURL)
	}
	return NewRoomList(list, err), nil
}

type forgetParams struct {
	roomParams
	Force bool
}

func (w *Window) forgetRoom(p forgetParams) (any, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return nil, w.server.node.Rooms().Forget(p.Dataset, p.Force)
}
