package ephemeral

// A Role is what a seat in an owned room may do.
type Role string

const (
	// RoleOwner invites and removes. It cannot be removed or given away.
	RoleOwner Role = "owner"
	// RoleMember may do all that anyone may in a room with no owner.
	RoleMember Role = "member"
	// RoleViewer is present and hears everything. It may answer a request, but cannot
	// otherwise send on a channel, and its claims are ignored.
	RoleViewer Role = "viewer"
)

// A Member is a seat in an owned room, as the owner has signed it. Several agents can
// share one, if they share its ticket.
type Member struct {
	// Seat is the seat's id: 16 hexadecimal digits.
	Seat string `json:"seat"`
	// Name is the one that the owner gave, where a display name is only a claim.
	Name string `json:"name"`
	Role Role   `json:"role"`
}
