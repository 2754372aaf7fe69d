package terminal

import (
	"fmt"
	"slices"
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
	"github.com/presencenode/presence-node/p2p"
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

// self is the user of every model.
func self(path string, activities ...presence.Activity) presence.Peer {
	p := peer("aaaaaa", "Ana", presence.Online, path, activities...)
	p.Self = true
	return p
}

// A fakeNode is whatever its model last showed, and notes what is written to it.
type fakeNode struct {
	*model
	written []string
	refusal error
}

func (n *fakeNode) read() (snapshot, error) { return n.snapshot, nil }

func (n *fakeNode) update(field string, value any) error {
	n.written = append(n.written, fmt.Sprint(field, " ", value))
	return n.refusal
}

func (m *model) fake() *fakeNode { return m.node.(*fakeNode) }

// newModel is synced, and linked to each of the peers.
func newModel(peers ...presence.Peer) *model {
	m := &model{uri: lobby, agent: self("").Agent, synced: true, width: 80, height: 24}
	m.node, m.roster = &fakeNode{model: m}, presence.NewRoster(peers)
	m.status.State, m.status.Ticket = ephemeral.Alone, strings.Repeat("t", 200)
	for _, p := range peers {
		if !p.Self {
			m.status.State, m.status.Links = ephemeral.Connected, append(m.status.Links, localapi.Link{Client: p.Client})
		}
	}
	m.settings.Availability, m.settings.FocusDepth = presence.Available, presence.DepthPrecise
	return m
}

func (m *model) text() string { return ansi.Strip(m.View().Content) }

// wantText looks for phrases, however they are wrapped or padded. One that starts
// with ! must not be there.
func (m *model) wantText(t *testing.T, phrases ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(m.text()), " ")
	for _, phrase := range phrases {
		if bare, unwanted := strings.CutPrefix(phrase, "!"); strings.Contains(text, bare) == unwanted {
			t.Errorf("want %q in:\n%s", phrase, m.text())
		}
	}
}

