package localapi

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestANameIsSavedAndShownBesideTheRestOfCustom(t *testing.T) {
	story(t, func(w world) {
		var saved []string
		s := w.node(Config{Profile: "ana", SaveName: func(name string) error { saved = append(saved, name); return nil }})
		door, ana, bo := w.window(s), w.joined(s), w.joined(w.node(Config{}))
		wantJSON(t, notified[map[string]any](door, "ready")[0]["profile"], `"ana"`)
		wantJSON(t, notified[map[string]any](bo, "ready")[0]["profile"], `null`)
		ana.call("presence.update", `"custom":{"name":"not kept","team":"red"}`)
		notified[any](door, "settings.changed")

		for _, step := range []struct{ given, result, custom string }{
			{`" Ana\n"`, "Ana", `{"name":"Ana","team":"red"}`},
			{`" "`, "", `{"team":"red"}`},
			{`"Añita"`, "Añita", `{"name":"Añita","team":"red"}`},
			{`null`, "", `{"team":"red"}`},
		} {
			wantJSON(t, door.call("node.setName", `"name":`+step.given), `{"name":%q}`, step.result)
			wantJSON(t, bo.sees(ana)["custom"], "%s", step.custom)
			for _, window := range []*client{door, ana} {
				wantJSON(t, notified[struct{ Custom any }](window, "settings.changed"), `[{"Custom":%s}]`, step.custom)
			}
		}
		wantJSON(t, saved, `["Ana","","Añita",""]`)
	})
}

func TestTheNameThatShowsAlreadyIsStillSaved(t *testing.T) {
	story(t, func(w world) {
		var saved string
		ana := w.window(w.node(Config{Settings: Settings{}.WithName("Ana"), SaveName: func(name string) error { saved = name; return nil }}))
		ana.call("node.setName", `"name":"Ana"`)
		wantJSON(t, saved, `"Ana"`)
		wantJSON(t, notified[any](ana, "settings.changed"), `null`)
	})
}

func TestARefusedNameChangesNothing(t *testing.T) {
	story(t, func(w world) {
		var saved string
		s := w.node(Config{SaveName: func(name string) error {
			if name == "Unlucky" {
				return errors.New("the disk is full")
			}
			saved = name
			return nil
		}})
		ana := w.joined(s)
		named := func(length int) string { return fmt.Sprintf(`"name":%q`, strings.Repeat("😀", length)) }
		ana.call("node.setName", named(maxName))
		ana.call("node.setName", `"name":"Ana"`)
		ana.call("presence.update", `"roomCustom":{`+filler("a", 3)+`,"b":"`+strings.Repeat("x", 850)+`"}`)
		notified[any](ana, "settings.changed")

		for _, refusal := range []struct{ params, kind, cause string }{
			{"", "invalid", `"name" is missing`},
			{`"name":7`, "invalid", "name"},
			{named(maxName + 1), "invalid", "65 characters, limit 64"},
			{`"name":"http://127.0.0.1:7420/?token=Q3JZ5M2XKD7WBN4TLV6RHCYAEF"`, "invalid", "link to a node's page"},
			{named(maxName), "too-large", `does not fit in "demo://lobby"`},
			{`"name":"Unlucky"`, "internal", "could not be saved: the disk is full"},
		} {
			if got := ana.refused(refusal.kind, "node.setName", refusal.params).Message; !strings.Contains(got, refusal.cause) {
				t.Errorf("{%s} is refused with %q, want %q", refusal.params, got, refusal.cause)
			}
		}
		wantJSON(t, []any{saved, s.Ready().Settings.Custom}, `["Ana",{"name":"Ana"}]`)
		wantJSON(t, notified[any](ana, "settings.changed"), `null`)
	})
}
