package terminal

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
)

const (
	// A gap this long between two refreshes means that the process was stopped, or
	// the machine asleep.
	shortestSleep = 5 * refreshAnyway
	// longestCheck is the time in which a dead link ends by itself.
	longestCheck = 30 * time.Second
)

// A node that wakes still has the roster and the links with which it fell asleep,
// and pings each neighbor. sleep tells which of them have yet to answer, by their
// round trips being the old ones.
type sleep struct {
	refreshed, woke time.Time
	oldRTTs         map[identity.ClientID]float64
}

// notice is called before each refresh, with the links as they were at the last.
func (s *sleep) notice(links []localapi.Link) {
	now := time.Now().Round(0) // only the wall clock runs on while the machine sleeps
	switch {
	case !s.refreshed.IsZero() && now.Sub(s.refreshed) >= shortestSleep:
		s.woke, s.oldRTTs = now, map[identity.ClientID]float64{}
		for _, link := range links {
			s.oldRTTs[link.Client] = link.RTTMs
		}
	case now.Sub(s.woke) >= longestCheck:
		s.oldRTTs = nil
	}
	s.refreshed = now
}

func (s *sleep) unanswered(link localapi.Link) bool {
	old, slept := s.oldRTTs[link.Client]
	return slept && old == link.RTTMs
}

// awaits reports whether client is a neighbor that has not answered since the node woke.
func (m *model) awaits(client identity.ClientID) bool {
	return slices.ContainsFunc(m.status.Links, func(link localapi.Link) bool { return link.Client == client && m.sleep.unanswered(link) })
}

// checking reports whether the node has woken, and waits for any neighbor at all to answer.
func (m *model) checking() bool {
	return !m.inTouch() && slices.ContainsFunc(m.status.Links, func(link localapi.Link) bool { return !m.isSilent(link) && m.sleep.unanswered(link) })
}
