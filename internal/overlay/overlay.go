// Package overlay is what a transport with direct neighbors offers to presence
// beyond fan-out. It is what lets idle traffic stay flat in the size of a room.
//
// Presence finds it with scope.Transport().(overlay.Transport), and falls back
// to a plain channel on [Tag] when the assertion fails. Both travel in the same
// envelopes, so the two kinds of peer can share a room.
package overlay

import (
	"context"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
)

// Tag is the channel tag of presence.
const Tag = admission.PresenceTag

// MaxTell is the size in bytes of the largest payload that Tell carries.
const MaxTell = 1 << 20

// A Record is one presence payload, still signed by its author, so that anyone
// can pass it on and nobody can forge it. Its slices are shared: never write to
// them.
type Record struct {
	// From is the proven author. Its Agent is empty in an anonymous record.
	From ephemeral.Sender
	// Seat is the one that the author has proved, in an owned room. It may have ended.
	Seat *admission.Seat
	// Epoch and Seq order one client's records. They keep rising when the
	// client leaves and rejoins, and when it restarts.
	Epoch, Seq uint64
	Payload    []byte
	// Raw is the signed form, which Verify turns back into the Record.
	Raw []byte
}

// A Listener hears the overlay. Its methods are called from any goroutine, must
// not block, and must not call back into the Transport. Calls about one
// neighbor come in order.
type Listener interface {
	// Linked reports a new neighbor. It can come again with no Unlinked
	// between, when a link is replaced.
	Linked(neighbor identity.ClientID)
	// LeafLinked comes instead of Linked for a neighbor that forwards nothing.
	LeafLinked(neighbor identity.ClientID)
	// Unlinked reports that the link to a neighbor has closed or died.
	Unlinked(neighbor identity.ClientID)
	// Shed comes instead of Unlinked when the link was closed as one too many,
	// and both ends stay in the room.
	Shed(neighbor identity.ClientID)
	// Heard reports another client's broadcast, once, and its last hop.
	Heard(r Record, via identity.ClientID)
	// Told reports what a neighbor sent with Tell.
	Told(neighbor identity.ClientID, payload []byte)
	// SeatsEnded reports that seats have been removed, or that this client's has expired.
	SeatsEnded()
}

// Seating is implemented by a [Transport] that has owned rooms.
type Seating interface {
	// Remaining is [admission.Roll.Remaining] as of now. It takes no lock, so the core
	// may call it.
	Remaining(seat *admission.Seat) time.Duration
	// Seat returns this client's, or nil if the room has no owner.
	Seat() *admission.Seat
}

// Transport is implemented by an [ephemeral.Transport] that has neighbors. Its
// methods are safe for concurrent use, and only Farewell waits on the network.
type Transport interface {
	// Listen attaches l until stop is called, and first reports every
	// current neighbor. It fails with [ephemeral.ErrBusy] if one is attached.
	// What arrives with no listener is dropped, though broadcasts are still
	// forwarded.
	Listen(l Listener) (stop func(), err error)
	// Show says that a client, which may be this one, has entered the listener's
	// roster or has left it. The transport forgets all that when the listener stops.
	Show(client identity.ClientID, shown bool)
	// Seed returns a seed for the dice of presence. A simulated network derives it
	// from its own.
	Seed() uint64
	// Sign and Verify only compute, and take no lock, so the core may call them.
	//
	// Sign makes this client's next record. An anonymous one carries no grant,
	// so it names the client but not the agent.
	Sign(payload []byte, anonymous bool) Record
	// Verify checks a record that a neighbor passed on. It ignores replay
	// windows: the caller orders records by Epoch and Seq.
	Verify(raw []byte) (Record, error)
	// Flood broadcasts a record made by Sign to the room, best effort. With no
	// neighbor it is dropped.
	Flood(r Record)
	// Tell sends payload to one neighbor, unsigned and in order while the link
	// lives. It discloses no agent, and is dropped if there is no such link.
	Tell(neighbor identity.ClientID, payload []byte)
	// Keep says whether a neighbor should be among the last to be asked to go when
	// there are too many. It holds until that neighbor is unlinked or shed.
	Keep(neighbor identity.ClientID, kept bool)
	// Probe is for when a neighbor has gone quiet. It checks every link, and looks
	// for others in place of those that do not answer, without waiting for them
	// to time out. They stay open meanwhile.
	Probe()
	// Farewell floods r and returns once the neighbors have acknowledged it,
	// or at most a second later, or when ctx ends.
	Farewell(ctx context.Context, r Record)
}
