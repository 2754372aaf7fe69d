package announce

import (
	"context"
	"net/netip"
	"slices"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A browser dials webrtc-direct only by IP address and with the hash of the certificate. This
// file supplies both to an address that was announced without.

const (
	lookupTimeout = 3 * time.Second
	// lookupEvery follows a name that is pointed elsewhere, or was not set up yet.
	lookupEvery = time.Minute
	// ipsPerName bounds each version of IP.
	ipsPerName = 2
)

// forBrowsers returns the webrtc-direct addresses that addr stands for, given those that the
// host has. One for QUIC stands for them too if the two share a port.
func (a *Announcer) forBrowsers(addr ma.Multiaddr, own []ma.Multiaddr) (given []ma.Multiaddr) {
	for _, listener := range own {
		if KindOf(listener) != WebRTC || KindOf(addr) == QUIC && !ma.Contains(own, hostopts.ForNodes(listener)) {
			continue
		}
		_, port := SplitHost(hostopts.UDPOf(addr))
		_, transport := SplitHost(listener)
		for _, machine := range a.machinesOf(addr, listener[0].Code()) {
			given = append(given, slices.Concat(machine, port, transport[1:]))
		}
	}
	return given
}

// machinesOf returns the host of addr, or in place of a name its IP addresses of one version.
func (a *Announcer) machinesOf(addr ma.Multiaddr, version int) (machines []ma.Multiaddr) {
	if !isName(addr) {
		machine, _ := SplitHost(addr)
		return []ma.Multiaddr{machine}
	}
	if code := addr[0].Code(); code == ma.P_DNS4 && version != ma.P_IP4 || code == ma.P_DNS6 && version != ma.P_IP6 {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, ip := range a.ips[addr[0].Value()] {
		if machine, err := manet.FromIP(ip.AsSlice()); err == nil && machine[0].Code() == version && len(machines) < ipsPerName {
			machines = append(machines, machine)
		}
	}
	return machines
}

func isName(addr ma.Multiaddr) bool {
	return slices.Contains([]int{ma.P_DNS, ma.P_DNS4, ma.P_DNS6}, addr[0].Code())
}

// names returns those that may stand for webrtc-direct.
func (a *Announcer) names() (names []string) {
	for _, addr := range a.announce {
		if isName(addr) && (len(addr) == 1 || KindOf(addr) == QUIC || KindOf(addr) == WebRTC) && !slices.Contains(names, addr[0].Value()) {
			names = append(names, addr[0].Value())
		}
	}
	return names
}

// Resolve looks up the announced names if the host listens on webrtc-direct, now and then for
// as long as group runs.
func (a *Announcer) Resolve(listening []ma.Multiaddr, group *tasks.Group) {
	if len(a.names()) == 0 || !slices.ContainsFunc(listening, hostopts.IsWebRTC) {
		return
	}
	a.lookUp(group.Context())
	group.Go(func(ctx context.Context) {
		for tasks.Sleep(ctx, lookupEvery, nil) {
			a.lookUp(ctx)
		}
	})
}

// lookUp keeps what it had of a name that now has no answer.
func (a *Announcer) lookUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, name := range a.names() {
		var ips []netip.Addr
		if name == "localhost" {
			ips = []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()}
		} else if !a.Loopback {
			found, _ := a.lookup(ctx, "ip", name) // Doubts reports it
			for _, ip := range found {
				// A machine often has its own name in /etc/hosts, as loopback.
				if ip = ip.Unmap(); ip.IsGlobalUnicast() {
					ips = append(ips, ip)
				}
			}
			slices.SortFunc(ips, netip.Addr.Compare)
		}
		if len(ips) > 0 {
			a.mu.Lock()
			a.ips[name] = ips
			a.mu.Unlock()
		}
	}
}
