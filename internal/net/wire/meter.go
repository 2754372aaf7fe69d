package wire

import (
	"sync/atomic"

	"github.com/presencenode/presence-node/internal/tally"
)

// A Meter counts one node's traffic, and what it discards. Its zero value is ready,
// and it is safe for concurrent use.
type Meter struct {
	In, Out Traffic
	Drops   tally.Counts
}

// Drop counts one thing that was discarded.
func (m *Meter) Drop(reason string) { m.Drops.Add(reason, 1) }

// Traffic is the envelopes and link frames that have gone one way.
type Traffic struct{ Messages, Bytes atomic.Uint64 }

// Count adds one message.
func (t *Traffic) Count(size int) {
	t.Messages.Add(1)
	t.Bytes.Add(uint64(size))
}
