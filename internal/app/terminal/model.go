package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/presence"
)

var (
	availabilityKeys = map[string]presence.Availability{
		"a": presence.Available, "b": presence.Busy, "w": presence.Away, "i": presence.Invisible,
	}
	statusTones = map[ephemeral.Connectivity]presence.Tone{
		ephemeral.Connected: presence.ToneSuccess, ephemeral.Connecting: presence.ToneWarning,
		ephemeral.Disconnected: presence.ToneDanger, ephemeral.Alone: presence.ToneNeutral,
	}
)

const (
	ticketHelp = "c copy ticket · "
	help       = "p path · a available · b busy · w away · i invisible · " + ticketHelp + "q quit"
	// maxStatusLines keeps a long reason, or many links, from crowding out the roster.
	maxStatusLines = 4
	// minRows is how much of the roster shows even if that scrolls the ticket away.
	minRows = 5
)

// A model is the state of the view, and turns it into text.
type model struct {
	uri, page string
	access    localapi.Access
	// update writes fields of presence.update.
	update func(fields map[string]any) error
	snapshot

	width, height int
	top           int // the first row of the roster that shows
	editing       bool
	draft         string // the path being typed
	notice        string // in place of the help, until the next key
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case snapshot:
		if m.snapshot = msg; m.status.Removed {
			return m, tea.Quit
		}
	case logLine:
		return m, tea.Println(string(msg))
	case tea.WindowSizeMsg:
		shrank := msg.Width < m.width || msg.Height < m.height
		m.width, m.height = msg.Width, msg.Height
		if shrank { // the terminal has rewrapped the old view, and left pieces of it
			return m, tea.Sequence(tea.ClearScreen, tea.Println(m.invitation()))
		}
	case tea.PasteMsg:
		m.draft += strings.TrimSpace(msg.Content)
	case tea.KeyPressMsg:
		m.notice = ""
		switch {
		case msg.String() == "ctrl+c":
			return m, tea.Quit
		case msg.String() == "ctrl+z":
			return m, tea.Suspend
		case m.editing:
			m.edit(msg)
		default:
			return m, m.command(strings.ToLower(msg.String()))
		}
	}
	return m, nil
}

func (m *model) command(key string) tea.Cmd {
	if availability, ok := availabilityKeys[key]; ok && m.write("availability", availability) {
		m.settings.Availability = availability
	}
	switch key {
	case "q":
		return tea.Quit
	case "p":
		m.editing, m.draft = true, ""
	case "c":
		if m.access.Owner != "" {
			return tea.Println(m.invitation())
		}
		m.notice = "The ticket is above, and on the clipboard if this terminal allows that."
		return tea.Batch(tea.Println(m.invitation()), tea.SetClipboard(m.status.Ticket))
	case "up", "k":
		m.top--
	case "down", "j":
		m.top++
	case "pgup":
		m.top -= m.height / 2
	case "pgdown", "space":
		m.top += m.height / 2
	}
	return nil
}

func (m *model) edit(key tea.KeyPressMsg) {
	switch key.String() {
	case "enter":
		m.editing = false
		m.write("focus", presence.Focus{Path: strings.TrimSpace(m.draft)})
	case "esc":
		m.editing = false
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(m.draft)
		m.draft = m.draft[:len(m.draft)-size]
	case "ctrl+u", "ctrl+w":
		m.draft = ""
	default:
		m.draft += key.Text
	}
}

func (m *model) write(field string, value any) bool {
	err := m.update(map[string]any{field: value})
	if err != nil {
		m.notice = tones[presence.ToneDanger].Render(Plain(err.Error()))
	}
	return err == nil
}

// invitation is printed above the view, where the terminal does the wrapping.
func (m *model) invitation() string {
	text := "Others can join with this ticket:\n" + m.status.Ticket
	switch member := m.access.Member; {
	case member == nil:
	case member.Role == ephemeral.RoleOwner:
		text = `You own this room. Each person needs a ticket of their own, from "presence-node room invite".`
	default:
		text = "Only the owner of this room can invite people."
	}
	if m.page != "" {
		text += "\nThe page: " + m.page
	}
	return text
}

