package localapi

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/presence"
)

// reaches reports whether other's node answers a message to its agent.
func (c *client) reaches(other *client) bool {
	return c.answer(c.send("channel.publish", fmt.Sprintf(`"tag":"chat","payload":0,"to":{"agentId":%q}`, other.self().Agent))).Error == nil
}

func TestAHiddenChannelDoesNotAnswerForAnInvisibleAgent(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{Settings: Settings{Availability: presence.Invisible}})
		ana, bo := w.window(s, "dataset.open"), w.chatting(w.node(Config{}))
		want := func(answers bool, when string) {
			t.Helper()
			if bo.reaches(ana) != answers {
				t.Errorf("%s: answering is %v", when, !answers)
			}
		}
		ana.call("channel.open", `"tag":"chat","hidden":true`)
		want(false, "invisible from the start, and not joined")
		bo.call("channel.publish", `"tag":"chat","payload":1`)
		bo.call("channel.publish", fmt.Sprintf(`"tag":"chat","payload":2,"to":{"clientId":%q}`, ana.self().Client))
		wantJSON(t, ana.payloads(), `[1,2]`)

		other := w.chatting(s)
		want(true, "another window has it unhidden")
		other.close()
		want(false, "that window has gone")

		ana.call("channel.open", `"tag":"chat"`)
		ana.call("channel.open", `"tag":"chat","hidden":true`)
		ana.call("channel.close", `"tag":"chat","hidden":true`)
		want(true, "the same window has it unhidden too")
		ana.call("channel.close", `"tag":"chat"`)
		want(false, "only the hidden open is left")

		ana.call("dataset.open", `"dataset":"demo://other"`)
		ana.call("presence.join", `"dataset":"demo://other","availability":"busy"`)
		want(true, "visible")
		ana.call("presence.update", `"dataset":"demo://other","availability":"invisible"`)
		want(false, "turned invisible in another dataset")
	})
}

func TestPrivacyAppliesThoughItCannotBeSaved(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{Save: func(Settings) error { return errors.New("the disk is full") }})
		ana, other, bo := w.joined(s), w.joined(s), w.joined(w.node(Config{}))
		choose := func(fields, wantError, availability, depth string) {
			t.Helper()
			if got := ana.refused("internal", "presence.update", fields).Message; !strings.Contains(got, wantError) || !strings.Contains(got, "the disk is full") {
				t.Errorf("%s: the error is %q, want %q", fields, got, wantError)
			}
			wantJSON(t, s.Ready().Settings, `{"availability":%q,"focusDepth":%q,"autoAway":false}`, availability, depth)
		}
		ana.call("presence.update", `"focus":{"path":"/secret"}`)
		other.call("presence.update", `"focus":{"path":"/secret"}`)
		choose(`"focusDepth":"space"`, "focus depth space applies now, but was not saved", "available", "space")
		wantJSON(t, bo.sees(ana)["focus"], `{"datasetUri":%q}`, lobby)
		for _, window := range []*client{ana, other} {
			wantJSON(t, notified[any](window, "settings.changed"), `[{"availability":"available","focusDepth":"space","autoAway":false}]`)
		}
		choose(`"focusDepth":"route"`, "nothing changed", "available", "space")
		choose(`"availability":"invisible","focusDepth":null`, "invisible applies now, but was not saved", "invisible", "space")
		wantJSON(t, ana.sees(ana), `null`)
		choose(`"availability":"invisible"`, "invisible applies now", "invisible", "space")
		choose(`"availability":"available"`, "nothing changed", "invisible", "space")
	})
}
