package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/presence"
)

const (
	// minRosterLines is how much of the roster shows even if that scrolls the ticket away.
	minRosterLines = 6
	// leastRosterLines is one row of two lines, and the line that says to scroll.
	leastRosterLines = 3
)

// View shows no roster when the program ends or is suspended, because that text stays
// on the screen with nothing to update it.
func (m *model) View() tea.View {
	// A terminal may not know its size, as on a serial line.
	width, height := cmp.Or(m.width, 80), cmp.Or(m.height, 24)
	var lines []string
	switch {
	case m.status.Removed:
		lines = wrap("\n"+tones[presence.ToneDanger].Render("You are no longer in this room")+": "+m.withoutIDs(m.status.Reason)+".\n", width)
	case m.leaving:
		lines = wrap("\nYou have left "+Plain(m.uri)+".\n", width)
	case m.suspended:
		lines = wrap("\n"+bold.Render("Suspended")+": the room hears nothing from here until you run fg.\n", width)
	default:
		lines = m.screen(width, height)
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width, "…")
	}
	return tea.NewView(strings.Join(lines, "\n"))
}

// screen lays out the view. On a short terminal the roster gives way first, then the
// gaps, and then the ends of the status and of what others see.
func (m *model) screen(width, height int) []string {
	status, self, prompt := m.company(width), m.disclosure(width), m.prompt(width)
	const headlines, gaps = 1, 5
	free := height - headlines - gaps - len(status) - len(self) - len(prompt)
	invitation := lipgloss.Height(ansi.Hardwrap(m.invitation(), width, true))
	roster := m.rows(width, max(free-invitation, min(free, minRosterLines), leastRosterLines))

	gap := []string{""}
	if excess := len(roster) - free; excess > 0 {
		gap, excess = nil, excess-gaps
		for _, part := range []*[]string{&status, &self, &roster} {
			cut := max(0, min(excess, len(*part)-1))
			*part, excess = (*part)[:len(*part)-cut], excess-cut
		}
	}
	if len(roster) > 0 {
		roster = append(roster, gap...)
	}
	return slices.Concat(gap, []string{m.headline(width)}, gap, roster, status, self, gap, prompt, gap)
}

// headline gives no count until there is one to give. A long URI is cut before the
// room's kind is.
func (m *model) headline(width int) string {
	lead, kind := onlineNow(m.online()), ""
	if !m.synced {
		lead = "Looking for others"
	}
	if m.access.Private {
		kind = " (" + rooms.Kind(true, m.access.Owner != "") + ")"
	}
	uri := ansi.Truncate(" in "+Plain(m.uri), width-lipgloss.Width(lead+kind), "…")
	return bold.Render(lead) + faint.Render(uri+kind)
}

// rows returns as much of the roster as fits in so many lines.
func (m *model) rows(width, lines int) []string {
	rows := fit(agentRows(m.roster, m.doubt, func(p presence.Peer) string { return shortID(p.Agent) }), width)
	if len(rows) == 0 || len(rows)*len(rows[0]) <= lines {
		m.top = 0
		return slices.Concat(rows...)
	}
	shown := (lines - 1) / len(rows[0])
	m.top = max(0, min(m.top, len(rows)-shown))
	return append(slices.Concat(rows[m.top:m.top+shown]...), faint.Render(fmt.Sprintf("%d–%d of %d · ↑ ↓ scroll", m.top+1, m.top+shown, len(rows))))
}

func (m *model) prompt(width int) []string {
	switch {
	case m.mode == choosing:
		return m.menuLines(width)
	case m.mode == typingPath:
		const label = "Go to path: "
		draft := Plain(m.draft)
		draft = ansi.TruncateLeft(draft, lipgloss.Width(label+draft)+2-width, "…")
		return []string{label + draft + "▏", faint.Render("Enter go · Esc cancel")}
	case m.notice != "":
		return wrap(m.notice, width)
	case m.keyless:
		return []string{faint.Render(keylessHelp)}
	case m.access.Owner != "" && lipgloss.Width(help) <= width:
		return []string{faint.Render(strings.Replace(help, ", ticket", "", 1))}
	case lipgloss.Width(help) <= width:
		return []string{faint.Render(help)}
	default:
		return []string{faint.Render(shortHelp)}
	}
}

// wrap breaks text into lines, each of which ends any style that it begins. It does
// not break at a hyphen, which may be part of a flag or a command.
func wrap(text string, width int) []string {
	const nonBreakingHyphen = "\u2011"
	wrapped := lipgloss.Wrap(strings.ReplaceAll(text, "-", nonBreakingHyphen), width, "")
	return strings.Split(strings.ReplaceAll(wrapped, nonBreakingHyphen, "-"), "\n")
}

// list joins items with dots, and breaks lines between items where it can.
func list(items []string, width int) []string {
	const indent = "  "
	gap := faint.Render(" · ")
	lines := wrap(items[0], width)
	for _, item := range items[1:] {
		if last := &lines[len(lines)-1]; lipgloss.Width(*last+gap+item) <= width {
			*last += gap + item
			continue
		}
		for _, line := range wrap(item, width-len(indent)) {
			lines = append(lines, indent+line)
		}
	}
	return lines
}
