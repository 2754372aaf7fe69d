// Package retained keeps the values that are at rest on channels, as a pure state machine.
// docs/protocol-retained.md is its specification.
//
// A value travels as a broadcast that is marked. Beside those, its author announces all that
// it retains on the tag: when a key comes or goes, when it is asked, and now and then.
// own.go decides when. A reader holds each author's latest announcement, brought up to
// date by the broadcasts since. It asks an author whom it has cause to miss, and lets
// the values of one that does not answer go. That is held.go.
//
// A driver makes any number of calls, then calls [Machine.Advance] and does what that
// returns, and calls it again at [Machine.WakeAt].
package retained

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// The protocol's tags. On both, a payload's key is the tag that it is about.
const (
	AnnounceTag = "$retained"
	AskTag      = "$recall"
)

// What many clients would send at one moment is spread over spreadPerClient for each in the
// room, up to longestSpread.
const (
	spreadPerClient = 5 * time.Millisecond
	longestSpread   = 700 * time.Millisecond
)

// Config describes a [Machine].
type Config struct {
	Self identity.ClientID
	Seed uint64
	// PayloadBytes and KeyBytes are the dataset's limits, and HeldBytes bounds all that is
	// held of other clients.
	PayloadBytes, KeyBytes, HeldBytes int
	// Dropped is told why something was discarded.
	Dropped func(reason string)
}

// A Machine is one client's part in one dataset. A is what its driver wants to be told
// of an author.
type Machine[A any] struct {
	config    Config
	dice      *rand.Rand
	connected bool
	settledAt time.Duration // linkSettles after it became connected
	concealed bool
	revealAt  time.Duration
	// online has the epochs of those in the roster, and missing of those who lately were.
	online  map[identity.ClientID]uint64
	missing *simplelru.LRU[identity.ClientID, uint64]

	own       map[string]*shelf     // by tag
	followed  map[string]*mirror[A] // by tag
	heldBytes int

	wakeAt time.Duration // no later than the first timer
	out    Effects[A]
}

// Effects is what a driver must do. Announcements must leave in order with the other
// broadcasts on the tag that they are about.
type Effects[A any] struct {
	Announcements, Asks []Note
	Changes             []Change[A]
}

// A Note is a payload of the protocol, and the tag that it is about.
type Note struct {
	Tag     string
	Payload []byte
}

// A Change is a value for the readers of a tag, or the end of one.
type Change[A any] struct {
	Tag, Key string
	From     Origin[A]
	Payload  []byte
	Cleared  bool
}

// An Origin is who has broadcast something, and when.
type Origin[A any] struct {
	Client identity.ClientID
	Clock
	Author A
}

// A Clock orders one client's broadcasts, whatever their tags.
type Clock struct{ Epoch, Seq uint64 }

func (c Clock) before(other Clock) bool {
	return c.Epoch < other.Epoch || c.Epoch == other.Epoch && c.Seq < other.Seq
}

// New returns a machine that is not connected.
func New[A any](config Config) *Machine[A] {
	missing, _ := simplelru.NewLRU[identity.ClientID, uint64](missingClients, nil) // the size is positive
	return &Machine[A]{
		missing: missing, revealAt: timing.Never,
		config: config, dice: rand.New(rand.NewPCG(config.Seed, 0)), wakeAt: timing.Never,
		online: map[identity.ClientID]uint64{}, own: map[string]*shelf{}, followed: map[string]*mirror[A]{},
	}
}

// SetConnected says whether the client has a neighbor.
func (m *Machine[A]) SetConnected(now time.Duration, connected bool) {
	if connected == m.connected {
		return
	}
	if m.connected = connected; !connected {
		return
	}
	for _, s := range m.own {
		if m.showsAny(s) {
			m.noteChange(now, s)
		}
	}
	m.settledAt = now + linkSettles
	for _, f := range inOrder(m.followed) {
		m.askEveryone(now, f)
	}
}

// CatchUp says that the client may have missed broadcasts, though it has stayed connected.
func (m *Machine[A]) CatchUp(now time.Duration) {
	for _, f := range inOrder(m.followed) {
		at := now + catchUpWait + m.spread()
		m.set(&f.askAllAt, min(f.askAllAt, at))
		m.set(&f.askAgainAt, at+catchUpAgain)
	}
}

// SetOnline says that another client is online in the roster, in the run that has an epoch.
// While it is, its values need no other sign of life.
func (m *Machine[A]) SetOnline(now time.Duration, client identity.ClientID, epoch uint64) {
	if m.online[client] == epoch {
		return
	}
	m.online[client] = epoch
	for _, f := range inOrder(m.followed) {
		if s := f.sources[client]; s != nil && s.from.Epoch < epoch {
			m.forget(s)
		}
	}
	// It may be this client that was out of reach, and if it is invisible nobody has missed it.
	if before, _ := m.missing.Peek(client); m.missing.Remove(client) && before == epoch {
		m.CatchUp(now)
	}
	m.greet(now)
}

// SetMissing says that a client is no longer online, or that nothing says so any more.
func (m *Machine[A]) SetMissing(now time.Duration, client identity.ClientID) {
	if m.online[client] == 0 {
		return
	}
	m.missing.Add(client, m.online[client])
	delete(m.online, client)
	for _, f := range inOrder(m.followed) {
		if s := f.sources[client]; s != nil && len(s.values) > 0 {
			m.doubt(now, s)
		}
	}
}

// Advance returns what there is to do.
func (m *Machine[A]) Advance(now time.Duration) Effects[A] {
	if timing.Due(&m.wakeAt, now) {
		if timing.Due(&m.revealAt, now) {
			m.conceal(now, false)
		}
		m.set(&m.revealAt, m.revealAt)
		for _, s := range inOrder(m.own) {
			m.advanceShelf(now, s)
		}
		for _, f := range inOrder(m.followed) {
			m.advanceMirror(now, f)
		}
	}
	out := m.out
	m.out = Effects[A]{}
	return out
}

// WakeAt returns when to call Advance next.
func (m *Machine[A]) WakeAt() time.Duration { return m.wakeAt }

// set starts a timer, or moves it.
func (m *Machine[A]) set(timer *time.Duration, at time.Duration) {
	*timer = at
	m.wakeAt = min(m.wakeAt, at)
}

// crowd estimates how many clients are in the room.
func (m *Machine[A]) crowd() int {
	others := len(m.online)
	for _, f := range m.followed {
		others = max(others, len(f.sources))
	}
	return others + 1
}

// spread returns a random delay for something that others may be about to send too.
func (m *Machine[A]) spread() time.Duration {
	return time.Duration(m.dice.Int64N(int64(m.widestSpread())))
}

func (m *Machine[A]) widestSpread() time.Duration {
	return min(time.Duration(m.crowd())*spreadPerClient, longestSpread)
}

// inOrder lists a map's values by key, so that a seed replays.
func inOrder[K ~string, V any](entries map[K]V) (values []V) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		values = append(values, entries[key])
	}
	return values
}
