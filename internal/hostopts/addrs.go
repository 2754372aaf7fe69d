package hostopts

import (
	"cmp"
	"slices"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// IsLoopback reports whether dialling addr stays on this machine.
func IsLoopback(addr ma.Multiaddr) bool {
	if len(addr) == 0 {
		return false
	}
	switch addr[0].Code() {
	case ma.P_DNS, ma.P_DNS4, ma.P_DNS6:
		return addr[0].Value() == "localhost"
	default:
		return manet.IsIPLoopback(addr)
	}
}

// IsRelayed reports whether addr goes through a circuit relay.
func IsRelayed(addr ma.Multiaddr) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
}

// DirectAddrs returns where h can be dialled without a relay, the widest reach
// first. It asks the system for its interfaces, which libp2p caches for a minute.
func DirectAddrs(h host.Host) []ma.Multiaddr {
	listening := h.Network().ListenAddresses()
	addrs := h.Addrs()
	if slices.ContainsFunc(listening, manet.IsIPUnspecified) {
		if current, err := manet.ResolveUnspecifiedAddresses(listening, nil); err == nil {
			addrs = append(slices.DeleteFunc(addrs, manet.IsPrivateAddr), current...)
		}
	} else {
		addrs = append(addrs, listening...)
	}
	addrs = slices.DeleteFunc(ma.Unique(addrs), func(addr ma.Multiaddr) bool {
		return IsRelayed(addr) || manet.IsIP6LinkLocal(addr)
	})
	slices.SortStableFunc(addrs, func(a, b ma.Multiaddr) int { return cmp.Compare(reach(b), reach(a)) })
	return addrs
}

func reach(addr ma.Multiaddr) int {
	switch {
	case IsLoopback(addr):
		return 0
	case manet.IsPublicAddr(addr):
		return 2
	default:
		return 1
	}
}

// loopbackGater refuses every dial that would leave the machine.
type loopbackGater struct{}

func (loopbackGater) InterceptAddrDial(_ peer.ID, addr ma.Multiaddr) bool { return IsLoopback(addr) }
func (loopbackGater) InterceptPeerDial(peer.ID) bool                      { return true }
func (loopbackGater) InterceptAccept(network.ConnMultiaddrs) bool         { return true }
func (loopbackGater) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool {
	return true
}
func (loopbackGater) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }
