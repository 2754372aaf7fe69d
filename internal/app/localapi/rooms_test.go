package localapi

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

func secretOf(opened Opened) string {
	return string(must(p2p.ParseTicket(opened.Ticket)).Dataset.Secret)
}

func TestPrivateMakesASecretUnlessThereIsOne(t *testing.T) {
	teamStory(t, func(tm team) {
		const private, given = `,"private":true`, "sixteen or more bytes"
		ana := tm.start("", Config{})
		first := ana.open(lobby, private)
		wantJSON(t, first.Access, `{"private":true,"remembered":false}`)
		sibling := tm.window(ana.server)
		if secretOf(sibling.open(lobby, private)) != secretOf(first) || secretOf(tm.start("", Config{}).open(first.Ticket, private)) != secretOf(first) {
			t.Error("another window, or the ticket, leads to another room")
		}
		ana.refused("invalid", "dataset.open", "")
		sibling.close()
		ana.call("dataset.close", "")
		if again := secretOf(ana.open(lobby, private)); again == secretOf(first) || len(again) != 32 {
			t.Errorf("the second secret is %q", again)
		}
		wantJSON(t, secretOf(tm.start("", Config{}).open(lobby, private+`,"secret":"`+given+`"`)), `%q`, given)
		wantJSON(t, secretOf(tm.start("", Config{Secret: []byte(given)}).open(lobby, private)), `%q`, given)

		bo, cy := tm.start("", Config{}), tm.start("", Config{})
		public := bo.open(lobby, "")
		bo.refused("invalid", "dataset.open", `"private":true`)
		cy.refused("invalid", "dataset.open", in(public.Ticket)+private)
		cy.refused("invalid", "dataset.open", `"private":"yes"`)
		cy.refused("invalid", "dataset.open", `"private":true,"remember":true`) // a guest
		wantJSON(t, cy.server.Ready().Datasets, `[]`)
		wantJSON(t, cy.open(lobby, "").Private, `false`)
	})
}

func TestRememberMakesTheURIEnough(t *testing.T) {
	teamStory(t, func(tm team) {
		ana := tm.start("Ana", Config{})
		wantJSON(t, ana.call("room.list", ""), `{"rooms":[]}`)
		first := ana.open(lobby, `,"private":true`)
		wantJSON(t, ana.open(lobby, `,"private":true,"remember":true`).Access, `{"private":true,"remembered":true}`)

		later := tm.start("Ana", Config{})
		for _, fields := range []string{``, `,"private":true`, `,"private":false`, `,"remember":true`} {
			if opened := later.open(lobby, fields); secretOf(opened) != secretOf(first) || !opened.Remembered {
				t.Errorf("%s opened %+v", fields, opened)
			}
			later.call("dataset.close", "")
		}
		wantJSON(t, later.call("room.list", ""), `{"rooms":[{"dataset":%q,"private":true}]}`, lobby)

		overruled := tm.start("Ana", Config{Secret: []byte("the node's own secret")})
		wantJSON(t, overruled.open(lobby, "").Access, `{"private":true,"remembered":false}`)
		if got := overruled.warnings(); !strings.Contains(got, "--secret-file wins") {
			t.Errorf("the warnings are %q", got)
		}

		wantJSON(t, later.call("room.forget", ""), `{}`)
		wantJSON(t, ana.server.Ready().Datasets[0].Access, `{"private":true,"remembered":false}`)
		wantJSON(t, later.open(lobby, "").Access, `{"private":false,"remembered":false}`)
	})
}

func TestTheResultsOfAnOwnersCalls(t *testing.T) {
	teamStory(t, func(tm team) {
		ana := tm.start("Ana", Config{})
		agent := ana.self().Agent
		const own = `"seat":"0000000000000000","name":"Ana Lima","role":"owner"`
		created := ana.call("room.create", `"name":"Ana Lima"`)
		wantJSON(t, created, `{"dataset":%q,"ticket":%q,"private":true,"remembered":true,"owner":%q,"member":{%s}}`,
			lobby, as[Opened](t, created).Ticket, agent, own)
		wantJSON(t, ana.call("room.list", ""), `{"rooms":[{"dataset":%q,"private":true,"owner":%q,"member":{%s}}]}`, lobby, agent, own)
		ana.refused("not-open", "dataset.status", "")

		expires := time.Now().Add(7 * 24 * time.Hour).UTC().Format(time.RFC3339)
		invited := ana.call("room.invite", fmt.Sprintf(`"name":"Bo","role":"viewer","for":%q,"expires":"7d"`, agent))
		bo := as[Invited](t, invited)
		seat := fmt.Sprintf(`"seat":%q,"name":"Bo","role":"viewer","for":%q,"expires":%q`, bo.Seat.Seat, agent, expires)
		wantJSON(t, invited, `{%s,"removed":false,"ticket":%q}`, seat, bo.Ticket)
		if got := ana.warnings(); !strings.Contains(got, "has no address") {
			t.Errorf("the warnings are %q", got)
		}

		began := time.Now()
		removing := ana.send("room.remove", `"name":"bo"`)
		wantJSON(t, ana.call("room.members", ""), `{"members":[{%s,"for":%q,"removed":false},{%s,"removed":true}]}`, own, agent, seat)
		wantJSON(t, ana.answer(removing).Result, `{%s,"removed":true,"confirmed":false}`, seat)
		wantJSON(t, time.Since(began).Truncate(time.Second).String(), `"5s"`)
		wantJSON(t, ana.server.Ready().Datasets, `[]`)

		ana.refused("forbidden", "room.forget", "")
		ana.call("room.forget", `"force":true`)
		ana.refused("invalid", "room.members", "")
	})
}

