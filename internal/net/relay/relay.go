// Package relay is the server for peers behind NAT: a libp2p circuit relay and a
// meeting point. It holds no roster and no dataset key, and stores nothing.
//
// A connection waits in the lobby until the door gives its node a slot; package slots has the
// rules of both. circuits.go puts libp2p's relay behind that door, and pace.go slows what it
// carries. report.go is what an operator sees of it all, and page.go serves a page to browsers.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/meeting"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/tasks"
)

// DefaultMaxNodes is how many slots a relay has unless it is told otherwise.
const DefaultMaxNodes = 1024

const mostNodes = 100_000

// Config shapes a relay.
type Config struct {
	// Identity gives the relay its peer id; a profile keeps that stable. Nil
	// means a new guest.
	Identity *identity.Identity
	// Listen is the multiaddrs to listen on. Empty means QUIC and TCP on port 4001, WebSocket
	// on 4002 and with a certificate secure WebSocket on 443, on every interface; or free ports
	// with Loopback.
	Listen []string
	// Browsers adds webrtc-direct, on the ports of QUIC.
	Browsers bool
	// Announce replaces the addresses that the relay gives out. One that is only a host, such
	// as /dns/relay.example.org, stands for every port that the relay listens on.
	Announce []string
	// Loopback confines the relay to this machine.
	Loopback bool
	// PortMap asks the router to forward the ports.
	PortMap bool

	// TokenFile, unless empty, has the tokens of which a node must prove one. CertFile and
	// KeyFile are PEM, for secure WebSocket. All three are read again when they change.
	TokenFile, CertFile, KeyFile string
	// Page, unless empty, is a folder of static files to serve on the WebSocket ports. It
	// must not hold TokenFile, KeyFile or ProfileDir, which is where Identity is kept.
	Page, ProfileDir string
	// MaxNodes is how many nodes it serves at once. Zero means [DefaultMaxNodes].
	MaxNodes int
	// NodeBandwidth limits what it carries from one node, and Bandwidth from all together.
	// Zero means no limit.
	NodeBandwidth, Bandwidth Rate
	// Metrics, unless empty, is the host and port at which to serve /metrics and /healthz.
	Metrics string
	// Logger gets refusals, and news of the files. Nil means none.
	Logger *slog.Logger
}

func (c Config) check() error {
	switch {
	case c.MaxNodes < 0 || c.MaxNodes > mostNodes:
		return fmt.Errorf("%w number of nodes %d: want 1 to %d", ephemeral.ErrInvalid, c.MaxNodes, mostNodes)
	case c.Page == "":
		return nil
	case !slices.ContainsFunc(c.listen(), webSocketPattern.MatchString):
		return fmt.Errorf("%w page: no listen address would serve it; add one that ends in /tls/ws, or in /ws behind a TLS proxy", ephemeral.ErrInvalid)
	}
	return page(c.Page).check(c.TokenFile, c.KeyFile, c.ProfileDir)
}

var webSocketPattern = regexp.MustCompile(`/wss?/?\s*$`)

// listen gives every address, and none as a default, so that a port in use is an error.
func (c Config) listen() []string {
	if len(c.Listen) > 0 {
		return c.Listen
	}
	ip, transports := "/ip4/0.0.0.0", []string{"/udp/4001/quic-v1", "/tcp/4001", "/tcp/4002/ws"}
	if c.CertFile != "" {
		transports = append(transports, "/tcp/443/tls/ws")
	}
	for i, transport := range transports {
		if transports[i] = ip + transport; c.Loopback {
			transports[i] = "/ip4/127.0.0.1" + hostopts.AnyPort(transport)
		}
	}
	return transports
}

// A Relay is a running server.
type Relay struct {
	config      Config
	host        host.Host
	listeners   int // as many as it started with
	door        *door
	point       *meeting.Point
	report      *report
	announcer   *announce.Announcer
	certificate *hostopts.Certificate // nil without one
	tasks       *tasks.Group
	// parts are closed in reverse order.
	parts      []io.Closer
	metricsURL string
}

