package presence_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
)

// A selectorCase is one roster of testdata/selectors.json, which the JavaScript
// client's tests read too.
type selectorCase struct {
	Name          string
	Peers         []presence.Peer
	Order, Agents []identity.ClientID
	Online        int
	At            []struct {
		Place presence.Focus
		Want  []identity.ClientID
	}
	Activities []struct {
		Type string
		Want []activityRef
	}
	Calls  []callRef
	Holder []struct {
		Key  string
		Want identity.ClientID
	}
}

type activityRef struct {
	ClientID identity.ClientID
	Index    int
}

type callRef struct {
	ID      string
	Members []activityRef
}

func refsOf(members []presence.Participant) []activityRef {
	refs := []activityRef{}
	for _, m := range members {
		same := func(a presence.Activity) bool { return reflect.DeepEqual(a, m.Activity) }
		refs = append(refs, activityRef{m.Peer.Client, slices.IndexFunc(m.Peer.Activities, same)})
	}
	return refs
}

func TestSelectorsAgreeWithTheSharedVectors(t *testing.T) {
	var vectors struct {
		About []string
		Cases []selectorCase
	}
	decoder := json.NewDecoder(bytes.NewReader(must(os.ReadFile("testdata/selectors.json"))))
	decoder.DisallowUnknownFields()
	check(t, decoder.Decode(&vectors))
	if len(vectors.Cases) == 0 {
		t.Fatal("there are no vectors")
	}
	ids := func(peers []presence.Peer) []identity.ClientID {
		return append([]identity.ClientID{}, clientsOf(peers)...)
	}
	for _, c := range vectors.Cases {
		t.Run(c.Name, func(t *testing.T) {
			roster := presence.NewRoster(c.Peers)
			wantEqual(t, "peers", ids(roster.Peers), c.Order)
			wantEqual(t, "agents", ids(roster.Agents), c.Agents)
			wantEqual(t, "online", roster.Online, c.Online)
			for _, at := range c.At {
				wantEqual(t, fmt.Sprintf("at %+v", at.Place), ids(roster.At(at.Place)), at.Want)
			}
			for _, activities := range c.Activities {
				wantEqual(t, "activities of type "+activities.Type, refsOf(roster.Activities(activities.Type)), activities.Want)
			}
			calls := []callRef{}
			for _, call := range roster.Calls() {
				calls = append(calls, callRef{call.ID, refsOf(call.Members)})
			}
			wantEqual(t, "calls", calls, c.Calls)
			for _, claim := range c.Holder {
				holder, held := roster.Holder(claim.Key)
				wantEqual(t, "holder of "+claim.Key, holder.Client, claim.Want)
				wantEqual(t, "whether "+claim.Key+" is held", held, claim.Want != "")
			}
		})
	}
}
