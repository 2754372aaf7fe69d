package hostopts

import (
	"net/netip"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	webrtc "github.com/libp2p/go-libp2p/p2p/transport/webrtc"
	"github.com/libp2p/go-libp2p/x/rate"
)

const (
	maxConns = 2048
	// connsPerAddress lets an office behind one NAT in, where libp2p allows 8.
	connsPerAddress = 256
	// ConnsPerSecond is how fast one address may connect, after that many at once.
	ConnsPerSecond = 20
	// CustomerBits is the prefix of IPv6 that counts as one address.
	CustomerBits = 56
	// streamsPerPeer leaves room for a link and a direct stream in each of 256
	// shared datasets, for a peer that does not bundle them. QUIC stops at 256.
	streamsPerPeer = 1024
	// tabBytes is how much of a limit each webrtc-direct connection takes: libp2p sets 2.6 MB aside
	// for it, at a priority that may use three fifths. It is used only while nothing is read.
	tabBytes = 4400 << 10
	// maxTabs is for how many of those a node has room, and maxArrivingTabs how many handshakes
	// libp2p runs at once.
	maxTabs, maxArrivingTabs = 512, webrtc.DefaultMaxInFlightConnections
)

func resourceManager(browsers bool) (network.ResourceManager, error) {
	whole := rcmgr.ResourceLimits{
		Conns: maxConns, ConnsInbound: maxConns * 3 / 4, ConnsOutbound: maxConns, FD: maxConns,
		Streams: 16 * maxConns, StreamsInbound: 8 * maxConns, StreamsOutbound: 16 * maxConns, Memory: 1 << 30,
	}
	perPeer := rcmgr.ResourceLimits{
		Conns: 16, ConnsInbound: 16, ConnsOutbound: 16, FD: 16,
		Streams: 2 * streamsPerPeer, StreamsInbound: streamsPerPeer, StreamsOutbound: streamsPerPeer, Memory: 256 << 20,
	}
	system, transient := whole, rcmgr.ResourceLimits{
		Conns: 512, ConnsInbound: 384, ConnsOutbound: 512, FD: 512,
		Streams: 4096, StreamsInbound: 2048, StreamsOutbound: 4096, Memory: 256 << 20,
	}
	if browsers {
		system.Memory += maxTabs * tabBytes
		transient.Memory += maxArrivingTabs * tabBytes
	}
	limits := rcmgr.PartialLimitConfig{
		System: system, Transient: transient, ServiceDefault: whole, ProtocolDefault: whole,
		PeerDefault: perPeer, ProtocolPeerDefault: perPeer, ServicePeerDefault: perPeer,
	}.Build(rcmgr.DefaultLimits.Scale(0, 0))

	return NewResourceManager(limits, connsPerAddress, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")})
}

// NewResourceManager also bounds the connections that one address has, and how fast it makes
// them unless it is in a trusted network.
func NewResourceManager(limits rcmgr.ConcreteLimitConfig, perAddress int, trusted []netip.Prefix, options ...rcmgr.Option) (network.ResourceManager, error) {
	pace := rate.Limit{RPS: ConnsPerSecond, Burst: connsPerAddress}
	limiter := &rate.Limiter{SubnetRateLimiter: rate.SubnetLimiter{
		IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: pace}},
		IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: CustomerBits, Limit: pace}},
		GracePeriod:      time.Minute,
	}}
	for _, prefix := range trusted {
		limiter.NetworkPrefixLimits = append(limiter.NetworkPrefixLimits, rate.PrefixLimit{Prefix: prefix})
	}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits), append(options,
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: perAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: CustomerBits, ConnCount: perAddress}}),
		rcmgr.WithConnRateLimiters(limiter))...)
}
