package hostopts

import (
	"slices"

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

// RelayOf returns the relay that addr goes through, or "".
func RelayOf(addr ma.Multiaddr) peer.ID {
	relay, circuit := ma.SplitFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
	if len(circuit) == 0 {
		return ""
	}
	_, id := peer.SplitAddr(relay)
	return id
}
