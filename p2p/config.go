package p2p

import (
	"fmt"
	"log/slog"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/discovery"
	"github.com/libp2p/go-libp2p/core/host"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/relaytoken"
)

// Config shapes a [Node]. The zero value is a guest that listens on free ports,
// finds peers on the LAN by mDNS and contacts no outside service.
type Config struct {
	// Identity is who the node speaks as. Nil means a new guest.
	Identity *identity.Identity
	// Rooms, from [RoomsOf], lets the node remember rooms in a profile, so that a URI
	// alone opens the room that is remembered. A profile that has any listens on its last
	// ports if they are free. Identity then defaults to the profile's, and must have its
	// agent. Nil means that nothing is written.
	Rooms *Rooms
	// Listen is the multiaddrs to listen on, over QUIC, TCP, WebSocket or webrtc-direct.
	// Empty means QUIC and TCP on free ports of every interface.
	Listen []string
	// Browsers lets browser tabs link to the node: it also listens on webrtc-direct, on the
	// ports of QUIC, which needs no certificate. The node then carries circuits to the tabs
	// that are its neighbors, and to nobody else, so that any member can reach them. It does
	// so too if Listen or Announce has webrtc-direct or secure WebSocket.
	Browsers bool
	// CertFile and KeyFile are PEM, for secure WebSocket, which a tab needs where UDP is
	// blocked. An empty Listen then has that too, on a free port. They are read again when
	// they change.
	CertFile, KeyFile string
	// Announce is multiaddrs to give out ahead of the node's own. One that is only a host,
	// such as /dns/ana.example.org, stands for every port that the node listens on.
	Announce []string
	// Peers are multiaddrs, ending in /p2p/…, to look for in every dataset. They
	// are redialled for as long as the node runs.
	Peers []string
	// Relays are the multiaddrs of "presence-node relay" servers, through which
	// the node meets other members and can be reached behind NAT. They are
	// redialled for as long as the node runs.
	Relays []string
	// RelayTokens get the node into those of its Relays that want one: up to 8, of 16 to
	// 128 bytes each. With no Relays they are for the relays of its tickets and remembered
	// rooms. A relay is sent only a proof, but the node's tickets carry the tokens.
	RelayTokens []string
	// Loopback confines the node to this machine: it listens on and dials
	// loopback addresses only, with no mDNS and no port mapping.
	Loopback bool
	// PortMap asks the router to forward a port, by UPnP or NAT-PMP.
	PortMap bool
	// Discovery is one more way to find members. It is told only a token derived
	// from each dataset's key.
	Discovery discovery.Discovery
	// Host is a libp2p host to use in place of a new one; the node never closes
	// it. Its key, which must be Ed25519, becomes the device key. Listening, NAT
	// traversal and mDNS are then the host's business, so Listen, Browsers, the
	// certificate, Announce and PortMap must be unset, and the node gives out the host's
	// addresses. It links to nodes that the host is connected to, protects the peers that
	// it uses from the connection manager, and closes only connections that it dialled or
	// that are dead. The host may run a gossipsub of its own, but only one Node.
	Host host.Host
	// Limits bound payloads, datasets and queues.
	Limits ephemeral.Limits
	// InboundRate is how many signed broadcasts a second are accepted from one
	// client in one dataset, after a burst of twice as many; presence has an
	// equal allowance of its own. The node keeps its own broadcasts under it by
	// packing more payloads into each, so all members should use the same. Zero
	// means 1,000.
	InboundRate int
	// Logger gets the node's and gossipsub's logs. Nil means the go-log
	// subsystem "p2p".
	Logger *slog.Logger
}

func (c Config) check() error {
	switch {
	case c.InboundRate < 0:
		return fmt.Errorf("%w inbound rate %d: it is negative", ephemeral.ErrInvalid, c.InboundRate)
	case c.Host != nil && (len(c.Listen) > 0 || c.PortMap):
		return fmt.Errorf("%w config: Listen and PortMap cannot be set with Host", ephemeral.ErrInvalid)
	case c.Host != nil && (c.Browsers || c.CertFile+c.KeyFile != "" || len(c.Announce) > 0):
		return fmt.Errorf("%w config: Browsers, CertFile, KeyFile and Announce cannot be set with Host", ephemeral.ErrInvalid)
	}
	return relaytoken.Check(c.RelayTokens)
}

// speaker returns the identity that goes with the host's key.
func (c Config) speaker() (*identity.Identity, error) {
	id := c.Identity
	switch {
	case c.Rooms == nil && id == nil:
		id = identity.Guest()
	case c.Rooms == nil:
	case id == nil:
		id = c.Rooms.book().Identity()
	case id.Agent() != c.Rooms.book().Identity().Agent():
		return nil, fmt.Errorf("%w config: Rooms is another agent's than Identity", ephemeral.ErrInvalid)
	}
	if c.Host == nil || c.Host.ID().String() == string(id.Client()) {
		return id, nil
	}
	key, ok := c.Host.Peerstore().PrivKey(c.Host.ID()).(*crypto.Ed25519PrivateKey)
	if !ok {
		return nil, fmt.Errorf("%w host: its key must be Ed25519", ephemeral.ErrInvalid)
	}
	raw, err := key.Raw()
	if err != nil {
		return nil, err
	}
	return id.WithDevice(raw), nil
}