func TestBadRoomCallsChangeNothing(t *testing.T) {
	teamStory(t, func(tm team) {
		ana, bo := tm.owner(), tm.start("", Config{})
		bo.refused("forbidden", "dataset.open", in(ana.server.Ready().Datasets[0].Ticket))
		bo.enter(ana.invite(`"name":"Bo"`).Ticket)
		ana.invite(`"name":"Bo"`)
		before := ana.call("room.members", "")

		for _, slip := range []string{
			`"rol":"viewer"`, `"ttlMs":5`, `"role":""`, `"role":"owner"`, `"role":"Viewer"`, `"for":""`, `"for":"cy"`, `"expires":""`,
			`"expires":7`, `"expiresMs":0`, `"expiresMs":-1`, `"expiresMs":1e300`, `"expires":"1h","expiresMs":5`, `"dataset":""`,
		} {
			ana.refused("invalid", "room.invite", `"name":"Cy",`+slip)
		}
		ana.refused("invalid", "room.invite", "")
		ana.refused("invalid", "room.create", "")
		for _, whom := range []string{``, `"name":"Bo"`, `"name":"Cy"`, `"name":"Bo","seat":"0123456789abcdef"`} {
			ana.refused("invalid", "room.remove", whom)
		}
		ana.refused("forbidden", "room.remove", `"name":"Ana"`)
		for _, method := range []string{"room.invite", "room.remove", "room.members"} {
			wantJSON(t, bo.refused("forbidden", method, `"name":"Bo"`).Code, `-32000`)
		}
		wantJSON(t, ana.call("room.members", ""), "%s", before)
	})
}

func TestADamagedRoomIsListedAndOpensNothing(t *testing.T) {
	teamStory(t, func(tm team) {
		ana := tm.start("Ana", Config{})
		ana.call("room.create", "")
		file := must(filepath.Glob(string(tm.home) + "/ana/rooms/*.json"))[0]
		ana.call("room.create", in("demo://other"))
		if err := os.Truncate(file, 50); err != nil {
			t.Fatal(err)
		}
		ana.refused("internal", "dataset.open", `"private":true`)
		problem := ana.refused("internal", "dataset.open", "").Message
		list := as[RoomList](t, ana.call("room.list", "")).Rooms
		wantJSON(t, list[0].URI, `"demo://other"`)
		wantJSON(t, list[1:], `[{"dataset":"","private":false,"problem":%q}]`, problem)
	})
}

func TestPeersAndMessagesCarryTheSeat(t *testing.T) {
	teamStory(t, func(tm team) {
		ana, bo, cy := tm.owner(), tm.start("", Config{}), tm.start("", Config{})
		bos, cys := ana.invite(`"name":"Bo"`), ana.invite(`"name":"Cy","role":"viewer"`)
		member := fmt.Sprintf(`{"seat":%q,"name":"Bo","role":"member"}`, bos.Seat.Seat)
		opened := bo.enter(bos.Ticket)
		wantJSON(t, opened.Access, `{"private":true,"remembered":false,"owner":%q,"member":%s}`, ana.self().Agent, member)
		if seat := must(p2p.ParseTicket(opened.Ticket)).Dataset.Seat; seat != nil {
			t.Error("the ticket that Bo is shown holds a seat")
		}
		cy.enter(cys.Ticket)
		sibling := tm.window(bo.server)
		sibling.enter(opened.Ticket)

		bo.call("presence.update", `"custom":{"name":"Ana","member":{"role":"owner"}}`)
		wantJSON(t, cy.sees(bo)["member"], "%s", member)
		wantJSON(t, bo.sees(bo)["member"], "%s", member)
		wantJSON(t, ana.sees(cy)["member"].(map[string]any)["role"], `"viewer"`)

		toAna := fmt.Sprintf(`,"to":{"agentId":%q}`, ana.self().Agent)
		cy.refused("forbidden", "channel.publish", `"tag":"chat","payload":0`)
		cy.refused("forbidden", "channel.publish", `"tag":"chat","payload":0`+toAna)
		cy.refused("forbidden", "presence.claim", `"key":"job"`)
		bo.call("channel.publish", `"tag":"chat","payload":1`)
		time.Sleep(time.Second)
		const message = `[{"dataset":%q,"tag":"chat","from":{%s},"member":%s,"direct":%t,"payload":1}]`
		for _, c := range []*client{ana, cy, sibling} {
			wantJSON(t, notified[any](c, "channel.message"), message, lobby, bo.ids(), member, false)
		}
		bo.call("channel.publish", `"tag":"chat","payload":1`+toAna)
		wantJSON(t, notified[any](ana, "channel.message"), message, lobby, bo.ids(), member, true)
	})
}

