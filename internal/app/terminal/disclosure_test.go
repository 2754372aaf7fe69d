package terminal

import (
	"encoding/json"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/presence"
)

// anasPhone leads her other client.
func anasPhone(activities ...presence.Activity) presence.Peer {
	p := peer("aaaaaa", "Ana B.", presence.Online, "/inbox", activities...)
	p.Client, p.Availability, p.Rank = "phone", presence.Busy, 1
	return p
}

func TestOthersSeeWhatWasSent(t *testing.T) {
	ana := self("", presence.Activity{Type: "typing"}, presence.Activity{Type: "call", ID: "standup"})
	ana.Focus, ana.Availability = presence.Focus{}, presence.Away
	m := newModel(ana, bo())
	m.width, m.settings.FocusDepth, m.settings.AutoAway = 200, presence.DepthOff, true
	m.wantText(t, "Others see: Ana · away (until you use the page again) · typing, in call standup · no place (focus depth off)")
}

func TestNobodySeesAUserWhoIsAlone(t *testing.T) {
	newModel(self("/board")).wantText(t, "Others would see: Ana · available · at /board")
}

func TestOthersSeeTheTabThatLeads(t *testing.T) {
	for windows, want := range map[string]string{
		`{"own":true,"leads":true},{}`:              "!comes from",
		`{"own":true},{"leads":true}`:               "comes from the tab of your page that you used last",
		`{"own":true},{"leads":true,"pinned":true}`: "comes from a pinned tab",
	} {
		m := newModel(self("/tab"), bo())
		var changed localapi.WindowChanged
		if err := json.Unmarshal([]byte(`{"datasets":[
			{"dataset":"demo://other","windows":[{"leads":true}]}, {"dataset":"demo://lobby","windows":[`+windows+`]}]}`), &changed); err != nil {
			t.Fatal(err)
		}
		m.Update(leaderOf(lobby, changed))
		m.wantText(t, "Others see: Ana · available · at /tab", want)
	}
}

func TestOthersSeeTheDeviceThatLeads(t *testing.T) {
	m := newModel(self("/board"), anasPhone(), bo())
	m.wantText(t, "Others see: Ana B. · busy · at /inbox", "another process or device", "This one also sends: available, at /board")
}

func TestInvisibleSaysWhatStillShows(t *testing.T) {
	newModel(bo()).wantText(t, "Others see: nothing from here. You are invisible", "still learn your address")
	newModel(anasPhone(), bo()).wantText(t, "Others see: Ana B. · busy", "invisible here, but another process or device of yours is not", "!nothing")

	m := ownedModel(team()[:2]...)
	m.roster = presence.NewRoster(team()[1:2])
	m.wantText(t, "You are invisible", "Neighbors still learn your address, and that you are “Ana”")
}

func TestInvisibleSaysThatThoseOutOfTouchMayNotKnow(t *testing.T) {
	m := newModel(bo())
	m.wantText(t, "You are invisible", "!out of touch")
	m.status.State, m.status.Links = ephemeral.Disconnected, nil
	m.wantText(t, "You are invisible", "Those out of touch may list you")
}
