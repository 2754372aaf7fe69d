package mesh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

var (
	names = []string{
		"Ada", "Bruno", "Chen", "Dalia", "Emeka", "Freya", "Gael", "Hana", "Idris", "Juno", "Kofi", "Lena", "Mateo",
		"Noor", "Oskar", "Priya", "Quinn", "Rosa", "Sami", "Tomoko", "Uma", "Viktor", "Wren", "Ximena", "Yusuf", "Zoë",
	}
	// What is listed more often is picked more often. The page opens at "/".
	paths = []string{"/", "/", "/board", "/board", "/board", "/docs/roadmap", "/chat"}
	calls = []string{"standup", "standup", "design-review"}
	moods = []presence.Availability{presence.Available, presence.Available, presence.Available, presence.Busy, presence.Away}
	acts  = []func(*user, context.Context) error{
		(*user).wander, (*user).wander, (*user).point, (*user).point, (*user).point,
		(*user).write, (*user).write, (*user).edit, (*user).toggleCall, (*user).changeMood,
	}
)

// Every peer of the mesh verifies every broadcast on the one machine, so users
// slow down as their number grows.
const (
	// fullPaceUsers is how many users act at full pace.
	fullPaceUsers = 12
	maxPointers   = 3
	// cursorDeliveries is how many cursor moves a second all peers receive together.
	cursorDeliveries = 250
)

// cursorTag and position are those of the page: x and y run from 0 to 1.
const cursorTag = "cursors"

type position struct {
	Path string  `json:"path"`
	X    float64 `json:"x"`
	Y    float64 `json:"y"`
}

// act has the user do one thing after another until ctx ends.
func (u *user) act(ctx context.Context) {
	pause := 5 * time.Second * time.Duration(max(u.mesh.config.Users, fullPaceUsers)) / fullPaceUsers
	for sleep(ctx, between(pause/10, pause)) {
		if err := pick(acts)(u, ctx); err != nil && ctx.Err() == nil {
			u.mesh.config.Logger.Debug("a simulated user's action failed", "name", u.name, "err", err)
		}
	}
}

func (u *user) wander(context.Context) error {
	return u.room.SetFocus(presence.Focus{Path: pick(paths)})
}

func (u *user) changeMood(context.Context) error { return u.room.SetAvailability(pick(moods)) }

// write renews the activity at each keystroke, and leaves it to clear itself.
func (u *user) write(ctx context.Context) error {
	for range 3 + rand.N(12) {
		err := u.room.SetActivity(presence.Activity{Type: presence.ActivityTyping, NodeID: "draft"}, 2*time.Second)
		if err != nil || !sleep(ctx, 250*time.Millisecond) {
			return err
		}
	}
	return nil
}

func (u *user) edit(ctx context.Context) error {
	card, spell := fmt.Sprint("card-", 1+rand.N(20)), between(3*time.Second, 8*time.Second)
	defer sleep(ctx, spell)
	return errors.Join(
		u.room.Update(func(s *presence.State) { s.Focus.NodeID = card }),
		u.room.SetActivity(presence.Activity{Type: presence.ActivityEdit, NodeID: card}, spell))
}

func (u *user) toggleCall(context.Context) error {
	if slices.ContainsFunc(u.room.State().Activities, func(a presence.Activity) bool { return a.Type == presence.ActivityCall }) {
		return u.room.ClearActivity(presence.ActivityCall, "")
	}
	media := map[string]any{"audioEnabled": true, "videoEnabled": rand.N(2) == 0, "screenShareEnabled": rand.N(8) == 0}
	return u.room.SetActivity(presence.Activity{
		Type: presence.ActivityCall, ID: pick(calls), Fields: map[string]any{"media": media},
	}, between(20*time.Second, time.Minute))
}

// point moves the cursor along a curve for a few seconds and hides it again,
// unless enough others are doing so.
func (u *user) point(ctx context.Context) error {
	select {
	case u.mesh.pointers <- struct{}{}:
		defer func() { <-u.mesh.pointers }()
	default:
		return nil
	}
	step := func() time.Duration {
		return max(time.Second/20, time.Second*time.Duration(len(u.mesh.pointers)*u.mesh.config.Users)/cursorDeliveries)
	}
	path, start := u.room.State().Focus.Path, time.Now()
	x, y := newSwing(), newSwing()
	for spell := between(4*time.Second, 10*time.Second); time.Since(start) < spell && sleep(ctx, step()); {
		if err := u.moveCursor(ctx, &position{path, x(time.Since(start)), y(time.Since(start))}); err != nil {
			return err
		}
	}
	return u.moveCursor(ctx, nil)
}

// newSwing returns a coordinate that sways with time.
func newSwing() func(time.Duration) float64 {
	speed, phase := 0.3+0.6*rand.Float64(), 2*math.Pi*rand.Float64()
	return func(t time.Duration) float64 { return math.Round(500+400*math.Sin(speed*t.Seconds()+phase)) / 1000 }
}

func (u *user) moveCursor(ctx context.Context, to *position) error {
	payload, err := json.Marshal(to)
	if err == nil {
		_, err = u.cursors.Post(ctx, ephemeral.Outgoing{Payload: payload})
	}
	return err
}
