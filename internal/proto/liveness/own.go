package liveness

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/overlay"
)

// own is this client's state, and what it has told the room.
type own struct {
	state     []byte // nil while unseen
	stateHash uint64

	// latest and stateBeat are its records for passing on, and announcedHash is
	// the hash of the state that they hold.
	latest, stateBeat overlay.Record
	announcedHash     uint64
	beatenAt          time.Duration
	watchers          []key // those that its latest beat names
	// drafted is true while those records are a draft, which is never passed on.
	drafted bool
}

// unseen is a client that has no state and has announced none.
func unseen() own { return own{beatenAt: longAgo} }

func (o *own) visible() bool { return o.state != nil }

// announced reports whether the room has been told of a state since the last bye.
func (o *own) announced() bool { return o.announcedHash != 0 }

// names reports whether the latest beat names n as a watcher.
func (o *own) names(n *neighbor) bool { return slices.Contains(o.watchers, n.key) }
