package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// MaxAddrs is how many addresses of one peer are sent or kept.
const MaxAddrs = links.MaxAddrs

const maxAddrBytes = 400

// EncodeAddrs returns the wire form of up to [MaxAddrs] addresses.
func EncodeAddrs(addrs []ma.Multiaddr) [][]byte {
	var raw [][]byte
	for _, addr := range hostopts.Cut(addrs, MaxAddrs) {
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

// MergeAddrs returns a new list of up to [MaxAddrs] different addresses.
func MergeAddrs(first, rest []ma.Multiaddr) []ma.Multiaddr {
	merged := slices.Clone(first)
	for _, addr := range rest {
		if !ma.Contains(merged, addr) {
			merged = append(merged, addr)
		}
	}
	return hostopts.Cut(merged, MaxAddrs)
}

// ParsePeers groups full multiaddrs by peer, in the order given. Its errors call them
// addresses of what, and with loopback it refuses any that leaves the machine.
func ParsePeers(what string, texts []string, loopback bool) ([]peer.AddrInfo, error) {
	var peers []peer.AddrInfo
	index := map[peer.ID]int{}
	for _, text := range texts {
		full, err := ma.NewMultiaddr(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%w %s address %.200q: want a multiaddr such as /ip4/127.0.0.1/udp/4001/quic-v1/p2p/12D3KooW…: %w", ephemeral.ErrInvalid, what, text, err)
		}
		addr, id := peer.SplitAddr(full)
		switch {
		case id == "" || len(addr) == 0:
			return nil, fmt.Errorf("%w %s address %q: it needs a place to dial, then /p2p/ and the peer's id", ephemeral.ErrInvalid, what, text)
		case loopback && !hostopts.IsLoopback(addr):
			return nil, fmt.Errorf("%w %s address %q: it is not loopback, and only loopback is allowed", ephemeral.ErrInvalid, what, text)
		}
		if _, ok := index[id]; !ok {
			index[id] = len(peers)
			peers = append(peers, peer.AddrInfo{ID: id})
		}
		p := &peers[index[id]]
		p.Addrs = append(p.Addrs, addr)
	}
	return peers, nil
}
