package presence_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

func activitiesOf(p presence.Peer) (names []string) {
	for _, a := range p.Activities {
		names = append(names, a.Type+":"+a.ID+a.NodeID)
	}
	return names
}

func TestActivitiesAreReplacedByTypeAndIDAndClearedByEither(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, bo := s.join(presence.Config{}), s.join(presence.Config{})
		for _, a := range []presence.Activity{
			{Type: "call", ID: "a"}, {Type: "call", ID: "b"}, {Type: "call", ID: "c"}, {Type: "edit", NodeID: "1"}, {Type: "edit", NodeID: "2"},
		} {
			check(s, bo.SetActivity(a, 0))
		}
		wantEqual(s, "set", activitiesOf(ana.sees(bo.id)), []string{"call:a", "call:b", "call:c", "edit:2"})
		check(s, bo.ClearActivity("call", "b"))
		wantEqual(s, "by id", activitiesOf(ana.sees(bo.id)), []string{"call:a", "call:c", "edit:2"})
		check(s, bo.ClearActivity("call", ""))
		check(s, bo.ClearActivity("nothing", ""))
		wantEqual(s, "by type", activitiesOf(ana.sees(bo.id)), []string{"edit:2"})
	})
}

func TestTypingClearsItselfAndRenewingSendsNothing(t *testing.T) {
	onStage(t, func(s *stage) {
		w, ana, bo := s.wire(), s.join(presence.Config{}), s.join(presence.Config{})
		w.read()
		for range 100 {
			time.Sleep(200 * time.Millisecond)
			check(s, bo.SetActivity(presence.Activity{Type: presence.ActivityTyping, NodeID: "n"}, 0))
		}
		wantEqual(s, "states sent", len(w.states()), 1)
		time.Sleep(5*time.Second - time.Millisecond)
		wantEqual(s, "just before", activitiesOf(ana.sees(bo.id)), []string{"typing:n"})
		time.Sleep(time.Millisecond)
		wantEqual(s, "after 5 s", activitiesOf(ana.sees(bo.id)), nil)
	})
}

func TestTimeToLiveBelongsToTheLatestSet(t *testing.T) {
	onStage(t, func(s *stage) {
		ana := s.join(presence.Config{})
		check(s, ana.SetActivity(presence.Activity{Type: "kept"}, time.Second))
		check(s, ana.SetActivity(presence.Activity{Type: "kept"}, 0))
		check(s, ana.SetActivity(presence.Activity{Type: "long"}, math.MaxInt64))
		check(s, ana.SetActivity(presence.Activity{Type: "brief"}, time.Second))
		check(s, ana.Update(func(*presence.State) { time.Sleep(2 * time.Second) }))
		wantEqual(s, "activities", activitiesOf(ana.sees(ana.id)), []string{"kept:", "long:"})
	})
}

func TestAutoAwayOverridesOnlyAvailable(t *testing.T) {
	onStage(t, func(s *stage) {
		w, ana, bo := s.wire(), s.join(presence.Config{}), s.join(presence.Config{})
		want := func(when string, shown presence.Availability) {
			s.Helper()
			wantEqual(s, when, ana.sees(bo.id).Availability, shown)
		}
		time.Sleep(time.Hour)
		want("with no report", presence.Available)
		w.read()
		for range 10 {
			check(s, bo.ReportInput(time.Minute))
			time.Sleep(59 * time.Second)
		}
		wantEqual(s, "states sent for input", w.states(), nil)
		time.Sleep(time.Second)
		want("after a quiet minute", presence.Away)
		wantEqual(s, "chosen", bo.State().Availability, presence.Available)
		check(s, bo.ReportInput(time.Minute))
		want("after input", presence.Available)

		check(s, bo.SetAvailability(presence.Busy))
		time.Sleep(2 * time.Minute)
		want("busy and quiet", presence.Busy)
		check(s, bo.SetAvailability(presence.Invisible))
		check(s, bo.ReportInput(time.Minute))
		time.Sleep(2 * time.Minute)
		want("invisible and quiet", "")

		check(s, bo.SetAvailability(presence.Available))
		check(s, bo.ReportInput(0))
		time.Sleep(time.Hour)
		want("switched off", presence.Available)
	})
}

