package p2p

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
	m := &n.conns.Meter
	stats := Stats{
		MessagesIn: m.In.Messages.Load(), MessagesOut: m.Out.Messages.Load(),
		BytesIn: m.In.Bytes.Load(), BytesOut: m.Out.Bytes.Load(),
		Drops: m.Drops.Snapshot(),
	}
	for reason, count := range n.mux.Drops() {
		stats.Drops[reason] += count
	}
	for _, r := range n.openRooms() {
		stats.Links += r.countLinks()
	}
	return stats
}
