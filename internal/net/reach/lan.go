package reach

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/zeroconf/v2"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// The service says that a node is here, and nothing of its datasets.
	lanService = "_presence-node._udp"
	lanDomain  = "local"
	lanPrefix  = "dnsaddr="
	// lanCheck is how often the machine's addresses and clock are looked at.
	lanCheck = time.Second
	// A browse reports each peer once, so it is started afresh: after lanRetry if
	// a room has no neighbor or it failed, and otherwise after lanRefresh.
	lanRetry   = 15 * time.Second
	lanRefresh = 5 * time.Minute
)

// lan finds other nodes on the local network by mDNS. It uses zeroconf itself,
// because libp2p's service reads its addresses once and stops at its first error.
type lan struct {
	service *Service
	found   *lru.Cache[peer.ID, []ma.Multiaddr]
	// refusal is the system's error if it lets nothing be sent to the LAN.
	refusal atomic.Pointer[error]
}

func startLAN(s *Service) *lan {
	found, _ := lru.New[peer.ID, []ma.Multiaddr](links.MaxContacts) // fails only for a size below 1
	l := &lan{service: s, found: found}
	s.tasks.Go(l.run)
	return l
}

func (l *lan) peers() []peer.AddrInfo {
	var peers []peer.AddrInfo
	for _, id := range l.found.Keys() {
		if addrs, ok := l.found.Peek(id); ok {
			peers = append(peers, peer.AddrInfo{ID: id, Addrs: addrs})
		}
	}
	return peers
}

// addrs returns the node's addresses that the LAN can dial.
func (l *lan) addrs() []ma.Multiaddr {
	return slices.DeleteFunc(l.service.ranker.DirectAddrs(l.service.host), func(addr ma.Multiaddr) bool {
		return hostopts.IsLoopback(addr) || hostopts.IsWebRTC(addr)
	})
}

func (l *lan) run(ctx context.Context) {
	warned := false
	for ctx.Err() == nil {
		addrs := l.addrs()
		session, cancel := context.WithCancel(ctx)
		var wg sync.WaitGroup
		wg.Go(func() {
			if err := l.serve(session, addrs); err != nil && !warned {
				warned = true
				l.service.log.Warn("no multicast, so peers on the LAN are not found by mDNS; tickets, peers and relays still work", "err", err)
			}
		})
		l.awaitChange(ctx, addrs)
		cancel()
		wg.Wait()
	}
}

// awaitChange returns when mDNS should start afresh: the addresses changed, the
// machine slept, or it is time to look again.
func (l *lan) awaitChange(ctx context.Context, addrs []ma.Multiaddr) {
	started := time.Now()
	for last := started; tasks.Sleep(ctx, lanCheck, nil); last = time.Now() {
		// Only the wall clock runs during sleep.
		slept := time.Now().Round(0).Sub(last.Round(0)) > 5*lanCheck
		if slept || !slices.EqualFunc(addrs, l.addrs(), ma.Multiaddr.Equal) {
			l.service.conns.CloseDead()
			return
		}
		age := time.Since(started)
		if age >= lanRefresh || age >= lanRetry &&
			slices.ContainsFunc(l.service.openDatasets(), func(d *Dataset) bool { return d.seeker.Lonely() }) {
			return
		}
	}
}

// serve announces addrs and browses for other nodes, until ctx ends.
func (l *lan) serve(ctx context.Context, addrs []ma.Multiaddr) error {
	var ips, records []string
	for _, addr := range addrs[:min(len(addrs), wire.MaxAddrs)] {
		if ip, err := manet.ToIP(addr); err == nil {
			ips = append(ips, ip.String())
			records = append(records, lanPrefix+addr.String()+"/p2p/"+l.service.host.ID().String())
		}
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	interfaces = slices.DeleteFunc(interfaces, func(i net.Interface) bool {
		return i.Flags&(net.FlagUp|net.FlagMulticast|net.FlagLoopback) != net.FlagUp|net.FlagMulticast
	})
	l.checkAccess(interfaces)
	if len(ips) == 0 || len(interfaces) == 0 {
		return errors.New("the node listens on no network interface that has it")
	}
	// A new name each time makes running browsers report the node again. DNS-SD
	// wants a port, but the addresses in the text records are what counts.
	name := strings.ToLower(rand.Text())
	server, err := zeroconf.RegisterProxy(name, lanService, lanDomain, 4001, name, slices.Compact(ips), records, interfaces)
	if err != nil {
		return err
	}
	defer server.Shutdown()

	// A browse over both versions of IP fails on a machine that lacks either.
	var wg sync.WaitGroup
	var v4, v6 error
	wg.Go(func() { v4 = l.browse(ctx, interfaces, zeroconf.IPv4) })
	wg.Go(func() { v6 = l.browse(ctx, interfaces, zeroconf.IPv6) })
	if wg.Wait(); v4 != nil && v6 != nil {
		return errors.Join(v4, v6)
	}
	return nil
}

func (l *lan) browse(ctx context.Context, interfaces []net.Interface, version zeroconf.IPType) error {
	entries := make(chan *zeroconf.ServiceEntry, 64)
	failed := make(chan error, 1)
	go func() {
		failed <- zeroconf.Browse(ctx, lanService, lanDomain, entries, zeroconf.SelectIfaces(interfaces), zeroconf.SelectIPTraffic(version))
	}()
	for received := entries; ; {
		select {
		case entry, ok := <-received:
			if ok {
				l.heard(entry.Text)
			} else {
				received = nil
			}
		case err := <-failed:
			return err
		}
	}
}

func (l *lan) heard(records []string) {
	var texts []string
	for _, record := range records[:min(len(records), wire.MaxAddrs)] {
		if text, ok := strings.CutPrefix(record, lanPrefix); ok {
			texts = append(texts, text)
		}
	}
	peers, err := wire.ParsePeers("LAN", texts, false)
	if err != nil || len(peers) != 1 {
		return
	}
	l.found.Add(peers[0].ID, peers[0].Addrs)
	l.service.tellAll(links.Discovered, peers[0])
}
