package simnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/p2p"
)

// fullEngine gives each process a libp2p host on a simulated UDP socket.
type fullEngine struct {
	net     *Network
	sockets map[netip.AddrPort]*socket
}

func newFullEngine(n *Network) *fullEngine {
	return &fullEngine{net: n, sockets: map[netip.AddrPort]*socket{}}
}

// fullProcess is one run of a node on the full stack. Its parts are nil until
// they have started.
type fullProcess struct {
	*p2p.Node
	host   host.Host
	quic   *quicreuse.ConnManager
	socket *socket
}

func (e *fullEngine) start(node *Node, id *identity.Identity) (process, error) {
	p := &fullProcess{socket: e.listen(node)}
	err := p.startHost(node, id)
	if err == nil {
		config := p2p.Config{Identity: id, Rooms: node.Rooms(), Host: p.host, Limits: e.net.config.Limits, Logger: node.logger()}
		for _, peer := range node.peers {
			for _, addr := range peer.multiaddrs() {
				config.Peers = append(config.Peers, fmt.Sprintf("%s/p2p/%s", addr, peer.Self().Client))
			}
		}
		p.Node, err = p2p.New(context.Background(), config)
	}
	if err != nil {
		e.net.mu.Lock()
		p.unplug()
		e.net.mu.Unlock()
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// startHost makes a host with the limits of a real one, whose only way out is
// the socket.
func (p *fullProcess) startHost(node *Node, id *identity.Identity) error {
	key, err := crypto.UnmarshalEd25519PrivateKey(id.DeviceKey())
	if err != nil {
		return err
	}
	options, err := hostopts.Common()
	if err != nil {
		return err
	}
	p.host, err = libp2p.New(append(options,
		libp2p.Identity(key), libp2p.ListenAddrs(quicAddr(node.addr)),
		libp2p.AddrsFactory(func([]ma.Multiaddr) []ma.Multiaddr { return node.multiaddrs() }),
		libp2p.QUICReuse(p.startQUIC), libp2p.Transport(libp2pquic.NewTransport),
		libp2p.DisableRelay(),
	)...)
	return err
}

func (p *fullProcess) startQUIC(resetKey quic.StatelessResetKey, tokenKey quic.TokenGeneratorKey) (_ *quicreuse.ConnManager, err error) {
	p.quic, err = quicreuse.NewConnManager(resetKey, tokenKey,
		quicreuse.OverrideSourceIPSelector(func() (quicreuse.SourceIPSelector, error) { return p.socket, nil }),
		quicreuse.OverrideListenUDP(func(_ string, addr *net.UDPAddr) (net.PacketConn, error) {
			if addr.String() != p.socket.LocalAddr().String() {
				return nil, fmt.Errorf("a simulated node has no socket on %v", addr)
			}
			return p.socket, nil
		}))
	return p.quic, err
}

func quicAddr(addr netip.AddrPort) ma.Multiaddr {
	return ma.StringCast(fmt.Sprintf("/ip4/%s/udp/%d/quic-v1", addr.Addr(), addr.Port()))
}

// multiaddrs returns the addresses that the node gives out.
func (n *Node) multiaddrs() []ma.Multiaddr {
	if n.deadAddress {
		// libp2p dials the lowest port first, and no node has this one.
		return []ma.Multiaddr{quicAddr(netip.AddrPortFrom(n.addr.Addr(), firstPort-1)), quicAddr(n.addr)}
	}
	return []ma.Multiaddr{quicAddr(n.addr)}
}

func (p *fullProcess) neighbors(uri string) (clients []identity.ClientID) {
	for _, neighbor := range p.Neighbors(uri) {
		clients = append(clients, neighbor.Client)
	}
	return clients
}

func (p *fullProcess) unplug() { delete(p.socket.engine.sockets, p.socket.node.addr) }

func (p *fullProcess) resume() { p.socket.deliverWaiting() }

func (p *fullProcess) Close() (err error) {
	if p.Node != nil {
		err = p.Node.Close()
	}
	if p.host != nil {
		err = errors.Join(err, p.host.Close())
	}
	if p.quic != nil {
		err = errors.Join(err, p.quic.Close())
	}
	return errors.Join(err, p.socket.Close())
}