// press returns the commands that the keys led to.
func (m *model) press(keys ...rune) (commands []tea.Cmd) {
	for _, code := range keys {
		key := tea.KeyPressMsg{Code: code}
		if unicode.IsPrint(code) {
			key.Text = string(code)
		}
		if _, command := m.Update(key); command != nil {
			commands = append(commands, command)
		}
	}
	return commands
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
● online  ×2   李雷        …bbbbbb  available  in the room       typing, in call x
● stale        Guest cccc  …cccccc  busy       place not shared

Connected · 李雷 direct 0.4 ms · 1 invisible or observing
Others see: Ana · available · at /board › c1

` + help + "\n"
	if diff := cmp.Diff(want, m.text()); diff != "" {
		t.Error(diff)
	}
	if colored := m.View().Content; !strings.Contains(colored, "\x1b[32m● online") || !strings.Contains(colored, "\x1b[31m● stale") {
		t.Errorf("the tones are not green and red: %q", colored)
	}
}

func TestPeersTextStaysText(t *testing.T) {
	odd := "\x1b[2J\u202e\n" + strings.Repeat("<b>", 100)
	p := peer("bbbbbb", odd, presence.Online, odd, presence.Activity{Type: odd}, presence.Activity{Type: "processing", Fields: map[string]any{"step": odd}})
	m := newModel(p)
	m.width, m.uri = 2000, "demo://"+odd
	connected := m.View().Content
	m.status = localapi.DatasetStatus{Status: ephemeral.Status{State: ephemeral.Disconnected, Reason: odd}}
	disconnected := m.View().Content
	m.agent = p.Agent
	for text, places := range map[string]int{connected: 6, disconnected: 7, m.View().Content: 9, Roster(m.roster): 4} {
		if strings.Contains(text, "\x1b[2J") || strings.Contains(text, "\u202e") || strings.Count(text, `\u001b[2J\u202e`) != places {
			t.Errorf("want the text spelled out in %d places: %q", places, text)
		}
	}
}

func TestCrowdFitsAndScrolls(t *testing.T) {
	var crowd []presence.Peer
	for i := range 50 {
		crowd = append(crowd, peer(fmt.Sprintf("%06d", i), fmt.Sprint("user", i), presence.Online, strings.Repeat("/long", 20)))
	}
	m := newModel(append(crowd, self(""))[1:]...)
	for _, size := range []tea.WindowSizeMsg{{Width: 30, Height: 14}, {Width: 200, Height: 50}, {Width: 80, Height: 24}} {
		m.Update(size)
		for _, key := range []rune{tea.KeyTab, 'x', tea.KeyEscape} { // the menu, the hint and the help
			m.press(key)
			if width, height := lipgloss.Size(m.text()); width > size.Width || height > size.Height {
				t.Errorf("the view is %d×%d on a screen of %v", width, height, size)
			}
		}
	}
	if height := lipgloss.Height(m.text()); height != 20 {
		t.Errorf("the view has %d lines, want 4 left for the ticket", height)
	}
	for range 10 {
		m.press(tea.KeyPgDown)
	}
	if screen := m.text(); !strings.Contains(screen, "user49") || !strings.Contains(screen, "–50 of 50") {
		t.Errorf("after scrolling to the end:\n%s", screen)
	}
}

func TestLongNamesAndPathsLeaveWhatPeopleDo(t *testing.T) {
	long := strings.Repeat("long", 1000)
	m := newModel(self("/"+long), peer("bbbbbb", long, presence.Online, "/"+long, presence.Activity{Type: "typing"}))
	m.uri, m.access.Private = lobby+long, true
	for _, m.width = range []int{120, 80, 60, 40} {
		m.wantText(t, "2 online now", "(private)", "online longlong", "typing", "Others see: Ana · available", "Ctrl-C quit")
	}
}

func TestPeopleOfOneNameKeepTheirIDs(t *testing.T) {
	m := newModel(self("/a/long/path/that/takes/the/line"), peer("bbbbbb", "Ana", presence.Online, ""))
	for _, m.width = range []int{80, 60, 40} {
		m.wantText(t, "…aaaaaa", "…bbbbbb")
	}
}

func TestPasswordsAreMarked(t *testing.T) {
	m := newModel(self(""))
	if strings.Contains(m.invitation(), "password") {
		t.Errorf("a public room has %q", m.invitation())
	}
	const link = "http://127.0.0.1:1/?token=t"
	relayed := p2p.Ticket{
		Dataset: ephemeral.Dataset{URI: lobby}, RelayTokens: []string{strings.Repeat("t", 16)},
		Relays: []string{"/ip4/127.0.0.1/tcp/1/p2p/" + relayID},
	}.String()
	for secret, mark := range map[string]func(*model){
		m.status.Ticket: func(m *model) { m.access.Private = true },
		link:            func(m *model) { m.page = link },
		relayed:         func(m *model) { m.status.Ticket = relayed },
	} {
		m := newModel(self(""))
		mark(m)
		lines := strings.Split(m.invitation(), "\n")
		if i := slices.Index(lines, secret); i < 1 || !strings.Contains(lines[i-1], "password") {
			t.Errorf("want %s on a line of its own, marked as a password, in:\n%s", secret, m.invitation())
		}
	}
}

func TestAViewThatStopsLeavesNobodyOnTheScreen(t *testing.T) {
	for want, msg := range map[string]tea.Msg{
		"You have left": stop{}, "You have left demo": tea.KeyPressMsg{Code: 'c', Mod: tea.ModCtrl}, "Suspended": tea.KeyPressMsg{Code: 'z', Mod: tea.ModCtrl},
	} {
		m := newModel(self(""), bo())
		m.Update(msg)
		m.wantText(t, want, "!online", "!Bo", "!Others see")
	}
}
