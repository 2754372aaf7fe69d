package terminal

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/presencenode/presence-node/identity"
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

// Roster returns the count and a line for each agent, with its whole id, as
// plain text.
func Roster(roster presence.Roster) string {
	rows := agentRows(roster, func(id identity.AgentID) string { return string(id) })
	return ansi.Strip(strings.Join(append([]string{headline(roster)}, rows...), "\n"))
}

func headline(roster presence.Roster) string {
	return bold.Render(fmt.Sprintf("%d online now", roster.Online))
}

// shortID tells apart two peers that claim one name.
func shortID[ID ~string](id ID) string { return "…" + string(id[max(len(id)-6, 0):]) }

func agentRows(roster presence.Roster, showID func(identity.AgentID) string) []string {
	clients := map[identity.AgentID][]presence.Peer{}
	for _, p := range roster.Peers {
		clients[p.Agent] = append(clients[p.Agent], p)
	}
	var rows [][]string
	for _, p := range roster.Agents {
		// The marks stand before the name, where no name can forge them.
		own := clients[p.Agent]
		mark := ""
		if slices.ContainsFunc(own, func(c presence.Peer) bool { return c.Self }) {
			mark = "you"
		}
		if len(own) > 1 {
			mark = strings.TrimSpace(fmt.Sprint(mark, " ×", len(own)))
		}
		rows = append(rows, []string{
			tones[p.Tone].Render("● " + string(p.Liveness)), mark, bold.Render(nameOf(p)), faint.Render(showID(p.Agent)),
			Plain(string(p.Availability)), place(p.Focus), activities(own),
		})
	}
	return align(rows)
}

// align pads cells into columns, and leaves out the columns that are empty.
func align(rows [][]string) []string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+2))
			}
		}
		lines[r] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

func nameOf(p presence.Peer) string {
	name := ansi.Truncate(Plain(strings.TrimSpace(p.Name())), maxName, "…")
	if lipgloss.Width(name) == 0 {
		return "Guest " + string(p.Agent[max(len(p.Agent)-4, 0):])
	}
	return name
}

func place(f presence.Focus) string {
	switch {
	case f == presence.Focus{}:
		return faint.Render("not shared")
	case f.Path == "" && f.NodeID == "":
		return faint.Render("here")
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
