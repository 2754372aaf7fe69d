package terminal

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/presencenode/presence-node/presence"
)

const menuHelp = "arrows move · Enter choose · Esc close"

type position struct{ row, column int }

type menuRow struct {
	label string
	items []menuItem
}

type menuItem struct {
	name, effect string
	current      bool // it is in force, so choosing it does nothing
	do           func() tea.Cmd
}

// menu starts with a row that always has a current item, on which it opens.
func (m *model) menu() []menuRow {
	availability := func(a presence.Availability, effect string) menuItem {
		return m.setting("availability", string(a), a == m.settings.Availability, effect)
	}
	depth := func(d presence.FocusDepth, effect string) menuItem {
		return m.setting("focusDepth", string(d), d == m.settings.FocusDepth, effect)
	}
	actions := []menuItem{{name: "go to path", effect: "Type where you are looking, such as /board.", do: func() tea.Cmd {
		m.mode, m.draft = typingPath, ""
		return nil
	}}}
	if m.access.Owner == "" {
		actions = append(actions, menuItem{name: "copy ticket", effect: "Print the ticket again, and put it on the clipboard.", do: m.copyTicket})
	}
	return []menuRow{
		{"Availability", []menuItem{
			availability(presence.Available, "Show as available."),
			availability(presence.Busy, "Show as busy."),
			availability(presence.Away, "Show as away."),
			availability(presence.Invisible, "Send no presence from here, as if you had left. You still see the others."),
		}},
		{"Focus depth", []menuItem{
			depth(presence.DepthOff, "Send no place. Your name, typing and calls still show."),
			depth(presence.DepthSpace, "Send that you are in the room, but no path."),
			depth(presence.DepthRoute, "Send your path, but no item or cursor."),
			depth(presence.DepthPrecise, "Send your path and item, and your cursor on a page."),
		}},
		{"Actions", append(actions, menuItem{name: "quit", effect: "Leave the room and exit.", do: m.quit})},
	}
}

func (m *model) setting(field, value string, current bool, effect string) menuItem {
	return menuItem{value, effect, current, func() tea.Cmd {
		m.write(field, value)
		return nil
	}}
}

func (m *model) openMenu() {
	m.mode, m.steered = choosing, false
	m.enterRow(0)
}

func (m *model) enterRow(row int) {
	current := slices.IndexFunc(m.menu()[row].items, func(item menuItem) bool { return item.current })
	m.cursor = position{row, max(current, 0)}
}

func (m *model) steer(key string) tea.Cmd {
	menu := m.menu()
	items := menu[m.cursor.row].items
	switch key {
	case "up":
		m.enterRow((m.cursor.row + len(menu) - 1) % len(menu))
	case "down":
		m.enterRow((m.cursor.row + 1) % len(menu))
	case "left":
		m.cursor.column = (m.cursor.column + len(items) - 1) % len(items)
	case "right":
		m.cursor.column = (m.cursor.column + 1) % len(items)
	case "enter":
		m.mode = watching
		// A page may have changed the setting since the menu opened on it.
		if item := items[m.cursor.column]; m.steered && !item.current {
			return item.do()
		}
	default:
		m.mode = watching
	}
	m.steered = true
	return nil
}

// menuLines marks the cursor with brackets, which need no color.
func (m *model) menuLines(width int) []string {
	menu := m.menu()
	var labelled [][]string
	var bare []string
	for r, row := range menu {
		var items strings.Builder
		for c, item := range row.items {
			switch {
			case m.cursor == position{r, c}:
				items.WriteString(bold.Reverse(true).Render("[" + item.name + "]"))
			case item.current:
				items.WriteString(" " + bold.Underline(true).Render(item.name) + " ")
			default:
				items.WriteString(" " + item.name + " ")
			}
		}
		labelled, bare = append(labelled, []string{faint.Render(row.label), items.String()}), append(bare, items.String())
	}
	lines := align(labelled)
	if lipgloss.Width(strings.Join(lines, "\n")) >= width {
		lines = bare
	}
	return slices.Concat(lines, wrap(menu[m.cursor.row].items[m.cursor.column].effect, width), []string{faint.Render(menuHelp)})
}
