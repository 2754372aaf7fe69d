// Package links decides whom a client dials, keeps and sheds in one dataset, and
// what it says on each link. It is a pure machine: a driver tells it what has
// happened, calls [Machine.Advance], does what that returns, and calls again at
// [Machine.WakeAt].
//
// A link comes about in these steps, of which the end that is dialled takes only
// the second to the fourth:
//
//  1. On a [StartDial] the driver connects, and opens a stream.
//  2. Both ends send [Machine.Hello]. The driver checks the other's proof of the
//     dataset's key, calls [Machine.Proved], and from then on writes each [Send].
//  3. It waits until a broadcast would reach the peer, calls [Machine.Ready], and
//     only then starts to read frames for [Machine.Received].
//  4. If the stream fails, at any time after Proved, it calls [Machine.Ended].
//     However a link ends, one [Close] follows.
//  5. After Ready, or a failure, it reports the dial with [Machine.Dialed].
//
// In an owned room the hellos also show seats. The end that is dialled answers with what
// [Machine.Refuses] returns, if anything, which the other gives to [Machine.Refused]. After
// Proved the driver reads frames while the link is [Link.Vetting], and takes step 3 only if
// it is not then [Link.Barred]. In any room it skips that step for a link that has been
// [Link.TurnedAway].
//
// The address book is in book.go, how many links to have in plan.go, when to dial
// again in redial.go, the life of one link in link.go, when it takes the values of
// package feeds in values.go, what seats change in seats.go, what leaves change in
// leaves.go, and the end of them all in leave.go.
package links

import (
	"math/rand/v2"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// Config is all that a machine depends on.
type Config struct {
	Self  identity.ClientID
	Epoch uint64
	// Features is what this client announces.
	Features Features
	Seed     uint64
	// FrameRate is how many frames a second a neighbor reads. Zero means 1,000.
	FrameRate int
	// Seen returns the latest broadcasts that have arrived from a client in an epoch.
	Seen func(client identity.ClientID, epoch uint64) Seqs
	// Admission is nil unless the room has an owner. The machine takes it over.
	Admission *admission.Machine
	// Dropped is told of all that is discarded.
	Dropped func(reason string)
}

// An Effect is one thing for the driver to do. Its Kind says which fields are set.
type Effect struct {
	Kind  EffectKind
	Link  *Link
	Dial  *Dial
	Frame Frame
	Value *feeds.Value
}

// An EffectKind is what an [Effect] asks for.
type EffectKind uint8

const (
	// Send writes Frame on Link. [Machine.Written] must follow a FeedsFrame.
	Send EffectKind = iota
	// Relay sends Value to the peer of Link alone, as a broadcast on the topic.
	Relay
	// Close resets the stream of Link, which the machine has forgotten.
	Close
	// StartDial begins Dial.
	StartDial
	// AbandonDial has Dial fail with [ErrAbandoned], unless it has connected.
	AbandonDial

	// Linked reports that the peer of Link is a neighbor, or that broadcasts may
	// have been lost on the way to it. It can come again with no Unlinked between.
	Linked
	// Unlinked reports that the peer of Link is a neighbor no more.
	Unlinked
	// Shed comes instead of Unlinked if the link was one too many.
	Shed
	// Told reports Frame.Tell from the peer of Link.
	Told
	// StatusChanged reports a new [Machine.Status].
	StatusChanged
	// Progressed reports that [Machine.Confirm], [Machine.ConfirmRemovals] or [Machine.Left]
	// may have a new answer.
	Progressed
	// Barred reports that Link is ending because a seat has. From now on no broadcast may
	// be sent to its peer on its account, nor taken from it.
	Barred
	// SeatsEnded reports a new [Machine.Roll], that this client's own seat has expired, or
	// that the wall clock has jumped, so that any seat may have.
	SeatsEnded
)

// A Machine is one client's links in one dataset. It is not safe for concurrent use.
type Machine struct {
	config Config
	dice   *rand.Rand
	out    []Effect

	book book
	// neighbors has the one link that counts for each, oldest first. Others are
	// those that are not yet ready, or are ending.
	neighbors, others []*Link
	roster            map[identity.ClientID]bool
	asking            asking
	confirmations
	seating

	feeds *feeds.Machine
	// carryAt is when to look for values to send.
	carryAt time.Duration

	openedAt time.Duration
	outlook  Outlook
	status   ephemeral.Status
	farewell
	// wakeAt is when to plan again, which is at once after most news.
	wakeAt time.Duration
}

// New returns a machine that knows nobody.
func New(now time.Duration, config Config) *Machine {
	dice := rand.New(rand.NewPCG(config.Seed, 0))
	return &Machine{
		config: config, dice: dice, book: newBook(dice), roster: map[identity.ClientID]bool{},
		openedAt: now, status: ephemeral.Status{State: ephemeral.Connecting}, wakeAt: timing.LongAgo,
		feeds: feeds.New(feeds.Config{Seed: config.Seed, Leaf: config.Features&Leaf != 0, Dropped: config.Dropped}), carryAt: timing.Never,
		seating: seating{admission: config.Admission, nextExpiry: timing.Never},
	}
}

// Advance runs the timers that are due, and returns all that is to be done, in
// order. The slice is valid until the next call of any method.
func (m *Machine) Advance(now time.Duration) []Effect {
	if now >= m.wakeAt {
		m.plan(now)
	}
	if now >= m.carryAt {
		m.carry(now)
	}
	out := m.out
	m.out = m.out[:0]
	return out
}

// WakeAt returns when Advance must next be called, if nothing happens first.
func (m *Machine) WakeAt() time.Duration {
	if len(m.out) > 0 {
		return timing.LongAgo
	}
	return min(m.wakeAt, m.carryAt)
}

func (m *Machine) replan() { m.wakeAt = timing.LongAgo }

func (m *Machine) emit(kind EffectKind, l *Link) { m.out = append(m.out, Effect{Kind: kind, Link: l}) }

// Neighbors returns the link to each neighbor, leaf or not, oldest first. The slice is the
// machine's own, and valid until the next call of any other method.
func (m *Machine) Neighbors() []*Link { return m.neighbors }

// LinkTo returns the link to a neighbor, and nil for anyone else.
func (m *Machine) LinkTo(client identity.ClientID) *Link {
	if c := m.book.byID[client]; c != nil {
		return c.link
	}
	return nil
}

// Show says that a client has entered the roster of presence, or has left it.
func (m *Machine) Show(client identity.ClientID, shown bool) {
	if !shown {
		delete(m.roster, client)
		return
	}
	m.roster[client] = true
	m.book.accounted(client)
}

// Shows reports whether a client is in that roster.
func (m *Machine) Shows(client identity.ClientID) bool { return m.roster[client] }

// ShowNobody empties the roster, when presence has stopped.
func (m *Machine) ShowNobody() { clear(m.roster) }

// Heard takes note of a fresh broadcast, after [Config.Seen] counts it.
func (m *Machine) Heard(now time.Duration, author identity.ClientID) {
	switch c := m.book.byID[author]; {
	case c == nil:
	case c.link != nil:
		m.answerPings(c.link)
	case m.IsLeaf() && c.lost(): // it is back, and will not dial a leaf
	default:
		c.heard(now)
	}
}
