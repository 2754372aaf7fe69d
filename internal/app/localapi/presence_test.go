package localapi

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/presencenode/presence-node/presence"
)

func TestRosterFromJoinToLeave(t *testing.T) {
	story(t, func(w world) {
		ana := w.joined(w.node(Config{}))
		const peer = `{%s,"self":%t,"liveness":"online","tone":"success","availability":"available","focus":{"datasetUri":"demo://lobby"}%s}`
		self := fmt.Sprintf(peer, ana.ids(), true, "")
		wantJSON(t, notified[any](ana, "presence.changed"),
			`[{"dataset":%q,"online":1,"added":[%s],"updated":[],"removed":[],"snapshot":true,"synced":true}]`, lobby, self)
		wantJSON(t, ana.call("presence.peers", ""), `{"online":1,"agents":[%s],"peers":[%[1]s]}`, self)

		bo := w.window(w.node(Config{}), "dataset.open")
		bo.call("presence.join", `"via":"test","custom":{"name":"Bo","n":12345678901234567890}`)
		ana.sees(bo)
		const rest = `,"via":"test","custom":{"name":"Bo","n":12345678901234567890}`
		wantJSON(t, notified[any](ana, "presence.changed"),
			`[{"dataset":%q,"online":2,"added":[%s],"updated":[],"removed":[],"synced":true}]`, lobby, fmt.Sprintf(peer, bo.ids(), false, rest))

		bo.call("presence.leave", "")
		if changes := notified[struct{ Removed []map[string]any }](ana, "presence.changed"); len(changes) != 1 || changes[0].Removed[0]["reason"] != "left" {
			t.Errorf("after the leave: %+v", changes)
		}
	})
}

func TestUpdateKeepsClearsAndReplaces(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.joined(w.node(Config{})), w.joined(w.node(Config{}))
		for _, step := range [][2]string{
			{`"availability":"busy","via":"a","custom":{"a":1,"b":2},"focus":{"path":"/a","nodeId":"n"}`,
				`"busy","a",{"a":1,"b":2},{"datasetUri":"demo://lobby","path":"/a","nodeId":"n"}`},
			{`"focusDepth":"route","custom":{"b":3}`, `"busy","a",{"b":3},{"datasetUri":"demo://lobby","path":"/a"}`},
			{`"focusDepth":null,"via":null`, `"busy",null,{"b":3},{"datasetUri":"demo://lobby","path":"/a","nodeId":"n"}`},
			{`"focus":{"path":"/b"}`, `"busy",null,{"b":3},{"datasetUri":"demo://lobby","path":"/b"}`},
			{`"focus":null,"custom":null,"availability":null`, `"available",null,null,null`},
		} {
			ana.call("presence.update", step[0])
			p := bo.sees(ana)
			wantJSON(t, []any{p["availability"], p["via"], p["custom"], p["focus"]}, "[%s]", step[1])
		}
	})
}

func TestOnlyTheLeadingWindowsFocusIsPublished(t *testing.T) {
	story(t, func(w world) {
		s, bo := w.node(Config{}), w.joined(w.node(Config{}))
		open := func(path string) *client {
			c := w.window(s, "dataset.open")
			c.call("presence.join", `"focus":{"path":"`+path+`"}`)
			return c
		}
		first := open("/1")
		leads := func(path string) {
			t.Helper()
			wantJSON(t, bo.sees(first)["focus"], `{"datasetUri":%q,"path":%q}`, lobby, path)
		}
		second := open("/2")
		leads("/2")
		first.call("presence.update", `"focus":{"path":"/one"}`)
		second.call("window.update", `"focused":false`)
		w.window(s, "dataset.open", "presence.observe")
		leads("/2")
		first.call("window.update", `"focused":true`)
		leads("/one")
		second.call("window.update", `"pinned":true`)
		third := open("/3")
		leads("/2")
		first.call("window.update", `"pinned":true`)
		leads("/one")
		first.call("presence.leave", "")
		leads("/2")
		second.close()
		leads("/3")
		wantJSON(t, as[presence.Roster](t, third.call("presence.peers", "")).Online, `2`)
	})
}

