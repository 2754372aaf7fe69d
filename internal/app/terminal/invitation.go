package terminal

import (
	tea "charm.land/bubbletea/v2"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
)

// invitation is printed above the view, where the terminal does the wrapping. The
// ticket and the link each have a line to themselves, so that they select whole.
func (m *model) invitation() string {
	var text string
	switch member := m.access.Member; {
	case member == nil:
		text = m.ticketLabel() + "\n" + m.status.Ticket
	case member.Role == ephemeral.RoleOwner:
		text = `You own this room. Each person needs an invitation of their own, from "presence-node room invite".`
	default:
		text = "Only the owner of this room can invite people."
	}
	if m.page != "" {
		text += "\nYour page is at this link. It is a password to your node, so do not share it:\n" + m.page +
			"\nClosing the page does not leave the room; quitting here does."
	}
	return text
}

func (m *model) ticketLabel() string {
	if m.access.Private {
		return "This room is private. Its ticket is a password: whoever has it can join."
	}
	if ticket, err := p2p.ParseTicket(m.status.Ticket); err == nil && len(ticket.RelayTokens) > 0 {
		return "Others can join with this ticket. It is also a password to your relay:"
	}
	return "Others can join with this ticket:"
}

func (m *model) copyTicket() tea.Cmd {
	m.notice = "The ticket is above, and on the clipboard if this terminal allows that."
	if m.access.Private {
		m.notice += " Treat it as a password."
	}
	return tea.Batch(tea.Println(m.invitation()), tea.SetClipboard(m.status.Ticket))
}
