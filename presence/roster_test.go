package presence_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
)

func clientsOf(peers []presence.Peer) (ids []identity.ClientID) {
	for _, p := range peers {
		ids = append(ids, p.Client)
	}
	return ids
}

func TestRosterPutsTheMostAliveFirstAndLeadsEachAgentByOneOrder(t *testing.T) {
	roster := presence.NewRoster([]presence.Peer{
		{Agent: "a", Client: "stale", Liveness: presence.Stale},
		{Agent: "b", Client: "idle and pinned", Liveness: presence.Idle, Pinned: true, Rank: 9},
		{Agent: "b", Client: "2", Liveness: presence.Online},
		{Agent: "b", Client: "1", Liveness: presence.Online},
		{Agent: "b", Client: "ranked", Liveness: presence.Online, Rank: 2},
		{Agent: "b", Client: "pinned", Liveness: presence.Online, Pinned: true},
		{Agent: "c", Client: "offline", Liveness: presence.Offline},
	})
	wantEqual(t, "peers", clientsOf(roster.Peers), []identity.ClientID{"pinned", "ranked", "1", "2", "idle and pinned", "stale"})
	wantEqual(t, "agents", clientsOf(roster.Agents), []identity.ClientID{"pinned", "stale"})
	wantEqual(t, "online", roster.Online, 2)
}

func TestSelectorsMatchAFocusAtAnyDepthAndListCallsByAgent(t *testing.T) {
	call := func(id string) presence.Activity { return presence.Activity{Type: presence.ActivityCall, ID: id} }
	roster := presence.NewRoster([]presence.Peer{
		{Agent: "a", Client: "a1", Focus: presence.Focus{DatasetURI: lobby, Path: "/p", NodeID: "n"}, Activities: []presence.Activity{call("y"), call("x")}},
		{Agent: "a", Client: "a2", Activities: []presence.Activity{call("x")}},
		{Agent: "b", Client: "b", Focus: presence.Focus{DatasetURI: lobby, Path: "/p"}, Activities: []presence.Activity{call("x")}},
		{Agent: "c", Client: "c", Focus: presence.Focus{DatasetURI: lobby}},
		{Agent: "d", Client: "nowhere"},
	})
	for place, want := range map[presence.Focus][]identity.ClientID{
		{}:                                       {"a1", "b", "c"},
		{DatasetURI: lobby, Path: "/p"}:          {"a1", "b"},
		{Path: "/p", NodeID: "n"}:                {"a1"},
		{DatasetURI: "demo://other", Path: "/p"}: nil,
	} {
		wantEqual(t, "at "+place.DatasetURI+place.Path+place.NodeID, clientsOf(roster.At(place)), want)
	}
	var calls []string
	for _, c := range roster.Calls() {
		for _, member := range c.Members {
			calls = append(calls, c.ID+":"+string(member.Peer.Client))
		}
	}
	wantEqual(t, "calls", calls, []string{"x:a1", "x:b", "y:a1"})
}

func TestLadderScalesWithTheHeartbeat(t *testing.T) {
	timings := presence.Timings{Heartbeat: time.Second}
	for silence, want := range map[time.Duration]presence.Tone{2: "success", 3: "warning", 6: "danger", 12: "neutral"} {
		wantEqual(t, "tone", timings.Liveness(silence*time.Second).Tone(), want)
	}
}

func TestRosterMarshalsAsTheLocalAPIShowsIt(t *testing.T) {
	wantEqual(t, "empty", string(must(json.Marshal(presence.NewRoster(nil)))), `{"online":0,"agents":[],"peers":[]}`)
	const text = `{"agentId":"a","clientId":"c","self":false,"liveness":"offline","tone":"neutral","availability":"busy",` +
		`"focus":{"datasetUri":"demo://lobby"},"activities":[{"id":"x","media":{"audioEnabled":true},"type":"call"}],"reason":"left"}`
	var p presence.Peer
	check(t, json.Unmarshal([]byte(text), &p))
	wantEqual(t, "peer", string(must(json.Marshal(p))), text)
}
