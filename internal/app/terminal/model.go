package terminal

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/presence"
)

// A node is what the view reads and writes.
type node interface {
	read() (snapshot, error)
	// update writes one field of presence.update.
	update(field string, value any) error
}

// A snapshot is the node as it was at one refresh.
type snapshot struct {
	roster   presence.Roster
	status   localapi.DatasetStatus
	settings localapi.SettingsChanged
}

// Besides these, the model is sent each new [leader], and each
// [localapi.PresenceChanged] that says more than a snapshot does.
type (
	refresh struct{} // has the model read the node
	stop    struct{} // has it quit
	logLine string
)

// A model is the state of the view.
type model struct {
	node      node
	uri, page string
	agent     identity.AgentID
	access    localapi.Access
	keyless   bool // stdin is not the terminal

	snapshot
	synced    bool       // the roster has been complete
	gone      departures // who has been in it
	leader    leader
	sleep     sleep
	suspended bool
	leaving   bool

	width, height int
	top           int // the first row of the roster that shows
	mode          mode
	cursor        position // in the menu
	steered       bool     // an arrow key has moved it
	draft         string   // the path being typed
	notice        string   // in place of the help, until the next key
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case refresh:
		m.sleep.notice(m.status.Links)
		if m.read(); m.status.Removed {
			return m, tea.Quit
		}
	case localapi.PresenceChanged:
		if msg.Synced && !m.synced {
			m.synced = true
			m.read() // the last snapshot may be of a roster that was not complete
		}
		m.gone.add(msg.Removed)
	case leader:
		m.leader = msg
	case stop:
		return m, m.quit()
	case logLine:
		return m, tea.Println(briefLog(string(msg)))
	case tea.ResumeMsg:
		m.suspended = false
		return m.Update(refresh{})
	case tea.WindowSizeMsg:
		shrank := msg.Width < m.width || msg.Height < m.height
		m.width, m.height = msg.Width, msg.Height
		if shrank { // the terminal has rewrapped the old view, and left pieces of it
			return m, tea.Sequence(tea.ClearScreen, tea.Println(m.invitation()))
		}
	case tea.PasteMsg:
		m.typed(strings.TrimSpace(msg.Content))
	case tea.KeyPressMsg:
		return m, m.pressed(msg)
	}
	return m, nil
}

func (m *model) quit() tea.Cmd {
	m.leaving = true
	return tea.Quit
}

func (m *model) read() {
	if s, err := m.node.read(); err == nil { // it fails only as the node closes
		m.snapshot = s
	}
}

// write reads back what it wrote, since even a refused choice may apply in part.
func (m *model) write(field string, value any) {
	if err := m.node.update(field, value); err != nil {
		m.notice = tones[presence.ToneDanger].Render(Plain(err.Error()))
	}
	m.read()
}

func (m *model) connected() bool { return m.status.State == ephemeral.Connected }
