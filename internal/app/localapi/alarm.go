package localapi

import (
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// now is the server's monotonic clock.
func (s *Server) now() time.Duration { return time.Since(s.started) }

// An alarm wakes a rule of package session when it asks. Its zero value is unset.
type alarm struct{ timer *time.Timer }

// set has ring called with s.mu held at a time of [Server.now], in place of any
// earlier setting. One that was already due may still ring. It needs s.mu.
func (a *alarm) set(s *Server, at time.Duration, ring func()) {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
	if at == timing.Never {
		return
	}
	a.timer = time.AfterFunc(at-s.now(), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		ring()
	})
}
