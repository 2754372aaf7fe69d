package mesh

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// watched opens a room for a mesh to join, with a context that bounds the test.
func watched(t *testing.T) (context.Context, *ephemeral.Scope, *presence.Room, Config) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	config := Config{Users: 4, Timings: presence.Timings{Heartbeat: 100 * time.Millisecond}, Logger: slog.New(slog.DiscardHandler)}
	node := must(p2p.New(ctx, p2p.Config{Loopback: true, Logger: config.Logger}))
	t.Cleanup(func() { node.Close() })
	scope := must(node.Open(ctx, ephemeral.Dataset{URI: "demo://lobby"}))
	config.Ticket = must(node.Ticket(scope.URI()))
	return ctx, scope, must(presence.Observe(scope, presence.Config{Timings: config.Timings})), config
}

func TestChurnHasUsersLeaveCrashAndReturn(t *testing.T) {
	t.Parallel()
	ctx, _, room, config := watched(t)
	config.Churn = true
	defer must(Start(ctx, config)).Close()

	gone, returns := map[identity.ClientID]presence.Reason{}, map[presence.Reason]bool{}
	for change := range room.Watch(ctx) {
		for _, p := range change.Removed {
			gone[p.Client] = p.Reason
		}
		for _, p := range change.Added {
			returns[gone[p.Client]] = true
		}
		if returns[presence.ReasonLeft] && returns[presence.ReasonTimeout] {
			return
		}
	}
	t.Errorf("users came back after %v, want after both a leave and a timeout", returns)
}

func TestCursorIsWhereThePageLooksForIt(t *testing.T) {
	t.Parallel()
	ctx, scope, _, config := watched(t)
	moves := must(scope.Channel("cursors", ephemeral.ChannelOptions{})).Subscribe()
	u := newUser(&Mesh{config: config, pointers: make(chan struct{}, 1)}, 0)
	if err := u.join(ctx); err != nil {
		t.Fatal(err)
	}
	pointing, stop := context.WithCancel(ctx)
	done := make(chan error)
	go func() {
		for pointing.Err() == nil {
			_ = u.point(pointing) // it fails only as it is stopped
		}
		done <- u.leave()
	}()

	var at map[string]any
	for at == nil {
		if err := json.Unmarshal(must(moves.Next(ctx)).Payload, &at); err != nil {
			t.Fatal(err)
		}
	}
	x, _ := at["x"].(float64)
	y, _ := at["y"].(float64)
	if at["path"] != u.room.State().Focus.Path || min(x, y) <= 0 || max(x, y) >= 1 {
		t.Errorf("the cursor is at %v, and its owner at %v", at, u.room.State().Focus)
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
