// Package announce works out the addresses that a relay or a node gives out, from those that it
// listens on, those that its operator names, and its certificate.
package announce

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// Config shapes an [Announcer].
type Config struct {
	// Addrs are given out in place of the host's own. One that is only a host, such as
	// /dns/relay.example.org, stands for every port that is listened on.
	Addrs []string
	// What is "relay" or "node", for messages.
	What string
	Self peer.ID
	// Certificate is nil without one.
	Certificate *hostopts.Certificate
	// Loopback has it look up no name.
	Loopback bool
}

// An Announcer works out the addresses that a host gives out. It is safe for concurrent use.
type Announcer struct {
	Config
	announce []ma.Multiaddr
	lookup   func(ctx context.Context, network, name string) ([]netip.Addr, error)

	mu  sync.Mutex
	ips map[string][]netip.Addr // by name
}

// New refuses an address that cannot work.
func New(c Config) (*Announcer, error) {
	a := &Announcer{Config: c, lookup: net.DefaultResolver.LookupNetIP, ips: map[string][]netip.Addr{}}
	for _, text := range c.Addrs {
		full, err := ma.NewMultiaddr(strings.TrimSpace(text))
		addr, id := peer.SplitAddr(full)
		problem := ""
		switch {
		case err != nil || len(addr) == 0:
			problem = "want a multiaddr, such as " + likelyMeant(text)
		case id != "" && id != c.Self:
			problem = "it ends in another's id, and this " + c.What + "'s is " + c.Self.String()
		case manet.IsIPUnspecified(addr) || KindOf(addr) != Unknown && hostopts.AnyPort(addr.String()) == addr.String():
			problem = "nobody can dial that; give the host and port at which others reach the " + c.What
		}
		if problem != "" {
			return nil, fmt.Errorf("%w address to announce %q: %s", ephemeral.ErrInvalid, text, problem)
		}
		a.announce = append(a.announce, addr)
	}
	return a, nil
}

var hostOrURL = regexp.MustCompile(`^(?i:(https|wss)://)?([\w.-]+)(?::(\d+))?/?$`)

// likelyMeant returns a multiaddr for a host name, an IP address or the URL of a proxy.
func likelyMeant(text string) string {
	parts := hostOrURL.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return "/dns/relay.example.org"
	}
	meant := "/dns/" + parts[2]
	if _, err := netip.ParseAddr(parts[2]); err == nil {
		meant = "/ip4/" + parts[2]
	}
	switch port := parts[3]; {
	case parts[1] != "":
		return meant + "/tcp/" + cmp.Or(port, "443") + "/tls/ws"
	case port != "":
		return meant + "/tcp/" + port
	}
	return meant
}

// Replace returns what to give out in place of those that the host has.
func (a *Announcer) Replace(own []ma.Multiaddr) (given []ma.Multiaddr) {
	if len(a.announce) == 0 {
		for _, addr := range own {
			given = wire.MergeAddrs(given, []ma.Multiaddr{a.named(addr)})
		}
	}
	own = slices.SortedStableFunc(slices.Values(own), func(x, y ma.Multiaddr) int { return cmp.Or(int(KindOf(x)-KindOf(y)), x.Compare(y)) })
	for _, announced := range a.announce {
		if _, transport := SplitHost(announced); len(transport) > 0 || announced[0].Code() == ma.P_DNSADDR {
			given = wire.MergeAddrs(given, a.completed(announced, own))
			continue
		}
		for _, addr := range own {
			if _, transport := SplitHost(addr); hostopts.IsLoopback(announced) || !hostopts.IsLoopback(addr) {
				whole := []ma.Multiaddr{a.named(announced.Encapsulate(transport))}
				if KindOf(addr) == WebRTC {
					whole = a.forBrowsers(whole[0], []ma.Multiaddr{addr})
				}
				given = wire.MergeAddrs(given, whole)
			}
		}
	}
	return given
}

// completed returns a whole address that was announced, with what browsers need of it.
func (a *Announcer) completed(addr ma.Multiaddr, own []ma.Multiaddr) []ma.Multiaddr {
	switch KindOf(addr) {
	case QUIC:
		return append([]ma.Multiaddr{addr}, a.forBrowsers(addr, own)...)
	case WebRTC:
		if slices.ContainsFunc(own, hostopts.IsWebRTC) {
			return a.forBrowsers(addr, own)
		}
	}
	return []ma.Multiaddr{addr}
}

