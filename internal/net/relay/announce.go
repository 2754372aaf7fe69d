package relay

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// A kind is a transport, in the order in which they are given out.
type kind int

const (
	unknown kind = iota
	quic
	tcp
	webSocket
	secureWebSocket
	webRTC
)

var kindPatterns = map[kind]*regexp.Regexp{
	quic:            regexp.MustCompile(`^/udp/\d+/quic-v1$`),
	tcp:             regexp.MustCompile(`^/tcp/\d+$`),
	webSocket:       regexp.MustCompile(`^/tcp/\d+/ws$`),
	secureWebSocket: regexp.MustCompile(`^/tcp/\d+/(wss|tls(/sni/[^/]+)?/ws)$`),
	webRTC:          regexp.MustCompile(`^/udp/\d+/webrtc-direct(/certhash/[^/]+)?$`),
}

func kindOf(addr ma.Multiaddr) kind {
	_, transport := splitHost(addr)
	for k, pattern := range kindPatterns {
		if pattern.MatchString(transport.String()) {
			return k
		}
	}
	return unknown
}

// splitHost cuts an address before its port.
func splitHost(addr ma.Multiaddr) (machine, transport ma.Multiaddr) {
	return ma.SplitFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_TCP || c.Code() == ma.P_UDP })
}

func parseAddr(text string) (ma.Multiaddr, error) { return ma.NewMultiaddr(strings.TrimSpace(text)) }

// An announcer works out the addresses that a relay gives out.
type announcer struct {
	announce    []ma.Multiaddr
	certificate *certificate // nil without one
}

func newAnnouncer(texts []string, self peer.ID, certificate *certificate) (announcer, error) {
	a := announcer{certificate: certificate}
	for _, text := range texts {
		full, err := parseAddr(text)
		addr, id := peer.SplitAddr(full)
		problem := ""
		switch {
		case err != nil || len(addr) == 0:
			problem = "want a multiaddr, such as " + likelyMeant(text)
		case id != "" && id != self:
			problem = "it ends in another's id, and this relay's is " + self.String()
		case manet.IsIPUnspecified(addr) || kindOf(addr) != unknown && hostopts.AnyPort(addr.String()) == addr.String():
			problem = "nobody can dial that; give the host and port at which nodes reach the relay"
		}
		if problem != "" {
			return a, fmt.Errorf("%w address to announce %q: %s", ephemeral.ErrInvalid, text, problem)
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

// addrs returns what to give out in place of those that the host has.
func (a announcer) addrs(own []ma.Multiaddr) (given []ma.Multiaddr) {
	if len(a.announce) == 0 {
		for _, addr := range own {
			given = wire.MergeAddrs(given, []ma.Multiaddr{a.named(addr)})
		}
	}
	own = slices.SortedStableFunc(slices.Values(own), func(x, y ma.Multiaddr) int { return cmp.Or(int(kindOf(x)-kindOf(y)), x.Compare(y)) })
	for _, announced := range a.announce {
		if _, transport := splitHost(announced); len(transport) > 0 || announced[0].Code() == ma.P_DNSADDR {
			given = wire.MergeAddrs(given, []ma.Multiaddr{announced})
			continue
		}
		for _, addr := range own {
			if _, transport := splitHost(addr); hostopts.IsLoopback(announced) || !hostopts.IsLoopback(addr) {
				given = wire.MergeAddrs(given, []ma.Multiaddr{a.named(announced.Encapsulate(transport))})
			}
		}
	}
	return given
}

// named puts a name of the certificate's into a secure address that it does not cover, as that
// of an interface. A node then checks the certificate against that name.
func (a announcer) named(addr ma.Multiaddr) ma.Multiaddr {
	if a.covers(addr) || len(a.certificate.leaf().DNSNames) == 0 {
		return addr
	}
	machine, transport := splitHost(addr)
	name := strings.Replace(a.certificate.leaf().DNSNames[0], "*", "relay", 1)
	secure, err := ma.NewMultiaddr(transport[0].String() + "/tls/sni/" + name + "/ws")
	if err != nil {
		return addr
	}
	return machine.Encapsulate(secure)
}

// covers is false if a node that dials addr would refuse the relay's certificate for its name.
func (a announcer) covers(addr ma.Multiaddr) bool {
	if a.certificate == nil || kindOf(addr) != secureWebSocket {
		return true
	}
	name, _ := addr.ValueForProtocol(ma.P_SNI)
	return a.certificate.leaf().VerifyHostname(cmp.Or(name, addr[0].Value())) == nil
}

func (a announcer) given(h host.Host) []ma.Multiaddr {
	if len(a.announce) > 0 {
		return a.addrs(h.Network().ListenAddresses())
	}
	return a.addrs(new(hostopts.Ranker).DirectAddrs(h))
}

// best returns those that were announced, or else the public ones, or else any that others can dial.
func (a announcer) best(h host.Host) []ma.Multiaddr {
	all := a.given(h)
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

func (a announcer) doubts(h host.Host, loopback bool) (doubts []string) {
	best, listens := a.best(h), map[kind]bool{}
	for _, addr := range h.Network().ListenAddresses() {
		listens[kindOf(addr)] = true
	}
	for _, addr := range best {
		switch k := kindOf(addr); {
		case addr[0].Code() == ma.P_DNSADDR:
		case k == unknown:
			doubts = append(doubts, fmt.Sprintf("no node can dial %s: it should end in /udp/PORT/quic-v1, /tcp/PORT, /tcp/PORT/ws or /tcp/PORT/tls/ws", addr))
		case k == secureWebSocket && listens[webSocket] && !listens[k]: // a proxy has the certificate
		case !listens[k]:
			doubts = append(doubts, fmt.Sprintf("the relay gives out %s, and does not listen on that transport", addr))
		case !a.covers(addr):
			doubts = append(doubts, fmt.Sprintf("the certificate is not for %s, so nodes will refuse it", addr))
		}
	}
	switch {
	case len(best) == 0:
		doubts = append(doubts, "the relay listens only on loopback, so it has no address to give out; behind a proxy, announce the whole address, such as /dns/relay.example.org/tcp/443/tls/ws")
	case len(a.announce) == 0 && !loopback && !slices.ContainsFunc(best, manet.IsPublicAddr):
		doubts = append(doubts, "none of this machine's addresses is public; if nodes reach it by another, give that with --announce")
	}
	if a.certificate != nil && time.Now().After(a.certificate.leaf().NotAfter) {
		doubts = append(doubts, "the certificate expired on "+a.certificate.leaf().NotAfter.Format(time.DateOnly)+", so nodes will refuse it")
	}
	return doubts
}
