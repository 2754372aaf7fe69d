package explore

import (
	"fmt"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/admission"
)

const (
	// A profile remembers rememberedMembers, and a ticket names ticketMembers of its issuer's.
	rememberedMembers, ticketMembers = 8, 3
	// maxSkew is how wrong a wall clock may be.
	maxSkew = 5 * time.Second
)

// origin is what a true wall clock shows when a history starts.
var origin = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A profile is what a client keeps between its runs.
type profile struct {
	members []Client // the latest first
	// The rest is for an owned room.
	ticket   *ticket
	removals []admission.Removal
	skew     time.Duration
}

// A ticket is a seat, and what has really become of it.
type ticket struct {
	*admission.Seat
	rogue bool
	// removed is true once the owner has signed that, whether or not any process has heard.
	removed bool
}

// seatAtHome returns the seat as its holder's own node takes it.
func (t *ticket) seatAtHome() *admission.Seat {
	seat := *t.Seat
	if t.rogue {
		seat.Role = ephemeral.RoleMember
	}
	return &seat
}

// seatEveryone gives the room an owner, before its first step.
func (r *Room) seatEveryone() {
	r.owned, r.tickets = true, map[string]*ticket{}
	for c := range r.machines {
		r.machines[c].ticket = r.issue(Client(c), member, 0)
	}
	if len(r.machines) > 0 {
		owner := &ticket{Seat: &admission.Seat{Member: ephemeral.Member{Seat: admission.OwnerSeat, Name: "a", Role: ephemeral.RoleOwner}}}
		r.machines[0].ticket, r.tickets[admission.OwnerSeat] = owner, owner
	}
}

// issue makes a seat that lasts for a span, or with zero for ever. The ids of b's are b1, b2 and so on.
func (r *Room) issue(c Client, role string, span time.Duration) *ticket {
	seat := &admission.Seat{Member: ephemeral.Member{Name: c.String(), Role: ephemeral.RoleMember}}
	for n := 1; seat.Seat == "" || r.tickets[seat.Seat] != nil; n++ {
		seat.Seat = fmt.Sprintf("%v%d", c, n)
	}
	if role != member {
		seat.Role = ephemeral.RoleViewer
	}
	if span > 0 {
		seat.Expires = origin.Add(r.net.Now() + span)
		r.net.After(max(span-maxSkew, 0), r.seatEnds)
	}
	t := &ticket{Seat: seat, rogue: role == rogue}
	r.tickets[seat.Seat] = t
	return t
}

func (r *Room) editProfile(c Client, step Step) {
	switch m := &r.machines[c]; step.Verb {
	case GetsSeat:
		m.ticket = r.issue(c, step.Key, step.Span)
	case Shares:
		m.ticket = r.machines[step.Other].ticket
	case Removes:
		m.remove(r.machines[step.Other].ticket)
	case Forgets:
		m.members, m.removals = nil, nil
	case Skews:
		m.skew = step.Span
	}
}

// remove stores a removal, which a process of the owner's finds as soon as it is awake.
func (m *machine) remove(t *ticket) {
	if m.ticket.Role != ephemeral.RoleOwner || t.Role == ephemeral.RoleOwner {
		return
	}
	t.removed = true
	removal := admission.Removal{Seat: t.Seat.Seat}
	m.removals = admission.Union(m.removals, []admission.Removal{removal})
	if p := m.process; p != nil {
		m.host.After(0, func() {
			if m.process == p {
				p.member.Remove(removal)
				p.member.Turn()
			}
		})
	}
}

// rememberMembers stores the process's visible neighbors.
func (p *process) rememberMembers() {
	var members []Client
	for _, companion := range p.member.Links().Companions() {
		members = append(members, clientNamed(companion.ID))
	}
	p.room.machines[p.self].remember(members...)
}

func (m *machine) remember(members ...Client) {
	for _, c := range m.members {
		if !slices.Contains(members, c) {
			members = append(members, c)
		}
	}
	m.members = members[:min(len(members), rememberedMembers)]
}

// recall gives a new process the members that its profile names, or its ticket to an owned room.
func (p *process) recall(step Step) {
	r, m := p.room, &p.room.machines[p.self]
	var members []Client
	switch {
	case step.Verb == Returns:
		members = m.members
	case step.Other == Nobody || step.Other == p.self:
	case r.owned && step.Verb != JoinsConfigured:
		members = r.machines[step.Other].members
		members = members[:min(len(members), ticketMembers)]
		fallthrough
	default:
		m.remember(step.Other)
	}
	for _, c := range members {
		if c == p.self {
			continue
		}
		p.member.Recall(r.machines[c].host)
		p.recalled = append(p.recalled, c)
		if other := r.machines[c].process; other.awake() && clearBothWays(p, other) {
			p.views[c].known = other
		}
	}
}

// checkWaysBack fails if a process has never had a link, though a member that it recalls would have it.
func (r *Room) checkWaysBack() {
	for p := range r.processes {
		for _, c := range p.recalled {
			if other := r.machines[c].process; !p.linked && other != nil && p.admits(other) && other.admits(p) {
				r.fail("way back", "%v remembers %v and can reach it, but has had no link", p.self, c)
			}
		}
	}
}
