package presence_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

func TestInvisibleClientSeesTheRosterAndDisclosesNothing(t *testing.T) {
	onStage(t, func(s *stage) {
		w, ana := s.wire(), s.join(presence.Config{})
		bo := s.join(presence.Config{Availability: presence.Invisible, Via: "secret"})
		check(s, bo.SetFocus(presence.Focus{Path: "/secret"}))
		check(s, bo.SetActivity(presence.Activity{Type: presence.ActivityTyping}, 0))
		claim := must(bo.Claim("job"))
		s.join(presence.Config{})
		time.Sleep(time.Minute)
		wantEqual(s, "online", []int{ana.Roster().Online, bo.Roster().Online}, []int{2, 2})
		wantEqual(s, "held", claim.Held(), false)
		bo.Close()
		for _, m := range w.read() {
			if m.From.Client == bo.id && (m.From.Agent != "" || frameOf(m).GetAsk() == nil) {
				s.Errorf("it sent %v as %q, want only anonymous asks", frameOf(m), m.From.Agent)
			}
		}
	})
}

func TestTurningInvisibleIsAByeAndThenSilenceEvenWithAChangeWaiting(t *testing.T) {
	onStage(t, func(s *stage) {
		w, ana, bo := s.wire(), s.join(presence.Config{}), s.join(presence.Config{})
		for i := range 20 {
			check(s, bo.Update(func(state *presence.State) { state.Custom["n"] = i }))
		}
		w.read()
		ana.news()
		check(s, bo.SetAvailability(presence.Invisible))
		s.wantNews(ana, "removed left")
		time.Sleep(time.Minute)
		bo.Leave()
		bo.Close()
		s.wantNews(ana)
		var sent [][]byte
		for _, m := range w.read() {
			if m.From.Client == bo.id {
				sent = append(sent, m.Payload)
			}
		}
		wantEqual(s, "frames", sent, [][]byte{readVectors(s).frame("bye")})
	})
}

func TestByeOfAMomentOfInvisibilityDoesNotOutliveIt(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, bo := s.join(presence.Config{}), s.join(presence.Config{})
		for range 100 {
			check(s, bo.SetAvailability(presence.Invisible))
			check(s, bo.SetAvailability(presence.Available))
			settle()
			wantEqual(s, "liveness", ana.sees(bo.id).Liveness, presence.Online)
		}
	})
}

func TestHiddenChannelAnswersUnlessAnOpenRoomIsUnseen(t *testing.T) {
	onStage(t, func(s *stage) {
		scope := s.open(nil, lobby)
		must(scope.Channel("cursors", ephemeral.ChannelOptions{Hidden: true}))
		prober := must(s.open(nil, lobby).Channel("cursors", ephemeral.ChannelOptions{}))
		wantAnswer := func(when string, want bool) {
			s.Helper()
			_, err := prober.Send(s.Context(), ephemeral.Recipient{Agent: scope.Self().Agent}, nil)
			wantEqual(s, "an answer "+when, err == nil, want)
		}
		room := must(presence.Observe(scope, presence.Config{}))
		wantAnswer("while observing", false)
		check(s, room.Enter())
		wantAnswer("once entered", true)
		_, err := presence.Observe(scope, presence.Config{})
		wantEqual(s, "a second room is refused", err != nil, true)
		wantAnswer("after a refused room", true)
		check(s, room.SetAvailability(presence.Invisible))
		wantAnswer("while invisible", false)
		check(s, room.SetAvailability(presence.Busy))
		wantAnswer("once visible again", true)
		room.Leave()
		wantAnswer("after leaving", false)
		room.Close()
		wantAnswer("after closing", true)
		must(presence.Join(scope, presence.Config{Availability: presence.Invisible}))
		wantAnswer("after joining invisibly", false)
	})
}

func TestFocusDepthTrimsWhatIsSent(t *testing.T) {
	const custom = `{"anchor":{"path":"/mine"},"nodeId":"mine","type":"custom"}`
	for depth, want := range map[presence.FocusDepth]string{
		presence.DepthOff:     `{"activities":[{"id":"c","type":"call"},{"type":"edit"},` + custom + `]}`,
		presence.DepthSpace:   `{"focus":{},"activities":[{"anchor":{},"id":"c","type":"call"},{"type":"edit"},` + custom + `]}`,
		presence.DepthRoute:   `{"focus":{"path":"/p"},"activities":[{"anchor":{"path":"/p"},"id":"c","type":"call"},{"type":"edit"},` + custom + `]}`,
		presence.DepthPrecise: `{"focus":{"path":"/p","nodeId":"n"},"activities":[{"anchor":{"path":"/p","nodeId":"n"},"id":"c","type":"call"},{"nodeId":"n","type":"edit"},` + custom + `]}`,
	} {
		onStage(t, func(s *stage) {
			w, place := s.wire(), presence.Focus{Path: "/p", NodeID: "n"}
			ana := s.join(presence.Config{FocusDepth: depth, Focus: place})
			check(s, ana.Update(func(state *presence.State) {
				state.Activities = []presence.Activity{
					{Type: presence.ActivityCall, ID: "c", Anchor: &place},
					{Type: presence.ActivityEdit, NodeID: "n"},
					{Type: "custom", NodeID: "mine", Anchor: &presence.Focus{Path: "/mine"}},
				}
			}))
			states := w.states()
			wantEqual(s, string(depth), states[len(states)-1], want)
			wantEqual(s, "the node in the first state", strings.Contains(states[0], "nodeId"), depth == presence.DepthPrecise)
			wantEqual(s, "at the dataset", len(ana.Roster().At(presence.Focus{})) == 1, depth != presence.DepthOff)
			wantEqual(s, "the node that is kept", ana.State().Focus.NodeID, "n")

			check(s, ana.SetFocus(presence.Focus{Path: "/p", NodeID: "other"}))
			wantEqual(s, "a move within the path is sent", len(w.read()) > 0, depth == presence.DepthPrecise)
		})
	}
}

func TestPayloadCannotSpeakForAnotherClient(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, bo, w := s.join(presence.Config{}), s.join(presence.Config{}), s.wire()
		before := bo.sees(ana.id)
		w.write(beatWith(fmt.Sprintf(`{"clientId":%q,"agentId":%q,"self":true,"liveness":"stale","reason":"left"}`, ana.id, before.Agent)))
		if liar := bo.sees(w.id); liar.Agent == before.Agent || liar.Self || liar.Liveness != presence.Online || liar.Reason != "" {
			s.Errorf("the liar shows as %+v", liar)
		}
		w.write(readVectors(s).frame("bye"))
		wantEqual(s, "entry", bo.sees(ana.id), before)
	})
}

func TestHostileFramesChangeNothingAndAreCounted(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, w := s.join(presence.Config{}), s.wire()
		good := beatWith(`{"focus":{"path":"/here"}}`)
		w.write(good)
		s.wantNews(ana, "added online/here")
		time.Sleep(14 * time.Second)
		w.write(good[:len(good)-1])
		for _, state := range []string{
			`{"via":"` + strings.Repeat("x", 5000) + `"}`,
			`{"custom":{"a":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + `}}`,
			`{"via":7}`, `{"rank":-1}`, `[]`, `{}{}`, "{\"via\":\"\xff\"}", ``,
		} {
			w.write(beatWith(state))
		}
		wantEqual(s, "drops", ana.Drops(), map[string]uint64{"malformed": 1, "invalid-state": 8})
		time.Sleep(time.Second)
		s.wantNews(ana, "updated idle/here")
	})
}
