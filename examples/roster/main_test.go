package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

// TestMain puts this binary on the PATH as roster.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"roster": main}) }

func TestPrintsTheRosterAndSaysBye(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	node, err := p2p.New(ctx, p2p.Config{Loopback: true})
	check(err)
	defer node.Close()
	scope, err := node.Open(ctx, ephemeral.Dataset{URI: "demo://roster"})
	check(err)
	ana, err := presence.Join(scope, presence.Config{Focus: presence.Focus{Path: "/board"}, Custom: map[string]any{"name": "Ana"}})
	check(err)
	ticket, err := node.Ticket(scope.URI())
	check(err)

	cmd := exec.CommandContext(ctx, "roster", "--loopback", ticket.String())
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	lines := bufio.NewScanner(stdout)
	for _, want := range []string{"2 online now", `  "Ana" is online at "/board"`} {
		for lines.Text() != want {
			if !lines.Scan() {
				t.Fatalf("it never printed %q", want)
			}
		}
	}

	for change := range ana.Watch(ctx) {
		if len(change.Removed) > 0 {
			if gone := change.Removed[0]; gone.Name() != "Gopher" || gone.Reason != presence.ReasonLeft {
				t.Errorf("%q was removed as %q, want Gopher to have left", gone.Name(), gone.Reason)
			}
			break
		}
		if change.Online == 2 && len(change.Added) > 0 {
			check(cmd.Process.Signal(os.Interrupt))
		}
	}
	if err := cmd.Wait(); err != nil || ctx.Err() != nil {
		t.Fatalf("after an interrupt: exit %v, wait for its bye %v", err, ctx.Err())
	}
}
