package presence

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/tally"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A Room is one client's presence in one dataset, and its view of everyone's.
// Its methods are safe for concurrent use. Once it is closed, those that write
// fail with [ephemeral.ErrClosed].
type Room struct {
	scope  *ephemeral.Scope
	id     ephemeral.Sender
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

	writing sync.Mutex // held from reading the state to replacing it

	mu      sync.Mutex
	machine *liveness.Machine[Peer]
	view    *view
	self    self
	claims  *claims
	status  ephemeral.Connectivity
	timer   *time.Timer
	timerAt time.Duration
	closed  bool
	detach  []func()

	farewell chan struct{} // closed once every goodbye so far has left the machine
	reveal   func()        // nil unless the scope is concealed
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

// overlayOf returns nil unless the scope's backend has direct neighbors.
func overlayOf(scope *ephemeral.Scope) overlay.Transport {
	if scope == nil {
		return nil
	}
	net, _ := scope.Transport().(overlay.Transport)
	return net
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
		view: newView(), claims: newClaims(scope.Self().Client, config.Timings), status: scope.Status().State,
		self: self{entered: entered, expiry: map[activityKey]time.Duration{}, awayAt: liveness.Never},
	}
	r.inbox, r.farewell = newInbox(config.Limits, r.drop), make(chan struct{})
	close(r.farewell)
	if err := r.adopt(config.state(scope.URI())); err != nil {
		return nil, err
	}
	if r.net = net; net == nil {
		r.net = newFanout(scope, r.drop)
	}
	r.machine = liveness.New(liveness.Config[Peer]{
		Self: r.id.Client, Timings: liveness.Timings(config.Timings), Clients: config.Limits.Clients,
		Neighbors: net != nil, Plain: config.BroadcastHeartbeats,
		Seed: r.net.Seed(), Notary: r.net, Decode: r.codec.decode, Dropped: r.drop,
	})
	if err := r.attach(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Room) attach() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	stop, err := r.net.Listen(r.inbox)
	if err != nil {
		return err
	}
	cancel, err := r.scope.BeforeClose(r.Close)
	if err != nil {
		stop()
		r.closed = true
		return err
	}
	r.detach = []func(){stop, cancel}
	r.timer, r.timerAt = time.AfterFunc(liveness.Never, r.inbox.wake.Raise), liveness.Never
	r.step(r.now(), true)
	r.tasks.Go(r.run)
	r.tasks.Go(r.followStatus)
	return nil
}

// Enter makes an observing client present, with the state that it has. It does
// nothing if the client is present already.
func (r *Room) Enter() error {
	return r.write(func(time.Duration) error {
		r.self.entered = true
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
	r.mu.Unlock()
	r.writing.Unlock()
	<-farewell
}

// Close leaves as [Room.Leave] does, and ends the room and its watchers. The
// scope stays open. Later calls wait for the first.
func (r *Room) Close() {
	r.mu.Lock()
	again, farewell := r.closed, r.leave()
	r.closed = true
	r.mu.Unlock()
	if again {
		<-r.done
		return
	}
	<-farewell
	r.tasks.Stop()
	r.timer.Stop()
	for _, detach := range r.detach {
		detach()
	}
	r.mu.Lock()
	r.conceal(false)
	r.mu.Unlock()
	close(r.done)
}

// leave needs r.mu, and returns what must be waited for without it.
func (r *Room) leave() (farewell <-chan struct{}) {
	if !r.closed {
		now := r.resume()
		r.claims.releaseAll()
		r.self.entered, r.self.state.Activities = false, nil
		clear(r.self.expiry)
		r.step(now, true)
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
