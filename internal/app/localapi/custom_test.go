package localapi

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const inTeam = `"dataset":"team://private",`

// filler returns a member that takes about that many kilobytes of the four in a state.
func filler(name string, kilobytes int) string {
	return fmt.Sprintf("%q:%q", name, strings.Repeat("x", kilobytes*1000))
}

func TestRoomCustomStaysInItsRoom(t *testing.T) {
	story(t, func(w world) {
		s, bo := w.node(Config{}), w.joined(w.node(Config{}))
		ana := w.window(s, "dataset.open")
		ana.call("presence.join", `"custom":{"name":"Ana","team":"red"},"roomCustom":{"name":"anon"}`)
		ana.call("dataset.open", inTeam+`"private":true`)
		ana.call("presence.join", inTeam+`"roomCustom":{"draft":"secret"}`)
		wantJSON(t, as[struct{ Peers []struct{ Custom any } }](t, ana.call("presence.peers", strings.TrimSuffix(inTeam, ","))).Peers,
			`[{"Custom":{"name":"Ana","team":"red","draft":"secret"}}]`)
		wantJSON(t, bo.sees(ana)["custom"], `{"name":"anon","team":"red"}`)
		for _, change := range notified[PresenceChanged](bo, "presence.changed") {
			if text := fmt.Sprint(change); strings.Contains(text, "name:Ana") || strings.Contains(text, "secret") {
				t.Errorf("the lobby was shown %s", text)
			}
		}
		wantJSON(t, s.Ready().Settings.Custom, `{"name":"Ana","team":"red"}`)
		wantJSON(t, notified[Warning](ana, "node.warning"), `null`)

		for _, step := range [][2]string{
			{`"custom":{"name":"Ana"}`, `{"name":"anon"}`},
			{`"roomCustom":{"n":12345678901234567890}`, `{"name":"Ana","n":12345678901234567890}`},
			{`"roomCustom":{"name":null}`, `{"name":null}`},
			{`"roomCustom":null`, `{"name":"Ana"}`},
		} {
			ana.call("presence.update", step[0])
			wantJSON(t, bo.sees(ana)["custom"], "%s", step[1])
		}
	})
}

func TestRoomCustomsOfWindowsAreMergedAndGoWithThem(t *testing.T) {
	story(t, func(w world) {
		s, bo := w.node(Config{}), w.joined(w.node(Config{}))
		first, second, third := w.joined(s), w.joined(s), w.joined(s)
		first.call("presence.update", `"roomCustom":{"a":1,"b":1,"c":1}`)
		second.call("presence.update", `"roomCustom":{"b":2,"c":2}`)
		third.call("presence.update", `"roomCustom":{"c":3}`)
		wantJSON(t, bo.sees(first)["custom"], `{"a":1,"b":2,"c":3}`)
		wantJSON(t, notified[any](first, "settings.changed"), `null`)

		first.call("window.update", `"focused":true`)
		wantJSON(t, bo.sees(first)["custom"], `{"a":1,"b":1,"c":1}`)
		second.call("window.update", `"pinned":true`)
		wantJSON(t, bo.sees(first)["custom"], `{"a":1,"b":2,"c":2}`)
		first.close()
		wantJSON(t, bo.sees(second)["custom"], `{"b":2,"c":2}`)
		second.call("presence.leave", "")
		wantJSON(t, bo.sees(second)["custom"], `{"c":3}`)

		third.call("presence.observe", "") // which keeps the room, and its last state
		third.call("presence.leave", "")
		third.call("presence.join", "")
		wantJSON(t, bo.sees(third)["custom"], `null`)
	})
}

