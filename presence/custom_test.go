package presence_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

type draft struct {
	Text  string  `json:"text,omitempty"`
	Edits uint64  `json:"edits"`
	Zoom  float64 `json:"zoom,omitempty"`
}

func TestATypeWritesItsOwnMembersOfCustomAndNoOthers(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, bo := s.join(presence.Config{Custom: map[string]any{"name": "Ana"}}), s.join(presence.Config{})
		wantEqual(t, "a peer with no custom", must(presence.CustomOf[draft](ana.sees(bo.id))), draft{})

		written := draft{Text: "<b>", Edits: math.MaxUint64 - 20}
		check(t, presence.UpdateCustom(ana.Room, func(d *draft) { *d = written }))
		settle()
		wantEqual(t, "the draft", must(presence.CustomOf[draft](bo.sees(ana.id))), written)

		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() {
				check(t, presence.UpdateCustom(ana.Room, func(d *draft) { d.Text, d.Edits = "", d.Edits+1 }))
			})
		}
		writers.Wait()
		settle()
		wantEqual(t, "custom", bo.sees(ana.id).Custom, map[string]any{"name": "Ana", "edits": json.Number("18446744073709551615")})
	})
}

func TestARefusedTypedUpdateChangesNothing(t *testing.T) {
	onStage(t, func(s *stage) {
		ana := s.join(presence.Config{Custom: map[string]any{"text": "kept"}})
		refused := func(err, want error, naming string) {
			t.Helper()
			if !errors.Is(err, want) || !strings.Contains(err.Error(), naming) {
				t.Errorf("got %v, want %v naming %q", err, want, naming)
			}
			wantEqual(t, "custom", ana.State().Custom, map[string]any{"text": "kept"})
		}
		refused(presence.UpdateCustom(ana.Room, func(d *draft) { d.Text = strings.Repeat("x", 5000) }), ephemeral.ErrTooLarge, "4096")
		refused(presence.UpdateCustom(ana.Room, func(d *draft) { d.Text, d.Zoom = "", math.NaN() }), ephemeral.ErrInvalid, "NaN")
		refused(presence.UpdateCustom(ana.Room, func(d *struct{ Text int }) { d.Text++ }), ephemeral.ErrInvalid, "Text")
		refused(presence.UpdateCustom(ana.Room, func(n *int) { *n++ }), ephemeral.ErrInvalid, "custom as int")
		refused(presence.UpdateCustom(ana.Room, func(v *any) { *v = []int{1} }), ephemeral.ErrInvalid, "array")
		ana.Close()
		refused(presence.UpdateCustom(ana.Room, func(d *draft) { d.Edits++ }), ephemeral.ErrClosed, lobby)
	})
}

func TestAPeersCustomOfTheWrongShapeGivesNoPartOfIt(t *testing.T) {
	got, err := presence.CustomOf[draft](presence.Peer{Custom: map[string]any{"text": "fine", "edits": "many"}})
	if got != (draft{}) || !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), "edits") {
		t.Errorf("got %+v and %v", got, err)
	}
}