func TestActivitiesOfAllWindowsAreKeptAndGoWithTheirWindow(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		first, second, bo := w.joined(s), w.joined(s), w.joined(w.node(Config{}))
		first.call("presence.setActivity", `"activity":{"type":"call","id":"a","mine":1}`)
		first.call("presence.setActivity", `"activity":{"type":"call","id":"b"}`)
		second.call("presence.setActivity", `"activity":{"type":"call","id":"a","mine":2}`)
		second.call("presence.setActivity", `"activity":{"type":"edit","nodeId":"n"}`)
		wantJSON(t, bo.sees(first)["activities"], `[{"type":"call","id":"a","mine":2},{"type":"call","id":"b"},{"type":"edit","nodeId":"n"}]`)
		first.call("presence.clearActivity", `"type":"edit"`)
		first.call("presence.clearActivity", `"type":"call","id":"b"`)
		wantJSON(t, bo.sees(first)["activities"], `[{"type":"call","id":"a","mine":2},{"type":"edit","nodeId":"n"}]`)
		second.close()
		wantJSON(t, bo.sees(first)["activities"], `[{"type":"call","id":"a","mine":1}]`)
		first.call("presence.clearActivity", `"type":"call"`)
		wantJSON(t, bo.sees(first)["activities"], `null`)

		// An application that dies is first noticed by a write to it.
		first.stdout.Close()
		bo.call("presence.update", `"via":"a"`)
		wantJSON(t, bo.sees(first), `null`)
	})
}

func TestActivityClearsItselfUnlessRenewed(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.joined(w.node(Config{})), w.joined(w.node(Config{}))
		time.Sleep(2 * time.Second) // until Bo is synced
		const typing = `"activity":{"type":"typing","nodeId":"n"}`
		ana.call("presence.setActivity", `"activity":{"type":"call","id":"a"},"ttlMs":20000`)
		ana.call("presence.setActivity", typing)
		bo.sees(ana)
		notified[any](bo, "presence.changed")
		for range 10 {
			ana.call("presence.setActivity", typing)
			time.Sleep(time.Second)
		}
		time.Sleep(3900 * time.Millisecond)
		wantJSON(t, notified[any](bo, "presence.changed"), `null`)
		wantJSON(t, bo.sees(ana)["activities"], `[{"type":"call","id":"a"}]`)
		time.Sleep(6 * time.Second)
		wantJSON(t, bo.sees(ana)["activities"], `null`)
	})
}

func TestOtherWindowsActivityShowsAgainWhenOneExpires(t *testing.T) {
	story(t, func(w world) {
		node := w.node(Config{})
		first, second, bo := w.joined(node), w.joined(node), w.joined(w.node(Config{}))
		first.call("presence.setActivity", `"activity":{"type":"call","id":"a","mine":1}`)
		second.call("presence.setActivity", `"activity":{"type":"call","id":"a","mine":2},"ttlMs":3000`)
		wantJSON(t, bo.sees(first)["activities"], `[{"type":"call","id":"a","mine":2}]`)
		time.Sleep(3 * time.Second)
		wantJSON(t, bo.sees(first)["activities"], `[{"type":"call","id":"a","mine":1}]`)
	})
}

func TestSettingAnActivityAnswersWithItsTimeToLive(t *testing.T) {
	story(t, func(w world) {
		ana := w.joined(w.node(Config{}))
		for params, want := range map[string]string{
			`"activity":{"type":"edit"}`:               `{}`,
			`"activity":{"type":"edit"},"ttlMs":1.5`:   `{"ttlMs":1.5}`,
			`"activity":{"type":"typing"}`:             `{"ttlMs":5000}`,
			`"activity":{"type":"typing"},"ttlMs":200`: `{"ttlMs":200}`,
		} {
			wantJSON(t, ana.call("presence.setActivity", params), "%s", want)
		}
	})
}

func TestJoinsAreCounted(t *testing.T) {
	story(t, func(w world) {
		bo, ana := w.joined(w.node(Config{})), w.joined(w.node(Config{}))
		ana.call("presence.update", `"focus":{"path":"/a"}`)
		ana.sees(bo)
		notified[any](ana, "presence.changed")
		ana.call("presence.join", "")
		if changes := notified[PresenceChanged](ana, "presence.changed"); len(changes) != 1 || !changes[0].Snapshot || len(changes[0].Added) != 2 {
			t.Errorf("after the second join: %+v, want a snapshot of two", changes)
		}
		ana.call("presence.leave", "")
		wantJSON(t, bo.sees(ana)["focus"], `{"datasetUri":%q,"path":"/a"}`, lobby)
		ana.call("presence.leave", "")
		wantJSON(t, bo.sees(ana), `null`)
	})
}

func TestObserverSeesTheRoomWithoutBeingInIt(t *testing.T) {
	story(t, func(w world) {
		s, bo := w.node(Config{}), w.joined(w.node(Config{}))
		sidebar := w.window(s, "dataset.open", "presence.observe")
		roster := map[any]bool{}
		wantOnline := func(here, there int) {
			t.Helper()
			time.Sleep(time.Second)
			for _, change := range notified[PresenceChanged](sidebar, "presence.changed") {
				if change.Snapshot {
					clear(roster)
				}
				for _, p := range change.Added {
					roster[p.Client] = true
				}
				for _, p := range change.Removed {
					delete(roster, p.Client)
				}
			}
			online := func(c *client) int { return as[presence.Roster](t, c.call("presence.peers", "")).Online }
			wantJSON(t, []int{len(roster), online(sidebar), online(bo)}, `[%d,%[1]d,%d]`, here, there)
		}
		wantOnline(1, 1)
		sidebar.refused("not-open", "presence.update", "")
		page := w.joined(s)
		wantOnline(2, 2)
		page.close()
		wantOnline(1, 1)
		sidebar.call("presence.join", "")
		wantOnline(2, 2)
		sidebar.call("presence.leave", "")
		wantOnline(1, 1)
		sidebar.call("presence.unobserve", "")
		sidebar.refused("not-open", "presence.peers", "")
	})
}

