//go:build linux

package network

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A process is a program on a host. The test kills it at its end.
type process struct {
	t      *testing.T
	stdin  io.WriteCloser
	stdout *bufio.Scanner
	stderr transcript
	kill   func()
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (w *transcript) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *transcript) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.String()
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = &p.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.stdin, p.stdout = stdin, bufio.NewScanner(stdout)
	p.stdout.Buffer(nil, 4<<20)
	p.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Logf("stderr of %s:\n%s", strings.Join(cmd.Args[3:], " "), p.stderr.String())
		}
	})
	return p
}

type message struct {
	Method string
	Params struct {
		ClientID, AgentID       string
		Addrs                   []string
		From                    struct{ ClientID, AgentID string }
		Direct                  bool
		Payload, Command        string
		Missed                  int
		Dataset, Status, Reason string
		Removed                 []struct{ ClientID, Reason string }
	}
	Result  json.RawMessage
	Error   *struct{ Message string }
	arrived time.Time
}

func (p *process) next() (m message, ok bool) {
	ok = p.stdout.Scan() && json.Unmarshal(p.stdout.Bytes(), &m) == nil
	m.arrived = time.Now()
	return m, ok
}

func (p *process) ready() message {
	p.t.Helper()
	m, ok := p.next()
	if !ok || m.Method != "ready" {
		p.t.Fatalf("the first line is %q, want ready", p.stdout.Text())
	}
	return m
}

// A relay is `presence-node relay` on the first public address.
type relay struct {
	*process
	host  *host
	args  []string
	addrs []string
	// create is the command that it says to make a room with.
	create string
}

func newRelay(internet segment, flags ...string) *relay {
	return newRelayOf(currentBinary, internet, flags...)
}

func newRelayOf(binary string, internet segment, flags ...string) *relay {
	args := append([]string{"relay", "--json", "--home", internet.t.TempDir()}, flags...)
	r := &relay{host: internet.newHost(publicCIDR(1)).running(binary), args: args}
	r.start()
	return r
}

// start runs the relay with no address given: it must come back at the same one.
func (r *relay) start() {
	r.host.t.Helper()
	r.process = start(r.host.t, r.host.presenceNode(r.args...))
	ready := r.ready().Params
	r.addrs, r.create = ready.Addrs, ready.Command
}

// addr returns the relay's public address that ends its transport in suffix.
func (r *relay) addr(suffix string) string {
	r.t.Helper()
	for _, addr := range r.addrs {
		transport, _, _ := strings.Cut(addr, "/p2p/")
		if strings.Contains(addr, public(1)) && strings.HasSuffix(transport, suffix) {
			return addr
		}
	}
	r.t.Fatalf("the relay has no public %s address among %q", suffix, r.addrs)
	return ""
}

// sniff returns what h hears of mDNS from now on, as quoted strings.
func (h *host) sniff() *transcript {
	h.t.Helper()
	cmd := h.command(os.Args[0])
	cmd.Env = append(os.Environ(), sniffEnv+"=1")
	p := start(h.t, cmd)
	if !p.stdout.Scan() {
		h.t.Fatal("the mDNS listener did not start")
	}
	heard := &transcript{}
	go func() {
		for p.stdout.Scan() {
			_, _ = heard.Write(p.stdout.Bytes())
		}
	}()
	return heard
}
