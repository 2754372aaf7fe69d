package ephemeral

import (
	"log/slog"
	"math/bits"
	"sync"
)

// failureLog logs the 1st, 2nd, 4th, 8th… failed send of a run, and its end, so
// that a cursor at 60 Hz on a dead network does not flood the log.
type failureLog struct {
	log *slog.Logger

	mu  sync.Mutex
	run uint
}

func (f *failureLog) record(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err != nil:
		if f.run++; bits.OnesCount(f.run) == 1 {
			f.log.Warn("send failed", "failures", f.run, "err", err.Error())
		}
	case f.run > 0:
		f.log.Info("sending works again", "failures", f.run)
		f.run = 0
	}
}

// failing reports whether the last send failed.
func (f *failureLog) failing() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.run > 0
}
