package reach

import (
	"slices"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// FirstAddrs is how many addresses of another member go into a ticket. Each lists its likeliest first.
const FirstAddrs = 4

// Self returns where anyone can dial the node, the likeliest to be reached first.
func (s *Service) Self() peer.AddrInfo { return s.selfWith(nil) }

// selfWith adds the ways through the relays that a dataset's tickets have named.
func (s *Service) selfWith(named relaySet) peer.AddrInfo {
	direct, relayed := s.hostAddrs()
	return s.addrInfo(direct, slices.Concat(relayed, s.circuitAddrs(named)))
}

// hostAddrs takes an application's host at its word, since it may hide some
// addresses and have relays of its own.
func (s *Service) hostAddrs() (direct, relayed []ma.Multiaddr) {
	if s.conns.OwnsHost {
		return s.announcer.Before(s.ranker.DirectAddrs(s.host), s.host), nil
	}
	addrs := s.host.Addrs()
	for _, addr := range addrs {
		if hostopts.IsRelayed(addr) {
			relayed = append(relayed, addr)
		}
	}
	return s.ranker.Rank(addrs), relayed
}

// addrInfo keeps as many addresses as a peer does, up to half of them relayed. What
// browsers can dial is among the first few, which is all that some peers pass on.
func (s *Service) addrInfo(direct, relayed []ma.Multiaddr) peer.AddrInfo {
	relayed = hostopts.Cut(relayed, wire.MaxAddrs/2)
	direct = hostopts.Cut(wire.MergeAddrs(hostopts.Cut(direct, FirstAddrs), direct), wire.MaxAddrs-len(relayed))
	return peer.AddrInfo{ID: s.host.ID(), Addrs: slices.Concat(direct, relayed)}
}

// HostConfig shapes a host of the node's own.
type HostConfig struct {
	Identity *identity.Identity
	// Listen is multiaddrs. Empty means QUIC and TCP on free ports.
	Listen []string
	// Last is as in [hostopts.Config].
	Last []string
	// Loopback confines the host to this machine, and PortMap asks the router for a port.
	Loopback, PortMap bool
	// Browsers and Certificate are as in [hostopts.Config]. The latter adds secure WebSocket
	// to an empty Listen.
	Browsers    bool
	Certificate *hostopts.Certificate
}

// NewHost starts a host of the node's own.
func NewHost(c HostConfig) (host.Host, error) {
	config := hostopts.Config{
		Key: c.Identity.DeviceKey(), Listen: c.Listen, Last: c.Last, Loopback: c.Loopback, Browsers: c.Browsers, Certificate: c.Certificate,
	}
	machines := []string{"/ip4/127.0.0.1"}
	if !c.Loopback {
		machines, config.Options = []string{"/ip4/0.0.0.0", "/ip6/::"}, []libp2p.Option{libp2p.EnableAutoNATv2()}
	}
	if !c.Loopback && c.PortMap {
		config.Options = append(config.Options, libp2p.NATPortMap())
	}
	for _, machine := range machines {
		config.Defaults = append(config.Defaults, machine+"/udp/0/quic-v1", machine+"/tcp/0")
	}
	if c.Certificate != nil { // a browser dials it by name, and so could not tell two ports apart
		config.Defaults = append(config.Defaults, machines[0]+"/tcp/0/tls/ws")
	}
	return hostopts.New(config)
}
