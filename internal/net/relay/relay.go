// Package relay is the server for peers behind NAT: a libp2p circuit relay and a
// meeting point. It holds no roster and no dataset key, and stores nothing.
package relay

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/meeting"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// Config shapes a relay.
type Config struct {
	// Identity gives the relay its peer id; a profile keeps that stable. Nil
	// means a new guest.
	Identity *identity.Identity
	// Listen is the multiaddrs to listen on. Empty means QUIC and TCP on port
	// 4001 and WebSocket on 4002, on every interface; or free ports with Loopback.
	Listen []string
	// Announce replaces the addresses that the relay gives out, for a machine
	// whose public address is not on any of its interfaces.
	Announce []string
	// Loopback confines the relay to this machine.
	Loopback bool
	// PortMap asks the router to forward the ports.
	PortMap bool
}

// A Relay is a running server.
type Relay struct {
	host     host.Host
	circuit  *circuit.Relay
	announce []ma.Multiaddr
}

// New starts a relay; ctx bounds only the call.
func New(ctx context.Context, config Config) (*Relay, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := &Relay{}
	for _, text := range config.Announce {
		addr, err := ma.NewMultiaddr(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%w address to announce %q: %w", ephemeral.ErrInvalid, text, err)
		}
		addr, _ = peer.SplitAddr(addr)
		r.announce = append(r.announce, addr)
	}
	var err error
	if r.host, err = hostopts.New(config.host()); err != nil {
		return nil, err
	}
	// Circuits carry gossipsub for hours, so they have no limit in time or bytes.
	// Their number is bounded here and by the resource manager.
	resources := circuit.DefaultResources()
	resources.Limit = nil
	resources.MaxReservations, resources.MaxCircuits = 1024, 256
	resources.MaxReservationsPerIP, resources.MaxReservationsPerASN = 256, 1024
	resources.BufferSize = 8 << 10
	r.circuit, err = circuit.New(r.host, circuit.WithResources(resources),
		circuit.WithReservationAddressFilter(func(ma.Multiaddr) bool { return true }))
	if err != nil {
		return nil, errors.Join(err, r.host.Close())
	}
	meeting.Serve(r.host)
	return r, nil
}

func (c Config) host() hostopts.Config {
	id := c.Identity
	if id == nil {
		id = identity.Guest()
	}
	config := hostopts.Config{Key: id.DeviceKey(), Listen: c.Listen, Loopback: c.Loopback}
	if c.Loopback {
		config.Defaults = []string{"/ip4/127.0.0.1/udp/0/quic-v1", "/ip4/127.0.0.1/tcp/0", "/ip4/127.0.0.1/tcp/0/ws"}
		return config
	}
	if len(c.Listen) == 0 {
		// These are given rather than defaults, so that a port in use is an error.
		config.Listen = []string{"/ip4/0.0.0.0/udp/4001/quic-v1", "/ip4/0.0.0.0/tcp/4001", "/ip4/0.0.0.0/tcp/4002/ws"}
	}
	config.Options = []libp2p.Option{libp2p.EnableNATService(), libp2p.EnableAutoNATv2()}
	if c.PortMap {
		config.Options = append(config.Options, libp2p.NATPortMap())
	}
	return config
}

// Addrs returns the multiaddrs to give to nodes, each ending in /p2p/….
func (r *Relay) Addrs() []string {
	addrs := r.announce
	if len(addrs) == 0 {
		addrs = new(hostopts.Ranker).DirectAddrs(r.host)
	}
	return wire.Strings(peer.AddrInfo{ID: r.host.ID(), Addrs: addrs})
}

// Close stops the relay and ends its circuits.
func (r *Relay) Close() error { return errors.Join(r.circuit.Close(), r.host.Close()) }
