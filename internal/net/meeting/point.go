package meeting

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	maxTokenBytes = 64
	// With the host's limit on connections, these bound the whole table. Past the
	// second, a peer is registered with no address and reached through the relay.
	maxTokensPerPeer    = 256
	maxAddrBytesPerPeer = 128 << 10
)

// point holds registrations in memory, for as long as their peers are connected.
type point struct {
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

// Serve makes h a meeting point until it is closed.
func Serve(h host.Host) {
	p := &point{byToken: map[string]map[peer.ID]struct{}{}, byPeer: map[peer.ID]*visitor{}}
	h.Network().Notify(&network.NotifyBundle{DisconnectedF: func(_ network.Network, c network.Conn) {
		p.forgetIfGone(h, c.RemotePeer())
	}})
	h.SetStreamHandler(protocolID, func(raw network.Stream) {
		s, id := wire.Framed(raw), raw.Conn().RemotePeer()
		defer func() { _ = s.Close() }()
		_ = s.SetDeadline(time.Now().Add(timeout))
		var request wirepb.Meet
		if s.Receive(&request, maxRequestBytes) == nil && len(request.GetToken()) <= maxTokenBytes {
			_ = s.Send(p.handle(id, &request)) // the caller will ask again
			p.forgetIfGone(h, id)
		}
	})
}

func (p *point) handle(id peer.ID, request *wirepb.Meet) *wirepb.Peers {
	p.mu.Lock()
	defer p.mu.Unlock()
	token, v := request.GetToken(), p.byPeer[id]
	if v == nil {
		v = &visitor{byToken: map[string]*wirepb.Peer{}}
		p.byPeer[id] = v
	}
	p.remove(id, token)
	if request.GetLeave() {
		return &wirepb.Peers{}
	}
	answer := p.sample(token)
	if len(v.byToken) < maxTokensPerPeer {
		if p.byToken[token] == nil {
			p.byToken[token] = map[peer.ID]struct{}{}
		}
		entry := &wirepb.Peer{Id: []byte(id), Addrs: wire.EncodeAddrs(wire.DecodeAddrs(request.GetAddrs()))}
		if v.bytes+proto.Size(entry) > maxAddrBytesPerPeer {
			entry.Addrs = nil
		}
		p.byToken[token][id], v.byToken[token] = struct{}{}, entry
		v.bytes += proto.Size(entry)
	}
	return answer
}

// sample picks as many of a token's peers as an answer holds. It needs p.mu.
func (p *point) sample(token string) *wirepb.Peers {
	var others []*wirepb.Peer
	for other := range p.byToken[token] {
		others = append(others, p.byPeer[other].byToken[token])
	}
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	answer := &wirepb.Peers{Peers: others[:min(len(others), answerSize)]}
	for proto.Size(answer) > maxAnswerBytes {
		answer.Peers = answer.Peers[1:]
	}
	return answer
}

func (p *point) forgetIfGone(h host.Host, id peer.ID) {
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
func (p *point) remove(id peer.ID, token string) {
	v := p.byPeer[id]
	v.bytes -= proto.Size(v.byToken[token])
	delete(v.byToken, token)
	if delete(p.byToken[token], id); len(p.byToken[token]) == 0 {
		delete(p.byToken, token)
	}
}
