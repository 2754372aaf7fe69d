// Package tally counts events by name, for drop counters.
package tally

import (
	"maps"
	"sync"
)

// Counts is safe for concurrent use, and its zero value is ready. Names must
// come from a fixed set, never from a peer.
type Counts struct {
	mu     sync.Mutex
	counts map[string]uint64
}

// Add counts n more events under name.
func (c *Counts) Add(name string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]uint64{}
	}
	c.counts[name] += uint64(n)
}

// Snapshot returns a copy of the counts, never nil.
func (c *Counts) Snapshot() map[string]uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := make(map[string]uint64, len(c.counts))
	maps.Copy(counts, c.counts)
	return counts
}
