package announce

import (
	"regexp"

	ma "github.com/multiformats/go-multiaddr"
)

// A Kind is a transport, in the order in which they are given out.
type Kind int

// The kinds.
const (
	Unknown Kind = iota
	QUIC
	TCP
	WebSocket
	SecureWebSocket
	WebRTC
)

var kindPatterns = map[Kind]*regexp.Regexp{
	QUIC:            regexp.MustCompile(`^/udp/\d+/quic-v1$`),
	TCP:             regexp.MustCompile(`^/tcp/\d+$`),
	WebSocket:       regexp.MustCompile(`^/tcp/\d+/ws$`),
	SecureWebSocket: regexp.MustCompile(`^/tcp/\d+/(wss|tls(/sni/[^/]+)?/ws)$`),
	WebRTC:          regexp.MustCompile(`^/udp/\d+/webrtc-direct(/certhash/[^/]+)?$`),
}

// KindOf returns the transport of an address that does not end in an id.
func KindOf(addr ma.Multiaddr) Kind {
	_, transport := SplitHost(addr)
	for k, pattern := range kindPatterns {
		if pattern.MatchString(transport.String()) {
			return k
		}
	}
	return Unknown
}

// SplitHost cuts an address before its port.
func SplitHost(addr ma.Multiaddr) (machine, transport ma.Multiaddr) {
	return ma.SplitFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_TCP || c.Code() == ma.P_UDP })
}