// New starts a relay; ctx bounds only the call.
func New(ctx context.Context, config Config) (*Relay, error) {
	if err := cmp.Or(ctx.Err(), config.check()); err != nil {
		return nil, err
	}
	config.MaxNodes = cmp.Or(config.MaxNodes, DefaultMaxNodes)
	if config.Identity == nil {
		config.Identity = identity.Guest()
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	r := &Relay{config: config, point: meeting.NewPoint(), report: newReport(config.Logger), tasks: tasks.NewGroup()}
	r.door = newDoor(config.MaxNodes, config.NodeBandwidth, r.point, r.report, r.tasks)
	if err := r.start(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Relay) start() (err error) {
	c := r.config
	if err := r.readFiles(); err != nil {
		return err
	}
	r.announcer, err = announce.New(announce.Config{
		Addrs: c.Announce, What: "relay", Self: wire.PeerOf(c.Identity.Client()), Certificate: r.certificate, Loopback: c.Loopback,
	})
	if err != nil {
		return err
	}
	resources, err := newResources(c.MaxNodes, r.door)
	if err != nil {
		return err
	}
	r.parts = append(r.parts, resources)
	config := hostopts.Config{
		Key: c.Identity.DeviceKey(), Listen: c.listen(), Loopback: c.Loopback, Browsers: c.Browsers, Resources: resources,
		Gates: hostopts.Gates{Accepted: r.door.lobby.add, MayDial: r.door.mayServe},
		// It is nobody's client, so no connection reaches it through another relay.
		Options:     []libp2p.Option{libp2p.DisableRelay(), libp2p.AddrsFactory(r.announcer.Replace)},
		Certificate: r.certificate, Prepare: r.serve,
	}
	if c.Page != "" {
		config.HTTP = http.HandlerFunc(r.servePage)
	}
	if !c.Loopback {
		config.Options = append(config.Options, libp2p.EnableNATService(), libp2p.EnableAutoNATv2())
	}
	if !c.Loopback && c.PortMap {
		config.Options = append(config.Options, libp2p.NATPortMap())
	}
	if r.host, err = hostopts.New(config); err != nil {
		return err
	}
	r.parts, r.listeners = append(r.parts, r.host), len(r.host.Network().ListenAddresses())
	r.announcer.Resolve(r.host.Network().ListenAddresses(), r.tasks)
	return r.serveMetrics()
}

// serve comes before h listens, since after a restart its nodes are already calling.
func (r *Relay) serve(h host.Host) error {
	r.door.guard(h)
	r.point.Serve(h, r.door)
	service, err := serveCircuits(h, r.door, r.config.Bandwidth)
	if err == nil {
		r.parts = append(r.parts, service)
	}
	return err
}

// Addrs returns the multiaddrs to give to nodes, each ending in /p2p/….
func (r *Relay) Addrs() []string { return r.withID(r.announcer.Given(r.host)) }

// BestAddrs returns those of [Relay.Addrs] that belong in an invitation.
func (r *Relay) BestAddrs() []string { return r.withID(r.announcer.Best(r.host)) }

func (r *Relay) withID(addrs []ma.Multiaddr) []string {
	return wire.Strings(peer.AddrInfo{ID: r.host.ID(), Addrs: addrs})
}

// Doubts says why nodes may be unable to use [Relay.BestAddrs], or browsers the page.
func (r *Relay) Doubts() []string {
	doubts := r.announcer.Doubts(r.host)
	if r.config.Page != "" && r.PageURL() == "" {
		doubts = append(doubts, "the page has no https address, without which it cannot run; give --tls-cert and --tls-key, "+
			"or behind a TLS proxy announce its address, such as /dns/relay.example.org/tcp/443/tls/ws")
	}
	return doubts
}

// MetricsURL is empty unless the [Config] asks for metrics.
func (r *Relay) MetricsURL() string { return r.metricsURL }

// Close stops the relay and ends its circuits. It can be called twice.
func (r *Relay) Close() (err error) {
	for _, part := range slices.Backward(r.parts) {
		err = errors.Join(err, part.Close())
	}
	r.parts = nil
	r.door.lobby.close()
	r.tasks.Stop()
	return err
}
