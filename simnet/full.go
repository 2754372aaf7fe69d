package simnet

import (
	"fmt"
	"net/netip"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// fullEngine gives each process a libp2p host on a simulated UDP socket.
type fullEngine struct {
	net     *Network
	sockets map[netip.AddrPort]*socket
}

func newFullEngine(n *Network) *fullEngine {
	return &fullEngine{net: n, sockets: map[netip.AddrPort]*socket{}}
}

func (e *fullEngine) start(*Node, *identity.Identity) (process, error) {
	return nil, fmt.Errorf("%w: the full stack", ephemeral.ErrUnsupported)
}
