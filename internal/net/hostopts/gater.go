package hostopts

import (
	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// Gates let a host's owner watch its connections. Either may be nil.
type Gates struct {
	// Accepted is given each inbound connection: over TCP and WebSocket the socket, before
	// anything is read from it, and over QUIC after the handshake.
	Accepted func(network.ConnMultiaddrs)
	// MayDial is asked before each dial.
	MayDial func(peer.ID) bool
}

// A gater with loopback also refuses every dial that would leave the machine.
type gater struct {
	Gates
	loopback bool
}

func (g gater) InterceptAddrDial(_ peer.ID, addr ma.Multiaddr) bool {
	return !g.loopback || IsLoopback(addr)
}

func (g gater) InterceptPeerDial(id peer.ID) bool { return g.MayDial == nil || g.MayDial(id) }

func (g gater) InterceptAccept(conn network.ConnMultiaddrs) bool {
	if g.Accepted != nil {
		g.Accepted(conn)
	}
	return true
}

func (gater) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool { return true }
func (gater) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason)          { return true, 0 }
