package terminal

import (
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

func seated(id, claimed string, member ephemeral.Member) presence.Peer {
	p := peer(id, claimed, presence.Online, "")
	p.Member = &member
	return p
}

// ownedModel is the view of the first of the peers.
func ownedModel(peers ...presence.Peer) *model {
	peers[0].Self = true
	m := newModel(peers...)
	m.agent = peers[0].Agent
	m.access = localapi.Access{Private: true, Owner: "did:key:aaaaaa", Member: peers[0].Member}
	return m
}

func team() []presence.Peer {
	bos := ephemeral.Member{Seat: "b", Name: "Bo", Role: ephemeral.RoleMember}
	chens := ephemeral.Member{Seat: "c", Name: "Chen", Role: ephemeral.RoleViewer}
	phone := seated("dddddd", "", chens)
	phone.Client = "phone"
	return []presence.Peer{
		seated("aaaaaa", " ana", ephemeral.Member{Seat: "0", Name: "Ana", Role: ephemeral.RoleOwner}),
		seated("bbbbbb", "Bo", bos), seated("cccccc", "Ana", bos), seated("dddddd", "", chens), phone,
	}
}

func TestViewOfAnOwnedRoom(t *testing.T) {
	m := ownedModel(team()...)
	m.width, m.status.State, m.status.Links = 100, ephemeral.Connected, []localapi.Link{{Client: "clientcccccc"}}
	want := `
4 online now in demo://lobby (owned)

● online  you  ✓ Ana   owner                               …aaaaaa  available  in the room
● online       ✓ Bo    member, 2 on this seat              …bbbbbb  available  in the room
● online       ✓ Bo    member, 2 on this seat  says “Ana”  …cccccc  available  in the room
● online  ×2   ✓ Chen  viewer                              …dddddd  available  in the room

Connected · Bo direct
Others see: ✓ Ana · available · in the room

Tab menu: availability, focus, path · Ctrl-C quit
`
	if diff := cmp.Diff(want, m.text()); diff != "" {
		t.Error(diff)
	}
	if want := "did:key:cccccc seat b"; !strings.Contains(Roster(m.roster), want) {
		t.Errorf("want %q in:\n%s", want, Roster(m.roster))
	}
}

func TestANarrowViewKeepsNamesAndRoles(t *testing.T) {
	m := ownedModel(team()...)
	m.width = 40
	for _, want := range []string{"✓ Ana   owner", "✓ Bo    member, 2 on", "✓ Chen  viewer"} {
		if screen := m.text(); !strings.Contains(screen, want) || lipgloss.Width(screen) > m.width {
			t.Errorf("want %q, and %d columns, in:\n%s", want, m.width, screen)
		}
	}
}

func TestAnOwnedRoomOffersNoTicket(t *testing.T) {
	for first, want := range []string{"room invite", "Only the owner"} {
		m := ownedModel(team()[first:]...)
		if !strings.Contains(m.invitation(), want) || strings.Contains(m.invitation(), m.status.Ticket) {
			t.Errorf("the invitation is %q", m.invitation())
		}
		m.press(tea.KeyTab)
		m.wantText(t, "go to path", "!ticket")
	}
}

func TestAViewerIsToldSo(t *testing.T) {
	ownedModel(team()[3]).wantText(t, "You are a viewer: you can watch, but not send")
	ownedModel(team()[1]).wantText(t, "!viewer")
}

func TestTheViewEndsWithTheSeatAndSaysWhy(t *testing.T) {
	m := ownedModel(team()[1:]...)
	m.status.Status = ephemeral.Status{State: ephemeral.Disconnected, Removed: true, Reason: `the owner has removed the seat "Bo" from this room`}
	m.width = 40
	if _, next := m.Update(refresh{}); next == nil || next() != (tea.QuitMsg{}) {
		t.Error("the view goes on")
	}
	want := "You are no longer in this room: " + m.status.Reason + "."
	if got := strings.Join(strings.Fields(m.text()), " "); got != want {
		t.Errorf("the view is %q, want %q", got, want)
	}
}

func TestTheTextOfASeatStaysText(t *testing.T) {
	const odd, spelled = "\x1b[2J\u202e\n", `\u001b[2J\u202e`
	member := ephemeral.Member{Seat: "b", Name: odd + "a", Role: odd}
	m := ownedModel(seated("aaaaaa", odd+"b", member))
	m.width = 2000
	live := m.View().Content
	m.status.Removed, m.status.Reason = true, odd
	for _, c := range []struct {
		text   string
		places int
	}{
		{live, 5},
		{m.View().Content, 1},
		{Roster(m.roster), 3},
		{Seats([]p2p.Seat{{}, {Member: member, For: odd}}), 3},
		{Rooms([]p2p.RememberedRoom{{URI: odd, Member: &member}}), 3},
		{Lines(odd, odd), 2},
	} {
		if strings.Contains(c.text, "\x1b[2J") || strings.Contains(c.text, "\u202e") || strings.Count(c.text, spelled) != c.places {
			t.Errorf("want the text spelled out in %d places: %q", c.places, c.text)
		}
	}
}

func TestListsOfSeatsAndRooms(t *testing.T) {
	bo := ephemeral.Member{Seat: "b", Name: "李雷", Role: ephemeral.RoleViewer}
	expires := time.Date(2030, 1, 2, 3, 4, 5, 0, time.Local)
	got := Seats([]p2p.Seat{
		{Member: ephemeral.Member{Seat: "0", Name: "Ana", Role: ephemeral.RoleOwner}, For: "did:key:a"},
		{Member: bo, For: "did:key:b", Expires: expires.UTC()},
		{Member: bo, Expires: expires.UTC(), Expired: true, Removed: true},
	}) + "\n" + Rooms([]p2p.RememberedRoom{
		{URI: "demo://a"}, {URI: "demo://bb", Private: true}, {URI: "demo://c", Private: true, Owner: "did:key:a", Member: &bo, Removed: true},
	})
	want := strings.ReplaceAll(`0  Ana   owner
b  李雷  viewer  expires 2030-01-02 03:04:05 ZONE, for did:key:b
b  李雷  viewer  removed, expired 2030-01-02 03:04:05 ZONE
demo://a   public
demo://bb  private
demo://c   owned    you are 李雷, viewer (the seat has ended)`, "ZONE", expires.Format("MST"))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
