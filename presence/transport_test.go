package presence_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// An opaque transport hides the one that it wraps, and leaves closing it to its scope.
type opaque struct{ ephemeral.Transport }

func (opaque) Close() error { return nil }

type transparent struct{ opaque }

func (t transparent) Unwrap() ephemeral.Transport { return t.Transport }

// wrapped returns a scope whose backend has put wrap around the transport of inner.
func wrapped(t *testing.T, inner *ephemeral.Scope, wrap func(ephemeral.Transport) ephemeral.Transport) *ephemeral.Scope {
	port := must(ephemeral.NewMux(ephemeral.Backend{
		Self: inner.Self(), Capabilities: inner.Capabilities(),
		Attach: func(context.Context, ephemeral.Dataset, *ephemeral.Inbox) (ephemeral.Transport, error) {
			return wrap(inner.Transport()), nil
		},
	}))
	t.Cleanup(func() { check(t, port.Close()) })
	return must(port.Open(t.Context(), ephemeral.Dataset{URI: lobby}))
}

// onSimnet tells a story of n open scopes whose transports have direct neighbors.
func onSimnet(t *testing.T, n int, story func(*testing.T, []*ephemeral.Scope)) {
	synctest.Test(t, func(t *testing.T) {
		network := must(simnet.New(simnet.Config{Engine: simnet.Fast}))
		t.Cleanup(func() { network.Close() })
		var scopes []*ephemeral.Scope
		for range n {
			node := must(network.Add(simnet.NodeConfig{}))
			scopes = append(scopes, must(node.Open(t.Context(), ephemeral.Dataset{URI: lobby})))
		}
		story(t, scopes)
	})
}

func TestRoomFindsDirectNeighborsThroughWrappers(t *testing.T) {
	onSimnet(t, 2, func(t *testing.T, scopes []*ephemeral.Scope) {
		twice := func(inner ephemeral.Transport) ephemeral.Transport {
			return transparent{opaque{transparent{opaque{inner}}}}
		}
		var log strings.Builder
		ana := must(presence.Join(wrapped(t, scopes[0], twice), presence.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
		bo := must(presence.Join(scopes[1], presence.Config{}))
		time.Sleep(time.Minute)
		// The wrapper delivers nothing, so ana can have heard bo only from within it.
		wantEqual(t, "online", []int{ana.Roster().Online, bo.Roster().Online}, []int{2, 2})
		wantEqual(t, "log", log.String(), "")
	})
}

func TestRoomLogsThatItFallsBackToBroadcastHeartbeats(t *testing.T) {
	for name, wrap := range map[string]func(ephemeral.Transport) ephemeral.Transport{
		"presence_test.opaque":      func(inner ephemeral.Transport) ephemeral.Transport { return opaque{inner} },
		"presence_test.transparent": func(inner ephemeral.Transport) ephemeral.Transport { return transparent{opaque{opaque{inner}}} },
	} {
		onSimnet(t, 1, func(t *testing.T, scopes []*ephemeral.Scope) {
			var log strings.Builder
			scope, logger := wrapped(t, scopes[0], wrap), slog.New(slog.NewTextHandler(&log, nil))
			must(presence.Join(scope, presence.Config{Logger: logger, BroadcastHeartbeats: true})).Close()
			wantEqual(t, "log of a room that asked for it", log.String(), "")
			must(presence.Join(scope, presence.Config{Logger: logger})).Close()
			wantEqual(t, "notices", strings.Count(log.String(), "broadcasting every heartbeat"), 1)
			wantEqual(t, "the transport is named", strings.Contains(log.String(), "transport="+name), true)
		})
	}
}

// A writerFunc is a log that calls a function for each line.
type writerFunc func()

func (f writerFunc) Write(line []byte) (int, error) {
	f()
	return len(line), nil
}

func TestLoggerMayReadTheRoom(t *testing.T) {
	onStage(t, func(s *stage) {
		var ana *client
		online := make(chan int, 1)
		log := writerFunc(func() { online <- ana.Roster().Online })
		logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		ana = s.join(presence.Config{Logger: logger, BroadcastHeartbeats: true})
		s.wire().write(beatWith(`[]`))
		wantEqual(s, "online", <-online, 1)
	})
}
