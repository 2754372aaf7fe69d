package terminal

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/presence"
)

// A mode is what the keys are for.
//
// People take the view for a chat box, so no text may do anything: not a letter,
// not Enter, and not a tab in a paste that the terminal sends as keys. Every action
// is therefore in a menu, and takes an arrow key, which text does not have.
type mode int

const (
	watching mode = iota
	choosing
	typingPath
)

const (
	help        = "Tab menu: availability, focus, path, ticket · Ctrl-C quit"
	shortHelp   = "Tab menu · Ctrl-C quit"
	keylessHelp = "Ctrl-C quit"
	notAChat    = "This is not a chat: typing sends nothing. Tab opens the menu, Ctrl-C quits."
	notAPath    = "Not sent: that holds a ticket or the link to a node's page, and a path is shown to the whole room."
)

func (m *model) pressed(key tea.KeyPressMsg) tea.Cmd {
	m.notice = ""
	switch name := key.String(); {
	case name == "ctrl+c":
		return m.quit()
	case name == "ctrl+z":
		m.suspended = true
		return tea.Suspend
	case key.Text != "":
		m.typed(key.Text)
	case m.mode == choosing:
		return m.steer(name)
	case m.mode == typingPath:
		m.edit(name)
	default:
		m.watch(name)
	}
	return nil
}

// typed takes text, from a key or a paste. It closes the menu, so that the Enter
// that ends a sentence chooses nothing.
func (m *model) typed(text string) {
	if m.mode == typingPath {
		m.draft += text
		return
	}
	m.mode, m.notice = watching, tones[presence.ToneWarning].Render(notAChat)
}

func (m *model) watch(key string) {
	switch key {
	case "tab":
		m.openMenu()
	case "up":
		m.top--
	case "down":
		m.top++
	case "pgup":
		m.top -= m.height / 4
	case "pgdown":
		m.top += m.height / 4
	case "enter", "ctrl+j", "backspace":
		m.typed("")
	}
}

func (m *model) edit(key string) {
	switch key {
	case "enter":
		m.mode = watching
		if ticket.HoldsSecret(m.draft) {
			m.notice = tones[presence.ToneDanger].Render(notAPath)
			return
		}
		m.write("focus", presence.Focus{Path: strings.TrimSpace(m.draft)})
	case "esc":
		m.mode = watching
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(m.draft)
		m.draft = m.draft[:len(m.draft)-size]
	case "ctrl+u", "ctrl+w":
		m.draft = ""
	}
}
