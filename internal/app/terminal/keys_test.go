package terminal

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

const (
	tab, enter, esc       = tea.KeyTab, tea.KeyEnter, tea.KeyEscape
	up, down, left, right = tea.KeyUp, tea.KeyDown, tea.KeyLeft, tea.KeyRight
)

// prose returns what someone might type, with every character that text can have.
func prose(dice *rand.Rand) string {
	words := []string{
		"hi", "okay", "pasta", "what?", "quick question", "y", "yes", "invisible", "up", "tab", "enter", "/quit", ":q", "李雷", "é", "👍",
		" ", "\r", "\r", "\n", "\t", "\t", "\x7f", "\x1b",
	}
	var text strings.Builder
	for range 1 + dice.IntN(30) {
		if dice.IntN(4) == 0 {
			text.WriteRune(' ' + dice.Int32N('~'-' '+1))
		} else {
			text.WriteString(words[dice.IntN(len(words))])
		}
	}
	return text.String()
}

func TestProseDoesNothing(t *testing.T) {
	availabilities := []presence.Availability{presence.Available, presence.Busy, presence.Away, presence.Invisible}
	for seed := range uint64(500) {
		dice := rand.New(rand.NewPCG(seed, 0))
		m := newModel(self(""))
		m.access.Private = true
		for range 5 {
			// A page can change the setting at any time, also under an open menu.
			m.settings.Availability = availabilities[dice.IntN(len(availabilities))]
			text := prose(dice)
			var commands []tea.Cmd // quitting and the clipboard are both commands
			if dice.IntN(4) > 0 {
				commands = m.press([]rune(text)...)
			} else if _, command := m.Update(tea.PasteMsg{Content: text}); command != nil {
				commands = append(commands, command)
			}
			if len(commands) > 0 || len(m.fake().written) > 0 || m.mode == typingPath {
				t.Fatalf("seed %d: %q led to %d commands, mode %d and the writes %q", seed, text, len(commands), m.mode, m.fake().written)
			}
		}
	}
}

func TestProseGetsAHint(t *testing.T) {
	for _, text := range []string{"hi", "hi\r", "\thi\r"} {
		m := newModel(self(""))
		m.press([]rune(text)...)
		m.wantText(t, notAChat)
	}
	for _, line := range []string{help, menuHelp, notAChat} {
		if lipgloss.Width(line) > 80 {
			t.Errorf("%q does not fit 80 columns", line)
		}
	}
}

func TestTheMenuWritesOnlyWhatWasChosen(t *testing.T) {
	for want, keys := range map[string][]rune{
		"availability busy":      {tab, right, enter},
		"availability invisible": {tab, left, enter},
		"focusDepth route":       {tab, down, left, enter},
		"focusDepth off":         {tab, down, right, enter},
		"focus { /board }":       {tab, up, enter, 'x', esc, tab, up, enter, '/', 'b', 'é', tea.KeyBackspace, 'o', 'a', 'r', 'd', enter},
		"":                       {tab, left, esc, enter, tab, left, 'h', 'i', enter, tab, down, enter},
	} {
		m := newModel(self(""))
		commands := m.press(keys...)
		if diff := cmp.Diff(want, strings.Join(m.fake().written, ", ")); diff != "" || len(commands) > 0 {
			t.Errorf("%d commands, and: %s", len(commands), diff)
		}
	}
}

func TestAPathCanBePasted(t *testing.T) {
	m := newModel(self(""))
	m.press(tab, up, enter, '/', 'b')
	m.Update(tea.PasteMsg{Content: "oard\n"})
	m.wantText(t, "Go to path: /board▏")
}

func TestAPastedSecretIsNotSentAsAPath(t *testing.T) {
	private := p2p.Ticket{Dataset: ephemeral.Dataset{URI: lobby, Secret: []byte("a secret of enough bytes")}}
	for _, secret := range []string{private.String(), "http://127.0.0.1:7420/?token=Q3JZ5M2XKD7WBN4TLV6RHCYAEF"} {
		m := newModel(self(""))
		m.press(tab, up, enter)
		m.Update(tea.PasteMsg{Content: secret})
		m.press(enter)
		m.wantText(t, "Not sent")
		if written := m.fake().written; len(written) > 0 {
			t.Errorf("it wrote %q", written)
		}
	}
}

func TestTheMenuCopiesAndQuits(t *testing.T) {
	m := newModel(self(""))
	m.access.Private = true
	if len(m.press(tab, up, right, enter)) != 1 {
		t.Error("the ticket was not copied")
	}
	m.wantText(t, "on the clipboard", "password")
	if commands := m.press(tab, up, left, enter); len(commands) != 1 || commands[0]() != (tea.QuitMsg{}) {
		t.Error("the view goes on")
	}
}

func TestTheMenuShowsItsCursorAtEveryWidth(t *testing.T) {
	m := newModel(self(""))
	m.press(tab, left)
	for _, m.width = range []int{120, 80, 48, 47, 40} {
		m.wantText(t, "away [invisible]", "precise", "quit", "as if you had left", menuHelp)
	}
}

func TestARefusedChoiceIsNotShownAsMade(t *testing.T) {
	m := newModel()
	m.settings.Availability, m.fake().refusal = presence.Invisible, errors.New("the disk is full")
	m.press(tab, right, enter)
	m.wantText(t, "the disk is full", "You are invisible")
}