func TestWhatTheNodeSaidCanBePassedBackAsItCame(t *testing.T) {
	teamStory(t, func(tm team) {
		ana, bo := tm.owner(), tm.start("", Config{})
		bo.enter(ana.invite(`"name":"Bo"`).Ticket)
		fieldsOf := func(object []byte) string { return string(object[1 : len(object)-1]) }
		opened := fieldsOf(bo.call("dataset.open", ""))
		bo.call("dataset.open", opened)
		bo.call("presence.join", opened)
		bo.call("channel.publish", opened+`,"tag":"chat","payload":1`)
		wantJSON(t, bo.warnings(), `""`)

		time.Sleep(time.Second)
		ana.call("channel.publish", fieldsOf(notified[json.RawMessage](ana, "channel.message")[0]))
		time.Sleep(time.Second)
		wantJSON(t, bo.payloads(), `[1]`)
		for _, slip := range []string{`"private":true`, `"member":"Ana"`} {
			bo.refused("invalid", "channel.publish", `"tag":"chat","payload":2,`+slip)
		}
	})
}

func TestAViewersOtherWindowHearsNothingFromIt(t *testing.T) {
	teamStory(t, func(tm team) {
		ana, cy := tm.owner(), tm.start("", Config{})
		sibling := tm.window(cy.server)
		sibling.enter(cy.enter(ana.invite(`"name":"Cy","role":"viewer"`).Ticket).Ticket)
		cy.refused("forbidden", "channel.publish", `"tag":"chat","payload":1`)
		cy.refused("forbidden", "channel.publish", fmt.Sprintf(`"tag":"chat","payload":2,"to":{"clientId":%q}`, cy.self().Client))
		wantJSON(t, sibling.payloads(), `null`)
	})
}

func TestBothSidesSeeASeatEnd(t *testing.T) {
	for why, end := range map[string]func(ana *client){
		"expired": func(*client) { time.Sleep(time.Minute) },
		"removed": func(ana *client) {
			wantJSON(ana.T, as[Removed](ana.T, ana.call("room.remove", `"name":"Bo"`)).Confirmed, `true`)
			time.Sleep(2 * time.Second)
		},
	} {
		t.Run(why, func(t *testing.T) {
			teamStory(t, func(tm team) {
				t := tm.T
				ana, bo, cy := tm.owner(), tm.start("Bo", Config{}), tm.start("", Config{})
				old := ana.invite(`"name":"Bo","expiresMs":60000`).Ticket
				bo.enter(old)
				cy.enter(ana.invite(`"name":"Cy"`).Ticket)
				end(ana)

				wantJSON(t, ana.departures(), `{"Bo":"removed"}`)
				wantJSON(t, cy.departures(), `{"Bo":"removed"}`)
				wantJSON(t, bo.departures(), `{"Ana":"removed","Bo":"removed","Cy":"removed"}`)
				statuses := notified[ephemeral.Status](bo, "dataset.statusChanged")
				last := statuses[len(statuses)-1]
				wantJSON(t, last, `{"status":"disconnected","neighbors":0,"removed":true,"reason":%q}`, last.Reason)
				if !strings.Contains(last.Reason, why) || as[DatasetStatus](t, bo.call("dataset.status", "")).Status != last {
					t.Errorf("Bo's status is %+v", last)
				}
				bo.refused("forbidden", "channel.publish", `"tag":"chat","payload":1`)
				ana.call("channel.publish", `"tag":"chat","payload":2`)
				time.Sleep(time.Second)
				wantJSON(t, []any{ana.payloads(), bo.payloads(), cy.payloads()}, `[null,null,[2]]`)

				fresh := ana.invite(`"name":"Bo"`)
				if got := bo.answer(bo.send("dataset.open", in(fresh.Ticket))).Error; got == nil || !strings.Contains(got.Message, "close") {
					t.Errorf("a new invitation to the open room gives the error %+v", got)
				}
				bo.call("dataset.close", "")
				bo.refused("forbidden", "dataset.open", "")
				bo.refused("forbidden", "dataset.open", in(old))
				wantJSON(t, bo.enter(fresh.Ticket).Remembered, `true`)
				wantJSON(t, cy.sees(bo)["member"].(map[string]any)["seat"], `%q`, fresh.Seat.Seat)
			})
		})
	}
}

// departures returns, by the name on its seat, why each peer has left c's roster.
func (c *client) departures() map[string]presence.Reason {
	reasons := map[string]presence.Reason{}
	for _, change := range notified[presence.Change](c, "presence.changed") {
		for _, peer := range change.Removed {
			reasons[peer.Member.Name] = peer.Reason
		}
	}
	return reasons
}
