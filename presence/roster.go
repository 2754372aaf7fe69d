package presence

import (
	"cmp"
	"slices"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/session"
)

// A Roster is who was in a room at one moment. It belongs to its reader, and
// its methods are pure.
type Roster struct {
	// Online counts people, not processes: it is the length of Agents, so it
	// includes those who are idle or stale.
	Online int `json:"online"`
	// Agents has each agent's leading client, in the order of [Compare].
	Agents []Peer `json:"agents"`
	// Peers has every client that is not offline, in the same order. The
	// reader's own is among them unless it is invisible or only observing.
	Peers []Peer `json:"peers"`
}

// NewRoster returns the roster of the given clients, leaving out any that are
// offline. Use it to select from peers that were filtered, or kept from changes.
func NewRoster(peers []Peer) Roster {
	r := Roster{Agents: []Peer{}, Peers: append([]Peer{}, peers...)}
	r.Peers = slices.DeleteFunc(r.Peers, func(p Peer) bool { return p.Liveness == Offline })
	slices.SortFunc(r.Peers, Compare)
	led := make(map[identity.AgentID]bool, len(r.Peers))
	for _, p := range r.Peers {
		if !led[p.Agent] {
			led[p.Agent] = true
			r.Agents = append(r.Agents, p)
		}
	}
	r.Online = len(r.Agents)
	return r
}

// Peer returns one client, if it is in the roster.
func (r Roster) Peer(client identity.ClientID) (Peer, bool) {
	for _, p := range r.Peers {
		if p.Client == client {
			return p, true
		}
	}
	return Peer{}, false
}

// At returns the agents whose leading client's focus is within place; see
// [Focus.Contains]. A place with no DatasetURI is in the roster's own dataset.
func (r Roster) At(place Focus) []Peer {
	if uri, err := ephemeral.ParseURI(place.DatasetURI); err == nil {
		place.DatasetURI = uri
	}
	var found []Peer
	for _, p := range r.Agents {
		if (Focus{cmp.Or(place.DatasetURI, p.Focus.DatasetURI), place.Path, place.NodeID}).Contains(p.Focus) {
			found = append(found, p)
		}
	}
	return found
}

// A Participant is a client and one of its activities.
type Participant struct {
	Peer     Peer     `json:"peer"`
	Activity Activity `json:"activity"`
}

// Activities returns the activities of one type, from every client.
func (r Roster) Activities(activityType string) []Participant {
	var found []Participant
	for _, p := range r.Peers {
		for _, a := range p.Activities {
			if a.Type == activityType {
				found = append(found, Participant{p, a})
			}
		}
	}
	return found
}

// A Call is everyone who has an [ActivityCall] with one id.
type Call struct {
	ID string `json:"id"`
	// Members has one client for each agent: its first that is in the call.
	Members []Participant `json:"members"`
}

// Calls returns the calls in order of id.
func (r Roster) Calls() []Call {
	all := r.Activities(ActivityCall)
	slices.SortStableFunc(all, func(a, b Participant) int { return cmp.Compare(a.Activity.ID, b.Activity.ID) })
	var calls []Call
	var seen map[identity.AgentID]bool
	for _, member := range all {
		if len(calls) == 0 || calls[len(calls)-1].ID != member.Activity.ID {
			calls, seen = append(calls, Call{ID: member.Activity.ID}), map[identity.AgentID]bool{}
		}
		if call := &calls[len(calls)-1]; !seen[member.Peer.Agent] {
			seen[member.Peer.Agent] = true
			call.Members = append(call.Members, member)
		}
	}
	return calls
}

// Holder returns the client that holds the [Claim] on key, if one does.
func (r Roster) Holder(key string) (Peer, bool) {
	var bids []session.Bid
	for _, claimant := range r.Activities(ActivityClaim) {
		if b := bidOf(claimant.Peer.Client, claimant.Activity); b.Key == key && b.Held {
			bids = append(bids, b)
		}
	}
	if len(bids) == 0 {
		return Peer{}, false
	}
	return r.Peer(slices.MinFunc(bids, session.CompareBids).Client)
}
