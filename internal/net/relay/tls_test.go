package relay

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/p2p/transport/websocket"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/p2p"
)

// withCertificate writes a new one to the files of config, which it names if need be.
func withCertificate(t *testing.T, config Config, name string, validFor time.Duration) (Config, *x509.Certificate) {
	t.Helper()
	if config.CertFile == "" {
		dir := t.TempDir()
		config.CertFile, config.KeyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	}
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(validFor)}
	der := check(x509.CreateCertificate(rand.Reader, template, template, public, key))(t)
	write(t, config.CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	write(t, config.KeyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: check(x509.MarshalPKCS8PrivateKey(key))(t)})))
	return config, check(x509.ParseCertificate(der))(t)
}

func trusting(cert *x509.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	return &tls.Config{RootCAs: roots}
}

// joinTrusting starts a member that has only WebSocket, and trusts only cert.
func joinTrusting(t *testing.T, cert *x509.Certificate, relays []string) member {
	t.Helper()
	return joinWith(t, p2p.Config{Relays: relays, RelayTokens: []string{token}}, public,
		libp2p.Transport(websocket.New, websocket.WithTLSClientConfig(trusting(cert))))
}

func TestARenewedCertificateIsServedAndCutsNoLink(t *testing.T) {
	t.Parallel()
	config, first := withCertificate(t, Config{Listen: []string{"/ip4/127.0.0.1/tcp/0/tls/ws"}}, "relay.example.org", time.Hour)
	r := startClosed(t, config)
	ana, bo := joinTrusting(t, first, r.Addrs()), joinTrusting(t, first, r.Addrs())
	exchange(t, ana, bo, []byte("before"))
	conn := r.host.Network().Conns()[0]

	write(t, config.KeyFile, "-----BEGIN PRIVATE KEY-----\n")
	r.awaitLine("keeping the certificate from before")
	joinTrusting(t, first, r.Addrs())
	r.awaitMetric("nodes", 3)

	_, second := withCertificate(t, config, "relay.example.org", 48*time.Hour)
	r.awaitMetric("certificate_expiry_timestamp_seconds", float64(second.NotAfter.Unix()))
	r.awaitMetric("unreadable_files", 0)
	joinTrusting(t, second, r.Addrs())
	r.awaitMetric("nodes", 4)
	if exchange(t, ana, bo, []byte("after")); conn.IsClosed() {
		t.Error("a connection from before has closed")
	}
}

func TestANodeSaysThatItRefusesTheCertificate(t *testing.T) {
	t.Parallel()
	config, _ := withCertificate(t, Config{Listen: []string{"/ip4/127.0.0.1/tcp/0/wss"}}, "relay.example.org", time.Hour)
	_, other := withCertificate(t, Config{}, "relay.example.org", time.Hour)
	joinTrusting(t, other, startRelay(t, config).Addrs()).awaitReason(t, "certificate")
}

func TestMembersMeetThroughATLSProxy(t *testing.T) {
	t.Parallel()
	var behind url.URL
	proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&behind))
	t.Cleanup(proxy.Close)
	front := check(url.Parse("https://" + proxy.Listener.Addr().String()))(t)
	r := startClosed(t, Config{Listen: []string{"/ip4/127.0.0.1/tcp/0/ws"}, Announce: []string{"/ip4/127.0.0.1/tcp/" + front.Port() + "/tls/ws"}})
	behind = url.URL{Scheme: "http", Host: "127.0.0.1:" + check(ma.StringCast(r.addr(webSocket)).ValueForProtocol(ma.P_TCP))(t)}
	proxy.StartTLS()

	if doubts := r.Doubts(); len(doubts) > 0 {
		t.Errorf("it warns that %q", doubts)
	}
	exchange(t, joinTrusting(t, proxy.Certificate(), r.BestAddrs()), joinTrusting(t, proxy.Certificate(), r.BestAddrs()), make([]byte, 60_000))
}
