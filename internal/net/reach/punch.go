package reach

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// A puncher runs libp2p's hole punching from the moment that a peer tells the
// node its public address. Left to itself libp2p polls for that, by which time
// the first relayed connections are up, and it never goes back to them.
type puncher struct {
	service *Service

	// seenAs is the node's address as the far end of each connection sees it. Only
	// run changes it, by storing a new map.
	seenAs atomic.Pointer[map[network.Conn]ma.Multiaddr]
}

func (s *Service) startPunching() error {
	host, ok := s.host.(interface{ IDService() identify.IDService })
	if !ok {
		return errors.New("the libp2p host has no identify service")
	}
	identified, err := s.host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return err
	}
	p := &puncher{service: s}
	p.seenAs.Store(&map[network.Conn]ma.Multiaddr{})
	s.tasks.Go(func(ctx context.Context) { p.run(ctx, host.IDService(), identified) })
	return nil
}

func (p *puncher) run(ctx context.Context, ids identify.IDService, identified event.Subscription) {
	var punching *holepunch.Service
	for {
		select {
		case e := <-identified.Out():
			if p.observe(e.(event.EvtPeerIdentificationCompleted)); punching == nil && len(p.publicAddrs()) > 0 {
				// It fails only without an identify service, or for a bad option.
				punching, _ = holepunch.NewService(p.service.host, ids, p.publicAddrs, holepunch.DirectDialTimeout(links.DialTimeout))
			}
		case <-ctx.Done():
			_ = identified.Close()
			if punching != nil {
				_ = punching.Close()
			}
			return
		}
	}
}

// observe keeps only what was seen over QUIC, which dials from the port that it
// listens on.
func (p *puncher) observe(e event.EvtPeerIdentificationCompleted) {
	seenAs := maps.Clone(*p.seenAs.Load())
	maps.DeleteFunc(seenAs, func(c network.Conn, _ ma.Multiaddr) bool { return c.IsClosed() })
	if addr := e.ObservedAddr; len(addr) == 3 && addr[2].Code() == ma.P_QUIC_V1 && manet.IsPublicAddr(addr) {
		seenAs[e.Conn] = addr
	}
	p.seenAs.Store(&seenAs)
}

func (p *puncher) publicAddrs() []ma.Multiaddr {
	addrs := slices.DeleteFunc(p.service.ranker.DirectAddrs(p.service.host), func(addr ma.Multiaddr) bool {
		return !manet.IsPublicAddr(addr) || hostopts.IsWebRTC(addr)
	})
	for c, addr := range *p.seenAs.Load() {
		if !c.IsClosed() && !ma.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs[:min(len(addrs), wire.MaxAddrs)]
}
