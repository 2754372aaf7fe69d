package relay

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/p2p"
)

const room = "demo://lobby"

func check[V any](v V, err error) func(*testing.T) V {
	return func(t *testing.T) V {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func startRelay(t *testing.T, config Config) *Relay {
	t.Helper()
	config.Loopback = true
	r := check(New(t.Context(), config))(t)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

// A member listens nowhere, so it can be reached only through a relay.
type member struct {
	*p2p.Node
	scope   *ephemeral.Scope
	channel *ephemeral.Channel
	inbox   *ephemeral.Subscription
}

func join(t *testing.T, ticket p2p.Ticket, relays ...string) member {
	t.Helper()
	h := check(libp2p.New(libp2p.NoListenAddrs, libp2p.EnableRelay()))(t)
	t.Cleanup(func() { _ = h.Close() })
	config := p2p.Config{Host: h, Relays: relays, Loopback: true, Logger: slog.New(slog.DiscardHandler)}
	m := member{Node: check(p2p.New(t.Context(), config))(t)}
	t.Cleanup(func() { _ = m.Close() })
	m.scope = check(m.OpenTicket(t.Context(), ticket))(t)
	m.channel = check(m.scope.Channel("chat", ephemeral.ChannelOptions{}))(t)
	m.inbox = m.channel.Subscribe()
	return m
}

var public = p2p.Ticket{Dataset: ephemeral.Dataset{URI: room}}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func (m member) await(t *testing.T, want ephemeral.Connectivity) ephemeral.Status {
	t.Helper()
	for status := range m.scope.WatchStatus(patient(t)) {
		if status.State == want {
			return status
		}
	}
	t.Fatalf("the status is %+v, want %s", m.scope.Status(), want)
	return ephemeral.Status{}
}

// exchange sends payload both ways, directly and by broadcast.
func exchange(t *testing.T, a, b member, payload []byte) {
	t.Helper()
	a.await(t, ephemeral.Connected)
	b.await(t, ephemeral.Connected)
	ctx := patient(t)
	for _, pair := range [][2]member{{a, b}, {b, a}} {
		from, to := pair[0], pair[1]
		for _, recipient := range []ephemeral.Recipient{{Client: to.Self().Client}, {}} {
			receipt := check(from.channel.Post(ctx, ephemeral.Outgoing{Payload: payload, To: recipient}))(t)
			check(receipt.Wait(ctx))(t)
			if got := check(to.inbox.Next(ctx))(t); !bytes.Equal(got.Payload, payload) || got.Direct != (recipient.Client != "") {
				t.Fatalf("sent %.20q to %q, received %.20q with direct %t", payload, recipient, got.Payload, got.Direct)
			}
		}
	}
}

// A stock relay would cut the circuit after 128 KiB.
func TestMembersMeetAndTalkThroughTheRelayOnEveryTransport(t *testing.T) {
	t.Parallel()
	addrs := startRelay(t, Config{}).Addrs()
	if len(addrs) != 3 {
		t.Fatalf("the relay listens on %q, want QUIC, TCP and WebSocket", addrs)
	}
	for _, addr := range addrs {
		private := p2p.Ticket{Dataset: ephemeral.Dataset{URI: room, Secret: p2p.NewSecret()}}
		ana, bo := join(t, private, addr), join(t, private, addr)
		for range 3 {
			exchange(t, ana, bo, make([]byte, 60_000))
		}
		if links := ana.Neighbors(room); len(links) != 1 || !links[0].Relayed || links[0].Client != bo.Self().Client {
			t.Errorf("through %s the links are %+v, want a relayed one to the member with the same secret", addr, links)
		}
	}
}

func TestTicketCarriesTheRelay(t *testing.T) {
	t.Parallel()
	ana := join(t, public, startRelay(t, Config{}).Addrs()...)
	ticket := check(ana.Ticket(room))(t)
	exchange(t, ana, join(t, check(p2p.ParseTicket(ticket.String()))(t)), []byte("hello"))
}

func TestRestartedRelayGetsItsPeersBack(t *testing.T) {
	t.Parallel()
	id := identity.Guest()
	before := startRelay(t, Config{Identity: id, Listen: []string{"/ip4/127.0.0.1/tcp/0"}})
	addr := before.Addrs()[0]
	ana, bo := join(t, public, addr), join(t, public, addr)
	exchange(t, ana, bo, []byte("before"))

	_ = before.Close()
	for _, m := range []member{ana, bo} {
		if status := m.await(t, ephemeral.Disconnected); status.Reason == "" {
			t.Error("the status gives no reason")
		}
	}
	listen, _, _ := strings.Cut(addr, "/p2p/")
	startRelay(t, Config{Identity: id, Listen: []string{listen}})
	exchange(t, ana, bo, []byte("after"))
}

func TestAnnouncedAddressesReplaceTheRelaysOwn(t *testing.T) {
	t.Parallel()
	id := identity.Guest()
	const addr = "/dns4/relay.example/tcp/4001"
	r := startRelay(t, Config{Identity: id, Announce: []string{" " + addr + "\n"}})
	if want := []string{addr + "/p2p/" + string(id.Client())}; !slices.Equal(r.Addrs(), want) {
		t.Errorf("the addresses are %q, want %q", r.Addrs(), want)
	}
}

func TestBadAddressesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for _, config := range []Config{{Announce: []string{"relay.example:4001"}}, {Listen: []string{"relay.example:4001"}}} {
		config.Loopback = true
		if _, err := New(t.Context(), config); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), "relay.example:4001") {
			t.Errorf("%+v gives %v", config, err)
		}
	}
	for _, addr := range startRelay(t, Config{}).Addrs() {
		inUse, _, _ := strings.Cut(addr, "/p2p/")
		if _, err := New(t.Context(), Config{Loopback: true, Listen: []string{inUse}}); err == nil || !strings.Contains(err.Error(), inUse) {
			t.Errorf("listening on %s twice gives %v", inUse, err)
		}
	}
}
