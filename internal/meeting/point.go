package meeting

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/internal/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	maxTokenBytes = 64
	// With the host's limit on connections, this bounds the whole table.
	maxTokensPerPeer = 256
)

// point holds registrations in memory, for as long as their peers are connected.
type point struct {
	mu      sync.Mutex
	byToken map[string]map[peer.ID]struct{}
	byPeer  map[peer.ID]*visitor
}

type visitor struct {
	addrs  [][]byte
	tokens map[string]struct{}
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
		v = &visitor{tokens: map[string]struct{}{}}
		p.byPeer[id] = v
	}
	p.remove(id, token)
	if request.GetLeave() {
		return &wirepb.Peers{}
	}
	var others []*wirepb.Peer
	for other := range p.byToken[token] {
		others = append(others, &wirepb.Peer{Id: []byte(other), Addrs: p.byPeer[other].addrs})
	}
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	if len(v.tokens) < maxTokensPerPeer {
		if p.byToken[token] == nil {
			p.byToken[token] = map[peer.ID]struct{}{}
		}
		p.byToken[token][id], v.tokens[token], v.addrs = struct{}{}, struct{}{}, request.GetAddrs()
	}
	return &wirepb.Peers{Peers: others[:min(len(others), answerSize)]}
}

func (p *point) forgetIfGone(h host.Host, id peer.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if v := p.byPeer[id]; v != nil && len(h.Network().ConnsToPeer(id)) == 0 {
		for token := range v.tokens {
			p.remove(id, token)
		}
		delete(p.byPeer, id)
	}
}

// remove needs p.mu.
func (p *point) remove(id peer.ID, token string) {
	delete(p.byPeer[id].tokens, token)
	if delete(p.byToken[token], id); len(p.byToken[token]) == 0 {
		delete(p.byToken, token)
	}
}
