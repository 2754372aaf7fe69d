package localapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/textconn"
)

var badMessages = []struct {
	line, id string
	code     int
}{
	{`{"jsonrpc":"2.0",`, "null", codeParse},
	{`hello`, "null", codeParse},
	{`{"jsonrpc":"2.0","id":1,"method":"node.info"} {}`, "null", codeParse},
	{"{\"jsonrpc\":\"2.0\",\"id\":\"\xff\",\"method\":\"node.info\"}", "null", codeParse},
	{strings.Repeat("[", 20000), "null", codeParse},
	{`[{"jsonrpc":"2.0","id":1,"method":"node.info"}]`, "null", codeInvalidRequest},
	{`7`, "null", codeInvalidRequest},
	{`null`, "null", codeInvalidRequest},
	{`{}`, "null", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":{},"method":"node.info"}`, "null", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":true,"method":"node.info"}`, "null", codeInvalidRequest},
	{`{"id":"a","method":"node.info"}`, `"a"`, codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":0,"method":7}`, "0", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":-1.5}`, "-1.5", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":9007199254740993,"method":"node.explode"}`, "9007199254740993", codeNoMethod},
	{`{"jsonrpc":"2.0","id":"b","method":"dataset.open"}`, `"b"`, codeInvalidParams},
	{`{"jsonrpc":"2.0","id":"c","method":"dataset.open","params":["demo://lobby"]}`, `"c"`, codeInvalidParams},
}

func TestBadMessagesGetAnErrorAndTheConnectionGoesOn(t *testing.T) {
	story(t, func(w world) {
		c := w.window(w.node(Config{}))
		for _, bad := range badMessages {
			c.write(bad.line)
			if e := c.answer(bad.id).Error; e == nil || e.Code != bad.code || e.Data.Kind != "invalid" {
				t.Errorf("%.80s: got %+v, want code %d and kind invalid", bad.line, e, bad.code)
			}
		}
		c.write(strings.Repeat("x", 3*textconn.MaxMessage))
		wantJSON(t, c.answer("null").Error,
			`{"code":-32600,"message":"too large: the message is 3145728 bytes, limit 1048576","data":{"kind":"too-large"}}`)
		c.call("node.info", "")
	})
}

func TestBadParametersNameTheirCause(t *testing.T) {
	long := strings.Repeat("x", 70000)
	deep := strings.Repeat(`{"a":`, 20) + "1" + strings.Repeat("}", 20)
	story(t, func(w world) {
		c := w.window(w.node(Config{}), "dataset.open", "channel.open", "presence.join")
		before := c.call("presence.peers", "")
		for _, bad := range [][4]string{
			{"node.connect", ``, "invalid", "addr"},
			{"node.connect", `"addr":7`, "invalid", "addr: want a string"},
			{"window.update", `"pinned":"yes"`, "invalid", "pinned: want true or false"},
			{"window.input", `"awayAfterMs":0`, "invalid", "awayAfterMs"},
			{"dataset.open", `"dataset":""`, "invalid", "dataset"},
			{"dataset.open", `"dataset":"lobby"`, "invalid", "local id"},
			{"dataset.open", `"dataset":"demo://a","secret":"short"`, "invalid", "minimum 16"},
			{"dataset.open", `"secret":"another secret than none"`, "invalid", "already open"},
			{"dataset.open", `"dataset":"demo://` + long[:3000] + `"`, "too-large", "limit 2048"},
			{"dataset.status", `"dataset":{}`, "invalid", "dataset: want a string"},
			{"dataset.status", `"dataset":"demo://other"`, "not-open", "dataset.open"},
			{"dataset.close", `"dataset":null`, "invalid", "dataset"},
			{"channel.open", ``, "invalid", "tag"},
			{"channel.open", `"tag":"$presence"`, "invalid", "reserved"},
			{"channel.open", `"tag":"` + long[:65] + `"`, "too-large", "limit 64"},
			{"channel.open", `"tag":"a","minIntervalMs":-1`, "invalid", "minIntervalMs"},
			{"channel.open", `"tag":"a","minIntervalMs":1e300`, "invalid", "minIntervalMs"},
			{"channel.open", `"tag":"chat","coalesce":true`, "invalid", "already open"},
			{"channel.publish", `"tag":"$lync","payload":1`, "invalid", "reserved"},
			{"channel.publish", `"tag":"other","payload":1`, "not-open", "channel.open"},
			{"channel.publish", `"tag":"chat"`, "invalid", "payload"},
			{"channel.publish", `"tag":"chat","payload":1,"payloadBase64":"AA=="`, "invalid", "either"},
			{"channel.publish", `"tag":"chat","payloadBase64":"!"`, "invalid", "payloadBase64"},
			{"channel.publish", `"tag":"chat","payload":"` + long + `"`, "too-large", "70002 bytes, limit 65536"},
			{"channel.publish", `"tag":"chat","payload":1,"to":{}`, "invalid", "agentId"},
			{"channel.publish", `"tag":"chat","payload":1,"to":"ana"`, "invalid", "to: want an object"},
			{"channel.publish", `"tag":"chat","payload":1,"to":{"agentId":"ana"}`, "invalid", "not an agent id"},
			{"channel.publish", `"tag":"chat","payload":1,"to":{` + c.ids() + `}`, "invalid", "either"},
			{"presence.join", `"dataset":"demo://other"`, "not-open", "dataset.open"},
			{"presence.join", `"availability":"asleep"`, "invalid", "asleep"},
			{"presence.update", `"availability":""`, "invalid", "availability"},
			{"presence.update", `"via":"x","focusDepth":"deep"`, "invalid", "deep"},
			{"presence.update", `"via":7`, "invalid", "via: want a string"},
			{"presence.update", `"focus":"/a"`, "invalid", "focus: want an object"},
			{"presence.update", `"availability":"busy","focus":{"datasetUri":"demo://other"}`, "invalid", "demo://other"},
			{"presence.update", `"custom":[]`, "invalid", "custom"},
			{"presence.update", `"custom":` + deep, "too-large", "16"},
			{"presence.update", `"availability":"busy","custom":{"a":"` + long[:5000] + `"}`, "too-large", "4096"},
			{"presence.setActivity", ``, "invalid", "activity"},
			{"presence.setActivity", `"activity":{"id":"a"}`, "invalid", "type"},
			{"presence.setActivity", `"activity":{"type":"edit","nodeId":"a"},"ttlMs":-1`, "invalid", "ttlMs"},
			{"presence.setActivity", `"activity":{"type":"call","id":"a","anchor":{"datasetUri":"demo://other"}}`, "invalid", "demo://other"},
			{"presence.setActivity", `"activity":{"type":"a","b":"` + long[:5000] + `"}`, "too-large", "4096"},
			{"presence.setActivity", `"activity":{"type":"a"},"ttlMs":"5"`, "invalid", "ttlMs: want a number"},
			{"presence.setActivity", `"activity":{"type":"claim","id":"job"}`, "invalid", "kept for claims"},
			{"presence.clearActivity", `"type":"call","id":7`, "invalid", " id: want a string"},
			{"presence.clearActivity", ``, "invalid", "type"},
			{"presence.claim", ``, "invalid", "key"},
			{"presence.release", `"key":7`, "invalid", "key"},
		} {
			e := c.refused(bad[2], bad[0], bad[1])
			if wantCode := map[bool]int{true: codeServer, false: codeInvalidParams}[bad[2] == "not-open"]; e.Code != wantCode || !strings.Contains(e.Message, bad[3]) {
				t.Errorf("%s {%.80s}: got %d %q, want %d and %q", bad[0], bad[1], e.Code, e.Message, wantCode, bad[3])
			}
		}
		wantJSON(t, c.call("presence.peers", ""), "%s", before)
		c.call("presence.leave", "")
		for _, method := range []string{"update", "setActivity", "clearActivity", "peers", "claim"} {
			c.refused("not-open", "presence."+method, `"activity":{"type":"a"},"type":"a","key":"a"`)
		}
	})
}

func TestReadyComesFirst(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{Version: "v1"})
		opened := w.window(s).call("dataset.open", "")
		c := w.window(s)
		c.read()
		wantJSON(t, c.inbox, `[{"ID":null,"Method":"ready","Result":null,"Error":null,"Params":{%s,"addrs":[],"version":"v1","runId":%q,
			"limits":{"payloadBytes":65536,"directBytes":524288,"messageBytes":1048576},
			"settings":{"availability":"available","focusDepth":"precise","autoAway":false},"datasets":[%s]}}]`, c.ids(), c.server.runID, opened)
		wantJSON(t, as[map[string]any](t, c.call("node.info", ""))["capabilities"], `{"fanout":true,"unicast":"native",
			"reliability":"best-effort","heartbeatRequired":true,"authenticatedSender":true,"encrypted":true}`)
	})
}

func TestScriptThatPipesItsRequestsInGetsItsAnswers(t *testing.T) {
	story(t, func(w world) {
		script := "\ufeff" + `{"jsonrpc":"2.0","method":"dataset.open","params":{"dataset":" DEMO://lobby "}}` + "\r\n\r\n" +
			`{"jsonrpc":"2.0","id":1,"method":"channel.open","params":{"dataset":"Demo://lobby","tag":"a","unknown":1}}` + "\n" +
			`{"jsonrpc":"2.0","id":2,"method":"channel.publish","params":{"dataset":"demo://lobby","tag":"a","payload":1}}`
		var out strings.Builder
		if err := w.node(Config{}).ServeStdio(w.Context(), strings.NewReader(script), &out); err != nil {
			t.Fatal(err)
		}
		if got := out.String(); strings.Count(got, `"id":`) != 2 ||
			!strings.Contains(got, `{"jsonrpc":"2.0","id":1,"result":{}}`+"\n") || !strings.Contains(got, `"kind":"unreachable"`) {
			t.Errorf("got\n%s\nwant a result for 1, unreachable for 2 and no other answer", got)
		}
	})
}

func TestRequestThatWaitsHoldsUpNoOther(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.chatting(w.node(Config{})), w.chatting(w.node(Config{}))
		start := time.Now()
		dial := ana.send("node.connect", `"addr":"nowhere"`)
		ana.send("dataset.open", `"dataset":"demo://empty"`)
		ana.send("channel.open", `"dataset":"demo://empty","tag":"chat"`)
		lonely := ana.send("channel.publish", `"dataset":"demo://empty","tag":"chat","payload":0`)
		var want []int
		for i := range 200 {
			ana.send("channel.publish", fmt.Sprintf(`"tag":"chat","payload":%d`, i))
			want = append(want, i)
		}
		text, _ := json.Marshal(want)
		wantJSON(t, bo.payloads(), "%s", text)
		if waited := time.Since(start); waited > 0 {
			t.Errorf("the other channel waited %v", waited)
		}
		for _, id := range []string{lonely, dial} {
			if e := ana.answer(id).Error; e == nil || e.Code != codeServer || e.Data.Kind != "unreachable" {
				t.Errorf("request %s: got %+v, want unreachable", id, e)
			}
		}
	})
}

func TestFullSendQueueIsBusy(t *testing.T) {
	story(t, func(w world) {
		alone := w.chatting(w.node(Config{}))
		large := `"tag":"chat","payload":"` + strings.Repeat("x", 60000) + `"`
		for range 5 {
			alone.send("channel.publish", large)
		}
		alone.refused("busy", "channel.publish", large)
	})
}

func TestWindowInProcess(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		window, err := s.Attach()
		if err != nil {
			t.Fatal(err)
		}
		var opened Opened
		if err := window.Call(w.Context(), "dataset.open", Opened{Dataset: "lobby"}, nil); !errors.Is(err, ephemeral.ErrInvalid) {
			t.Errorf("opening a local id: %v", err)
		}
		if err := window.Call(w.Context(), "dataset.open", Opened{Dataset: lobby}, &opened); err != nil || opened.Dataset != lobby {
			t.Errorf("opened %+v, %v", opened, err)
		}
		for n := range window.Notifications(w.Context()) {
			wantJSON(t, n, `{"jsonrpc":"2.0","method":"dataset.statusChanged","params":{"dataset":%q,"status":"alone","neighbors":0}}`, lobby)
			s.Close()
		}
		_, attachErr := s.Attach()
		if err := window.Call(w.Context(), "node.info", nil, nil); !errors.Is(err, ephemeral.ErrClosed) || !errors.Is(attachErr, ephemeral.ErrClosed) {
			t.Errorf("after Close, Call gives %v and Attach %v", err, attachErr)
		}
	})
}

func TestEveryMethodIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../../docs/local-api.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range methods {
		if !strings.Contains(string(doc), "| `"+name+"` |") {
			t.Errorf("%s has no row", name)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, bad := range badMessages {
		f.Add(bad.line[:min(len(bad.line), 200)])
	}
	for name := range methods {
		f.Add(`{"jsonrpc":"2.0","id":1,"method":"` + name + `","params":{"dataset":"demo://lobby","tag":"chat","key":"k","payload":[1],` +
			`"addr":"a","pinned":true,"type":"call","activity":{"type":"call","id":"a"},"ttlMs":5,"focus":{"path":"/"},"custom":{"name":"a"}}}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		story(t, func(w world) {
			c := w.window(w.node(Config{}), "dataset.open", "channel.open", "presence.join")
			c.write(text)
			time.Sleep(connectTimeout)
			for _, m := range c.take(func(m message) bool { return m.Method == "" }) {
				if m.ID == nil || (m.Result == nil) == (m.Error == nil) || m.Error != nil && m.Error.Code == codeInternal {
					t.Errorf("answered %+v (%+v)", m, m.Error)
				}
			}
			c.call("node.info", "")
		})
	})
}
