package links

import (
	"errors"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

// connectingTime bounds the Connecting state, and discoveryTime is how long
// discovery gets before a room is called empty.
const (
	connectingTime = 3 * time.Second
	discoveryTime  = 1500 * time.Millisecond
)

// An Outlook is what the node's ways of finding members offer one dataset.
type Outlook struct {
	// Discovers is true if members can turn up unasked.
	Discovers bool
	// Problem is why they cannot, by the relays or on the LAN.
	Problem error
}

// SetOutlook replaces the zero Outlook that a machine starts with.
func (m *Machine) SetOutlook(o Outlook) {
	m.outlook = o
	m.replan()
}

// Status returns how the dataset is connected, as of the last [Machine.Advance].
func (m *Machine) Status() ephemeral.Status { return m.status }

func (m *Machine) report(now time.Duration) {
	status := ephemeral.Status{State: ephemeral.Connected, Neighbors: len(m.neighbors)}
	switch {
	case m.Unseated():
		status = ephemeral.Status{State: ephemeral.Disconnected, Reason: m.ending, Removed: true}
	case len(m.neighbors) == 0:
		status = m.statusWithNoLink(now)
	}
	if status != m.status {
		m.status = status
		m.emit(StatusChanged, nil)
	}
}

func (m *Machine) statusWithNoLink(now time.Duration) ephemeral.Status {
	young := m.await(now, m.openedAt+connectingTime)
	trying, reason := m.await(now, m.openedAt+discoveryTime) && m.outlook.Discovers, ""
	for _, c := range m.book.all {
		first := c.dial != nil && c.err == nil && !c.lost()
		switch {
		case first && young:
			trying = true
		case c.unreachable() && c.err != nil, errors.Is(c.err, ErrClock), errors.Is(c.err, ErrExpired):
			reason = max(reason, cannotReach(c, c.err))
		case c.unreachable():
			reason = max(reason, "lost the link to "+string(c.ID))
		case first && c.pinned() && !c.met && now-c.dial.startedAt >= dialPatience:
			reason = max(reason, cannotReach(c, ErrNoAnswer))
		}
	}
	if m.outlook.Problem != nil {
		reason = m.outlook.Problem.Error()
	}
	switch {
	case trying:
		return ephemeral.Status{State: ephemeral.Connecting}
	case reason != "":
		return ephemeral.Status{State: ephemeral.Disconnected, Reason: reason}
	default:
		return ephemeral.Status{State: ephemeral.Alone}
	}
}

func cannotReach(c *contact, cause error) string {
	return "cannot reach " + string(c.ID) + ": " + cause.Error()
}
