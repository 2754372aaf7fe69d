package localapi

import (
	"strings"
	"testing"
)

func TestARoomRemembersThePageOfItsLinks(t *testing.T) {
	teamStory(t, func(tm team) {
		ana := tm.start("Ana", Config{})
		for _, wrong := range []string{`""`, `"http://example.org"`, `"https://example.org/#a"`} {
			ana.refused("invalid", "room.create", `"pageUrl":`+wrong)
		}
		wantJSON(t, as[Opened](t, ana.call("room.create", `"pageUrl":"https://one.example"`)).PageURL, `"https://one.example/"`)
		bo := as[Invited](t, ana.call("room.invite", `"name":"Bo"`))
		wantJSON(t, bo.Link, `"https://one.example/#ticket=%s"`, bo.Ticket)
		if got := ana.warnings(); !strings.Contains(got, "no address that a browser can dial") || !strings.Contains(got, "--browsers") {
			t.Errorf("the warnings are %q", got)
		}
		// Where a link came from says nothing of where the next should lead.
		if opened := tm.start("Bo", Config{}).open(bo.Link, ""); opened.Member.Name != "Bo" || opened.PageURL != "" {
			t.Errorf("the link opened %+v", opened.Access)
		}

		ana.refused("invalid", "room.invite", `"name":"Cy","pageUrl":""`)
		ana.call("room.invite", `"name":"Cy","pageUrl":"https://two.example/"`)
		later := tm.start("Ana", Config{PageURL: "https://node.example/"})
		wantJSON(t, later.open(lobby, "").PageURL, `"https://two.example/"`)
		wantJSON(t, as[RoomList](t, later.call("room.list", "")).Rooms[0].PageURL, `"https://two.example/"`)
		wantJSON(t, len(as[Members](t, later.call("room.members", "")).Members), `3`)
		later.call("dataset.close", "")
		wantJSON(t, later.open(lobby, `,"secret":"that of another room"`).PageURL, `"https://node.example/"`)
	})
}

func TestTheNodesPageServesRoomsThatRememberNone(t *testing.T) {
	teamStory(t, func(tm team) {
		ana := tm.start("Ana", Config{PageURL: "https://node.example/"})
		ana.call("room.create", `"relays":["/dns/localhost/tcp/1/wss/p2p/12D3KooWH9UDjbcoZytP1c493ZZYo9c5ep3mepff5LTu2wYtPQHM"]`)
		bo := as[Invited](t, ana.call("room.invite", `"name":"Bo"`))
		wantJSON(t, bo.Link, `"https://node.example/#ticket=%s"`, bo.Ticket)
		wantJSON(t, as[RoomList](t, ana.call("room.list", "")).Rooms[0].PageURL, `"https://node.example/"`)
		wantJSON(t, ana.warnings(), `""`)
		wantJSON(t, as[Invited](t, tm.start("Ana", Config{}).call("room.invite", `"name":"Cy"`)).Link, `""`)
	})
}
