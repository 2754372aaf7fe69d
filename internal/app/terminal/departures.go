package terminal

import (
	"slices"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
)

const maxDepartures = 256

// departures are the clients that have gone from the roster, the last to go first.
// They let the view name someone who is missing.
type departures []presence.Peer

func (d *departures) add(removed []presence.Peer) {
	for _, p := range removed {
		earlier := slices.DeleteFunc(*d, func(old presence.Peer) bool { return old.Client == p.Client })
		*d = slices.Insert(earlier[:min(len(earlier), maxDepartures-1)], 0, p)
	}
}

func (d departures) find(client identity.ClientID) (presence.Peer, bool) {
	return presence.Roster{Peers: d}.Peer(client)
}

// latest returns the last people to go, as far back as they went for the same reason.
// It leaves out the user, and whoever is in the roster again.
func (d departures) latest(roster presence.Roster, user identity.AgentID) (gone []presence.Peer) {
	skip := map[identity.AgentID]bool{user: true}
	for _, p := range roster.Agents {
		skip[p.Agent] = true
	}
	for _, p := range d {
		if skip[p.Agent] {
			continue
		}
		if len(gone) > 0 && p.Reason != gone[0].Reason {
			break
		}
		skip[p.Agent], gone = true, append(gone, p)
	}
	return gone
}
