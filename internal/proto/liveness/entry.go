package liveness

import (
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/admission"
)

// An entry is what is known about another client.
type entry struct {
	key  key
	from ephemeral.Sender

	// From its latest beat.
	seat        *admission.Seat
	clock       clock
	latest      []byte        // signed
	heardAt     time.Duration // by its first receiver
	renewedAt   time.Duration // when it was taken here
	timings     Timings       // stretched to its heartbeat
	promise     time.Duration
	watchers    []key
	wantHash    uint64        // of the state that it says it has
	pulses      bool          // whether it takes partners
	restartedAt time.Duration // when it was last seen to forget whom it watched

	// From the beat that brought its state, if one has.
	state      []byte
	stateHash  uint64
	stateClock clock
	stateBeat  []byte // signed

	// What can cut its promise short; see silentSince. The times are Never
	// while they do not apply.
	doubtedSince     time.Duration
	unvouchedSince   time.Duration
	doubtedPrivately bool // only by a leaf
	watched          bool // by this client
	// A watch counts silence from watchedAt at the earliest. Unlike pulsedAt, that
	// is no sign of life, so it does not put off another's doubt.
	watchedAt, pulsedAt time.Duration
	inquiredAt          time.Duration // when a neighbor's doubt of it last led to an inquiry
	excusedUntil        time.Duration // no silence counts before it, since this client slept

	chained bool // whether the last trace found a chain to it

	rung   Rung
	shown  bool // in the roster
	share  share
	wakeAt time.Duration
	index  int // in the agenda
}

func (e *entry) doubted() bool { return e.doubtedSince != Never }

// leaf reports whether the client promises and yet watches nobody, as only a leaf does.
func (e *entry) leaf() bool { return e.promise > 0 && !e.pulses }

// lacksState reports whether the latest beat stands for a state that was missed.
func (e *entry) lacksState() bool { return e.state == nil || e.stateHash != e.wantHash }

// believed reports whether the client has a promise that no doubt has ended.
func (e *entry) believed() bool { return e.promise > 0 && !e.doubted() }

// vouched reports whether the client's promise counts.
func (e *entry) vouched() bool { return e.rung == Online && e.promise > 0 && e.unvouchedSince == Never }

// silentSince returns when the client's ladder starts, which may be yet to come.
func (e *entry) silentSince() time.Duration {
	since := min(e.heardAt+e.promise, e.doubtedSince, e.unvouchedSince)
	if e.watched {
		since = min(since, max(e.heardAt, e.pulsedAt, e.watchedAt))
	}
	return max(since, e.excusedUntil)
}
