package wire

import (
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/wirepb"
)

// MaxAddrs is how many addresses of one peer are sent or kept.
const MaxAddrs = 16

const maxAddrBytes = 400

// EncodeAddrs returns the wire form of the first [MaxAddrs] addresses.
func EncodeAddrs(addrs []ma.Multiaddr) [][]byte {
	var raw [][]byte
	for _, addr := range addrs[:min(len(addrs), MaxAddrs)] {
		raw = append(raw, addr.Bytes())
	}
	return raw
}

// DecodeAddrs skips addresses that it cannot read, since a newer peer may have
// transports that this one does not know.
func DecodeAddrs(raw [][]byte) []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for _, b := range raw[:min(len(raw), MaxAddrs)] {
		if addr, err := ma.NewMultiaddrBytes(b); err == nil && len(b) <= maxAddrBytes {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// EncodePeers returns the wire form of peers.
func EncodePeers(peers []peer.AddrInfo) []*wirepb.Peer {
	var raw []*wirepb.Peer
	for _, p := range peers {
		raw = append(raw, &wirepb.Peer{Id: []byte(p.ID), Addrs: EncodeAddrs(p.Addrs)})
	}
	return raw
}

// DecodePeers skips peers whose id is malformed.
func DecodePeers(raw []*wirepb.Peer) []peer.AddrInfo {
	var peers []peer.AddrInfo
	for _, p := range raw {
		if id, err := peer.IDFromBytes(p.GetId()); err == nil && len(id) <= 64 {
			peers = append(peers, peer.AddrInfo{ID: id, Addrs: DecodeAddrs(p.GetAddrs())})
		}
	}
	return peers
}

// Strings returns every address of peers as text that ends in /p2p/ and its id.
func Strings(peers ...peer.AddrInfo) []string {
	texts := []string{}
	for _, p := range peers {
		for _, addr := range p.Addrs {
			texts = append(texts, addr.String()+"/p2p/"+p.ID.String())
		}
	}
	return texts
}
