package p2p_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
)

const someone = "/p2p/12D3KooWQbPe5Lwfb3HnnjPKPmDrxUHg5SZP1ZvGgLpFBMNQGVpW"

func TestABadConfigIsRefusedByName(t *testing.T) {
	for want, config := range map[string]p2p.Config{
		`listen address "127.0.0.1:4001"`: {Listen: []string{"127.0.0.1:4001"}},
		"0.0.0.0/tcp/0: it is not loop":   {Listen: []string{"/ip4/0.0.0.0/tcp/0"}},
		`peer address "localhost"`:        {Peers: []string{"localhost"}},
		"then /p2p/ and the peer's id":    {Peers: []string{"/ip4/127.0.0.1/tcp/4001"}},
		"needs a place to dial":           {Relays: []string{someone}},
		"only loopback is allowed":        {Peers: []string{"/ip4/192.0.2.1/tcp/4001" + someone}},
		"inbound rate -1":                 {InboundRate: -1},
		"none may be negative":            {Limits: ephemeral.Limits{PayloadBytes: -1}},
	} {
		config.Loopback = true
		if _, err := p2p.New(t.Context(), config); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an invalid one with %q", err, want)
		}
	}
}

func TestEachTransportCarriesTrafficAndHoldsItsPortUntilClosed(t *testing.T) {
	for _, listen := range []string{"/ip4/127.0.0.1/udp/0/quic-v1", "/ip4/127.0.0.1/tcp/0", "/ip4/127.0.0.1/tcp/0/ws"} {
		t.Run(listen, func(t *testing.T) {
			a := start(t, p2p.Config{Listen: []string{listen}})
			b := start(t, p2p.Config{Peers: a.Addrs()})
			heard, out := chat(t, a).Subscribe(), chat(t, b)
			check(t, out.Publish(t.Context(), []byte("hello")))
			if m, err := heard.Next(t.Context()); err != nil || string(m.Payload) != "hello" || m.From != b.Self() {
				t.Errorf("heard %+v, %v", m, err)
			}

			taken, _, _ := strings.Cut(a.Addrs()[0], "/p2p/")
			_, err := p2p.New(t.Context(), p2p.Config{Loopback: true, Listen: []string{taken}})
			if err == nil || !strings.Contains(err.Error(), "listen on "+taken) {
				t.Errorf("got %v, want an error that names %s", err, taken)
			}
			check(t, a.Close())
			start(t, p2p.Config{Listen: []string{taken}})
		})
	}
}

func start(t *testing.T, config p2p.Config) *p2p.Node {
	t.Helper()
	config.Loopback = true
	node, err := p2p.New(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, node.Close()) })
	return node
}

func chat(t *testing.T, node *p2p.Node) *ephemeral.Channel {
	t.Helper()
	scope, err := node.Open(t.Context(), ephemeral.Dataset{URI: "test://lobby"})
	check(t, err)
	channel, err := scope.Channel("chat", ephemeral.ChannelOptions{})
	check(t, err)
	return channel
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
