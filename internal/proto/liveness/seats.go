package liveness

import (
	"time"

	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// seats says whose records count in an owned room, and when to ask again.
type seats struct {
	env       *env
	remaining func(*admission.Seat) time.Duration // nil if the room has no owner

	reviewAt time.Duration
}

// ended reports whether a seat has been removed or has expired. If not, it sets a review
// for when it expires.
func (s *seats) ended(seat *admission.Seat) bool {
	if s.remaining == nil || seat == nil {
		return false
	}
	left := s.remaining(seat)
	if left > 0 {
		s.reviewAt = min(s.reviewAt, timing.After(s.env.now, left))
	}
	return left == 0
}

func (s *seats) reviewNow() {
	if s.remaining != nil {
		s.reviewAt = s.env.now
	}
}
