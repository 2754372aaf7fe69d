package presence

import (
	"maps"
	"slices"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
)

// JoinOver is Join through a transport that a test has wrapped.
func JoinOver(scope *ephemeral.Scope, config Config, net overlay.Transport) (*Room, error) {
	return open(scope, config, net, true)
}

// Peers is the roster unsorted and uncopied, which large rooms can afford.
func (r *Room) Peers() []*Peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.view.peers))
}

// Hear applies a broadcast on the caller's goroutine.
func (r *Room) Hear(record overlay.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	r.machine.Heard(now, record, "")
	r.advance(now)
}
