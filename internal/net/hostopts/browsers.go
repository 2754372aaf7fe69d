package hostopts

import (
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	webrtc "github.com/libp2p/go-libp2p/p2p/transport/webrtc"
	ma "github.com/multiformats/go-multiaddr"
)

// This file is about browsers, which can dial only webrtc-direct and WebSocket.

var (
	webRTCSuffix = ma.StringCast("/webrtc-direct")
	quicSuffix   = ma.StringCast("/quic-v1")
)

// listenOnly is webrtc-direct for a host that has better ways to dial. It names no STUN server,
// and its certificate comes from the host's key, so that its addresses outlast a restart.
type listenOnly struct{ *webrtc.WebRTCTransport }

func newListenOnly(key crypto.PrivKey, gater connmgr.ConnectionGater, resources network.ResourceManager, listenUDP webrtc.ListenUDPFn) (listenOnly, error) {
	transport, err := webrtc.New(key, nil, gater, resources, listenUDP)
	return listenOnly{transport}, err
}

func (listenOnly) CanDial(ma.Multiaddr) bool { return false }

// firstHop returns addr up to the id of its peer, or of the relay that it goes through.
func firstHop(addr ma.Multiaddr) (hop, rest ma.Multiaddr) {
	return ma.SplitFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_P2P })
}

func has(addr ma.Multiaddr, code int) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == code })
}

// IsWebRTC reports whether dialling addr starts with webrtc-direct.
func IsWebRTC(addr ma.Multiaddr) bool {
	hop, _ := firstHop(addr)
	return has(hop, ma.P_UDP) && has(hop, ma.P_WEBRTC_DIRECT)
}

// IsSecureWebSocket reports whether dialling addr starts with that.
func IsSecureWebSocket(addr ma.Multiaddr) bool {
	hop, _ := firstHop(addr)
	return has(hop, ma.P_WSS) || has(hop, ma.P_TLS) && has(hop, ma.P_WS)
}

// isWebRTCForBrowsers leaves out one with a host name, which a browser has no means to resolve.
func isWebRTCForBrowsers(addr ma.Multiaddr) bool {
	return IsWebRTC(addr) && has(addr, ma.P_CERTHASH) && (addr[0].Code() == ma.P_IP4 || addr[0].Code() == ma.P_IP6)
}

// ForBrowsers reports whether a page that was served by https can dial addr.
func ForBrowsers(addr ma.Multiaddr) bool { return isWebRTCForBrowsers(addr) || IsSecureWebSocket(addr) }

// UDPOf returns the host and port of an address over UDP.
func UDPOf(addr ma.Multiaddr) ma.Multiaddr {
	return slices.Clone(addr[:1+slices.IndexFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_UDP })])
}

// ForNodes returns addr as a node dials it: with QUIC in place of webrtc-direct, which shares
// its port. A tab may know a member or a relay by no other address.
func ForNodes(addr ma.Multiaddr) ma.Multiaddr {
	if !IsWebRTC(addr) {
		return addr
	}
	hop, rest := firstHop(addr)
	return slices.Concat(UDPOf(hop), quicSuffix, rest)
}

// Cut returns the first limit of addrs, in their order. The last of those give way to the first
// address of each transport that browsers have, and to one over IPv4, so that no limit shuts them out.
func Cut(addrs []ma.Multiaddr, limit int) []ma.Multiaddr {
	if len(addrs) <= limit {
		return addrs
	}
	overIPv4 := func(addr ma.Multiaddr) bool { return isWebRTCForBrowsers(addr) && addr[0].Code() == ma.P_IP4 }
	saved := map[int]bool{}
	for _, matters := range []func(ma.Multiaddr) bool{isWebRTCForBrowsers, overIPv4, IsSecureWebSocket} {
		if i := slices.IndexFunc(addrs, matters); i >= 0 {
			saved[i] = true
		}
	}
	places := limit - len(saved)
	var kept []ma.Multiaddr
	for i, addr := range addrs {
		if saved[i] {
			kept = append(kept, addr)
		} else if places > 0 {
			kept, places = append(kept, addr), places-1
		}
	}
	return kept[:min(len(kept), limit)]
}

// listenForBrowsers opens webrtc-direct where given has it, or else beside each of the host's
// QUIC addresses, or else at the numbers of given's TCP ports. It comes after the other
// transports, since only then does libp2p share a port with QUIC.
func listenForBrowsers(h host.Host, given []ma.Multiaddr) error {
	var ports, overQUIC, overTCP []ma.Multiaddr
	for _, addr := range h.Network().ListenAddresses() {
		if has(addr, ma.P_QUIC_V1) {
			overQUIC = append(overQUIC, UDPOf(addr))
		}
	}
	for _, addr := range given {
		if number, err := addr.ValueForProtocol(ma.P_TCP); err == nil {
			overTCP = append(overTCP, addr[:1].Encapsulate(ma.StringCast("/udp/"+number)))
		} else if port := UDPOf(addr); IsWebRTC(addr) {
			if i := slices.IndexFunc(overQUIC, func(quic ma.Multiaddr) bool { return AnyPort(quic.String()) == port.String() }); i >= 0 {
				port = overQUIC[i] // any port was asked for
			}
			ports = append(ports, port)
		}
	}
	if len(ports) == 0 {
		ports = overQUIC
	}
	if len(ports) == 0 {
		ports = overTCP
	}
	for _, port := range ma.Unique(ports) {
		if err := h.Network().Listen(port.Encapsulate(webRTCSuffix)); err != nil {
			return fmt.Errorf("listen for browsers on %s: %w", port, err)
		}
	}
	return nil
}