// Before returns what a node gives out: the announced addresses, and then its own, by which it is
// still reached nearby. A nil Announcer returns those as they are.
func (a *Announcer) Before(own []ma.Multiaddr, h host.Host) (all []ma.Multiaddr) {
	if a == nil {
		return own
	}
	if len(a.announce) > 0 {
		all = a.Given(h)
	}
	for _, addr := range own {
		if addr = a.named(addr); !ma.Contains(all, addr) {
			all = append(all, addr)
		}
	}
	return all
}

// named puts a name of the certificate's into a secure address that it does not cover, as that
// of an interface. A node then checks the certificate against that name.
func (a *Announcer) named(addr ma.Multiaddr) ma.Multiaddr {
	if a.covers(addr) || len(a.Certificate.Leaf().DNSNames) == 0 {
		return addr
	}
	machine, transport := SplitHost(addr)
	name := strings.Replace(a.Certificate.Leaf().DNSNames[0], "*", "relay", 1)
	secure, err := ma.NewMultiaddr(transport[0].String() + "/tls/sni/" + name + "/ws")
	if err != nil {
		return addr
	}
	return machine.Encapsulate(secure)
}

// covers is false if a node that dials addr would refuse the certificate for its name.
func (a *Announcer) covers(addr ma.Multiaddr) bool {
	if a.Certificate == nil || KindOf(addr) != SecureWebSocket {
		return true
	}
	name, _ := addr.ValueForProtocol(ma.P_SNI)
	return a.Certificate.Leaf().VerifyHostname(cmp.Or(name, addr[0].Value())) == nil
}

// Given returns all that h gives out.
func (a *Announcer) Given(h host.Host) []ma.Multiaddr {
	if len(a.announce) > 0 {
		return a.Replace(slices.DeleteFunc(h.Network().ListenAddresses(), hostopts.IsRelayed))
	}
	return a.Replace(new(hostopts.Ranker).DirectAddrs(h))
}

// Best returns those that were announced, or else the public ones, or else any that others can dial.
func (a *Announcer) Best(h host.Host) []ma.Multiaddr {
	all := a.Given(h)
	if len(a.announce) > 0 {
		return all
	}
	for _, isWorse := range []func(ma.Multiaddr) bool{func(addr ma.Multiaddr) bool { return !manet.IsPublicAddr(addr) }, hostopts.IsLoopback} {
		if better := slices.DeleteFunc(slices.Clone(all), isWorse); len(better) > 0 {
			return better
		}
	}
	return all
}

// Doubts says why others may be unable to use [Announcer.Best].
func (a *Announcer) Doubts(h host.Host) (doubts []string) {
	best, listens := a.Best(h), map[Kind]bool{}
	for _, addr := range h.Network().ListenAddresses() {
		listens[KindOf(addr)] = true
	}
	for _, addr := range best {
		switch k := KindOf(addr); {
		case addr[0].Code() == ma.P_DNSADDR:
		case k == Unknown:
			doubts = append(doubts, fmt.Sprintf("no node can dial %s: it should end in /udp/PORT/quic-v1, /tcp/PORT, /tcp/PORT/ws or /tcp/PORT/tls/ws", addr))
		case k == SecureWebSocket && listens[WebSocket] && !listens[k]: // a proxy has the certificate
		case !listens[k]:
			doubts = append(doubts, fmt.Sprintf("the %s gives out %s, and does not listen on that transport", a.What, addr))
		case !a.covers(addr):
			doubts = append(doubts, fmt.Sprintf("the certificate is not for %s, so nodes will refuse it", addr))
		}
	}
	switch names := a.names(); {
	case len(names) > 0 && listens[WebRTC] && !a.Loopback && !slices.ContainsFunc(best, hostopts.IsWebRTC):
		doubts = append(doubts, fmt.Sprintf("browsers need an IP address for webrtc-direct, and none is known for %s; announce one too, such as /ip4/203.0.113.9", names[0]))
	case len(best) == 0:
		doubts = append(doubts, "the "+a.What+" listens only on loopback, so it has no address to give out; behind a proxy, announce the whole address, such as /dns/relay.example.org/tcp/443/tls/ws")
	case len(a.announce) == 0 && !a.Loopback && !slices.ContainsFunc(best, manet.IsPublicAddr):
		doubts = append(doubts, "none of this machine's addresses is public; if nodes reach it by another, give that with --announce")
	}
	if a.Certificate != nil && time.Now().After(a.Certificate.Leaf().NotAfter) {
		doubts = append(doubts, "the certificate expired on "+a.Certificate.Leaf().NotAfter.Format(time.DateOnly)+", so nodes will refuse it")
	}
	return doubts
}
