//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/presence"
)

// patience allows for a loaded machine. It is under the 30 s after which QUIC
// gives up on a dead peer and the 60 s of decay, so neither can make a test pass.
const patience = 25 * time.Second

// A process is presence-node, running until the test ends.
type process struct {
	*testing.T
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr transcript
	wait           func() error
	ready          localapi.Ready
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// command returns a process that can still be changed before it starts.
func command(t *testing.T, args ...string) *process {
	p := &process{T: t, cmd: exec.Command("presence-node", args...)}
	p.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "PRESENCE_NODE_HOME=" + t.TempDir()}, everyProcess...)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	p.Helper()
	if p.cmd.Stdin == nil {
		p.stdin = must(p.cmd.StdinPipe())
	}
	if err := p.cmd.Start(); err != nil {
		p.Fatal(err)
	}
	p.wait = sync.OnceValue(p.cmd.Wait)
	p.Cleanup(func() {
		p.kill()
		if stderr := p.stderr.String(); p.Failed() || strings.Contains(stderr, "DATA RACE") {
			p.Errorf("%.200q\nstdout:\n%.4000s\nstderr:\n%s", p.cmd.Args, p.stdout.String(), stderr)
		}
	})
	return p
}

// launch starts a command and waits for its ready, which must come first.
func launch(t *testing.T, args ...string) *process {
	t.Helper()
	return command(t, args...).start().awaitReady()
}

func (p *process) awaitReady() *process {
	p.Helper()
	eventually(p.T, "a first line", func() bool { return len(p.messages()) > 0 })
	if first := p.messages()[0]; first.Method != "ready" || json.Unmarshal(first.Params, &p.ready) != nil {
		p.Fatalf("the first line is %s %s, want ready", first.Method, first.Params)
	}
	return p
}

// run takes a command to its end, and returns its stdout.
func run(t *testing.T, status int, stdin string, args ...string) string {
	t.Helper()
	p := command(t, args...)
	p.cmd.Stdin = strings.NewReader(stdin)
	p.start().wantExit(status)
	return p.stdout.String()
}

func (p *process) wantExit(status int) {
	p.Helper()
	defer time.AfterFunc(patience, p.kill).Stop()
	err := p.wait()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || p.cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%s ended with %v, want status %d", p.cmd.Args[1], err, status)
	}
}

func (p *process) stop(signal os.Signal) {
	p.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.Fatal(err)
	}
	p.wantExit(0)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.wait()
}

type message struct {
	Method string
	Params json.RawMessage
}

// messages returns the whole lines of stdout so far.
func (p *process) messages() (all []message) {
	for line := range strings.Lines(p.stdout.String()) {
		if strings.HasSuffix(line, "\n") {
			all = append(all, decoded[message]([]byte(line)))
		}
	}
	return all
}

func notifications[T any](p *process, method string) (all []T) {
	for _, m := range p.messages() {
		if m.Method == method {
			all = append(all, decoded[T](m.Params))
		}
	}
	return all
}

// request sends a line to "serve --stdio", and does not wait for the answer.
func (p *process) request(method string, in params) {
	p.Helper()
	if err := json.NewEncoder(p.stdin).Encode(params{"jsonrpc": "2.0", "id": 1, "method": method, "params": in}); err != nil {
		p.Fatal(err)
	}
}

// history returns each state in which p has shown a client.
func (p *process) history(client identity.ClientID) (states []presence.Peer) {
	for _, change := range notifications[presence.Change](p, "presence.changed") {
		for _, peer := range slices.Concat(change.Added, change.Updated, change.Removed) {
			if peer.Client == client {
				states = append(states, peer)
			}
		}
	}
	return states
}

// view returns how p shows other now: the zero Peer if it never has.
func (p *process) view(other *process) presence.Peer {
	if states := p.history(other.ready.Client); len(states) > 0 {
		return states[len(states)-1]
	}
	return presence.Peer{}
}

func (p *process) wantOnline(n int) {
	p.Helper()
	eventually(p.T, "the number online", func() bool {
		changes := notifications[presence.Change](p, "presence.changed")
		return len(changes) > 0 && changes[len(changes)-1].Online == n
	})
}

func (p *process) wantGone(other *process, reason presence.Reason) {
	p.Helper()
	eventually(p.T, "a removal", func() bool { return p.view(other).Reason != "" })
	if got := p.view(other).Reason; got != reason {
		p.Errorf("the reason is %s, want %s", got, reason)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func decoded[T any](text []byte) T {
	v := new(T)
	return *must(v, json.Unmarshal(text, v))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
