package localapi

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/semaphore"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	maxWindows = 256
	// maxUnread is how many notifications wait for a window. The rest stay at
	// their sources, which merge or count them.
	maxUnread = 64
)

var errTooManyWindows = fmt.Errorf("%w: that would be %d windows, limit %d; close one that is open on this node", ephemeral.ErrBusy, maxWindows+1, maxWindows)

// A Window is one user of the node: a connection, or code in this process.
type Window struct {
	server *Server
	ctx    context.Context // ends when the window closes
	cancel context.CancelFunc
	done   chan struct{} // closed once it has released all that it held
	feeds  sync.WaitGroup
	opened uint64
	// inProcess is true for a window from [Server.Attach], which has no connection to lose.
	inProcess bool
	// siblings is the window's port on Server.siblings.
	siblings        *ephemeral.Mux
	settingsChanged tasks.Signal
	warnings        chan Warning

	// out has room for all that may wait in it, so sending to it never blocks.
	out    chan any // a Notification or a response
	unread slots
	// unreadBytes counts the large payloads in out, and requesting those of the window's requests.
	unreadBytes, requesting *semaphore.Weighted
	calls                   sync.Map // the context.CancelCauseFunc of each callId

	// mu is held while a request starts and while a notification is queued. So
	// a feed's notifications follow the answer that began it, and none follows
	// the answer that ended it. It is taken before Server.mu.
	mu       lock
	datasets map[string]*dataset
	warned   *simplelru.LRU[string, struct{}]

	// Guarded by Server.mu.
	pinned, focused bool
	focusRank       uint64
	reportsInput    bool
}

// Attach opens a window for code in this process, which must close it.
func (s *Server) Attach() (*Window, error) { return s.attach(0) }

// attach opens a window that can queue that many responses. Only a connection has any.
func (s *Server) attach(responses int) (*Window, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, fmt.Errorf("the node is %w", ephemeral.ErrClosed)
	}
	if len(s.windows) >= maxWindows {
		return nil, errTooManyWindows
	}
	siblings, err := s.siblings.NewPort(s.sibling.WithDevice(nil))
	if err != nil {
		return nil, err
	}
	w := &Window{
		server: s, done: make(chan struct{}), siblings: siblings, settingsChanged: tasks.NewSignal(),
		out: make(chan any, maxUnread+responses), unread: make(slots, maxUnread),
		mu: make(lock, 1), datasets: map[string]*dataset{}, focused: true, focusRank: s.tick(),
		opened: s.tick(), inProcess: responses == 0,
	}
	w.unreadBytes, w.requesting = semaphore.NewWeighted(s.largeBytes()), semaphore.NewWeighted(s.largeBytes())
	w.warnings = make(chan Warning, maxWarnings)
	w.warned, _ = simplelru.NewLRU[string, struct{}](maxWarnings, nil) // the size is positive
	w.ctx, w.cancel = context.WithCancel(context.Background())
	context.AfterFunc(w.ctx, w.release)
	s.windows = append(s.windows, w)
	w.feeds.Go(w.feedSettings)
	w.feeds.Go(w.feedWarnings)
	return w, nil
}

// Call runs a method of the API. params is anything that encodes as its JSON
// parameters, and result, unless nil, a pointer to what the answer is decoded
// into. Errors wrap those of package ephemeral.
func (w *Window) Call(ctx context.Context, method string, params, result any) error {
	encoded, err := encode(params)
	if err != nil {
		return invalidf("params: %w", err)
	}
	w.mu.Lock()
	answer, err := w.start(request{method: method, params: encoded})
	w.mu.Unlock()
	if wait, ok := answer.(pending); ok {
		answer, err = wait(ctx)
	}
	if err != nil || result == nil || answer == nil {
		return err
	}
	if encoded, err = encode(answer); err != nil {
		return err
	}
	// Decoding over an earlier result would keep what this one leaves out.
	reflect.ValueOf(result).Elem().SetZero()
	return decode("result", encoded, result)
}

// Notifications yields every notification but ready to the one reader of an
// attached window, until ctx ends or the window closes.
func (w *Window) Notifications(ctx context.Context) iter.Seq[Notification] {
	return func(yield func(Notification) bool) {
		for {
			select {
			case n := <-w.out:
				w.noteRead(n.(Notification))
				if !yield(n.(Notification)) {
					return
				}
			case <-ctx.Done():
				return
			case <-w.ctx.Done():
				return
			}
		}
	}
}

// Close releases all that the window holds, and returns once any bye has left.
// It can be called twice.
func (w *Window) Close() {
	w.cancel()
	<-w.done
}

func (w *Window) release() {
	defer close(w.done)
	s := w.server
	w.mu.Lock()
	s.mu.Lock()
	var teardowns []pending
	for _, d := range w.datasets {
		teardowns = append(teardowns, d.release())
	}
	delete(s.watchers, w)
	w.reportsInput = false
	s.reviewAutoAway()
	s.mu.Unlock()
	w.mu.Unlock()

	for _, wait := range teardowns {
		_, _ = wait(context.Background()) // a teardown has no result
	}
	w.feeds.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.windows = slices.DeleteFunc(s.windows, func(other *Window) bool { return other == w })
}

func (w *Window) update(p struct{ Focused, Pinned *bool }) (any, error) {
	s := w.server
	s.mu.Lock()
	defer s.mu.Unlock()
	gained := p.Focused != nil && *p.Focused
	if gained {
		w.focusRank = s.tick()
	}
	w.focused, w.pinned = *cmp.Or(p.Focused, &w.focused), *cmp.Or(p.Pinned, &w.pinned)
	for _, d := range w.datasets {
		if d.joins > 0 {
			d.space.publish()
			if gained {
				_ = d.space.room.ReportFocused() // it fails only if the node has closed
			}
		}
	}
	return nil, nil
}

// leads reports whether w's focus counts rather than other's. It needs Server.mu.
func (w *Window) leads(other *Window) bool {
	if w.pinned != other.pinned {
		return w.pinned
	}
	return w.focusRank > other.focusRank
}

// notify queues a notification, waiting while the window has much unread. Once ctx
// has ended it queues nothing, and reports false.
func (w *Window) notify(ctx context.Context, method string, params any) bool {
	weight := weightOf(params)
	if weight > 0 && w.unreadBytes.Acquire(ctx, weight) != nil {
		return false
	}
	queued := w.notifyOf(ctx, method, func() any { return params })
	if !queued {
		w.unreadBytes.Release(weight)
	}
	return queued
}

// notifyOf is notify with small parameters that are read between two requests.
// If they are nil, there turned out to be nothing to say.
func (w *Window) notifyOf(ctx context.Context, method string, params func() any) bool {
	if !w.unread.take(ctx) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() != nil {
		w.unread.give()
		return false
	}
	if p := params(); p != nil {
		w.out <- Notification{method, p}
	} else {
		w.unread.give()
	}
	return true
}

// notifyIfRead drops a notification that would have to wait.
func (w *Window) notifyIfRead(method string, params any) {
	select {
	case w.unread <- struct{}{}:
		w.out <- Notification{method, params}
	default:
	}
}

func (w *Window) noteRead(n Notification) {
	w.unread.give()
	w.unreadBytes.Release(weightOf(n.Params))
}

// slots is a semaphore.
type slots chan struct{}

func (s slots) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s slots) give() { <-s }

// A lock is a mutex whose holder may wait for a timer, which with a sync.Mutex
// would stop the clock of package synctest.
type lock chan struct{}

func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }
