package localapi

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func (c *client) toClient() string {
	return fmt.Sprintf(`"tag":"chat","to":{"clientId":%q}`, c.self().Client)
}
func (c *client) toAgent() string {
	return fmt.Sprintf(`"tag":"chat","to":{"agentId":%q}`, c.self().Agent)
}

// respond answers the one request that c has been given.
func (c *client) respond(fields string) (accepted bool) {
	c.Helper()
	requests := notified[ChannelRequested](c, "channel.requested")
	if len(requests) != 1 {
		c.Fatalf("it has %d requests, want one", len(requests))
	}
	return as[responded](c.T, c.call("channel.respond", fmt.Sprintf(`"requestId":%q,%s`, requests[0].RequestID, fields))).Accepted
}

func (c *client) failure(id, kind string) *errorObject {
	c.Helper()
	m := c.answer(id)
	if m.Error == nil || m.Error.Data.Kind != kind {
		c.Fatalf("got result %.80s and error %+v, want %s", m.Result, m.Error, kind)
	}
	return m.Error
}

// withCallees runs a story in which Ana asks another node, and again another window of her own.
func withCallees(t *testing.T, f func(w world, ana, callee *client)) {
	for _, name := range []string{"peer", "sibling"} {
		t.Run(name, func(t *testing.T) {
			story(t, func(w world) {
				s := w.node(Config{})
				ana := w.chatting(s)
				if name == "peer" {
					s = w.node(Config{})
				}
				f(w, ana, w.chatting(s))
			})
		})
	}
}

func TestRequestGetsItsReplyOrItsHandlersError(t *testing.T) {
	withCallees(t, func(_ world, ana, bo *client) {
		for _, to := range []string{bo.toClient(), bo.toAgent()} {
			id := ana.send("channel.request", to+`,"payload":[1, 2]`)
			request := notified[ChannelRequested](bo, "channel.requested")[0]
			wantJSON(t, request, `{"dataset":%q,"tag":"chat","requestId":%q,"from":{%s},"payload":[1,2]}`, lobby, request.RequestID, ana.ids())
			answer := fmt.Sprintf(`"requestId":%q,"payloadBase64":"/w=="`, request.RequestID)
			wantJSON(t, ana.call("channel.respond", answer), `{"accepted":false}`)
			wantJSON(t, bo.call("channel.respond", answer), `{"accepted":true}`)
			wantJSON(t, bo.call("channel.respond", answer), `{"accepted":false}`)
			wantJSON(t, ana.answer(id).Result, `{"from":{%s},"payloadBase64":"/w=="}`, bo.ids())
		}
		for given, want := range map[string]string{`"no <b>"`: ``, `{"message":"no <b>","code":"E1"}`: `,"code":"E1"`, `{"message":"no <b>","code":404}`: `,"code":"404"`} {
			id := ana.send("channel.request", bo.toClient()+`,"payload":1`)
			bo.respond(`"error":` + given)
			wantJSON(t, ana.failure(id, "remote"), `{"code":-32000,"message":"no <b>","data":{"kind":"remote","from":{%s}%s}}`, bo.ids(), want)
		}
		wantJSON(t, append(bo.payloads(), ana.payloads()...), `null`)
		wantJSON(t, notified[any](bo, "channel.cancelled"), `null`)
	})
}

func TestCalleeIsToldWhenItsCallerGivesUp(t *testing.T) {
	for name, giveUp := range map[string]func(ana *client, id string){
		"cancel": func(ana *client, id string) {
			ana.call("channel.cancel", `"callId":"c"`)
			ana.failure(id, "cancelled")
		},
		"timeout": func(ana *client, id string) {
			time.Sleep(time.Minute)
			if e := ana.failure(id, "timeout"); !strings.HasSuffix(e.Message, "no reply in 1m0s") {
				t.Error(e.Message)
			}
		},
		"crash": func(ana *client, _ string) {
			ana.stdout.Close()
			ana.send("node.info", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCallees(t, func(_ world, ana, bo *client) {
				id := ana.send("channel.request", bo.toClient()+`,"payload":1,"callId":"c","timeoutMs":60000`)
				ana.refused("invalid", "channel.request", bo.toClient()+`,"payload":1,"callId":"c"`)
				giveUp(ana, id)
				if cancelled := notified[ChannelCancelled](bo, "channel.cancelled"); len(cancelled) != 1 || bo.respond(`"payload":2`) {
					t.Errorf("Bo is told %v, or could still answer", cancelled)
				}
			})
		})
	}
}

