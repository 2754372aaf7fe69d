// Package ephemeraltest is the suite that every backend of package ephemeral
// passes. What it checks follows the capabilities that the backend declares.
package ephemeraltest

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// patience bounds every wait for something that should happen.
const patience = time.Minute

// Config describes the backend under test.
type Config struct {
	// NewNetwork starts an empty network for one test, and returns a function
	// that adds a client to it. Clients that open the same dataset must find each
	// other. Both register what they start with t.Cleanup.
	NewNetwork func(t *testing.T) (add func(*identity.Identity) ephemeral.Port)
	// RealTime runs the tests on the real clock, for a backend that uses sockets.
	// Otherwise each runs in the virtual time of testing/synctest, which with
	// -race needs -cpu 1.
	RealTime bool
}

// Run runs the suite as subtests of t.
func Run(t *testing.T, config Config) {
	for _, c := range slices.Concat(scopeCases, broadcastCases, unicastCases) {
		test := func(t *testing.T) { c.run(&network{T: t, add: config.NewNetwork(t)}) }
		t.Run(c.name, func(t *testing.T) {
			if config.RealTime {
				test(t)
			} else {
				synctest.Test(t, test)
			}
		})
	}
}

type testCase struct {
	name string
	run  func(*network)
}

var (
	lobby   = ephemeral.Dataset{URI: "test://lobby"}
	kitchen = ephemeral.Dataset{URI: "test://kitchen"}
)

// A network is one test and its clients.
type network struct {
	*testing.T
	add func(*identity.Identity) ephemeral.Port
}

func (n *network) guest() ephemeral.Port { return n.add(identity.Guest()) }

// ctx ends when a wait has gone on too long.
func (n *network) ctx() context.Context {
	ctx, cancel := context.WithTimeout(n.Context(), patience)
	n.Cleanup(cancel)
	return ctx
}

func (n *network) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *network) open(port ephemeral.Port, d ephemeral.Dataset) *ephemeral.Scope {
	n.Helper()
	scope, err := port.Open(n.ctx(), d)
	n.check(err)
	n.Cleanup(func() { n.check(scope.Close()) })
	return scope
}

// room returns that many new guests in the lobby, connected, on one tag.
func (n *network) room(size int, opts ephemeral.ChannelOptions) []*end {
	n.Helper()
	ends := make([]*end, size)
	for i := range ends {
		ends[i] = n.listen(n.open(n.guest(), lobby), "chat", opts)
	}
	n.connect(ends...)
	return ends
}

func (n *network) pair() (a, b *end) {
	n.Helper()
	ends := n.room(2, ephemeral.ChannelOptions{})
	return ends[0], ends[1]
}

func (n *network) connect(ends ...*end) {
	n.Helper()
	for _, e := range ends {
		n.awaitState(e.scope, ephemeral.Connected)
	}
}

func (n *network) awaitState(scope *ephemeral.Scope, want ephemeral.Connectivity) {
	n.Helper()
	for status := range scope.WatchStatus(n.ctx()) {
		if status.State == want {
			return
		}
	}
	n.Fatalf("status is %+v, want %s", scope.Status(), want)
}

// An end is one client's channel, and its subscription.
type end struct {
	*ephemeral.Channel
	n     *network
	scope *ephemeral.Scope
	self  ephemeral.Sender
	sub   *ephemeral.Subscription
}

func (n *network) listen(scope *ephemeral.Scope, tag string, opts ephemeral.ChannelOptions) *end {
	n.Helper()
	channel, err := scope.Channel(tag, opts)
	n.check(err)
	return &end{Channel: channel, n: n, scope: scope, self: scope.Self(), sub: channel.Subscribe()}
}

func (n *network) chat(port ephemeral.Port, d ephemeral.Dataset) *end {
	n.Helper()
	return n.listen(n.open(port, d), "chat", ephemeral.ChannelOptions{})
}

func (e *end) say(text string) {
	e.n.Helper()
	e.n.check(e.Publish(e.n.ctx(), []byte(text)))
	e.n.check(e.Flush(e.n.ctx()))
}

func (e *end) client() ephemeral.Recipient { return ephemeral.Recipient{Client: e.self.Client} }
func (e *end) agent() ephemeral.Recipient  { return ephemeral.Recipient{Agent: e.self.Agent} }

func (e *end) next() ephemeral.Message {
	e.n.Helper()
	m, err := e.sub.Next(e.n.ctx())
	e.n.check(err)
	return m
}

// hears checks the very next message, which also shows that none came before it.
func (e *end) hears(from *end, text string) ephemeral.Message {
	e.n.Helper()
	m := e.next()
	if string(m.Payload) != text || m.From != from.self {
		e.n.Fatalf("heard %.40q from %v, want %.40q from %v", m.Payload, m.From, text, from.self)
	}
	return m
}
