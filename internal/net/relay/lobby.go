package relay

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/proto/slots"
)

// A lobby closes the connections that wait too long for a slot, or are crowded out. It has them
// from before the handshake, since a socket that says nothing takes a place too. It is safe for
// concurrent use.
type lobby struct {
	report *report

	mu        sync.Mutex
	order     slots.Lobby[*guest]
	bySockets map[string]*guest
}

type guest struct {
	sockets string
	timer   *time.Timer
	refusal error // guarded by lobby.mu; nil if it wants only the page
}

func newLobby(report *report) *lobby { return &lobby{report: report, bySockets: map[string]*guest{}} }

// socketsOf names a connection by what is the same at every layer: the protocol and port at this
// end, and the IP address, protocol and port at the other.
func socketsOf(conn network.ConnMultiaddrs) string {
	return socketsBetween(conn.LocalMultiaddr(), conn.RemoteMultiaddr())
}

func socketsBetween(here, there ma.Multiaddr) string {
	_, local := announce.SplitHost(here)
	ip, remote := announce.SplitHost(there)
	return local[0].String() + ip.String() + remote[0].String()
}

func (l *lobby) add(conn network.ConnMultiaddrs) {
	closer, ok := conn.(io.Closer)
	if !ok {
		return
	}
	g := &guest{sockets: socketsOf(conn), refusal: slots.Refusal{Reason: slots.Idle}}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dismiss(l.bySockets[g.sockets]) // one whose handshake failed, which libp2p does not tell
	l.bySockets[g.sockets] = g
	g.timer = time.AfterFunc(slots.LobbyPatience, func() {
		l.mu.Lock()
		waiting, refusal := l.dismiss(g), g.refusal
		l.mu.Unlock()
		if waiting && closer.Close() == nil {
			l.report.refused(refusal, "from", conn.RemoteMultiaddr())
		}
	})
	if evicted, full := l.order.Add(g, originOf(conn.RemoteMultiaddr()).Address); full {
		evicted.refusal = errCrowdedOut
		evicted.timer.Reset(0)
	}
}

// browsing gives the connection of a request for the page time to load it. It stays here, so that
// such connections are bounded too and never crowd out nodes.
func (l *lobby) browsing(r *http.Request) {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	remote, remoteErr := netip.ParseAddrPort(r.RemoteAddr)
	here, hereErr := manet.FromNetAddr(local)
	there, thereErr := manet.FromNetAddr(net.TCPAddrFromAddrPort(remote))
	if cmp.Or(remoteErr, hereErr, thereErr) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if g := l.bySockets[socketsBetween(here, there)]; g != nil && !errors.Is(g.refusal, errCrowdedOut) {
		g.refusal = nil
		g.timer.Reset(hostopts.ResponseTimeout)
	}
}

var errCrowdedOut = slots.Refusal{Reason: slots.Waiting, Limit: slots.LobbySize}

// remove is for a connection that has closed, or whose node has a slot.
func (l *lobby) remove(conn network.ConnMultiaddrs) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dismiss(l.bySockets[socketsOf(conn)])
}

// dismiss reports whether g, which may be nil, was still here. It needs the lock.
func (l *lobby) dismiss(g *guest) bool {
	if g == nil || l.bySockets[g.sockets] != g {
		return false
	}
	g.timer.Stop()
	l.order.Remove(g)
	delete(l.bySockets, g.sockets)
	return true
}

func (l *lobby) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.order.Len()
}

func (l *lobby) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range l.bySockets {
		l.dismiss(g)
	}
}

// nearby is the networks that no stranger on the internet connects from. A proxy does, for all
// who are behind it, and so limits on one address do not apply there.
var nearby = []netip.Prefix{
	netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.168.0.0/16"), netip.MustParsePrefix("::1/128"), netip.MustParsePrefix("fc00::/7"),
}

func originOf(addr ma.Multiaddr) (origin slots.Origin) {
	raw, _ := manet.ToIP(addr) // every transport of a relay has one
	ip, _ := netip.AddrFromSlice(raw)
	ip = ip.Unmap()
	customer, _ := ip.Prefix(min(ip.BitLen(), hostopts.CustomerBits))
	origin.Address = customer.String()
	for _, prefix := range nearby {
		origin.Trusted = origin.Trusted || prefix.Contains(ip)
	}
	return origin
}
