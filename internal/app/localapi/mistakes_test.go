package localapi

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
)

// warnings returns those that c has had since it was last asked, one a line.
func (c *client) warnings() (lines string) {
	for _, w := range notified[struct{ Message string }](c, "node.warning") {
		lines += w.Message + "\n"
	}
	return lines
}

func TestALabelledTicketOpensItsOwnRoom(t *testing.T) {
	story(t, func(w world) {
		ana := w.window(w.node(Config{Secret: []byte("the node's own secret")}))
		for uri, secret := range map[string][]byte{"demo://private": p2p.NewSecret(), "demo://public": nil} {
			ticket := p2p.Ticket{Dataset: ephemeral.Dataset{URI: uri, Secret: secret}}.String()
			wantJSON(t, ana.call("dataset.open", `"dataset":"Ticket: `+ticket+`"`),
				`{"dataset":%q,"ticket":%q,"private":%t,"remembered":false}`, uri, ticket, secret != nil)
			ana.refused("invalid", "dataset.open", `"dataset":"Ticket: `+ticket[:len(ticket)-3]+`"`)
		}
	})
}

func TestAURIThatLooksLikeAnotherOpensWithAWarning(t *testing.T) {
	story(t, func(w world) {
		var log strings.Builder
		ana := w.window(w.node(Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
		for uri, want := range map[string]string{"demo://cafe\u0301": "decomposed accent", "demo://lob\u200bby": "U+200B"} {
			opened := as[Opened](t, ana.call("dataset.open", `"dataset":"`+uri+`"`))
			if got := ana.warnings(); opened.Dataset != uri || !strings.Contains(got, want) || !strings.Contains(log.String(), want) {
				t.Errorf("%+q opened %+q, with the warnings %q and the log %q", uri, opened.Dataset, got, log.String())
			}
			invited := w.window(w.node(Config{}))
			invited.call("dataset.open", `"dataset":"`+opened.Ticket+`"`)
			wantJSON(t, invited.warnings(), `""`)
		}
	})
}

func TestAMisaddressedMessageIsNeverBroadcast(t *testing.T) {
	story(t, func(w world) {
		ana, bo, cy := w.chatting(w.node(Config{})), w.chatting(w.node(Config{})), w.chatting(w.node(Config{}))
		ids := strings.NewReplacer("AGENT", `"`+string(bo.self().Agent)+`"`, "CLIENT", `"`+string(bo.self().Client)+`"`)
		for _, slip := range []string{
			`"agentId":AGENT`, `"clientId":CLIENT`, `"agent_id":"bo"`, `"AgentID":null`, `"agntId":"bo"`, `"toAgent":"bo"`,
			`"recipient":"bo"`, `"recipients":[]`, `"target":{"agentId":AGENT}`, `"peerId":"bo"`, `"sendTo":"bo"`, `"to ":"bo"`,
			`"too":{"clientId":CLIENT}`, `"who":AGENT`, `"options":{"to":"bo"}`, `"to":null,"agentId":AGENT`,
			`"direct":true`, `"private":true`, `"broadcast":false`,
		} {
			refusal := ana.refused("invalid", "channel.publish", `"tag":"chat","payload":"secret",`+ids.Replace(slip))
			if !strings.Contains(refusal.Message, `"to": {"agentId"`) {
				t.Errorf("%s: %s", slip, refusal.Message)
			}
		}
		// The recipient is beside the parameters, and no answer is asked for.
		ana.write(ids.Replace(`{"jsonrpc":"2.0","method":"channel.publish","params":{"dataset":"demo://lobby","tag":"chat","payload":"secret"},"to":{"agentId":AGENT}}`))
		if got := ana.warnings(); !strings.Contains(got, "nothing was sent") {
			t.Errorf("the warnings are %q", got)
		}

		for i, harmless := range []string{
			`"to":null`, `"key":CLIENT`, `"ts":1,"eventId":"e1","topic":"t"`, `"from":{"agentId":AGENT},"direct":false`,
			`"to":{"agentId":AGENT},"agentId":AGENT`,
		} {
			ana.call("channel.publish", fmt.Sprintf(`"tag":"chat","payload":%d,%s`, i, ids.Replace(harmless)))
		}
		wantJSON(t, bo.payloads(), `[0,1,2,3,4]`)
		wantJSON(t, cy.payloads(), `[0,1,2,3]`)
	})
}

func TestAnUnknownParameterPassesWithOneWarning(t *testing.T) {
	story(t, func(w world) {
		var log strings.Builder
		ana := w.joined(w.node(Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
		ana.warnings()
		for _, c := range []struct{ method, fields, want string }{
			{"presence.update", `"availabilty":"invisible"`, `"availabilty"; did you mean "availability"?`},
			{"presence.update", `"focus_depth":"off"`, `"focus_depth"; did you mean "focusDepth"?`},
			{"presence.update", `"focus":{"node":"n1"}`, `"focus.node"; did you mean "focus.nodeId"?`},
			{"presence.join", `"secret":"correct horse battery staple"`, `"secret", so that makes nothing private`},
			{"channel.open", `"tag":"chat","to":{"agentId":"bo"}`, `"to", so that makes nothing private`},
			{"presence.setActivity", `"activity":{"type":"x","own":1},"ttl":5`, `"ttl"; did you mean "ttlMs"?`},
			{"dataset.open", `"secert":"correct horse battery staple"`, `"secert"; did you mean "secret"?`},
		} {
			wantJSON(t, ana.answer(ana.send(c.method, c.fields)).Error, `null`)
			ana.call(c.method, c.fields)
			wantJSON(t, ana.warnings(), "%q", c.method+" ignores the unknown parameter "+c.want+"\n")
		}
		ana.call("presence.update", `"Availability":"busy","custom":{"any":1},"focus":{"path":"/"},"colour":"red"`)
		wantJSON(t, ana.warnings(), `""`)
		if got := log.String(); strings.Count(got, "availabilty") != 1 || !strings.Contains(got, "colour") || strings.Contains(got, "horse") {
			t.Errorf("the log has %s", got)
		}
	})
}
