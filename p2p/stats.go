package p2p

import (
	"sync/atomic"

	"github.com/presencenode/presence-node/internal/tally"
)

// Stats is a snapshot of a node's counters.
type Stats struct {
	// Links is the number of neighbors, summed over open datasets.
	Links int
	// MessagesIn, MessagesOut, BytesIn and BytesOut count envelopes and link
	// frames since the start, forwarded and duplicate ones included, without
	// the overhead of the transport.
	MessagesIn, MessagesOut, BytesIn, BytesOut uint64
	// Drops counts what was discarded, by reason.
	Drops map[string]uint64
}

// Stats returns the node's counters.
func (n *Node) Stats() Stats {
	c := &n.counters
	stats := Stats{
		MessagesIn: c.in.messages.Load(), MessagesOut: c.out.messages.Load(),
		BytesIn: c.in.bytes.Load(), BytesOut: c.out.bytes.Load(),
		Drops: c.drops.Snapshot(),
	}
	for reason, count := range n.mux.Drops() {
		stats.Drops[reason] += count
	}
	for _, r := range n.openRooms() {
		stats.Links += len(r.currentLinks())
	}
	return stats
}

type counters struct {
	in, out traffic
	drops   tally.Counts
}

type traffic struct{ messages, bytes atomic.Uint64 }

func (t *traffic) count(size int) {
	t.messages.Add(1)
	t.bytes.Add(uint64(size))
}

func (n *Node) drop(reason string) { n.counters.drops.Add(reason, 1) }
