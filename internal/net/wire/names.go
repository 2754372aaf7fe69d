package wire

import (
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// A client has three names: libp2p knows it by its binary peer id, envelopes by its
// device key, and the link machine and users by its client id.

// ed25519Header is what comes before the key in a peer id: an identity multihash
// around libp2p's protobuf form of an Ed25519 key.
const ed25519Header = "\x00\x24\x08\x01\x12\x20"

// DeviceOf returns the key inside a peer id, or false if it is not Ed25519.
func DeviceOf(id peer.ID) (device string, ok bool) {
	return strings.CutPrefix(string(id), ed25519Header)
}

// PeerOfDevice is the reverse of [DeviceOf].
func PeerOfDevice(device string) peer.ID { return peer.ID(ed25519Header + device) }

// ClientOf returns a peer id as text.
func ClientOf(id peer.ID) identity.ClientID { return identity.ClientID(id.String()) }

// PeerOf is the reverse of [ClientOf]. Other text gives the empty id, which is nobody's.
func PeerOf(client identity.ClientID) peer.ID {
	id, _ := peer.Decode(string(client))
	return id
}

// Contact returns p as the link machine holds it, with binary multiaddrs.
func Contact(p peer.AddrInfo) links.Peer {
	contact := links.Peer{ID: ClientOf(p.ID)}
	for _, addr := range p.Addrs {
		contact.Addrs = append(contact.Addrs, links.Addr(addr.Bytes()))
	}
	return contact
}

// AddrInfo is the reverse of [Contact].
func AddrInfo(contact links.Peer) peer.AddrInfo {
	p := peer.AddrInfo{ID: PeerOf(contact.ID)}
	for _, raw := range contact.Addrs {
		if addr, err := ma.NewMultiaddrBytes([]byte(raw)); err == nil {
			p.Addrs = append(p.Addrs, addr)
		}
	}
	return p
}
