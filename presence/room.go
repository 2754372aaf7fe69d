package presence

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/session"
	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/tally"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/unwrap"
)

// A Room is one client's presence in one dataset, and its view of everyone's.
// Its methods are safe for concurrent use. Once it is closed, those that write
// fail with [ephemeral.ErrClosed].
type Room struct {
	scope  *ephemeral.Scope
	id     ephemeral.Sender
	seat   *admission.Seat // nil unless the room has an owner
	codec  codec
	log    *slog.Logger
	drops  tally.Counts
	net    overlay.Transport
	inbox  *inbox
	tasks  *tasks.Group
	synced chan struct{}
	done   chan struct{}

	// start has a reading of the monotonic clock, and wallStart has none.
	start, wallStart time.Time

	points  atomic.Bool // whether a cursor may be shared
	writing sync.Mutex  // held from reading the state to replacing it

	// detach undoes attach, which sets it before the room can be closed.
	detach         []func()
	endConcealment func() // nil unless the scope is concealed

	// mu is never held while the transport, the scope or the logger is called.
	mu       tasks.Guard
	machine  *machine
	view     *view
	claims   map[string][]*Claim // of each key, the first is the one that holds or waits
	pointers map[pointer]bool
	timer    *time.Timer
	timerAt  time.Duration
	closed   bool
	farewell chan struct{} // closed once every goodbye so far has left the machine
}

// Join makes the client present in the scope's dataset, and returns without
// waiting for peers. A client has one room in a dataset at a time; a second is
// [ephemeral.ErrBusy]. Closing the scope closes the room.
func Join(scope *ephemeral.Scope, config Config) (*Room, error) {
	return open(scope, config, overlayOf(scope), true)
}

// Observe returns a room that shows who is in the scope's dataset without being
// present there, as for a sidebar of spaces. It discloses no more than an
// [Invisible] client does. [Room.Enter] makes it present.
func Observe(scope *ephemeral.Scope, config Config) (*Room, error) {
	return open(scope, config, overlayOf(scope), false)
}

// overlayOf returns nil unless the scope's transport, or one that it wraps, has
// direct neighbors.
func overlayOf(scope *ephemeral.Scope) overlay.Transport {
	if scope == nil {
		return nil
	}
	return unwrap.To[overlay.Transport](scope.Transport())
}

func open(scope *ephemeral.Scope, config Config, net overlay.Transport, entered bool) (*Room, error) {
	if scope == nil {
		return nil, fmt.Errorf("%w: the scope is nil", ephemeral.ErrNoDataset)
	}
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := ephemeral.Plan(ephemeral.Requirements{Fanout: true}, scope.Capabilities()).Err(); err != nil {
		return nil, err
	}
	if need, limit := config.Limits.StateBytes+liveness.FrameOverhead, scope.Limits().PayloadBytes; need > limit {
		return nil, fmt.Errorf("%w: the largest presence state needs a payload of %d bytes, limit %d", ephemeral.ErrTooLarge, need, limit)
	}
	start := time.Now()
	r := &Room{
		scope: scope, id: scope.Self(), codec: codec{scope.URI(), config.Limits},
		log: config.Logger.With("dataset", scope.URI()), start: start, wallStart: start.Round(0),
		tasks: tasks.NewGroup(), synced: make(chan struct{}), done: make(chan struct{}),
		view: newView(), claims: map[string][]*Claim{}, pointers: map[pointer]bool{},
	}
	r.inbox, r.farewell = newInbox(config.Limits, r.drop), make(chan struct{})
	close(r.farewell)
	state, err := r.check(config.state(scope.URI()))
	if err != nil {
		return nil, err
	}
	if r.net = net; net == nil {
		r.net = newFanout(scope, r.drop)
	}
	var remaining func(*admission.Seat) time.Duration
	if seating, ok := net.(overlay.Seating); ok && seating.Seat() != nil {
		r.seat, remaining = seating.Seat(), seating.Remaining
	} else if member, owned := scope.Member(); owned {
		r.seat = &admission.Seat{Member: member}
	}
	r.machine = session.New(session.Config[State, Peer]{
		Self: r.id, Seat: r.seat, Remaining: remaining, Codec: sessionCodec{r.codec}, State: state, Entered: entered, Status: scope.Status().State,
		Timings: liveness.Timings(config.Timings), Clients: config.Limits.Clients,
		Neighbors: net != nil, Plain: config.BroadcastHeartbeats,
		Seed: r.net.Seed(), Notary: r.net, Dropped: r.dropLater,
	})
	if err := r.attach(); err != nil {
		return nil, err
	}
	if net == nil && !config.BroadcastHeartbeats {
		r.log.Info("broadcasting every heartbeat, because the transport has no direct neighbors and unwraps to none that has",
			"transport", fmt.Sprintf("%T", scope.Transport()))
	}
	return r, nil
}

