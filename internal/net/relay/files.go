package relay

import (
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/relaytoken"
	"github.com/presencenode/presence-node/internal/textfile"
)

// readFiles reads the tokens and the certificate, and has them read again when they change.
func (r *Relay) readFiles() (err error) {
	c := r.config
	if r.certificate, err = hostopts.NewCertificate(c.CertFile, c.KeyFile, c.Listen); err != nil {
		return err
	}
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
	if r.certificate == nil {
		return nil
	}
	return r.watch("the certificate", r.certificate.Load, c.CertFile, c.KeyFile)
}

// watch calls load now, and again when files change. If that fails, what was loaded before stays in force.
func (r *Relay) watch(what string, load func() error, files ...string) error {
	failing := 0.0
	return textfile.Watch(r.tasks, load, func(err error) {
		r.report.unreadable.Sub(failing)
		if failing = 0; err != nil {
			failing = 1
			r.report.log.Warn("keeping "+what+" from before", "err", err.Error())
		} else {
			r.report.log.Info("reloaded " + what)
		}
		r.report.unreadable.Add(failing)
	}, files...)
}
