package ephemeral

import (
	"context"
	"iter"
	"sync"
)

// Connectivity tells an empty room from a dead network.
type Connectivity string

// The states of a scope.
const (
	// Connecting means that the first attempts to reach a peer are under way.
	Connecting Connectivity = "connecting"
	// Connected means that there is at least one neighbor.
	Connected Connectivity = "connected"
	// Alone means that nobody else is known to be in the dataset.
	Alone Connectivity = "alone"
	// Disconnected means that peers were lost, or addresses were given, and
	// none of them can be reached.
	Disconnected Connectivity = "disconnected"
)

// Status is how a scope is connected.
type Status struct {
	State Connectivity `json:"status"`
	// Neighbors counts the members that this client is directly linked to.
	Neighbors int `json:"neighbors"`
	// Reason says, for people, why the state is [Disconnected].
	Reason string `json:"reason,omitempty"`
	// Removed is true once this client's seat in an owned room has been removed or
	// has expired. The scope then stays [Disconnected], and dials nobody.
	Removed bool `json:"removed,omitempty"`
}

// statusCell holds the latest Status and wakes whoever waits for the next.
type statusCell struct {
	mu      sync.Mutex
	status  Status
	changed chan struct{}
}

func newStatusCell() *statusCell {
	return &statusCell{status: Status{State: Connecting}, changed: make(chan struct{})}
}

func (c *statusCell) get() (Status, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status, c.changed
}

func (c *statusCell) set(s Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s != c.status {
		close(c.changed)
		c.status, c.changed = s, make(chan struct{})
	}
}

// Status returns how the scope is connected now.
func (s *Scope) Status() Status {
	status, _ := s.shared.status.get()
	return status
}

// WatchStatus yields the status now and after each change, until ctx ends or
// the scope closes. A slow reader skips to the latest.
func (s *Scope) WatchStatus(ctx context.Context) iter.Seq[Status] {
	return func(yield func(Status) bool) {
		for {
			status, changed := s.shared.status.get()
			if !yield(status) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			case <-s.done:
				return
			}
		}
	}
}
