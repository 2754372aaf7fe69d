package ephemeral

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/presencenode/presence-node/internal/calls"
)

// closeGrace bounds how long leaving a dataset waits for queued payloads.
const closeGrace = time.Second

// sharedScope is one client's membership of a dataset, behind all its Scopes.
type sharedScope struct {
	mux       *Mux
	dataset   Dataset
	status    *statusCell
	ctx       context.Context // ends when the dataset is left
	cancel    context.CancelFunc
	outbox    *outbox
	retention *retention
	// The memory for large payloads on their way, and for small requests that are handled.
	sending, receiving, handling *pool
	// These are nil unless the room has an owner; see [Inbox.SetMember].
	member  *Member
	permits func(tag string) error

	// Guarded by mux.mu. opens is zero while the dataset is being attached or
	// closed, and settled is closed when that is over.
	transport Transport
	caller    calls.Transport // nil unless transport carries calls
	opens     int
	settled   chan struct{}

	mu       sync.RWMutex
	channels map[string]*sharedChannel
	// concealed counts the calls of Conceal that are in force.
	concealed int
}

func newSharedScope(m *Mux, d Dataset) *sharedScope {
	s := &sharedScope{
		mux: m, dataset: d, status: newStatusCell(),
		sending:   newPool("large payloads being sent", largestAtOnce*m.limits.DirectBytes),
		receiving: newPool("large payloads being received", largestAtOnce*m.limits.DirectBytes),
		handling:  newPool("requests being handled", m.limits.QueueBytes),
		settled:   make(chan struct{}), channels: map[string]*sharedChannel{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.outbox, s.retention = newOutbox(s), newRetention(s)
	return s
}

func (s *sharedScope) channel(tag string) *sharedChannel {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.channels[tag]
}

func (s *sharedScope) answers(tag string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ch := s.channels[tag]
	return ch != nil && (s.concealed == 0 || ch.opens > ch.hiddenOpens)
}

func (s *sharedScope) isConcealed() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.concealed > 0
}

func (s *sharedScope) openChannel(tag string, opts ChannelOptions) (*sharedChannel, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ch := s.channels[tag]
	if ch == nil {
		if limit := s.mux.limits.Channels; len(s.channels) >= limit {
			return nil, fmt.Errorf("%w: that would be %d open channels, limit %d", ErrBusy, limit+1, limit)
		}
		ch = newSharedChannel(s, tag, opts)
		s.channels[tag] = ch
	}
	if err := ch.checkOptions(opts); err != nil {
		return nil, err
	}
	ch.opens++
	if opts.Hidden {
		ch.hiddenOpens++
	}
	return ch, nil
}

func (s *sharedScope) releaseChannel(ch *sharedChannel, hidden bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if hidden {
		ch.hiddenOpens--
	}
	if ch.opens--; ch.opens == 0 {
		delete(s.channels, ch.tag)
	}
}

func (s *sharedScope) close() error {
	ctx, cancel := context.WithTimeout(s.ctx, closeGrace)
	defer cancel()
	s.retention.close()
	// Whatever misses the grace is reported on its own receipt.
	s.outbox.drain(ctx)
	_ = s.transport.Flush(ctx)
	s.cancel()
	s.outbox.senders.Wait()
	return s.transport.Close()
}

// A Scope is an open dataset. Its methods are safe for concurrent use.
type Scope struct {
	shared *sharedScope
	done   chan struct{}

	mu       sync.Mutex
	closing  bool
	onClose  []*func()
	channels map[channelID]*Channel // nil once closed
}

// URI returns the dataset's URI in canonical form.
func (s *Scope) URI() string { return s.shared.dataset.URI }

// Private reports whether it takes a secret to enter the dataset.
func (s *Scope) Private() bool { return len(s.shared.dataset.Secret) > 0 }

// Self returns this client and its agent.
func (s *Scope) Self() Sender { return s.shared.mux.Self() }

// Member returns this client's seat, or false if the room has no owner.
func (s *Scope) Member() (Member, bool) {
	if s.shared.member == nil {
		return Member{}, false
	}
	return *s.shared.member, true
}

// Capabilities returns what the backend can do, for [Plan].
func (s *Scope) Capabilities() Capabilities { return s.shared.mux.Capabilities() }

// Limits returns the limits in force, with defaults filled in.
func (s *Scope) Limits() Limits { return s.shared.mux.limits }

// Transport returns the backend's transport, which all scopes of one dataset
// on one port share, so that a protocol can look for extensions of it. Sending
// or closing through it bypasses the scope.
func (s *Scope) Transport() Transport { return s.shared.transport }

// Done returns a channel that is closed when the scope is.
func (s *Scope) Done() <-chan struct{} { return s.done }

// Channel returns the channel of tag, opening it if need be. The same tag gives
// the same channel, or with Hidden a second one; asking for it with other options
// is [ErrInvalid]. Tags that start with "$" belong to this module's own protocols.
func (s *Scope) Channel(tag string, opts ChannelOptions) (*Channel, error) {
	if err := s.shared.mux.limits.checkTag(tag); err != nil {
		return nil, err
	}
	if opts.MinInterval < 0 {
		return nil, fmt.Errorf("%w minimum interval %v: it is negative", ErrInvalid, opts.MinInterval)
	}
	opts.Coalesce = opts.Coalesce || opts.MinInterval > 0

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channels == nil {
		return nil, fmt.Errorf("dataset %s is %w", s.URI(), ErrClosed)
	}
	id := channelID{tag, opts.Hidden}
	if ch := s.channels[id]; ch != nil {
		if err := ch.shared.checkOptions(opts); err != nil {
			return nil, err
		}
		return ch, nil
	}
	shared, err := s.shared.openChannel(tag, opts)
	if err != nil {
		return nil, err
	}
	ch := &Channel{scope: s, shared: shared, id: id, done: make(chan struct{})}
	s.channels[id] = ch
	return ch, nil
}

// Conceal marks the client as invisible in the dataset, for the channels that are
// Hidden, until reveal is called. Package presence does so by itself while the
// client is invisible or only observing.
func (s *Scope) Conceal() (reveal func()) {
	count := func(change int) {
		s.shared.mu.Lock()
		s.shared.concealed += change
		s.shared.mu.Unlock()
		s.shared.retention.followScope()
	}
	count(+1)
	return sync.OnceFunc(func() { count(-1) })
}

// BeforeClose has [Scope.Close] call f while the scope can still send, which is
// how a protocol says goodbye. Calling cancel withdraws f. It fails with
// [ErrClosed] if Close has been called.
func (s *Scope) BeforeClose(f func()) (cancel func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return nil, fmt.Errorf("dataset %s is %w", s.URI(), ErrClosed)
	}
	s.onClose = append(s.onClose, &f)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.onClose = slices.DeleteFunc(s.onClose, func(g *func()) bool { return g == &f })
	}, nil
}

// Close closes the scope's channels. Closing the last scope of a dataset leaves
// it, after up to a second for queued payloads to go out. Later calls do nothing.
func (s *Scope) Close() error {
	s.mu.Lock()
	again, hooks := s.closing, s.onClose
	s.closing, s.onClose = true, nil
	s.mu.Unlock()
	if again {
		return nil
	}
	// Presence ends in a hook, and its concealment with it, before the channels do.
	reveal := func() {}
	if len(hooks) > 0 {
		reveal = s.Conceal()
	}
	for _, hook := range slices.Backward(hooks) {
		(*hook)()
	}

	s.mu.Lock()
	channels := slices.Collect(maps.Values(s.channels))
	s.channels = nil
	s.mu.Unlock()
	for _, ch := range channels {
		ch.Close()
	}
	reveal()
	close(s.done)
	return s.shared.mux.release(s)
}
