package presence

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/tasks"
)

// maxUnowned is how many cursors are kept from clients whose presence has not arrived.
const maxUnowned = 256

// noPosition hides a cursor from a client of the first release, which knows of no other way.
var noPosition = []byte("null")

// CursorsConfig shapes [Cursors]. The zero value meets the JavaScript client's.
type CursorsConfig struct {
	// Tag is that of their channel. Empty means "cursors".
	Tag string
	// MinInterval is the least time between moves on the wire. Zero means 33ms.
	MinInterval time.Duration
}

// A Cursor is where another client points. The position is its own word, and is shared by
// all readers.
type Cursor[P any] struct {
	Peer     Peer
	Position P
}

// Cursors are a room's live pointers, whose positions are the JSON form of P. The last
// position always arrives, also at those who come later, and a cursor goes with its owner.
// Their methods are safe for concurrent use.
type Cursors[P any] struct {
	room   *Room
	values *ephemeral.Values
	moves  *ephemeral.Subscription
	tasks  *tasks.Group

	// writing is held from reading own to publishing it.
	writing sync.Mutex
	own     []byte // nil while it is hidden
	shown   bool   // whether it has been published

	mu        sync.Mutex
	positions map[identity.ClientID]P
	changed   chan struct{} // closed by the next change
}

// OpenCursors starts following a room's cursors, until they or the room are closed. Their
// channel stays open with the scope.
func OpenCursors[P any](room *Room, config CursorsConfig) (*Cursors[P], error) {
	options := ephemeral.ChannelOptions{MinInterval: cmp.Or(config.MinInterval, 33*time.Millisecond), Hidden: true}
	channel, err := room.scope.Channel(cmp.Or(config.Tag, "cursors"), options)
	if err != nil {
		return nil, err
	}
	c := &Cursors[P]{
		room: room, values: channel.Retain(), moves: channel.Subscribe(), tasks: tasks.NewGroup(),
		positions: map[identity.ClientID]P{}, changed: make(chan struct{}),
	}
	err = room.write(func(time.Duration) error {
		room.reviewPointers()
		room.pointers[c] = true
		return nil
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	c.moves.Recall()
	c.tasks.Go(c.followMoves)
	c.tasks.Go(c.followRoster)
	return c, nil
}

// Move sets this client's cursor, and does not wait. Call it on every move. The cursor is
// shared only at [DepthPrecise], and never while the client is invisible or only observing,
// or by a viewer.
func (c *Cursors[P]) Move(position P) error {
	payload, err := json.Marshal(position)
	if err != nil {
		return fmt.Errorf("%w position: %w", ephemeral.ErrInvalid, err)
	}
	return c.publish(func() { c.own = payload })
}

// Hide takes this client's cursor away until it next moves.
func (c *Cursors[P]) Hide() {
	_ = c.publish(func() { c.own = nil }) // it fails only once the cursor has gone anyway
}

// review publishes the cursor again, or withdraws it, as the client's state now allows.
func (c *Cursors[P]) review() { _ = c.publish(func() {}) } // Move has reported any failure

func (c *Cursors[P]) publish(change func()) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	change()
	// Only the latest move waits, so there is always room for it.
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	switch {
	case c.own != nil && c.room.points.Load():
		c.shown = true
		return c.values.Set(noWait, "", c.own)
	case c.shown:
		c.shown = false
		defer c.values.Clear("")
		return c.values.Set(noWait, "", noPosition)
	}
	return nil
}

// All returns the cursors of the other clients that are online, in the order of [Compare].
func (c *Cursors[P]) All() []Cursor[P] {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []Cursor[P]
	for _, peer := range c.room.peersAmong(maps.Keys(c.positions)) {
		if peer.Liveness == Online && !peer.Self {
			all = append(all, Cursor[P]{peer, c.positions[peer.Client]})
		}
	}
	return all
}

// Watch yields [Cursors.All] now, and whenever it may have changed, until ctx ends or the
// cursors close. A slow reader skips to the latest.
func (c *Cursors[P]) Watch(ctx context.Context) iter.Seq[[]Cursor[P]] {
	return func(yield func([]Cursor[P]) bool) {
		for {
			c.mu.Lock()
			changed := c.changed
			c.mu.Unlock()
			if !yield(c.All()) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			case <-c.tasks.Context().Done():
				return
			}
		}
	}
}

// Close hides this client's cursor, and stops following the others. It can be called twice.
func (c *Cursors[P]) Close() {
	c.Hide()
	c.values.Close()
	c.moves.Close()
	c.tasks.Stop()
	c.room.mu.Lock()
	defer c.room.mu.Unlock()
	delete(c.room.pointers, c)
}

func (c *Cursors[P]) followMoves(ctx context.Context) {
	for m := range c.moves.Messages(ctx) {
		if m.Key != "" || m.Direct {
			continue
		}
		var position *P
		if json.Unmarshal(m.Payload, &position) != nil {
			position = nil // it is cleared, or the peer has sent something else
		}
		c.put(m.From.Client, position)
	}
}

func (c *Cursors[P]) put(client identity.ClientID, position *P) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.positions, client); position != nil {
		c.positions[client] = *position
	}
	if len(c.positions) > c.room.size()+maxUnowned {
		owned := map[identity.ClientID]P{}
		for _, peer := range c.room.peersAmong(maps.Keys(c.positions)) {
			owned[peer.Client] = c.positions[peer.Client]
		}
		c.positions = owned
	}
	c.noteChange()
}

func (c *Cursors[P]) followRoster(ctx context.Context) {
	for change := range c.room.Watch(ctx) {
		c.mu.Lock()
		points := func(p Peer) bool { _, ok := c.positions[p.Client]; return ok }
		if slices.ContainsFunc(slices.Concat(change.Added, change.Updated, change.Removed), points) {
			c.noteChange()
		}
		for _, peer := range change.Removed {
			delete(c.positions, peer.Client)
		}
		c.mu.Unlock()
		// A client of the first release is given nothing at rest, and one that had dropped this
		// client has dropped its cursor.
		if len(change.Added) > 0 {
			c.review()
		}
	}
}

// noteChange needs c.mu.
func (c *Cursors[P]) noteChange() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// A pointer is [Cursors] of any type, as its room sees it.
type pointer interface {
	review()
	Close()
}

// reviewPointers notes whether the client's seat and focus depth let a cursor out. Its channel
// keeps it in while the client is invisible. It needs r.mu.
func (r *Room) reviewPointers() {
	points := r.seat.MayClaim() && cmp.Or(r.machine.State().FocusDepth, DepthPrecise) == DepthPrecise
	if r.points.Swap(points) != points {
		for p := range r.pointers {
			r.mu.Later(p.review)
		}
	}
}

func (r *Room) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.view.peers)
}

// peersAmong returns those of the clients that are in the roster, in its order.
func (r *Room) peersAmong(clients iter.Seq[identity.ClientID]) (peers []Peer) {
	r.mu.Lock()
	for client := range clients {
		if p := r.view.peers[client]; p != nil {
			peers = append(peers, p.clone())
		}
	}
	r.mu.Unlock()
	slices.SortFunc(peers, Compare)
	return peers
}
