package ephemeral

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/presencenode/presence-node/internal/tally"
)

// A Port is one client's access to datasets.
type Port interface {
	// Open joins a dataset without waiting for peers; ctx bounds only the call.
	// Opening an open dataset gives another Scope on the same membership, which
	// lasts until all are closed. Doing so with another secret, owner or seat is
	// [ErrInvalid].
	Open(ctx context.Context, d Dataset) (*Scope, error)
}

// A Mux is the [Port] of a [Backend]. It shares one transport among the scopes
// of a dataset and one dataset among its channels.
type Mux struct {
	backend Backend
	limits  Limits
	log     *slog.Logger
	drops   tally.Counts
	// transfers numbers the payloads that arrive by calls.
	transfers atomic.Uint64

	mu       sync.Mutex
	closed   bool
	datasets map[string]*sharedScope
	scopes   map[*Scope]struct{}
}

// NewMux returns the port of b. It fails only if b is incomplete or its limits
// are negative.
func NewMux(b Backend) (*Mux, error) {
	if b.Attach == nil {
		return nil, fmt.Errorf("%w backend: Attach is nil", ErrInvalid)
	}
	limits, err := b.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	log := b.Logger
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &Mux{
		backend: b, limits: limits, log: log,
		datasets: map[string]*sharedScope{}, scopes: map[*Scope]struct{}{},
	}, nil
}

// Self returns this client and its agent.
func (m *Mux) Self() Sender { return m.backend.Self }

// Capabilities returns what the backend declared.
func (m *Mux) Capabilities() Capabilities { return m.backend.Capabilities }

// Limits returns the limits in force, with defaults filled in.
func (m *Mux) Limits() Limits { return m.limits }

// Drops counts the payloads that were discarded since the start, by reason.
func (m *Mux) Drops() map[string]uint64 { return m.drops.Snapshot() }

// Open implements [Port].
func (m *Mux) Open(ctx context.Context, d Dataset) (*Scope, error) {
	d, err := m.limits.checkDataset(d)
	if err != nil {
		return nil, err
	}
	if d.Owner != "" && !m.backend.OwnedRooms {
		return nil, fmt.Errorf("%w: %s has an owner, and this backend has no owned rooms", ErrUnsupported, d.URI)
	}
	for {
		scope, settled, err := m.tryOpen(d)
		switch {
		case err != nil || scope != nil:
			return scope, err
		case settled == nil:
			return m.attach(ctx, d)
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryOpen returns a scope if d is open, a channel to wait on if it is being
// attached or closed, and neither if it has reserved d for the caller to attach.
func (m *Mux) tryOpen(d Dataset) (*Scope, <-chan struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	shared := m.datasets[d.URI]
	switch {
	case m.closed:
		return nil, nil, fmt.Errorf("port is %w", ErrClosed)
	case shared == nil && len(m.datasets) >= m.limits.Datasets:
		return nil, nil, fmt.Errorf("%w: that would be %d open datasets, limit %d", ErrBusy, len(m.datasets)+1, m.limits.Datasets)
	case shared == nil:
		m.datasets[d.URI] = newSharedScope(m, d)
		return nil, nil, nil
	case shared.opens == 0:
		return nil, shared.settled, nil
	case shared.dataset.Owner != d.Owner:
		return nil, nil, fmt.Errorf("%w owner: another room with the URI %s is already open; leave that one first", ErrInvalid, d.URI)
	case !shared.dataset.SameRoom(d):
		return nil, nil, fmt.Errorf("%w secret: another room with the URI %s is already open; leave that one first", ErrInvalid, d.URI)
	case len(d.Seat) > 0 && !bytes.Equal(shared.dataset.Seat, d.Seat):
		return nil, nil, fmt.Errorf("%w seat: %s is already open on another; close it first", ErrInvalid, d.URI)
	}
	return m.newScope(shared), nil, nil
}

func (m *Mux) attach(ctx context.Context, d Dataset) (*Scope, error) {
	m.mu.Lock()
	shared := m.datasets[d.URI]
	m.mu.Unlock()

	transport, err := m.backend.Attach(ctx, d, &Inbox{shared})
	if err != nil {
		m.forget(shared)
		return nil, err
	}
	caller := callerOf(transport)
	if caller != nil {
		caller.Serve(shared.serve)
	}
	m.mu.Lock()
	shared.transport, shared.caller = transport, caller
	close(shared.settled)
	shared.settled = make(chan struct{})
	scope, closed := m.newScope(shared), m.closed
	m.mu.Unlock()
	if closed {
		return nil, errors.Join(fmt.Errorf("port is %w", ErrClosed), scope.Close())
	}
	return scope, nil
}

// newScope needs m.mu.
func (m *Mux) newScope(shared *sharedScope) *Scope {
	scope := &Scope{shared: shared, done: make(chan struct{}), channels: map[channelID]*Channel{}}
	shared.opens++
	m.scopes[scope] = struct{}{}
	return scope
}

// release gives up one scope's share, and leaves the dataset with the last.
func (m *Mux) release(scope *Scope) error {
	shared := scope.shared
	m.mu.Lock()
	delete(m.scopes, scope)
	shared.opens--
	last := shared.opens == 0
	m.mu.Unlock()
	if !last {
		return nil
	}
	defer m.forget(shared)
	return shared.close()
}

func (m *Mux) forget(shared *sharedScope) {
	m.mu.Lock()
	defer m.mu.Unlock()
	shared.cancel()
	delete(m.datasets, shared.dataset.URI)
	close(shared.settled)
}

// Close closes every scope, as [Scope.Close] does, and refuses new ones. It can
// be called twice.
func (m *Mux) Close() error {
	m.mu.Lock()
	m.closed = true
	scopes := slices.Collect(maps.Keys(m.scopes))
	m.mu.Unlock()

	errs := make([]error, len(scopes))
	var wg sync.WaitGroup
	for i, scope := range scopes {
		wg.Go(func() { errs[i] = scope.Close() })
	}
	wg.Wait()
	m.awaitDetached()
	return errors.Join(errs...)
}

// awaitDetached waits for datasets that other goroutines are attaching or closing.
func (m *Mux) awaitDetached() {
	for {
		var settled <-chan struct{}
		m.mu.Lock()
		for _, shared := range m.datasets {
			settled = shared.settled
		}
		m.mu.Unlock()
		if settled == nil {
			return
		}
		<-settled
	}
}
