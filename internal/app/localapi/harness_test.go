package localapi

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/rooms"
	_ "github.com/presencenode/presence-node/internal/virtual" // for -race
	"github.com/presencenode/presence-node/p2p"
)

const lobby = "demo://lobby"

// memoryNode is a Node on the in-memory backend, with one pretended neighbor
// and addresses that never answer.
type memoryNode struct {
	*ephemeral.Mux
	secrets sync.Map
	rooms   *p2p.Rooms
}

func (n *memoryNode) OpenTicket(ctx context.Context, t p2p.Ticket) (*ephemeral.Scope, error) {
	scope, err := n.Open(ctx, t.Dataset)
	if err == nil {
		n.secrets.Store(scope.URI(), t.Dataset.Secret)
	}
	return scope, err
}

func (n *memoryNode) Ticket(uri string) (p2p.Ticket, error) {
	secret, open := n.secrets.Load(uri)
	if !open {
		return p2p.Ticket{}, ephemeral.ErrClosed
	}
	return p2p.Ticket{Dataset: ephemeral.Dataset{URI: uri, Secret: secret.([]byte)}}, nil
}

func (n *memoryNode) Connect(ctx context.Context, addr string) error {
	<-ctx.Done()
	return fmt.Errorf("%w: %s", ephemeral.ErrUnreachable, addr)
}

func (n *memoryNode) Rooms() *p2p.Rooms { return n.rooms }
func (n *memoryNode) Addrs() []string   { return nil }
func (n *memoryNode) Stats() p2p.Stats  { return p2p.Stats{Links: 1, BytesIn: 42, Drops: n.Drops()} }

func (n *memoryNode) Neighbors(string) []p2p.Neighbor {
	return []p2p.Neighbor{{Client: "them", Addr: "/p2p-circuit", Relayed: true, RTT: 1500 * time.Microsecond}}
}

type world struct {
	*testing.T
	network *ephemeral.Memory
}

func newWorld(t *testing.T) world {
	return world{t, ephemeral.NewMemory(ephemeral.MemoryConfig{Limits: ephemeral.Limits{QueueBytes: 256 << 10, DirectBytes: 512 << 10}})}
}

// story runs f in virtual time.
func story(t *testing.T, f func(world)) {
	synctest.Test(t, func(t *testing.T) { f(newWorld(t)) })
}

func (w world) node(config Config) *Server {
	port, err := w.network.NewPort(nil)
	if err != nil {
		w.Fatal(err)
	}
	config.Node = &memoryNode{Mux: port, rooms: (*p2p.Rooms)(rooms.InMemory(identity.Guest(), time.Now))}
	s := New(config)
	w.Cleanup(func() {
		s.Close()
		port.Close()
	})
	return s
}

// A client is an application on stdio. It reads only when asked to.
type client struct {
	*testing.T
	server *Server
	stdin  io.WriteCloser
	stdout io.Closer
	lines  chan string
	exited chan struct{}
	inbox  []message
	lastID int
}

type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *errorObject
}

// window connects to s and calls each of the methods on the lobby.
func (w world) window(s *Server, methods ...string) *client {
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	c := &client{T: w.T, server: s, stdin: stdin, stdout: stdout, lines: make(chan string), exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		defer in.Close()
		defer out.Close()
		if err := s.ServeStdio(w.Context(), in, out); err != nil {
			w.Error(err)
		}
	}()
	go func() {
		lines := bufio.NewScanner(stdout)
		for lines.Buffer(nil, 2<<20); lines.Scan(); {
			select {
			case c.lines <- lines.Text():
			case <-w.Context().Done():
			}
		}
	}()
	synctest.Wait()
	for _, method := range methods {
		c.call(method, `"tag":"chat"`)
	}
	return c
}

func (w world) joined(s *Server) *client   { return w.window(s, "dataset.open", "presence.join") }
func (w world) chatting(s *Server) *client { return w.window(s, "dataset.open", "channel.open") }

