//go:build linux

package network

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	room = "team://acme-corp/quarterly-plans"
	tag  = "chat"
	// patience is for what has no target of its own.
	patience = 30 * time.Second
)

type params = map[string]any

// A process is a program on a host. The test kills it at its end.
type process struct {
	t      *testing.T
	stdin  io.Writer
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
	p.stdout.Buffer(nil, 1<<20)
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
		ClientID string
		Addrs    []string
		Direct   bool
		Payload  string
	}
	Result json.RawMessage
	Error  *struct{ Message string }
}

func (p *process) next() (m message, ok bool) {
	return m, p.stdout.Scan() && json.Unmarshal(p.stdout.Bytes(), &m) == nil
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
	home  string
	addrs []string
}

func newRelay(internet segment) *relay {
	r := &relay{host: internet.newHost(publicCIDR(1)), home: internet.t.TempDir()}
	r.start()
	return r
}

// start runs the relay with no address given: it must come back at the same one.
func (r *relay) start() {
	r.host.t.Helper()
	r.process = start(r.host.t, r.host.command(binary, "relay", "--json", "--home", r.home))
	r.addrs = r.ready().Params.Addrs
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

// A node is `presence-node serve --stdio`, present in the room with a channel open.
type node struct {
	*process
	id, via string
	answers chan message
	inbox   chan message
}

func (h *host) join(dataset string, flags ...string) *node {
	h.t.Helper()
	args := append([]string{binary, "serve", "--stdio", "--home", h.t.TempDir()}, flags...)
	n := &node{process: start(h.t, h.command(args...)), answers: make(chan message, 1), inbox: make(chan message, 1024)}
	n.id = n.ready().Params.ClientID
	go func() {
		defer close(n.answers)
		for m, ok := n.next(); ok; m, ok = n.next() {
			switch m.Method {
			case "":
				n.answers <- m
			case "channel.message":
				n.inbox <- m
			}
		}
	}()
	n.call("dataset.open", params{"dataset": dataset}, nil)
	n.call("channel.open", params{"dataset": room, "tag": tag}, nil)
	n.call("presence.join", params{"dataset": room}, nil)
	return n
}

func (n *node) call(method string, p params, result any) {
	n.t.Helper()
	if err := json.NewEncoder(n.stdin).Encode(params{"jsonrpc": "2.0", "id": 1, "method": method, "params": p}); err != nil {
		n.t.Fatalf("%s: %v", method, err)
	}
	m := n.receive(n.answers, "the answer to "+method)
	if m.Error != nil {
		n.t.Fatalf("%s: %s", method, m.Error.Message)
	}
	if result != nil {
		if err := json.Unmarshal(m.Result, result); err != nil {
			n.t.Fatalf("%s: %v", method, err)
		}
	}
}

func (n *node) receive(from <-chan message, what string) message {
	n.t.Helper()
	select {
	case m, ok := <-from:
		if !ok {
			n.t.Fatalf("the node exited before %s", what)
		}
		return m
	case <-time.After(patience):
		n.t.Fatalf("%s did not come within %v", what, patience)
		return message{}
	}
}

// sees reports whether other is in n's roster, online and as it last said.
func (n *node) sees(other *node) bool {
	n.t.Helper()
	type peer struct{ ClientID, Liveness, Via string }
	var roster struct{ Peers []peer }
	n.call("presence.peers", params{"dataset": room}, &roster)
	return slices.Contains(roster.Peers, peer{other.id, "online", other.via})
}

func together(a, b *node) func() bool { return func() bool { return a.sees(b) && b.sees(a) } }

// inTouch is together after a change on each side, which proves a working link
// where the rosters have had no time to decay.
func inTouch(a, b *node) func() bool {
	a.t.Helper()
	for _, n := range []*node{a, b} {
		n.via += "+"
		n.call("presence.update", params{"dataset": room, "via": n.via}, nil)
	}
	return together(a, b)
}

type link struct {
	ClientID, Addr string
	Relayed        bool
	RTTMs          float64
}

type status struct {
	Status, Reason, Ticket string
	Links                  []link
}

func (n *node) status() (s status) {
	n.t.Helper()
	n.call("dataset.status", params{"dataset": room}, &s)
	return s
}

// linkTo returns the zero link if other is not a neighbor.
func (n *node) linkTo(other *node) link {
	n.t.Helper()
	for _, l := range n.status().Links {
		if l.ClientID == other.id {
			return l
		}
	}
	return link{}
}

// exchange sends payload from each node to the other, directly and by broadcast.
func exchange(a, b *node, payload string) {
	a.t.Helper()
	for _, pair := range [][2]*node{{a, b}, {b, a}} {
		from, to := pair[0], pair[1]
		for _, recipient := range []params{{"clientId": to.id}, nil} {
			from.call("channel.publish", params{"dataset": room, "tag": tag, "payload": payload, "to": recipient}, nil)
			if got := to.receive(to.inbox, "a message").Params; got.Payload != payload || got.Direct != (recipient != nil) {
				a.t.Fatalf("sent %.40q to %v, received %.40q with direct %t", payload, recipient, got.Payload, got.Direct)
			}
		}
	}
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