func (m *model) View() tea.View {
	// A terminal may not know its size, as on a serial line.
	width, height := cmp.Or(m.width, 80), cmp.Or(m.height, 24)
	lines := []string{"", headline(m.roster) + faint.Render(" in "+m.title()), ""}
	status := strings.Split(m.connection(width), "\n")
	foot := append(append([]string{""}, status[:min(len(status), maxStatusLines)]...), m.self(), m.prompt(width), "")

	free := height - len(lines) - len(foot)
	invitation := lipgloss.Height(ansi.Hardwrap(m.invitation(), width, true))
	lines = append(append(lines, m.rows(max(free-invitation, min(free, minRows), 2))...), foot...)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width, "…")
	}
	return tea.NewView(strings.Join(lines, "\n"))
}

func (m *model) title() string {
	if !m.access.Private {
		return Plain(m.uri)
	}
	return Plain(m.uri) + " (" + rooms.Kind(true, m.access.Owner != "") + ")"
}

// rows returns as much of the roster as fits in so many lines.
func (m *model) rows(room int) []string {
	rows := agentRows(m.roster, func(p presence.Peer) string { return shortID(p.Agent) })
	if len(rows) <= room {
		m.top = 0
		return rows
	}
	room--
	m.top = max(0, min(m.top, len(rows)-room))
	return append(rows[m.top:m.top+room], faint.Render(fmt.Sprintf("%d–%d of %d · ↑ ↓ scroll", m.top+1, m.top+room, len(rows))))
}

// connection says how each neighbor is reached, or why none is.
func (m *model) connection(width int) string {
	if m.status.Removed {
		return ansi.Wrap(tones[presence.ToneDanger].Render("removed")+": "+Plain(m.status.Reason), width, "")
	}
	text := tones[statusTones[m.status.State]].Render(string(m.status.State))
	switch m.status.State {
	case ephemeral.Alone:
		return ansi.Wrap(text+": nobody else is known to be here", width, "")
	case ephemeral.Disconnected:
		return ansi.Wrap(text+": "+Plain(strings.Join(strings.Fields(m.status.Reason), " ")), width, "")
	}
	used := lipgloss.Width(text)
	for _, link := range m.status.Links {
		item := m.neighbor(link.Client) + " direct"
		if link.Relayed {
			item = m.neighbor(link.Client) + " relayed"
		}
		if link.RTTMs > 0 {
			item += fmt.Sprintf(" %.1f ms", link.RTTMs)
		}
		gap := faint.Render(" · ")
		if used += lipgloss.Width(gap + item); used > width {
			gap, used = "\n  ", 2+lipgloss.Width(item)
		}
		text += gap + item
	}
	return text
}

// neighbor names a client, which is in no roster if it is invisible.
func (m *model) neighbor(client identity.ClientID) string {
	if p, ok := m.roster.Peer(client); ok {
		return nameOf(p)
	}
	return shortID(client)
}

// self says what the user has chosen, even if their row is out of sight.
func (m *model) self() string {
	if m.status.Removed {
		return "You are no longer in this room"
	}
	text := "You are " + bold.Render(string(m.settings.Availability))
	switch {
	case m.settings.Availability == presence.Invisible:
		return text + ": you see the others, and send them no presence"
	case m.settings.AutoAway:
		text += " (shown as away)"
	}
	for _, p := range m.roster.Peers {
		if p.Self && p.Focus.Path != "" {
			text += " at " + Plain(p.Focus.Path)
		}
	}
	if depth := m.settings.FocusDepth; depth != presence.DepthPrecise {
		text += ", with focus depth " + string(depth)
	}
	return text
}

func (m *model) prompt(width int) string {
	switch {
	case m.status.Removed:
		return ""
	case !m.editing && m.access.Owner != "":
		return cmp.Or(m.notice, faint.Render(strings.Replace(help, ticketHelp, "", 1)))
	case !m.editing:
		return cmp.Or(m.notice, faint.Render(help))
	}
	const label = "Go to path: "
	draft := Plain(m.draft)
	draft = ansi.TruncateLeft(draft, lipgloss.Width(label+draft)+2-width, "…")
	return label + draft + "▏" + faint.Render("  enter go · esc cancel")
}
