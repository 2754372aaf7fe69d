package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/meeting"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/textfile"
	"github.com/presencenode/presence-node/p2p"
)

const room = "demo://lobby"

const quic, tcp, webSocket, secureWebSocket, webRTC = announce.QUIC, announce.TCP, announce.WebSocket, announce.SecureWebSocket, announce.WebRTC

func TestMain(m *testing.M) {
	textfile.WatchEvery = 50 * time.Millisecond
	m.Run()
}

func check[V any](v V, err error) func(*testing.T) V {
	return func(t *testing.T) V {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// A watched relay has its log and metrics at hand.
type watched struct {
	*Relay
	t  *testing.T
	mu sync.Mutex
	// lines is its log.
	lines bytes.Buffer
}

func startRelay(t *testing.T, config Config) *watched {
	t.Helper()
	r := &watched{t: t}
	config.Loopback, config.Metrics, config.Logger = true, "127.0.0.1:0", slog.New(slog.NewTextHandler(r, nil))
	r.Relay = check(New(t.Context(), config))(t)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

const token, otherToken = "the token of this team", "the token of another team"

// startClosed gives it a file that has token.
func startClosed(t *testing.T, config Config) *watched {
	t.Helper()
	config.TokenFile = filepath.Join(t.TempDir(), "relay.token")
	write(t, config.TokenFile, token)
	return startRelay(t, config)
}

func write(t *testing.T, name, text string) {
	t.Helper()
	check(0, os.WriteFile(name, []byte(text), 0o600))(t)
}

func (r *watched) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lines.Write(p)
}

func (r *watched) log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lines.String()
}

func (r *watched) awaitLine(part string) {
	r.t.Helper()
	eventually(r.t, "a line with "+part, func() bool { return strings.Contains(r.log(), part) })
}

func (r *watched) get(path string) (status int, body string) {
	r.t.Helper()
	response, err := http.Get(strings.TrimSuffix(r.MetricsURL(), "/metrics") + path)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(check(io.ReadAll(response.Body))(r.t))
}

func (r *watched) metric(name string) float64 {
	r.t.Helper()
	_, text := r.get("/metrics")
	_, value, _ := strings.Cut(text, "\npresence_node_relay_"+name+" ")
	value, _, _ = strings.Cut(value, "\n")
	return check(strconv.ParseFloat(value, 64))(r.t)
}

func (r *watched) awaitMetric(name string, want float64) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(name, " to be ", want), func() bool { return r.metric(name) == want })
}

// addr returns its address on a transport.
func (r *watched) addr(k announce.Kind) string {
	r.t.Helper()
	for _, addr := range r.host.Network().ListenAddresses() {
		if announce.KindOf(addr) == k {
			return r.withID([]ma.Multiaddr{addr})[0]
		}
	}
	r.t.Fatalf("it does not listen on transport %d", k)
	return ""
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for ctx := patient(t); !done(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A visitor is a bare connection to a relay, which asks only what it is told to.
type visitor struct {
	t    *testing.T
	host host.Host
	conn network.Conn
}

func visit(t *testing.T, addr string) visitor { return visitAs(t, identity.Guest(), addr) }

func visitAs(t *testing.T, id *identity.Identity, addr string) visitor {
	t.Helper()
	h, relay := newHost(t, id), check(peer.AddrInfoFromString(addr))(t)
	h.Peerstore().AddAddrs(relay.ID, relay.Addrs, time.Hour)
	return visitor{t, h, check(h.Network().DialPeer(patient(t), relay.ID))(t)}
}

func newHost(t *testing.T, id *identity.Identity) host.Host {
	t.Helper()
	h := check(hostopts.New(hostopts.Config{Key: id.DeviceKey(), Loopback: true}))(t)
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func (v visitor) enter(tokens ...string) error { return meeting.Enter(v.t.Context(), v.conn, tokens) }

func (v visitor) meet(room string, addrs ...ma.Multiaddr) ([]peer.AddrInfo, error) {
	listing, err := meeting.Meet(v.t.Context(), v.conn, room, addrs)
	return listing.Full, err
}

func (v visitor) reserve() error {
	_, err := client.Reserve(patient(v.t), v.host, peer.AddrInfo{ID: v.conn.RemotePeer()})
	return err
}

// settle gets it a slot and a reservation, and registers it.
func (v visitor) settle(room string) visitor {
	v.t.Helper()
	check(0, errors.Join(v.enter(token), v.reserve()))(v.t)
	check(v.meet(room))(v.t)
	return v
}

func (v visitor) dial(other peer.ID) error {
	through := ma.StringCast(fmt.Sprintf("%s/p2p/%s/p2p-circuit", v.conn.RemoteMultiaddr(), v.conn.RemotePeer()))
	return v.host.Connect(patient(v.t), peer.AddrInfo{ID: other, Addrs: []ma.Multiaddr{through}})
}

func (v visitor) open(id protocol.ID) network.Stream {
	v.t.Helper()
	return check(wire.Open(v.t.Context(), v.conn, id))(v.t)
}

// dialSilently returns a TCP socket to a relay's address, on which nothing is said.
func dialSilently(t *testing.T, addr string) net.Conn {
	t.Helper()
	port := check(ma.StringCast(addr).ValueForProtocol(ma.P_TCP))(t)
	socket := check(net.Dial("tcp", "127.0.0.1:"+port))(t)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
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
	return joinWith(t, p2p.Config{Relays: relays}, ticket)
}

func joinWith(t *testing.T, config p2p.Config, ticket p2p.Ticket, options ...libp2p.Option) member {
	t.Helper()
	h := check(libp2p.New(append(options, libp2p.NoListenAddrs, libp2p.EnableRelay())...))(t)
	t.Cleanup(func() { _ = h.Close() })
	config.Host, config.Loopback, config.Logger = h, true, slog.New(slog.DiscardHandler)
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
