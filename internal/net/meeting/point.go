package meeting

import (
	"math/rand/v2"
	"sync"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	maxTokenBytes = 64
	// With the host's limit on connections, these bound the whole table. Past the
	// second, a peer is registered with no address and reached through the relay.
	maxTokensPerPeer    = 256
	maxAddrBytesPerPeer = 128 << 10
)

var errAddressBytes = slots.Refusal{Reason: slots.AddressBytes, Limit: maxAddrBytesPerPeer}

// A Point holds registrations in memory, for as long as their peers are connected. It is safe
// for concurrent use.
type Point struct {
	mu      sync.Mutex
	byToken map[string]map[peer.ID]struct{}
	byPeer  map[peer.ID]*visitor
}

// A visitor has addresses of its own under each token, since they name the relays
// of that dataset.
type visitor struct {
	byToken map[string]*wirepb.Peer
	bytes   int
}

// NewPoint returns one that is empty.
func NewPoint() *Point {
	return &Point{byToken: map[string]map[peer.ID]struct{}{}, byPeer: map[peer.ID]*visitor{}}
}

// Count returns how many tokens somebody is registered under, and how many registrations there are.
func (p *Point) Count() (rooms, registrations int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, peers := range p.byToken {
		registrations += len(peers)
	}
	return len(p.byToken), registrations
}

// SharedRoom returns the least token that both peers are registered under, or "".
func (p *Point) SharedRoom(a, b peer.ID) (least string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if v := p.byPeer[a]; v != nil {
		for token := range v.byToken {
			if _, shared := p.byToken[token][b]; shared && (least == "" || token < least) {
				least = token
			}
		}
	}
	return least
}

// handle may return peers beside a refusal. With one of [slots.AddressBytes] it has registered.
func (p *Point) handle(id peer.ID, request *wirepb.Meet) (others []*wirepb.Peer, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	token, v := request.GetToken(), p.byPeer[id]
	if len(token) > maxTokenBytes {
		return nil, slots.Refusal{Reason: slots.BadRequest, Limit: maxTokenBytes}
	}
	if v == nil {
		v = &visitor{byToken: map[string]*wirepb.Peer{}}
		p.byPeer[id] = v
	}
	p.remove(id, token)
	if request.GetLeave() {
		return nil, nil
	}
	if others = p.sample(token); len(v.byToken) >= maxTokensPerPeer {
		return others, slots.Refusal{Reason: slots.Rooms, Limit: maxTokensPerPeer}
	}
	if p.byToken[token] == nil {
		p.byToken[token] = map[peer.ID]struct{}{}
	}
	entry := &wirepb.Peer{Id: []byte(id), Addrs: wire.EncodeAddrs(wire.DecodeAddrs(request.GetAddrs())), Leaf: request.GetLeaf()}
	if v.bytes+proto.Size(entry) > maxAddrBytesPerPeer {
		entry.Addrs, err = nil, errAddressBytes
	}
	p.byToken[token][id], v.byToken[token] = struct{}{}, entry
	v.bytes += proto.Size(entry)
	return others, err
}

// sample picks as many of a token's peers as an answer holds, leaves last. It needs p.mu.
func (p *Point) sample(token string) []*wirepb.Peer {
	var full, leaves []*wirepb.Peer
	for other := range p.byToken[token] {
		if entry := p.byPeer[other].byToken[token]; entry.GetLeaf() {
			leaves = append(leaves, entry)
		} else {
			full = append(full, entry)
		}
	}
	others := append(shuffled(full), shuffled(leaves)...)
	answer := &wirepb.Peers{Peers: others[:min(len(others), answerSize)]}
	for proto.Size(answer) > maxAnswerBytes {
		answer.Peers = answer.Peers[:len(answer.Peers)-1]
	}
	return answer.Peers
}

func shuffled(peers []*wirepb.Peer) []*wirepb.Peer {
	rand.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	return peers
}

func (p *Point) forgetIfGone(h host.Host, id peer.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if v := p.byPeer[id]; v != nil && len(h.Network().ConnsToPeer(id)) == 0 {
		for token := range v.byToken {
			p.remove(id, token)
		}
		delete(p.byPeer, id)
	}
}

// remove needs p.mu.
func (p *Point) remove(id peer.ID, token string) {
	v := p.byPeer[id]
	v.bytes -= proto.Size(v.byToken[token])
	delete(v.byToken, token)
	if delete(p.byToken[token], id); len(p.byToken[token]) == 0 {
		delete(p.byToken, token)
	}
}
