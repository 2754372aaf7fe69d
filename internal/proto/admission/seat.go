package admission

import (
	"fmt"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/proto/retained"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// OwnerSeat is the id of the owner's seat, on all its devices.
const OwnerSeat = "0000000000000000"

// The protocol's own tags. They are all that a viewer, or an envelope with no seat, may use.
const (
	PresenceTag = "$presence"
	FindTag     = "$find"
	RecallTag   = retained.AskTag
)

// A Seat is what a pass says. It never changes, so pointers to one are shared.
type Seat struct {
	ephemeral.Member
	// Expires is zero if it lasts.
	Expires time.Time
}

// MaySend reports whether the seat's role allows a message on tag. A nil seat is that of
// an anonymous envelope.
func (s *Seat) MaySend(tag string) bool {
	return s != nil && s.Role != ephemeral.RoleViewer || tag == PresenceTag || tag == FindTag || tag == RecallTag
}

// Permits is [Seat.MaySend] for the client's own seat in a room, with an error for its user.
func (s *Seat) Permits(uri, tag string) error {
	if s.MaySend(tag) {
		return nil
	}
	return s.Forbidden(uri, fmt.Sprintf("send on %q", tag))
}

// MayClaim reports whether the seat's claims count. They do in a room with no seats.
func (s *Seat) MayClaim() bool { return s == nil || s.Role != ephemeral.RoleViewer }

// SameAs reports whether two seats, which may be nil, are shown alike.
func (s *Seat) SameAs(other *Seat) bool {
	return s == other || s != nil && other != nil && s.Member == other.Member
}

// Vouched returns what applications are shown of a seat, or nil for none.
func (s *Seat) Vouched() *ephemeral.Member {
	if s == nil {
		return nil
	}
	return new(s.Member)
}

// Party returns the holder of a seat, which may be nil, as one end of a call.
func (s *Seat) Party(agent identity.AgentID, client identity.ClientID) calls.Party {
	if s == nil {
		return calls.Party{Agent: agent, Client: client}
	}
	return calls.Party{Agent: agent, Client: client, Seat: s.Seat, Name: s.Name, Role: string(s.Role)}
}

// Lifetime returns how long it is from wall until the seat expires: zero if it has, and
// [timing.Never] if it never does.
func (s *Seat) Lifetime(wall time.Time) time.Duration {
	if s.Expires.IsZero() {
		return timing.Never
	}
	return max(s.Expires.Sub(wall), 0)
}

// Forbidden returns the error for what a viewer may not do in a room.
func (s *Seat) Forbidden(uri, deed string) error {
	return fmt.Errorf("%w: the seat %q is a %s's in %s, and may not %s", ephemeral.ErrForbidden, s.Name, s.Role, uri, deed)
}