func (c *client) write(line string) {
	c.Helper()
	if _, err := io.WriteString(c.stdin, line+"\n"); err != nil {
		c.Fatal(err)
	}
}

// send starts a request whose parameters are fields, and the lobby unless they
// name another dataset.
func (c *client) send(method, fields string) (id string) {
	c.Helper()
	if !strings.Contains(fields, `"dataset":`) {
		fields = strings.TrimSuffix(`"dataset":"`+lobby+`",`+fields, ",")
	}
	c.lastID++
	c.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, c.lastID, method, fields))
	return fmt.Sprint(c.lastID)
}

// read takes in all that the node has to say now.
func (c *client) read() {
	c.Helper()
	for {
		synctest.Wait()
		select {
		case line := <-c.lines:
			c.inbox = append(c.inbox, as[message](c.T, []byte(line)))
		default:
			return
		}
	}
}

func (c *client) take(match func(message) bool) (taken []message) {
	c.Helper()
	c.read()
	c.inbox = slices.DeleteFunc(c.inbox, func(m message) bool {
		if match(m) {
			taken = append(taken, m)
		}
		return match(m)
	})
	return taken
}

func (c *client) answer(id string) message {
	c.Helper()
	for range 200 {
		if taken := c.take(func(m message) bool { return string(m.ID) == id }); len(taken) > 0 {
			return taken[0]
		}
		time.Sleep(100 * time.Millisecond)
	}
	c.Fatalf("no answer to request %s", id)
	return message{}
}

func (c *client) call(method, fields string) json.RawMessage {
	c.Helper()
	m := c.answer(c.send(method, fields))
	if m.Error != nil {
		c.Fatalf("%s {%.200s}: %s", method, fields, m.Error.Message)
	}
	return m.Result
}

func (c *client) refused(kind, method, fields string) *errorObject {
	c.Helper()
	m := c.answer(c.send(method, fields))
	if m.Error == nil || m.Error.Data.Kind != kind {
		c.Fatalf("%s {%.200s}: got result %s and error %+v, want %s", method, fields, m.Result, m.Error, kind)
	}
	return m.Error
}

func (c *client) close() {
	c.stdin.Close()
	c.read()
	<-c.exited
	synctest.Wait()
}

// notified returns the parameters of the notifications of one method since it was last asked.
func notified[P any](c *client, method string) (params []P) {
	c.Helper()
	for _, m := range c.take(func(m message) bool { return m.Method == method }) {
		params = append(params, as[P](c.T, m.Params))
	}
	return params
}

func as[V any](t *testing.T, text []byte) (v V) {
	t.Helper()
	if err := json.Unmarshal(text, &v); err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return v
}

// wantJSON compares got, as JSON, with a text in which the order of fields is free.
func wantJSON(t *testing.T, got any, format string, args ...any) {
	t.Helper()
	text, err := json.Marshal(got)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(as[any](t, fmt.Appendf(nil, format, args...)), as[any](t, text)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func (c *client) self() ephemeral.Sender { return c.server.node.Self() }

// ids returns the JSON fields that name c's node.
func (c *client) ids() string {
	return fmt.Sprintf(`"agentId":%q,"clientId":%q`, c.self().Agent, c.self().Client)
}

// sees returns other's entry in c's roster, or nil, once changes have had time to travel.
func (c *client) sees(other *client) map[string]any {
	c.Helper()
	time.Sleep(200 * time.Millisecond)
	for _, peer := range as[struct{ Peers []map[string]any }](c.T, c.call("presence.peers", "")).Peers {
		if peer["clientId"] == string(other.self().Client) {
			return peer
		}
	}
	return nil
}

// payloads returns the payloads that c has received, as a JSON array or null.
func (c *client) payloads() (payloads []json.RawMessage) {
	c.Helper()
	for _, m := range notified[ChannelMessage](c, "channel.message") {
		payloads = append(payloads, m.Payload)
	}
	return payloads
}
