package localapi

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

func TestBroadcastReachesPeersAndSiblingsButNotItsPublisher(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		ana, sibling, deaf, bo := w.chatting(s), w.chatting(s), w.window(s, "dataset.open"), w.chatting(w.node(Config{}))
		wantJSON(t, ana.call("channel.publish", `"tag":"chat","payload":{ "text": "<b>" }`), `{}`)
		for _, c := range []*client{sibling, bo} {
			wantJSON(t, notified[any](c, "channel.message"),
				`[{"dataset":%q,"tag":"chat","from":{%s},"direct":false,"payload":{"text":"<b>"}}]`, lobby, ana.ids())
		}
		wantJSON(t, append(ana.payloads(), deaf.payloads()...), `null`)

		bo.close()
		ana.call("channel.publish", `"tag":"chat","payload":"only us"`)
		wantJSON(t, sibling.payloads(), `["only us"]`)
		sibling.close()
		ana.refused("unreachable", "channel.publish", `"tag":"chat","payload":"only me"`)
	})
}

func TestDirectMessageReachesOnlyItsRecipient(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		ana, sibling, bo, cy := w.chatting(s), w.chatting(s), w.chatting(w.node(Config{})), w.chatting(w.node(Config{}))
		for _, to := range []*client{bo, sibling} {
			for field, id := range map[string]any{"agentId": to.self().Agent, "clientId": to.self().Client} {
				wantJSON(t, ana.call("channel.publish", fmt.Sprintf(`"tag":"chat","payload":1,"to":{%q:%q}`, field, id)), `{"delivered":1}`)
				wantJSON(t, notified[any](to, "channel.message"), `[{"dataset":%q,"tag":"chat","from":{%s},"direct":true,"payload":1}]`, lobby, ana.ids())
				for _, c := range []*client{ana, sibling, bo, cy} {
					wantJSON(t, c.payloads(), `null`)
				}
			}
		}
		for _, gone := range []*client{bo, sibling} {
			gone.call("channel.close", `"tag":"chat"`)
			ana.refused("unreachable", "channel.publish", fmt.Sprintf(`"tag":"chat","payload":1,"to":{"clientId":%q}`, gone.self().Client))
		}
	})
}

func TestPayloadsArriveAsJSONOrAsBytes(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		ana, bo, binary := w.chatting(w.node(Config{})), w.chatting(s), w.window(s, "dataset.open")
		binary.call("channel.open", `"tag":"chat","binary":true`)
		for _, c := range [][3]string{
			{`"payload":null`, `"payload":null`, "bnVsbA=="},
			{`"payload":12345678901234567890`, `"payload":12345678901234567890`, "MTIzNDU2Nzg5MDEyMzQ1Njc4OTA="},
			{`"payloadBase64":"WwoxXQ"`, `"payload":[1]`, "WwoxXQ=="},    // with a line break inside
			{`"payloadBase64":"Iv8i"`, `"payloadBase64":"Iv8i"`, "Iv8i"}, // quoted, but not UTF-8
			{`"payloadBase64":""`, `"payloadBase64":""`, ""},
		} {
			ana.call("channel.publish", `"tag":"chat",`+c[0])
			for receiver, want := range map[*client]string{bo: c[1], binary: `"payloadBase64":"` + c[2] + `"`} {
				if got := notified[json.RawMessage](receiver, "channel.message"); len(got) != 1 || !strings.HasSuffix(string(got[0]), `false,`+want+"}") {
					t.Errorf("sent %s, received %s, want %s", c[0], got, want)
				}
			}
		}
	})
}

func TestThrottledChannelSendsTheFirstAndTheLast(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		ana := w.window(s, "dataset.open")
		ana.call("channel.open", `"tag":"chat","minIntervalMs":33.3`)
		sibling, bo := w.chatting(s), w.chatting(w.node(Config{}))
		for i := range 10 {
			ana.send("channel.publish", fmt.Sprintf(`"tag":"chat","key":"x","payload":%d`, i))
			synctest.Wait()
		}
		time.Sleep(time.Second)
		wantJSON(t, [][]json.RawMessage{sibling.payloads(), bo.payloads()}, `[[0,9],[0,9]]`)
	})
}

func TestWindowThatStopsReadingStallsNobody(t *testing.T) {
	const count = 600
	for _, publisher := range []string{"peer", "sibling"} {
		t.Run(publisher, func(t *testing.T) {
			story(t, func(w world) {
				here, there := w.node(Config{}), w.node(Config{})
				stalled, sibling, bo := w.chatting(here), w.chatting(here), w.chatting(there)
				from, to := bo, sibling
				if publisher == "sibling" {
					from, to = sibling, bo
				}
				stalled.call("presence.join", "")
				bo.call("presence.join", "")
				for i := range count {
					from.call("channel.publish", fmt.Sprintf(`"tag":"chat","payload":[%d,"%s"]`, i, strings.Repeat("x", 1000)))
					to.read()
				}
				if got := len(to.payloads()); got != count {
					t.Errorf("a window that reads got %d of %d", got, count)
				}
				time.Sleep(2 * time.Minute)
				wantJSON(t, bo.sees(stalled)["liveness"], `"online"`)

				got, lags := stalled.payloads(), notified[ChannelLagged](stalled, "channel.lagged")
				if len(lags) != 1 || len(got)+lags[0].Missed != count || !strings.HasPrefix(string(got[len(got)-1]), fmt.Sprintf("[%d,", count-1)) {
					t.Errorf("the stalled window got %d and was told %+v, want %d in all, ending in the last", len(got), lags, count)
				}
			})
		})
	}
}

func TestPayloadTooDeepForAMessageComesAsBytes(t *testing.T) {
	for depth, asBytes := range map[int]bool{9_000: false, 9_999: true, 10_001: true} {
		payload := []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))
		n := NotificationOf(lobby, "chat", ephemeral.Message{Payload: payload}, false)
		if _, err := encode(n); err != nil || (n.Params.(ChannelMessage).Payload == nil) != asBytes {
			t.Errorf("at %d levels: %v, or it is not given as bytes: %t", depth, err, asBytes)
		}
	}
}