// attach ties the room to its transport and its scope, and takes the first turn.
func (r *Room) attach() error {
	stop, err := r.net.Listen(r.inbox)
	if err != nil {
		return err
	}
	r.inbox.SeatsEnded() // in case one did before there was a listener
	attached := make(chan struct{})
	defer close(attached)
	cancel, err := r.scope.BeforeClose(func() {
		<-attached
		r.Close()
	})
	if err != nil {
		stop()
		return err
	}
	r.detach = []func(){stop, cancel}
	r.mu.Lock()
	r.timer, r.timerAt = time.AfterFunc(timing.Never, r.inbox.wake.Raise), timing.Never
	r.advance(r.now())
	r.mu.UnlockAndWait()
	r.tasks.Go(r.run)
	r.tasks.Go(r.followStatus)
	return nil
}

// Enter makes an observing client present, with the state that it has. It does
// nothing if the client is present already.
func (r *Room) Enter() error {
	return r.write(func(time.Duration) error {
		r.machine.Enter()
		return nil
	})
}

// Leave says goodbye and goes on observing. It clears the client's activities
// and releases its claims, and returns once the goodbye has left the machine, or
// after a second. An invisible client says none, but waits for the one that it
// said on turning invisible.
func (r *Room) Leave() {
	r.writing.Lock()
	r.mu.Lock()
	farewell := r.leave()
	r.mu.UnlockAndWait()
	r.writing.Unlock()
	<-farewell
}

// Close leaves as [Room.Leave] does, and ends the room and its watchers. The
// scope stays open. Later calls wait for the first.
func (r *Room) Close() {
	r.mu.Lock()
	again, farewell := r.closed, r.leave()
	r.closed = true
	pointers := slices.Collect(maps.Keys(r.pointers))
	r.mu.UnlockAndWait()
	if again {
		<-r.done
		return
	}
	for _, p := range pointers {
		p.Close()
	}
	<-farewell
	r.tasks.Stop()
	r.timer.Stop()
	for _, detach := range r.detach {
		detach()
	}
	r.mu.Lock()
	r.mu.Later(r.reveal)
	for client := range r.view.peers {
		r.mu.Later(func() { r.scope.SetOnline(client, 0) })
	}
	r.mu.UnlockAndWait()
	close(r.done)
}

// leave needs r.mu, and returns what must be waited for without it.
func (r *Room) leave() (farewell <-chan struct{}) {
	if !r.closed {
		now := r.resume()
		r.releaseAll()
		r.machine.Leave()
		r.advance(now)
	}
	return r.farewell
}

// Synced returns a channel that is closed once the roster is first complete: a
// neighbor has passed on its view, or the members have had time to answer. That
// never happens while the scope has no neighbor.
func (r *Room) Synced() <-chan struct{} { return r.synced }

// Done returns a channel that is closed when the room is.
func (r *Room) Done() <-chan struct{} { return r.done }

// Drops counts what the room has discarded since it opened, by reason.
func (r *Room) Drops() map[string]uint64 { return r.drops.Snapshot() }

func (r *Room) drop(reason string, cause error) {
	r.drops.Add(reason, 1)
	r.log.Debug("dropped a presence message", "reason", reason, "err", cause)
}
