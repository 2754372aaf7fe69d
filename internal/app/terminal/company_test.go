package terminal

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/presence"
)

var bosID, strangersID, relayID = newID(), newID(), newID()

func newID() string { return string(identity.Guest().Client()) }

func bo(activities ...presence.Activity) presence.Peer {
	p := peer("bbbbbb", "Bo", presence.Online, "", activities...)
	p.Client = identity.ClientID(bosID)
	return p
}

func at(liveness presence.Liveness, p presence.Peer) presence.Peer {
	p.Liveness, p.Tone = liveness, liveness.Tone()
	return p
}

// lose takes peers from the roster, and leaves any links to them.
func (m *model) lose(reason presence.Reason, peers ...presence.Peer) {
	for _, p := range peers {
		m.roster = presence.NewRoster(slices.DeleteFunc(m.roster.Peers, func(other presence.Peer) bool { return other.Client == p.Client }))
		p.Reason = reason
		m.Update(localapi.PresenceChanged{Synced: true, Change: presence.Change{Removed: []presence.Peer{at(presence.Offline, p)}}})
	}
}

func (m *model) unlink(state ephemeral.Connectivity, reason string) {
	m.status.Status, m.status.Links = ephemeral.Status{State: state, Reason: reason}, nil
}

func TestTheViewLooksBeforeItSaysThatNobodyIsThere(t *testing.T) {
	m := newModel(self(""))
	m.synced = false
	for _, m.status.State = range []ephemeral.Connectivity{ephemeral.Connecting, ephemeral.Connected} {
		m.wantText(t, "Looking for others", "!online now", "!Nobody", "!Connected")
	}
	m.unlink(ephemeral.Alone, "")
	m.Update(localapi.PresenceChanged{Synced: true})
	m.wantText(t, "1 online now", "Nobody else is here", "share the ticket", "!Looking")
}

func TestWhoeverLeftIsNamed(t *testing.T) {
	m := newModel(self(""), bo())
	m.lose(presence.ReasonLeft, bo())
	m.unlink(ephemeral.Alone, "")
	m.wantText(t, "1 online now", "Bo has left. Nobody else is here", "share the ticket")
	m.unlink(ephemeral.Disconnected, "cannot reach "+bosID+": no answer")
	m.wantText(t, "Bo has left", "!Cannot reach")

	for i := range 2 * maxDepartures {
		m.lose(presence.ReasonLeft, peer(fmt.Sprintf("%06d", i), fmt.Sprint("user", i), presence.Online, ""))
	}
	m.unlink(ephemeral.Alone, "")
	m.wantText(t, "user511, user510 and 254 others have left")
	m.lose(presence.ReasonRemoved, bo())
	m.wantText(t, "Bo no longer has a seat", "!user")
}

func TestTheOnlyNeighborIsKilled(t *testing.T) {
	m := newModel(self(""), at(presence.Idle, bo()))
	m.wantText(t, "No word from Bo", "keeps trying", "Others would see", "!Connected")
	m.lose(presence.ReasonTimeout, bo()) // at a fast heartbeat, before the link times out
	m.wantText(t, "1 online now", "No word from Bo", "!Connected", "!invisible")
	m.unlink(ephemeral.Disconnected, "lost the link to "+bosID)
	m.wantText(t, "Cannot reach Bo", "keeps trying", "new ticket", "relay")
}

func TestWhoIsOutOfReachIsNotCounted(t *testing.T) {
	m := newModel(self(""), bo(presence.Activity{Type: "typing"}), peer("cccccc", "Chen", presence.Idle, ""))
	m.wantText(t, "3 online now", "typing")
	for _, state := range []ephemeral.Connectivity{ephemeral.Disconnected, ephemeral.Alone} {
		m.unlink(state, "")
		m.wantText(t, "1 online now", "online you Ana", "out of reach Bo", "idle Chen", "Cannot reach Bo and Chen", "!typing", "!Nobody")
	}
	if neutral := tones[presence.ToneNeutral].Render("○ out of reach"); !strings.Contains(m.View().Content, neutral) {
		t.Errorf("want %q in %q", neutral, m.View().Content)
	}
}

func TestAnInvisibleNeighborIsNeitherCompanyNorNamed(t *testing.T) {
	m := newModel(self(""), bo())
	m.lose(presence.ReasonLeft, bo())
	m.wantText(t, "Bo has left. Nobody else is here", "An invisible or observing neighbor", "Others see", "!Connected", "!direct", "!"+bosID[len(bosID)-6:])
}

func TestAReasonKeepsItsCauseAndLosesItsIDs(t *testing.T) {
	circuit := "/ip4/127.0.0.1/tcp/1/p2p/" + relayID + "/p2p-circuit/p2p/" + strangersID
	for reason, phrases := range map[string][]string{
		"cannot reach " + strangersID + ": no answer":                  {"Cannot reach anyone in this room: no answer", "ask for a new ticket"},
		"cannot reach " + bosID + ":\n  * connection refused":          {"Cannot reach Bo: * connection refused"},
		"cannot reach " + bosID + ": " + links.ErrClock.Error():        {"Cannot reach Bo: " + links.ErrClock.Error(), "!new ticket"},
		"cannot reach " + strangersID + ": dial " + circuit + " broke": {"dial /ip4/127.0.0.1/tcp/1/p2p-circuit broke"},
		"cannot reach the relay " + relayID + ": no answer":            {"Cannot reach the relay: no answer", "that the relay is running"},
		"expected " + bosID + ", but got " + strangersID:               {"expected Bo, but got a peer"},
		fmt.Sprint("the relay ", relayID, " ", slots.Refusal{Reason: slots.WrongToken}): {
			fmt.Sprint("the relay ", slots.Refusal{Reason: slots.WrongToken}),
		},
	} {
		m := newModel(self(""), bo())
		m.lose(presence.ReasonTimeout, bo())
		m.unlink(ephemeral.Disconnected, reason)
		m.wantText(t, append(phrases, "keeps trying", "!12D3")...)
	}
}

func TestOnlyAWarningLosesItsIDs(t *testing.T) {
	for line, whole := range map[string]bool{"WARN p2p refused " + relayID: false, "DEBUG p2p dialled " + relayID: true} {
		if got := briefLog(line); strings.Contains(got, relayID) != whole {
			t.Errorf("%q shows as %q", line, got)
		}
	}
}

func TestAfterASleepNobodyIsOnlineUntilTheyAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(self(""), bo(), peer("cccccc", "Chen", presence.Online, ""))
		m.Update(refresh{})
		time.Sleep(refreshAnyway)
		m.Update(refresh{})
		m.wantText(t, "3 online now")

		m.Update(tea.KeyPressMsg{Code: 'z', Mod: tea.ModCtrl})
		time.Sleep(time.Hour)
		m.Update(tea.ResumeMsg{})
		m.wantText(t, "1 online now", "checking Bo", "checking Chen", "Checking who is still here", "!Connected", "!Suspended")

		m.status.Links[0].RTTMs = 1
		m.wantText(t, "2 online now", "online Bo", "checking Chen", "Connected · Bo direct 1.0 ms Others see")
	})
}
