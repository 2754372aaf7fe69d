package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
)

const lobby = "demo://lobby"

// everyProcess keeps all traffic on this machine, and spares each process the
// second that the race detector waits at exit.
var everyProcess = []string{"PRESENCE_NODE_LOOPBACK=true", "GORACE=atexit_sleep_ms=0"}

// TestMain puts this binary on the PATH as presence-node.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"presence-node": main}) }

func TestScripts(t *testing.T) {
	t.Parallel()
	ticket := p2p.Ticket{Dataset: ephemeral.Dataset{URI: lobby, Secret: []byte("the ticket's own secret")}}.String()
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, everyProcess...),
				"PRESENCE_NODE_HOME="+env.WorkDir+"/home", "TICKET="+ticket, "CUT_TICKET="+ticket[:len(ticket)-9],
				"LONG="+strings.Repeat("x", 5000), "DECOMPOSED=demo://cafe\u0301")
			return errors.Join(
				os.WriteFile(env.WorkDir+"/ticket", []byte(ticket+"\n"), 0o600),
				os.WriteFile(env.WorkDir+"/long-line", []byte(strings.Repeat("x", 70000)), 0o600))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs presence-node and checks its exit status: "exits 2 join lobby".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got, err := 0, ts.Exec("presence-node", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("the exit status is %d, want %s", got, args[0])
	}
	if got != 0 && ts.ReadFile("stdout") != "" {
		ts.Fatalf("a failure printed on stdout")
	}
}
