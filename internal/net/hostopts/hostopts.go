// Package hostopts builds the libp2p hosts of nodes and relays, so that
// simulated nodes run under the same limits as real ones.
package hostopts

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	p2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/p2p/transport/websocket"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
)

// Common returns the options that do not depend on the transport: resource
// limits, and none of the heuristics that would delay a redial.
func Common() ([]libp2p.Option, error) { return common(nil, false) }

func common(manager network.ResourceManager, browsers bool) (_ []libp2p.Option, err error) {
	if manager == nil {
		if manager, err = resourceManager(browsers); err != nil {
			return nil, err
		}
	}
	return []libp2p.Option{
		libp2p.ResourceManager(manager),
		// A node closes its own idle connections, and knows which ones matter.
		libp2p.ConnectionManager(connmgr.NullConnMgr{}),
		// Redialling through a partition looks like a black hole.
		libp2p.UDPBlackHoleSuccessCounter(nil),
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		libp2p.SwarmOpts(swarm.WithDialTimeout(10 * time.Second)),
		libp2p.DisableMetrics(),
		libp2p.UserAgent("presence-node"),
	}, nil
}

// Config describes a host on the real network.
type Config struct {
	Key ed25519.PrivateKey
	// Listen must all succeed. If it is empty, any one of Defaults must.
	Listen, Defaults []string
	// Last is where the host listened before. Each of Defaults takes its port again, if free.
	Last []string
	// Loopback confines listening and dialling to loopback addresses.
	Loopback bool
	// Browsers adds webrtc-direct, on QUIC's ports, unless Listen has some.
	Browsers bool
	// Certificate, unless nil, is for listening on secure WebSocket.
	Certificate *Certificate
	Options     []libp2p.Option

	// The rest is for a relay, and each may be unset. Resources replaces a node's limits, HTTP
	// gets other requests on WebSocket ports, and Prepare is called before the host listens.
	Resources network.ResourceManager
	Gates     Gates
	HTTP      http.Handler
	Prepare   func(host.Host) error
}

// New starts a host with QUIC, TCP and WebSocket, which may also listen on webrtc-direct.
func New(c Config) (host.Host, error) {
	listen, err := parseListen(c.Listen, c.Loopback)
	if err != nil {
		return nil, err
	}
	key, err := crypto.UnmarshalEd25519PrivateKey(c.Key)
	if err != nil {
		return nil, err
	}
	browsers := c.Browsers || slices.ContainsFunc(listen, IsWebRTC)
	options, err := common(c.Resources, browsers)
	if err != nil {
		return nil, err
	}
	options = append(options,
		libp2p.Identity(key), libp2p.NoListenAddrs, libp2p.EnableRelay(),
		// Noise comes first because TLS fails between machines whose clocks differ.
		libp2p.Security(noise.ID, noise.New), libp2p.Security(p2ptls.ID, p2ptls.New),
		libp2p.Transport(quic.NewTransport, quic.WithTLSIdentityOption(p2ptls.WithCertTemplate(timelessCertificate()))),
		// With port reuse, a second process would share a port in use unnoticed.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Transport(websocket.New, websocket.WithTLSConfig(c.Certificate.tlsConfig()),
			websocket.WithHTTPHandler(c.HTTP), websocket.WithHTTPServerConfig(limitRequests)),
		libp2p.Muxer(yamux.ID, muxer{}), libp2p.ConnectionGater(gater{c.Gates, c.Loopback}))
	if browsers {
		options = append(options, libp2p.Transport(newListenOnly))
	}
	h, err := libp2p.New(slices.Concat(options, c.Options)...)
	if err != nil {
		return nil, err
	}
	if c.Prepare != nil {
		err = c.Prepare(h)
	}
	if err == nil {
		err = startListening(h, listen, c.Defaults, c.Last)
	}
	if err == nil && browsers {
		err = listenForBrowsers(h, listen)
	}
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// ResponseTimeout is how long a response of Config.HTTP may take.
const ResponseTimeout = 2 * time.Minute

// limitRequests does not touch a WebSocket, whose upgrade clears the deadlines.
func limitRequests(s *http.Server) {
	s.ReadTimeout, s.WriteTimeout, s.MaxHeaderBytes = 15*time.Second, ResponseTimeout, 32<<10
	s.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 16}
}

// timelessCertificate is valid whatever a peer's clock shows, where libp2p's own
// starts an hour ago. Its dates protect nothing: it is made for one run, and is
// trusted for the host key that signs it.
func timelessCertificate() *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{SerialNumber: rand.Text()},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
}

func parseListen(texts []string, loopback bool) ([]ma.Multiaddr, error) {
	var addrs []ma.Multiaddr
	for _, text := range texts {
		addr, err := ma.NewMultiaddr(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%w listen address %q: want a multiaddr such as /ip4/127.0.0.1/udp/4001/quic-v1: %w", ephemeral.ErrInvalid, text, err)
		}
		if loopback && !IsLoopback(addr) {
			return nil, fmt.Errorf("%w listen address %s: it is not loopback, and only loopback is allowed", ephemeral.ErrInvalid, addr)
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}

// startListening takes given addresses one by one, because libp2p reports a
// failure only if every address of a call fails.
func startListening(h host.Host, given []ma.Multiaddr, defaults, last []string) error {
	for _, addr := range slices.DeleteFunc(slices.Clone(given), IsWebRTC) {
		if err := h.Network().Listen(addr); err != nil {
			return fmt.Errorf("listen on %s: %w", addr, err)
		}
	}
	if len(given) > 0 {
		return nil
	}
	remaining := slices.DeleteFunc(slices.Clone(defaults), func(anyPort string) bool {
		return slices.ContainsFunc(last, func(text string) bool {
			addr, err := ma.NewMultiaddr(text)
			return err == nil && AnyPort(text) == anyPort && h.Network().Listen(addr) == nil
		})
	})
	addrs, err := parseListen(remaining, false)
	if err != nil {
		return err
	}
	if err := h.Network().Listen(addrs...); len(remaining) == len(defaults) {
		return err
	}
	return nil
}

var portPattern = regexp.MustCompile(`/(udp|tcp)/[0-9]+`)

// AnyPort returns a multiaddr with 0 for its port.
func AnyPort(addr string) string { return portPattern.ReplaceAllString(addr, "/$1/0") }

// Listening returns the multiaddrs with a port on which h listens, less webrtc-direct, which
// takes its ports from those.
func Listening(h host.Host) (addrs []string) {
	for _, addr := range h.Network().ListenAddresses() {
		if portPattern.MatchString(addr.String()) && !IsWebRTC(addr) {
			addrs = append(addrs, addr.String())
		}
	}
	return addrs
}