func TestAnUpdateWithRoomCustomAppliesWholeOrNotAtAll(t *testing.T) {
	story(t, func(w world) {
		s, bo := w.node(Config{Save: func(Settings) error { return errors.New("the disk is full") }}), w.joined(w.node(Config{}))
		ana, leader, elsewhere := w.joined(s), w.joined(s), w.window(s)
		ana.call("presence.update", `"roomCustom":{"kept":1}`)
		leader.call("presence.update", `"focus":{`+filler("path", 2)+`}`)
		elsewhere.call("dataset.open", inTeam+`"private":true`)
		elsewhere.call("presence.join", inTeam+`"roomCustom":{`+filler("there", 3)+`}`)
		for fields, kind := range map[string]string{
			`"roomCustom":[1]`: "invalid",
			`"roomCustom":{"a":1},"availability":"asleep"`:                   "invalid",
			`"roomCustom":{"a":1},"focusDepth":"route"`:                      "internal",
			`"via":"new","roomCustom":{` + filler("a", 5) + `}`:              "too-large",
			`"roomCustom":{"a":` + nestedArrays(20) + `}`:                    "too-large",
			`"roomCustom":{` + filler("a", 3) + `}`:                          "too-large", // beside the leader's focus
			`"roomCustom":{"a":1},"custom":{` + filler("a", 2) + `}`:         "too-large", // in the other room
			`"roomCustom":{"there":1},"custom":{` + filler("there", 5) + `}`: "too-large", // in any later room
		} {
			ana.refused(kind, "presence.update", fields)
			leader.call("window.update", `"focused":true`) // publishes whatever was left behind
			p := bo.sees(ana)
			wantJSON(t, []any{p["custom"], p["via"]}, `[{"kept":1},null]`)
		}
		late := w.window(s, "dataset.open")
		late.refused("too-large", "presence.join", `"roomCustom":{`+filler("a", 5)+`}`)
		late.refused("not-open", "presence.update", "")
	})
}

func nestedArrays(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestRoomCustomsThatStopFittingAreLeftOutAndHoldUpNoChoice(t *testing.T) {
	story(t, func(w world) {
		s, bo := w.node(Config{}), w.joined(w.node(Config{}))
		first, second, cover := w.joined(s), w.joined(s), w.joined(s)
		cover.call("presence.update", `"custom":{"name":"Ana"},"roomCustom":{"a":0,"b":0}`)
		first.call("presence.update", `"roomCustom":{"name":"anon",`+filler("a", 3)+`}`)
		second.call("presence.update", `"roomCustom":{`+filler("b", 3)+`}`)
		cover.close()
		if p := bo.sees(first); p == nil || p["custom"] != nil {
			t.Errorf("Bo sees %.200v, want the client with no custom", p)
		}
		first.call("presence.update", `"availability":"invisible"`)
		wantJSON(t, bo.sees(first), `null`)
		first.call("presence.update", `"availability":null,"roomCustom":{"name":"anon"}`)
		wantJSON(t, bo.sees(first)["custom"], `{"name":"anon",%s}`, filler("b", 3))
	})
}

func TestWritingCustomInAPrivateRoomWarnsWhileOthersAreOpen(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		ana := w.window(s)
		ana.call("dataset.open", inTeam+`"private":true`)
		ana.call("presence.join", inTeam+`"custom":{"name":"Ana"}`)
		other := w.joined(s)
		other.call("presence.update", `"custom":{"name":"anon"}`)
		ana.call("presence.update", inTeam+`"custom":{"name":"anon"},"via":"test","roomCustom":{"draft":1}`)
		ana.refused("too-large", "presence.update", inTeam+`"custom":{`+filler("draft", 5)+`}`)
		wantJSON(t, notified[Warning](ana, "node.warning"), `null`)

		ana.call("presence.update", inTeam+`"custom":{"draft":"one"}`)
		ana.call("presence.update", inTeam+`"custom":{"draft":"two"}`)
		if got := notified[Warning](ana, "node.warning"); len(got) != 1 || !strings.Contains(got[0].Message, "roomCustom") {
			t.Errorf("the warnings are %v, want one that names roomCustom", got)
		}
		wantJSON(t, notified[Warning](other, "node.warning"), `null`)
		wantJSON(t, other.sees(other)["custom"], `{"draft":"two"}`)
	})
}
