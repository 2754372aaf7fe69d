package hostopts

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/textfile"
)

// A Certificate is the latest that could be loaded from two PEM files, for secure WebSocket. It
// is safe for concurrent use.
type Certificate struct {
	CertFile, KeyFile string
	current           atomic.Pointer[tls.Certificate]
}

// NewCertificate returns one that is yet to be loaded, or nil for no files. It fails unless
// they go with the addresses that were given to listen on.
func NewCertificate(certFile, keyFile string, listen []string) (*Certificate, error) {
	secure := slices.IndexFunc(listen, func(text string) bool {
		addr, _ := ma.NewMultiaddr(strings.TrimSpace(text)) // the host refuses one that is malformed
		return IsSecureWebSocket(addr)
	})
	switch {
	case (certFile == "") != (keyFile == ""):
		return nil, fmt.Errorf("%w TLS: it takes both a certificate file and a key file", ephemeral.ErrInvalid)
	case secure >= 0 && certFile == "":
		return nil, fmt.Errorf("%w listen address %s: it takes a certificate and a key; behind a TLS proxy, listen on /ws and announce /tls/ws", ephemeral.ErrInvalid, listen[secure])
	case certFile == "":
		return nil, nil
	case secure < 0 && len(listen) > 0:
		return nil, fmt.Errorf("%w TLS: no listen address would use the certificate; add one such as /ip4/0.0.0.0/tcp/443/tls/ws", ephemeral.ErrInvalid)
	}
	return &Certificate{CertFile: certFile, KeyFile: keyFile}, nil
}

// Load reads the files. If it fails, what was loaded before stays in force.
func (c *Certificate) Load() error {
	cert, certErr := textfile.ReadFile(c.CertFile)
	key, keyErr := textfile.ReadFile(c.KeyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return fmt.Errorf("reading the certificate and its key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("%w certificate %q with the key %q: %w", ephemeral.ErrInvalid, c.CertFile, c.KeyFile, err)
	}
	c.current.Store(&pair)
	return nil
}

// Leaf returns the host's own certificate, once one has been loaded.
func (c *Certificate) Leaf() *x509.Certificate { return c.current.Load().Leaf }

// tlsConfig is nil for no certificate.
func (c *Certificate) tlsConfig() *tls.Config {
	if c == nil {
		return nil
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil }}
}
