//go:build linux

package network

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	room   = "team://acme-corp/quarterly-plans"
	secret = "correct horse battery staple"
	tag    = "chat"
	// patience is for what has no target of its own.
	patience = 30 * time.Second
	// unread is how many answers, and how many messages, may wait for the test.
	unread = 1024
)

type params = map[string]any

// A server is `presence-node serve --stdio`.
type server struct {
	*process
	id, agent, via string
	answers        chan message
	// inbox gets channel.message and channel.lagged.
	inbox chan message
	// departures holds, by client id, the reason for which each left a roster.
	departures sync.Map
	statuses   transcript
}

func (h *host) serve(flags ...string) *server {
	h.t.Helper()
	args := append([]string{"serve", "--stdio", "--home", h.t.TempDir()}, flags...)
	s := &server{process: start(h.t, h.presenceNode(args...)), answers: make(chan message, unread), inbox: make(chan message, unread)}
	ready := s.ready().Params
	s.id, s.agent = ready.ClientID, ready.AgentID
	go s.read()
	h.t.Cleanup(func() {
		if h.t.Failed() {
			h.t.Logf("statuses of %s:\n%s", s.id, s.statuses.String())
		}
	})
	return s
}

func (s *server) read() {
	defer close(s.answers)
	for m, ok := s.next(); ok; m, ok = s.next() {
		switch m.Method {
		case "":
			s.answers <- m
		case "channel.message", "channel.lagged":
			s.inbox <- m
		case "dataset.statusChanged":
			fmt.Fprintln(&s.statuses, m.arrived.Format(time.TimeOnly), m.Params.Dataset, m.Params.Status, m.Params.Reason)
		case "presence.changed":
			for _, peer := range m.Params.Removed {
				s.departures.Store(peer.ClientID, peer.Reason)
			}
		}
	}
}

// request leaves the answer in s.answers.
func (s *server) request(method string, p params) {
	s.t.Helper()
	s.write(params{"jsonrpc": "2.0", "id": 1, "method": method, "params": p})
}

// notify makes a request that gets no answer.
func (s *server) notify(method string, p params) {
	s.t.Helper()
	s.write(params{"jsonrpc": "2.0", "method": method, "params": p})
}

func (s *server) write(request params) {
	s.t.Helper()
	if err := json.NewEncoder(s.stdin).Encode(request); err != nil {
		s.t.Fatalf("%s: %v", request["method"], err)
	}
}

func (s *server) call(method string, p params, result any) {
	s.t.Helper()
	s.request(method, p)
	m := s.receive(s.answers, "the answer to "+method)
	if m.Error != nil {
		s.t.Fatalf("%s: %s", method, m.Error.Message)
	}
	if result != nil {
		if err := json.Unmarshal(m.Result, result); err != nil {
			s.t.Fatalf("%s: %v", method, err)
		}
	}
}

func (s *server) receive(from <-chan message, what string) message {
	s.t.Helper()
	select {
	case m, ok := <-from:
		if !ok {
			s.t.Fatalf("the node exited before %s", what)
		}
		return m
	case <-time.After(patience):
		s.t.Fatalf("%s did not come within %v", what, patience)
		return message{}
	}
}

// quit has the server say bye and exit.
func (s *server) quit() {
	s.t.Helper()
	if err := s.stdin.Close(); err != nil {
		s.t.Fatal(err)
	}
}

// A node is a server that is present in one room, with a channel open.
type node struct {
	*server
	dataset string
}

// join starts a server and enters the room of a URI or a ticket.
func (h *host) join(dataset string, flags ...string) *node {
	h.t.Helper()
	return h.serve(flags...).enter(params{"dataset": dataset})
}

// enter takes the parameters of dataset.open.
func (s *server) enter(open params) *node {
	s.t.Helper()
	var opened struct{ Dataset string }
	s.call("dataset.open", open, &opened)
	s.call("channel.open", params{"dataset": opened.Dataset, "tag": tag}, nil)
	s.call("presence.join", params{"dataset": opened.Dataset}, nil)
	return &node{s, opened.Dataset}
}

// sees reports whether other is in n's roster, online and as it last said.
func (n *node) sees(other *node) bool {
	n.t.Helper()
	type peer struct{ ClientID, Liveness, Via string }
	var roster struct{ Peers []peer }
	n.call("presence.peers", params{"dataset": n.dataset}, &roster)
	return slices.Contains(roster.Peers, peer{other.id, "online", other.via})
}

func together(a, b *node) func() bool { return func() bool { return a.sees(b) && b.sees(a) } }

// inTouch is together after a change on each side, which proves a working link
// where the rosters have had no time to decay.
func inTouch(a, b *node) func() bool {
	a.t.Helper()
	for _, n := range []*node{a, b} {
		n.via += "+"
		n.call("presence.update", params{"dataset": n.dataset, "via": n.via}, nil)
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
	n.call("dataset.status", params{"dataset": n.dataset}, &s)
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
		deliver(from, to, params{"clientId": to.id}, payload)
		deliver(from, to, nil, payload)
	}
}

// deliver publishes payload for recipient, or for all if that is nil, and
// requires it to be the next message that to gets.
func deliver(from, to *node, recipient params, payload string) {
	from.t.Helper()
	from.call("channel.publish", params{"dataset": from.dataset, "tag": tag, "payload": payload, "to": recipient}, nil)
	m := to.receive(to.inbox, "a message")
	got := m.Params
	if got.Payload != payload || got.Direct != (recipient != nil) {
		from.t.Fatalf("sent %.40q to %v, received %s %.40q with direct %t", payload, recipient, m.Method, got.Payload, got.Direct)
	}
	if got.From.ClientID != from.id || got.From.AgentID != from.agent {
		from.t.Fatalf("the message is from %+v, want %s of %s", got.From, from.id, from.agent)
	}
}
