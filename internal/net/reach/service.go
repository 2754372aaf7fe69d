// Package reach is how a node finds members and is found by them: its host and
// addresses, configured peers, the LAN, relays and their meeting points, hole punching,
// and an application's own discovery. It reports candidates to each dataset's [Seeker],
// and leaves it to that whom to link with.
package reach

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/discovery"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/tasks"
)

// Config shapes a [Service].
type Config struct {
	Conns *conns.Table
	// Peers and Relays serve every dataset.
	Peers, Relays []peer.AddrInfo
	// RelayTokens are for Relays, or if there are none for those that datasets name.
	RelayTokens []string
	// Discovery, unless nil, is one more way to find members.
	Discovery discovery.Discovery
	// Announcer, unless nil, adds to the addresses of a host of the node's own.
	Announcer *announce.Announcer
	// Roams turns on mDNS and hole punching, for a host of the node's own that may
	// leave the machine.
	Roams  bool
	Logger *slog.Logger
}

// A Service is one node's ways of meeting others. It is safe for concurrent use.
type Service struct {
	conns       *conns.Table
	host        host.Host
	discovery   discovery.Discovery
	log         *slog.Logger
	tasks       *tasks.Group
	ranker      hostopts.Ranker
	announcer   *announce.Announcer
	lan         *lan // nil without mDNS
	relayTokens []string

	mu           sync.Mutex
	datasets     map[*Dataset]bool
	pinned       map[peer.ID][]ma.Multiaddr
	relays       relaySet // of the Config
	relayClients map[peer.ID]*relayClient
}

// Start does not wait for any peer.
func Start(config Config) (*Service, error) {
	s := &Service{
		conns: config.Conns, host: config.Conns.Host, discovery: config.Discovery, log: config.Logger, tasks: tasks.NewGroup(),
		announcer: config.Announcer, datasets: map[*Dataset]bool{}, pinned: map[peer.ID][]ma.Multiaddr{},
		relays: relaySet{}, relayTokens: slices.Clone(config.RelayTokens), relayClients: map[peer.ID]*relayClient{},
	}
	switch {
	case !s.conns.OwnsHost:
		found := func(id peer.ID) { s.tellAll(links.Discovered, peer.AddrInfo{ID: id}) }
		if err := s.conns.FollowHost(link.Protocol, found); err != nil {
			return nil, err
		}
	case config.Roams:
		if err := s.startPunching(); err != nil {
			return nil, err
		}
		s.lan = startLAN(s)
	}
	for _, p := range config.Peers {
		s.pin(p)
	}
	s.addRelays(s.relays, config.Relays)
	return s, nil
}

// Close stops the service, once its datasets are closed.
func (s *Service) Close() { s.tasks.Stop() }

// Connect adds p to the Peers of the [Config], and waits for a connection to it.
func (s *Service) Connect(ctx context.Context, p peer.AddrInfo) error {
	s.pin(p)
	_, err := s.dial(ctx, nil, p)
	return err
}

// dial tries p's addresses, and the ways through the node's relays and those named.
func (s *Service) dial(ctx context.Context, named relaySet, p peer.AddrInfo) (*conns.Conn, error) {
	return s.conns.Dial(ctx, peer.AddrInfo{ID: p.ID, Addrs: slices.Concat(p.Addrs, s.circuitAddrs(named))})
}

func (s *Service) pin(p peer.AddrInfo) {
	s.mu.Lock()
	s.pinned[p.ID] = wire.MergeAddrs(p.Addrs, s.pinned[p.ID])
	s.mu.Unlock()
	s.tellAll(links.Configured, p)
}

func (s *Service) openDatasets() []*Dataset {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.datasets))
}

func (s *Service) tellAll(from links.Source, p peer.AddrInfo) {
	for _, d := range s.openDatasets() {
		d.seeker.Learn(from, p)
	}
}

func (s *Service) outlooksChanged() {
	for _, d := range s.openDatasets() {
		d.changed.Raise()
	}
}
