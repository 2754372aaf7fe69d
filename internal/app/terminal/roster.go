package terminal

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/presence"
)

// The terminal's own colors suit its background, light or dark.
var (
	bold  = lipgloss.NewStyle().Bold(true)
	faint = lipgloss.NewStyle().Faint(true)
	tones = map[presence.Tone]lipgloss.Style{
		presence.ToneSuccess: lipgloss.NewStyle().Foreground(lipgloss.Green),
		presence.ToneWarning: lipgloss.NewStyle().Foreground(lipgloss.Yellow),
		presence.ToneDanger:  lipgloss.NewStyle().Foreground(lipgloss.Red),
		presence.ToneNeutral: faint,
	}
)

// The most columns that one peer's text can take from everyone's row.
const (
	maxName  = 24
	maxFocus = 32
)

// inTheRoom is the place of a focus with no path and no item.
const inTheRoom = "in the room"

// Roster returns the count and a line for each agent, with its whole id and that
// of its seat, as plain text.
func Roster(roster presence.Roster) string {
	rows := agentRows(roster, func(presence.Peer) string { return "" }, func(p presence.Peer) string {
		if p.Member != nil {
			return string(p.Agent) + " seat " + p.Member.Seat
		}
		return string(p.Agent)
	})
	return ansi.Strip(strings.Join(append([]string{onlineNow(roster.Online)}, align(rows)...), "\n"))
}

func onlineNow(count int) string { return fmt.Sprintf("%d online now", count) }

// shortID tells apart two people who chose one name.
func shortID[ID ~string](id ID) string { return "…" + string(id[max(len(id)-6, 0):]) }

// clientsOf returns each agent's clients, with the one that leads first.
func clientsOf(roster presence.Roster) map[identity.AgentID][]presence.Peer {
	clients := map[identity.AgentID][]presence.Peer{}
	for _, p := range roster.Peers {
		clients[p.Agent] = append(clients[p.Agent], p)
	}
	return clients
}

// agentRows returns the cells of each agent's row. Where doubt gives a reason why a
// client is not known to be there, that shows in place of "online".
func agentRows(roster presence.Roster, doubt, showID func(presence.Peer) string) [][]string {
	clients, sharers := clientsOf(roster), sharersOfSeats(roster)
	var rows [][]string
	for _, p := range roster.Agents {
		own := clients[p.Agent]
		if sure := slices.DeleteFunc(slices.Clone(own), func(c presence.Peer) bool { return doubt(c) != "" }); len(sure) > 0 {
			p, own = sure[0], sure
		}
		liveness := tones[p.Tone].Render("● " + string(p.Liveness))
		if doubt(p) != "" && p.Liveness == presence.Online {
			liveness, own = tones[presence.ToneNeutral].Render("○ "+doubt(p)), withoutTyping(own)
		}
		// The marks stand before the name, where no name can forge them.
		mark := ""
		if slices.ContainsFunc(own, func(c presence.Peer) bool { return c.Self }) {
			mark = "you"
		}
		if len(own) > 1 {
			mark = strings.TrimSpace(fmt.Sprint(mark, " ×", len(own)))
		}
		rows = append(rows, []string{
			livenessColumn: liveness, markColumn: mark, nameColumn: vouched(p) + bold.Render(nameOf(p)),
			roleColumn: role(p, sharers), chosenNameColumn: chosenName(p), idColumn: faint.Render(showID(p)),
			availabilityColumn: Plain(string(p.Availability)), placeColumn: place(p.Focus), activitiesColumn: activities(own),
		})
	}
	return rows
}

// withoutTyping is for clients that could not say that they have stopped.
func withoutTyping(clients []presence.Peer) (still []presence.Peer) {
	for _, p := range clients {
		p.Activities = slices.DeleteFunc(slices.Clone(p.Activities), func(a presence.Activity) bool { return a.Type == presence.ActivityTyping })
		still = append(still, p)
	}
	return still
}

// sharersOfSeats returns the agents on each seat of an owned room.
func sharersOfSeats(roster presence.Roster) map[string][]identity.AgentID {
	sharers := map[string][]identity.AgentID{}
	for _, p := range roster.Peers {
		if m := p.Member; m != nil && !slices.Contains(sharers[m.Seat], p.Agent) {
			sharers[m.Seat] = append(sharers[m.Seat], p.Agent)
		}
	}
	return sharers
}

// vouched marks a name as one that the owner gave.
func vouched(p presence.Peer) string {
	if p.Member == nil {
		return ""
	}
	return "✓ "
}

// role is empty in a room with no owner.
func role(p presence.Peer, sharers map[string][]identity.AgentID) string {
	if p.Member == nil {
		return ""
	}
	text := Plain(string(p.Member.Role))
	if count := len(sharers[p.Member.Seat]); count > 1 {
		text += tones[presence.ToneWarning].Render(fmt.Sprintf(", %d on this seat", count))
	}
	return text
}

// chosenName is what a member calls itself, if that is not the name on its seat.
func chosenName(p presence.Peer) string {
	if p.Member == nil || strings.TrimSpace(p.Name()) == "" || rooms.SameName(p.Name(), p.Member.Name) {
		return ""
	}
	return faint.Render("says “" + shorten(p.Name()) + "”")
}

func shorten(name string) string {
	return ansi.Truncate(Plain(strings.TrimSpace(name)), maxName, "…")
}

// nameOf prefers the name that an owner vouches for.
func nameOf(p presence.Peer) string {
	name := shorten(p.Name())
	if p.Member != nil {
		name = shorten(p.Member.Name)
	}
	if lipgloss.Width(name) == 0 {
		return "Guest " + string(p.Agent[max(len(p.Agent)-4, 0):])
	}
	return name
}

func place(f presence.Focus) string {
	switch {
	case f == presence.Focus{}:
		return faint.Render("place not shared")
	case f.Path == "" && f.NodeID == "":
		return faint.Render(inTheRoom)
	case f.NodeID != "":
		f.Path = strings.TrimSpace(f.Path + " › " + f.NodeID)
	}
	return ansi.Truncate(Plain(f.Path), maxFocus, "…")
}

// activities describes what an agent does on all its clients.
func activities(clients []presence.Peer) string {
	var doing []string
	for _, client := range clients {
		for _, a := range client.Activities {
			if text := Plain(strings.TrimSpace(describe(a))); !slices.Contains(doing, text) {
				doing = append(doing, text)
			}
		}
	}
	return strings.Join(doing, ", ")
}

func describe(a presence.Activity) string {
	switch a.Type {
	case presence.ActivityCall:
		return "in call " + a.ID
	case presence.ActivityEdit:
		return "editing " + a.NodeID
	case presence.ActivityProcessing:
		step, _ := a.Fields["step"].(string)
		return "processing " + step
	case presence.ActivityClaim:
		if a.Fields["held"] == true {
			return "holding " + a.ID
		}
		return "waiting for " + a.ID
	default:
		return a.Type + " " + a.ID
	}
}
