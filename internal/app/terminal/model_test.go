package terminal

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/presence"
)

const lobby = "demo://lobby"

func peer(id, name string, liveness presence.Liveness, path string, activities ...presence.Activity) presence.Peer {
	return presence.Peer{
		Agent: identity.AgentID("did:key:" + id), Client: identity.ClientID("client" + id), Liveness: liveness, Tone: liveness.Tone(),
		Availability: presence.Available, Focus: presence.Focus{DatasetURI: lobby, Path: path},
		Activities: activities, Custom: map[string]any{"name": name},
	}
}

func newModel(peers ...presence.Peer) *model {
	m := &model{uri: lobby, width: 80, height: 24, update: func(map[string]any) error { return nil }}
	m.roster = presence.NewRoster(peers)
	m.status.State, m.status.Ticket = ephemeral.Alone, strings.Repeat("t", 200)
	m.settings.Availability, m.settings.FocusDepth = presence.Available, presence.DepthPrecise
	return m
}

func (m *model) screen() string { return ansi.Strip(m.View().Content) }

func (m *model) press(keys ...rune) {
	for _, code := range keys {
		key := tea.KeyPressMsg{Code: code}
		if unicode.IsPrint(code) {
			key.Text = string(code)
		}
		m.Update(key)
	}
}

func TestViewOfARoom(t *testing.T) {
	ana := peer("aaaaaa", "Ana", presence.Online, "/board")
	ana.Self, ana.Focus.NodeID = true, "c1"
	bo := peer("bbbbbb", "李雷", presence.Online, "", presence.Activity{Type: "typing"})
	phone := peer("bbbbbb", "", presence.Idle, "", presence.Activity{Type: "call", ID: "x"})
	phone.Client = "phone"
	cy := peer("cccccc", "\u200b", presence.Stale, "")
	cy.Focus, cy.Availability = presence.Focus{}, presence.Busy

	m := newModel(cy, phone, bo, ana)
	m.width, m.status.State = 100, ephemeral.Connected
	m.status.Links = []localapi.Link{{Client: bo.Client, RTTMs: 0.42}, {Client: "invisible", Relayed: true, RTTMs: 31}, {Client: cy.Client}}
	want := `
3 online now in demo://lobby

● online  you  Ana         …aaaaaa  available  /board › c1
● online  ×2   李雷        …bbbbbb  available  here         typing, in call x
● stale        Guest cccc  …cccccc  busy       not shared

connected · 李雷 direct 0.4 ms · …isible relayed 31.0 ms · Guest cccc direct
You are available at /board
` + help + "\n"
	if diff := cmp.Diff(want, m.screen()); diff != "" {
		t.Error(diff)
	}
	if colored := m.View().Content; !strings.Contains(colored, "\x1b[32m● online") || !strings.Contains(colored, "\x1b[31m● stale") {
		t.Errorf("the tones are not green and red: %q", colored)
	}
}

func TestViewSaysWhyNobodyIsReached(t *testing.T) {
	m := newModel()
	m.status.Status = ephemeral.Status{State: ephemeral.Disconnected, Reason: "cannot reach Bo:\n  * connection refused"}
	if want := "disconnected: cannot reach Bo: * connection refused"; !strings.Contains(m.screen(), want) {
		t.Errorf("want %q in:\n%s", want, m.screen())
	}
}

func TestPeersTextStaysText(t *testing.T) {
	odd := "\x1b[2J\u202e\n" + strings.Repeat("<b>", 100)
	p := peer("aaaaaa", odd, presence.Online, odd, presence.Activity{Type: odd}, presence.Activity{Type: "processing", Fields: map[string]any{"step": odd}})
	m := newModel(p)
	m.width, m.uri = 2000, "demo://"+odd
	for _, status := range []localapi.DatasetStatus{
		{Status: ephemeral.Status{State: ephemeral.Connected}, Links: []localapi.Link{{Client: p.Client}}},
		{Status: ephemeral.Status{State: ephemeral.Disconnected, Reason: odd}},
	} {
		m.status = status
		for text, places := range map[string]int{m.View().Content: 6, Roster(m.roster): 4} {
			if strings.Contains(text, "\x1b[2J") || strings.Contains(text, "\u202e") || strings.Count(text, `\u001b[2J\u202e`) != places {
				t.Errorf("want the text spelled out in %d places: %q", places, text)
			}
		}
	}
}

func TestCrowdFitsAndScrolls(t *testing.T) {
	var crowd []presence.Peer
	for i := range 50 {
		crowd = append(crowd, peer(fmt.Sprintf("%06d", i), fmt.Sprint("user", i), presence.Online, strings.Repeat("/long", 20)))
	}
	m := newModel(crowd...)
	for _, size := range []tea.WindowSizeMsg{{Width: 30, Height: 14}, {Width: 200, Height: 50}, {Width: 80, Height: 24}} {
		m.Update(size)
		if width, height := lipgloss.Size(m.screen()); width > size.Width || height > size.Height {
			t.Errorf("the view is %d×%d on a screen of %v", width, height, size)
		}
	}
	if height := lipgloss.Height(m.screen()); height != 20 {
		t.Errorf("the view has %d lines, want 4 left for the ticket", height)
	}
	for range 10 {
		m.press(tea.KeyPgDown)
	}
	if screen := m.screen(); !strings.Contains(screen, "user49") || !strings.Contains(screen, "–50 of 50") {
		t.Errorf("after scrolling to the end:\n%s", screen)
	}
}

func TestKeysWriteOnlyWhatWasChosen(t *testing.T) {
	m := newModel()
	var written []map[string]any
	m.update = func(fields map[string]any) error {
		written = append(written, fields)
		return nil
	}
	m.press('i', 'p', 'a', 'q', tea.KeyEscape, 'p', '/', 'b', 'é', tea.KeyBackspace)
	m.Update(tea.PasteMsg{Content: "oard\n"})
	m.press(tea.KeyEnter)
	want := []map[string]any{{"availability": presence.Invisible}, {"focus": presence.Focus{Path: "/board"}}}
	if diff := cmp.Diff(want, written); diff != "" {
		t.Error(diff)
	}

	m.update = func(map[string]any) error { return errors.New("the disk is full") }
	m.press('a')
	if screen := m.screen(); !strings.Contains(screen, "the disk is full") || !strings.Contains(screen, "You are invisible") {
		t.Errorf("after a refused write:\n%s", screen)
	}
}
