package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
)

// Each call is between two new nodes, so either may have the lower id.
func TestFiftyCallsOfFiftyConnect(t *testing.T) {
	const want = "over WebRTC: \"Hello, Bo\"\nover WebRTC: \"Hello, Ana\"\n"
	for name, atOnce := range map[string]bool{"one after the other": false, "both at once": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i := range 50 {
				var out strings.Builder
				if err := run(&out, atOnce); err != nil || out.String() != want {
					t.Fatalf("call %d printed %q, with error %v", i+1, &out, err)
				}
			}
		})
	}
}

func TestBackendWithoutNativeUnicastIsRefusedByName(t *testing.T) {
	for _, level := range []ephemeral.Unicast{ephemeral.UnicastNone, ephemeral.UnicastEmulated} {
		port, err := ephemeral.NewMemory(ephemeral.MemoryConfig{Unicast: level}).NewPort(nil)
		if err != nil {
			t.Fatal(err)
		}
		defer port.Close()
		scope, err := port.Open(t.Context(), ephemeral.Dataset{URI: uri})
		if err != nil {
			t.Fatal(err)
		}
		// With no room to touch, it must refuse before it does anything else.
		_, err = joinCall(t.Context(), scope, nil, callID)
		if !errors.Is(err, ephemeral.ErrUnsupported) || !strings.Contains(err.Error(), "unicast: ") {
			t.Errorf("with unicast %s the error is %v, want it to name unicast as unsupported", level, err)
		}
	}
}

func TestUnansweredCallIsWithdrawn(t *testing.T) {
	ana, err := enter(t.Context(), p2p.Ticket{Dataset: ephemeral.Dataset{URI: uri}})
	if err != nil {
		t.Fatal(err)
	}
	defer ana.leave()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := ana.join(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the error is %v, want the deadline's", err)
	}
	if calls := ana.room.Roster().Calls(); len(calls) > 0 {
		t.Errorf("the client still shows in %v", calls)
	}
}