func TestSettingsBelongToTheClient(t *testing.T) {
	story(t, func(w world) {
		s, bo := w.node(Config{}), w.joined(w.node(Config{}))
		first, second := w.joined(s), w.window(s)
		second.call("dataset.open", `"dataset":"demo://other"`)
		second.call("presence.join", `"dataset":"demo://other","availability":"busy","via":"a"`)
		wantJSON(t, notified[any](first, "settings.changed"), `[{"availability":"busy","focusDepth":"precise","via":"a","autoAway":false}]`)
		wantJSON(t, notified[any](second, "settings.changed"), `null`)
		second.close()
		w.joined(s)
		wantJSON(t, bo.sees(first)["availability"], `"busy"`)
	})
}

func TestSavedInvisibilityNeverFlashesOnline(t *testing.T) {
	story(t, func(w world) {
		var saved Settings
		var failure error
		before := w.joined(w.node(Config{Save: func(s Settings) error {
			saved = s
			return failure
		}}))
		before.call("presence.update", `"availability":"invisible","focusDepth":"space"`)
		failure = errors.New("the disk is full")
		kept := saved
		before.refused("internal", "presence.update", `"availability":"busy"`)
		wantJSON(t, before.sees(before), `null`)
		before.close()

		bo := w.joined(w.node(Config{}))
		notified[any](bo, "presence.changed")
		after := w.joined(w.node(Config{Settings: kept}))
		time.Sleep(time.Minute)
		wantJSON(t, notified[any](bo, "presence.changed"), `null`)
		wantJSON(t, after.sees(bo)["liveness"], `"online"`)
		after.call("presence.update", `"availability":"available","focus":{"path":"/secret"}`)
		wantJSON(t, bo.sees(after)["focus"], `{"datasetUri":%q}`, lobby)
	})
}

func TestAutoAway(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{Save: func(s Settings) error {
			if s.Availability == presence.Away {
				t.Error("an automatic away was saved")
			}
			return nil
		}})
		ana, other, bo := w.joined(s), w.joined(s), w.joined(w.node(Config{}))
		after := func(quiet time.Duration, want string) {
			t.Helper()
			time.Sleep(quiet)
			wantJSON(t, bo.sees(ana)["availability"], "%q", want)
		}
		after(6*time.Minute, "available")
		other.call("window.input", "")
		after(299*time.Second, "available")
		after(time.Second, "away")
		wantJSON(t, notified[any](ana, "settings.changed"), `[{"availability":"available","focusDepth":"precise","autoAway":true}]`)
		ana.call("presence.update", `"focusDepth":"route"`)
		after(0, "away")
		other.call("window.input", `"awayAfterMs":1000`)
		after(0, "available")
		ana.call("presence.update", `"availability":"busy"`)
		after(time.Minute, "busy")
		ana.call("presence.update", `"availability":"available"`)
		after(0, "available")
		after(time.Second, "away")
		other.close()
		after(time.Minute, "available")
	})
}

func TestClaimPassesBetweenWindowsAndNodes(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		first, second, bo := w.joined(s), w.joined(s), w.joined(w.node(Config{}))
		told := func(want string) {
			t.Helper()
			time.Sleep(10 * time.Second)
			got := map[string][]bool{}
			for name, c := range map[string]*client{"first": first, "second": second, "bo": bo} {
				for _, change := range notified[ClaimChanged](c, "presence.claimChanged") {
					wantJSON(t, change, `{"dataset":%q,"key":"job","held":%t}`, lobby, change.Held)
					got[name] = append(got[name], change.Held)
				}
			}
			wantJSON(t, got, "%s", want)
		}
		const job = `"key":"job"`
		first.call("presence.claim", job)
		first.call("presence.claim", job)
		told(`{"first":[true]}`)
		second.call("presence.claim", job)
		bo.call("presence.claim", job)
		first.call("presence.release", job)
		first.call("presence.setActivity", `"activity":{"type":"call","id":"a"}`)
		told(`{}`)
		first.call("presence.release", job)
		first.call("presence.release", job)
		told(`{"second":[true]}`)
		second.close()
		told(`{"bo":[true]}`)
		first.call("presence.claim", job)
		bo.call("presence.leave", "")
		told(`{"first":[true]}`)
	})
}