func nested(depth int) any {
	if depth == 0 {
		return `[{"\`
	}
	return []any{nested(depth - 1)}
}

func TestRefusedUpdateNamesTheCauseAndChangesNothing(t *testing.T) {
	activity := func(a presence.Activity) func(*presence.State) {
		return func(s *presence.State) { s.Activities = append(s.Activities, a) }
	}
	for message, change := range map[string]func(*presence.State){
		`invalid availability "gone"`:       func(s *presence.State) { s.Availability = "gone" },
		`invalid focus depth "deep"`:        func(s *presence.State) { s.FocusDepth = "deep" },
		`invalid focus: it names`:           func(s *presence.State) { s.Focus.DatasetURI = "demo://other" },
		`invalid state: json: unsupported`:  func(s *presence.State) { s.Custom["x"] = math.NaN() },
		`bytes, limit 4096`:                 func(s *presence.State) { s.Custom["x"] = strings.Repeat("x", 4096) },
		`nested 17 deep, limit 16`:          func(s *presence.State) { s.Custom["x"] = nested(15) },
		`invalid anchor: it names`:          activity(presence.Activity{Type: "processing", Anchor: &presence.Focus{DatasetURI: "demo://other"}}),
		`invalid activity: it has no type`:  activity(presence.Activity{ID: "x"}),
		`invalid activity: a call needs`:    activity(presence.Activity{Type: "call"}),
		`invalid activity: the type "claim`: activity(presence.Activity{Type: "claim", ID: "x"}),
		`invalid activity: nodeId must be`:  activity(presence.Activity{Type: "edit", Fields: map[string]any{"nodeId": 7}}),
	} {
		onStage(t, func(s *stage) {
			w, ana := s.wire(), s.join(presence.Config{Custom: map[string]any{"deep": nested(14)}})
			before, wanted := ana.State(), ana.State()
			w.read()
			change(&wanted)
			for _, err := range []error{ana.Check(wanted), ana.Update(func(state *presence.State) { state.Via = "new"; change(state) })} {
				if !errors.Is(err, ephemeral.ErrInvalid) && !errors.Is(err, ephemeral.ErrTooLarge) || !strings.Contains(err.Error(), message) {
					s.Errorf("got %v, want %q", err, message)
				}
			}
			wantEqual(s, "state", ana.State(), before)
			wantEqual(s, "broadcasts", len(w.read()), 0)
		})
	}
}

func TestLargestStateStillHasRoomForWhatChangesByItself(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, bo := s.join(presence.Config{}), s.join(presence.Config{})
		claim := must(bo.Claim("job"))
		size := 4096
		for bo.Update(func(state *presence.State) { state.Via = strings.Repeat("<", size) }) != nil {
			size--
		}
		if _, err := bo.Claim("another"); !errors.Is(err, ephemeral.ErrTooLarge) {
			s.Errorf("a claim that does not fit: %v, want ErrTooLarge", err)
		}
		check(s, bo.ReportFocused())
		check(s, bo.ReportInput(time.Second))
		time.Sleep(time.Minute)
		p := ana.sees(bo.id)
		if size < 3900 || len(p.Via) != size || p.Availability != presence.Away || !claim.Held() {
			s.Errorf("%d bytes fit, and it shows with %d as %s; held %t", size, len(p.Via), p.Availability, claim.Held())
		}
	})
}

func TestValuesAreCopiedAndKeepTheirDigits(t *testing.T) {
	onStage(t, func(s *stage) {
		custom := map[string]any{"id": uint64(math.MaxUint64), "tags": []any{"a"}}
		ana, bo := s.join(presence.Config{}), s.join(presence.Config{Custom: custom})
		custom["tags"].([]any)[0] = "written by the owner"
		bo.State().Custom["tags"].([]any)[0] = "written to a copy"
		ana.sees(bo.id).Custom["tags"].([]any)[0] = "written by a reader"
		want := map[string]any{"id": json.Number("18446744073709551615"), "tags": []any{"a"}}
		wantEqual(s, "seen", ana.sees(bo.id).Custom, want)
		wantEqual(s, "kept", bo.State().Custom, want)
	})
}

func TestConfigIsValidatedBeforeAnyNodeStarts(t *testing.T) {
	check(t, presence.Config{}.Validate())
	check(t, presence.Config{Timings: presence.Timings{Heartbeat: time.Minute}, Focus: presence.Focus{DatasetURI: lobby}}.Validate())
	for message, config := range map[string]presence.Config{
		"heartbeat (-1s) must be from 10ms to 10m0s":             {Timings: presence.Timings{Heartbeat: -time.Second}},
		"idle-after (5s) must be longer than heartbeat (5s)":     {Timings: presence.Timings{IdleAfter: 5 * time.Second}},
		"stale-after (30s) must be longer than idle-after (40s)": {Timings: presence.Timings{IdleAfter: 40 * time.Second}},
		"offline-after (30s) must be longer than stale-after":    {Timings: presence.Timings{OfflineAfter: 30 * time.Second}},
		"evict-after (59s) must be at least offline-after":       {Timings: presence.Timings{EvictAfter: 59 * time.Second}},
		"none may be negative":                                   {Limits: presence.Limits{Clients: -1}},
		`availability "asleep"`:                                  {Availability: "asleep"},
	} {
		if err := config.Validate(); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}
