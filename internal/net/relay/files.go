package relay

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/relaytoken"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/textfile"
)

// watchEvery is how often the files are looked at. Polling also sees a link that is pointed
// elsewhere, which is how certbot and Kubernetes replace a file. Tests look sooner.
var watchEvery = time.Second

// readFiles reads the tokens and the certificate, and has them read again when they change.
func (r *Relay) readFiles() error {
	c := r.config
	if c.TokenFile != "" {
		err := r.watch("the tokens", func() error {
			tokens, err := relaytoken.ReadFile(c.TokenFile)
			if err == nil {
				r.door.setTokens(tokens)
			}
			return err
		}, c.TokenFile)
		if err != nil {
			return err
		}
	}
	if c.CertFile == "" {
		return nil
	}
	r.certificate = &certificate{}
	return r.watch("the certificate", func() error { return r.certificate.load(c.CertFile, c.KeyFile) }, c.CertFile, c.KeyFile)
}

// watch calls load now, and again when files have changed and then stayed the same for one look,
// so that it does not see them half written. If that fails, what was loaded before stays in force.
func (r *Relay) watch(what string, load func() error, files ...string) error {
	loaded := contentsOf(files)
	if err := load(); err != nil {
		return err
	}
	r.tasks.Go(func(ctx context.Context) {
		failing := 0.0
		for last := loaded; tasks.Sleep(ctx, watchEvery, nil); {
			now := contentsOf(files)
			settled := slices.Equal(now, last)
			if last = now; !settled || slices.Equal(now, loaded) {
				continue
			}
			r.report.unreadable.Sub(failing)
			loaded, failing = now, 0
			if err := load(); err != nil {
				failing = 1
				r.report.log.Warn("keeping "+what+" from before", "err", err.Error())
			} else {
				r.report.log.Info("reloaded " + what)
			}
			r.report.unreadable.Add(failing)
		}
	})
	return nil
}

// contentsOf gives "" for a file that cannot be read, and for a pipe, which can be read only once.
func contentsOf(files []string) []string {
	contents := make([]string, len(files))
	for i, name := range files {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			text, _ := textfile.ReadFile(name)
			contents[i] = string(text)
		}
	}
	return contents
}

// A certificate is the latest that could be loaded. It is safe for concurrent use.
type certificate struct {
	current atomic.Pointer[tls.Certificate]
}

func (c *certificate) load(certFile, keyFile string) error {
	cert, certErr := textfile.ReadFile(certFile)
	key, keyErr := textfile.ReadFile(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return fmt.Errorf("reading the certificate and its key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("%w certificate %q with the key %q: %w", ephemeral.ErrInvalid, certFile, keyFile, err)
	}
	c.current.Store(&pair)
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return c.current.Load(), nil
}

func (c *certificate) leaf() *x509.Certificate { return c.current.Load().Leaf }