func TestRequestWithNoTimeoutEndsAfterHalfAMinute(t *testing.T) {
	withCallees(t, func(_ world, ana, bo *client) {
		id := ana.send("channel.request", bo.toClient()+`,"payload":1`)
		time.Sleep(29 * time.Second)
		wantJSON(t, ana.take(func(m message) bool { return m.ID != nil }), `null`)
		ana.failure(id, "timeout")
	})
}

func TestEveryWindowIsAskedAndTheFirstAnswerCounts(t *testing.T) {
	withCallees(t, func(w world, ana, bo *client) {
		second, third := w.chatting(bo.server), w.chatting(bo.server)
		id := ana.send("channel.request", bo.toClient()+`,"payload":1`)
		if !bo.respond(`"decline":true`) || !second.respond(`"payload":2`) || third.respond(`"payload":3`) {
			t.Error("the wrong answers were accepted")
		}
		wantJSON(t, as[Reply](t, ana.answer(id).Result).Payload, `2`)
		wantJSON(t, len(notified[any](third, "channel.cancelled")), `1`)

		id = ana.send("channel.request", bo.toClient()+`,"payload":1`)
		bo.respond(`"decline":true`)
		second.call("channel.close", `"tag":"chat"`)
		third.close()
		ana.failure(id, "unreachable")
	})
}

func TestLargePayloadsReportProgressAndLargerAreRefusedByName(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.chatting(w.node(Config{})), w.chatting(w.node(Config{}))
		const limit = 512 << 10
		largest := `"` + strings.Repeat("x", limit-2) + `"`
		tooLarge := `"x` + largest[1:]
		progress := `{"dataset":"demo://lobby","tag":"chat","done":524288,"total":524288,%s}`

		id := ana.send("channel.request", bo.toClient()+`,"callId":"c","payload":`+largest)
		wantJSON(t, notified[any](bo, "channel.progress"), "["+progress+"]", `"direction":"received","transferId":1,"from":{`+ana.ids()+`}`)
		respond := fmt.Sprintf(`"requestId":%q,"payload":`, notified[ChannelRequested](bo, "channel.requested")[0].RequestID)
		wantJSON(t, bo.refused("too-large", "channel.respond", respond+tooLarge).Message, `"too large: reply is 524289 bytes, limit 524288"`)
		bo.call("channel.respond", respond+largest)
		wantJSON(t, len(as[Reply](t, ana.answer(id).Result).Payload), `%d`, limit)
		wantJSON(t, notified[any](ana, "channel.progress"), "["+progress+","+progress+"]", `"callId":"c","direction":"sent"`, `"callId":"c","direction":"received"`)

		wantJSON(t, ana.call("channel.publish", bo.toAgent()+`,"payload":`+largest), `{"delivered":1}`)
		wantJSON(t, len(bo.payloads()[0]), `%d`, limit)
		for _, method := range []string{"channel.request", "channel.publish"} {
			ana.refused("too-large", method, bo.toClient()+`,"payload":`+tooLarge)
		}
		ana.refused("too-large", "channel.publish", `"tag":"chat","payload":`+largest)
	})
}

func TestWindowThatStopsReadingHoldsBoundedMemoryAndIsToldWhatItMissed(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.chatting(w.node(Config{})), w.chatting(w.node(Config{}))
		const sent = 12
		for range sent {
			ana.call("channel.publish", bo.toClient()+`,"payload":"`+strings.Repeat("x", 500<<10)+`"`)
		}
		got, missed := len(bo.payloads()), 0
		for _, lag := range notified[ChannelLagged](bo, "channel.lagged") {
			missed += lag.Missed
		}
		if got > 8 || got+missed != sent {
			t.Errorf("Bo got %d, and was told of %d more", got, missed)
		}
	})
}

func TestMalformedRequestsAndAnswersAreRefused(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.chatting(w.node(Config{})), w.chatting(w.node(Config{}))
		for _, fields := range []string{
			`"tag":"chat","payload":1`, `"tag":"chat","to":{},"payload":1`, `"tag":"chat","to":{"clientId":"nobody"},"payload":1`,
			bo.toClient(), bo.toClient() + `,"payload":1,"timeoutMs":0`, bo.toClient() + `,"payload":1,"timeoutMs":-1`,
		} {
			ana.refused("invalid", "channel.request", fields)
		}
		for _, fields := range []string{`"payload":1`, `"requestId":"1"`, `"requestId":"1","payload":1,"error":"x"`, `"requestId":"1","error":{}`, `"requestId":"1","error":7`} {
			bo.refused("invalid", "channel.respond", fields)
		}
		wantJSON(t, notified[any](bo, "channel.requested"), `null`)
	})
}
