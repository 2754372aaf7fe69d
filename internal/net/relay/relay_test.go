package relay

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/p2p"
)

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

func TestBadSettingsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for want, config := range map[string]Config{
		"number of nodes -1":     {MaxNodes: -1},
		"both a certificate":     {CertFile: "cert.pem"},
		"takes a certificate":    {Listen: []string{"/ip4/127.0.0.1/tcp/0/wss"}},
		"would use the certific": {Listen: []string{"/ip4/127.0.0.1/tcp/0/ws"}, CertFile: "cert.pem", KeyFile: "key.pem"},
		"no-cert.pem":            {CertFile: "no-cert.pem", KeyFile: "no-key.pem"},
		"no.token":               {TokenFile: "no.token"},
		"a host and a port":      {Metrics: "9464"},
		"not loopback":           {Metrics: ":9464"},
		"serving metrics":        {Metrics: strings.Split(startRelay(t, Config{}).MetricsURL(), "/")[2]},
	} {
		config.Loopback = true
		if _, err := New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", config, err, want)
		}
	}
}

func TestMetricsFollowNodesAndNameNone(t *testing.T) {
	t.Parallel()
	r := startClosed(t, Config{MaxNodes: 5})
	ana, bo := visit(t, r.addr(quic)).settle("design"), visit(t, r.addr(webSocket)).settle("design")
	check(ana.meet("notes"))(t)
	check(0, ana.dial(bo.host.ID()))(t)
	stranger := visit(t, r.addr(tcp))
	counts := map[string]float64{"nodes": 2, "waiting": 1, "rooms": 2, "registrations": 3, "circuits": 1}
	for name, want := range counts {
		r.awaitMetric(name, want)
	}
	_, text := r.get("/metrics")
	if r.metric("bytes_total") == 0 || r.metric("max_nodes") != 5 || strings.Contains(text, "design") || strings.Contains(text, "12D3KooW") {
		t.Errorf("the metrics are:\n%s", text)
	}
	for _, v := range []visitor{ana, bo, stranger} {
		_ = v.host.Close()
	}
	for name := range counts {
		r.awaitMetric(name, 0)
	}
}

func TestHealthFailsWhenAListenerHasClosed(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{})
	if status, body := r.get("/healthz"); status != http.StatusOK || body != "ok: 0 of 1024 nodes\n" {
		t.Errorf("the answer is %d %q", status, body)
	}
	_ = r.host.Network().Close()
	if status, body := r.get("/healthz"); status != http.StatusServiceUnavailable {
		t.Errorf("with no listener the answer is %d %q", status, body)
	}
}

// Only the least time is checked, which a slow machine cannot miss.
func TestALimitSlowsAStreamBothWaysAndLosesNothing(t *testing.T) {
	t.Parallel()
	const limit, size = 1_000_000, 400_000
	for name, config := range map[string]Config{"for each node": {NodeBandwidth: limit}, "for all": {Bandwidth: limit}} {
		r := startRelay(t, config)
		ana, bo := visit(t, r.addr(quic)).settle(room), visit(t, r.addr(webSocket)).settle(room)
		check(0, ana.dial(bo.host.ID()))(t)
		for _, pair := range [][2]visitor{{ana, bo}, {bo, ana}} {
			from, to, arrived := pair[0].host, pair[1].host, make(chan int64, 1)
			to.SetStreamHandler("/sink", func(s network.Stream) {
				n, _ := io.Copy(io.Discard, s)
				arrived <- n
			})
			s, began := check(from.NewStream(patient(t), to.ID(), "/sink"))(t), time.Now()
			check(s.Write(make([]byte, size)))(t)
			check(0, s.CloseWrite())(t)
			least := time.Second * (size - limit/10 - chunkBytes) / limit
			if n := <-arrived; n != size || time.Since(began) < least {
				t.Errorf("with a limit %s, %d bytes of %d arrive in %v, want at least %v", name, n, size, time.Since(began), least)
			}
		}
	}
}
