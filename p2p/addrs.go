package p2p

import (
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// Addrs returns the multiaddrs at which the node can be dialled now, each ending
// in /p2p/ and its client id. The likeliest to be reached come first, and those
// through a relay of the [Config] last.
func (n *Node) Addrs() []string { return wire.Strings(n.self()) }

func (n *Node) self() peer.AddrInfo { return n.selfIn(nil) }

// selfIn returns the addresses to give to the members of r, or with nil to anyone.
func (n *Node) selfIn(r *room) peer.AddrInfo {
	direct, relayed := n.hostAddrs()
	return n.addrInfo(direct, slices.Concat(relayed, n.circuitAddrs(r)))
}

// hostAddrs takes an application's host at its word, since it may hide some
// addresses and have relays of its own.
func (n *Node) hostAddrs() (direct, relayed []ma.Multiaddr) {
	if n.ownsHost {
		return n.ranker.DirectAddrs(n.host), nil
	}
	addrs := n.host.Addrs()
	for _, addr := range addrs {
		if hostopts.IsRelayed(addr) {
			relayed = append(relayed, addr)
		}
	}
	return n.ranker.Rank(addrs), relayed
}

// addrInfo keeps as many addresses as a peer does, up to half of them relayed.
func (n *Node) addrInfo(direct, relayed []ma.Multiaddr) peer.AddrInfo {
	relayed = relayed[:min(len(relayed), wire.MaxAddrs/2)]
	direct = direct[:min(len(direct), wire.MaxAddrs-len(relayed))]
	return peer.AddrInfo{ID: n.host.ID(), Addrs: slices.Concat(direct, relayed)}
}
