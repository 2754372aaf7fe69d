package ephemeral

import (
	"context"
	"log/slog"
)

// A Backend describes one client's way to the network, for [NewMux].
type Backend struct {
	// Self is the client.
	Self         Sender
	Capabilities Capabilities
	Limits       Limits
	// OwnedRooms is true if Attach honors a dataset's Owner and Seat. If not, a
	// dataset that has them is [ErrUnsupported].
	OwnedRooms bool
	// Logger gets send failures. Nil discards them.
	Logger *slog.Logger
	// Attach joins a dataset, whose URI is in canonical form, and feeds inbox
	// until the transport is closed. It does not wait for peers. A dataset is
	// never attached again before its last transport has closed.
	Attach func(ctx context.Context, d Dataset, inbox *Inbox) (Transport, error)
}

// A Transport moves the batches of one dataset. Its methods are called
// concurrently, but batches whose order matters are passed one at a time.
//
// A transport that wraps another should also have the method
//
//	Unwrap() Transport
//
// which returns the inner one, or nil. Package presence follows it to find a
// transport with direct neighbors, such as package p2p's, and then sends and
// receives on that, past the wrappers. If it finds none it broadcasts every
// heartbeat, and idle traffic grows with the room. Requests and large direct messages
// take the same way, and only this module's transports carry them.
type Transport interface {
	// Broadcast hands b to the network for every other member. It waits while
	// the network is congested, and fails rather than drop b silently.
	Broadcast(ctx context.Context, b Batch) error
	// Send delivers b to each client that matches to and has b's tag open, and
	// returns how many acknowledged it. None is an [ErrUnreachable].
	Send(ctx context.Context, to Recipient, b Batch) (delivered int, err error)
	// Flush returns once every earlier broadcast has left this machine.
	Flush(ctx context.Context) error
	// Close leaves the dataset. It is called once.
	Close() error
}

// A Batch is the payloads that queued behind one send on one tag. Counting 16
// bytes of framing an item, it is no larger than one item of the greatest size.
type Batch struct {
	Tag string
	// Coalesce is true if each item outdates earlier ones with its key.
	Coalesce bool
	// Anonymous is true if the sender's agent must not be disclosed.
	Anonymous bool
	Items     []Item
	// Retained is true if the sender retains each item; see [Channel.Retain].
	Retained bool
}

// An Item is one payload of a [Batch].
type Item struct {
	Key     string
	Payload []byte
}

// A Delivery is a batch from another client, for [Inbox.Deliver].
type Delivery struct {
	// From has no Agent if the batch is anonymous.
	From Sender
	// Member is as in a [Message].
	Member *Member
	// Epoch and Seq are assigned by the sender's transport; see [Message]. Retained
	// values need them to rise across all tags of a dataset, and an Epoch above zero.
	Epoch, Seq uint64
	Direct     bool
	Batch      Batch
	// Missed counts the sender's payloads on the tag that were lost on the way,
	// just before these.
	Missed int
}

// An Inbox is where a [Transport] puts what it learns about one dataset. Its
// methods are safe for concurrent use and never wait.
type Inbox struct{ shared *sharedScope }

// Deliver hands d to the subscribers of its tag, and reports whether the tag
// is open and d within the limits. It keeps d's payloads.
func (in *Inbox) Deliver(d Delivery) bool {
	ch, forRetention := in.shared.channel(d.Batch.Tag), isRetention(d.Batch.Tag) && !d.Direct
	if ch == nil && !forRetention {
		return false
	}
	mux := in.shared.mux
	if d.From.Agent == "" && !reserved(d.Batch.Tag) {
		mux.drops.Add("anonymous", len(d.Batch.Items))
		return false
	}
	for _, item := range d.Batch.Items {
		if mux.limits.checkItem(item) != nil {
			mux.drops.Add("too-large", len(d.Batch.Items))
			return false
		}
	}
	switch {
	case forRetention:
		in.shared.retention.receive(d)
	case d.Batch.Retained && !d.Direct:
		in.shared.retention.deliver(ch, d)
	default:
		ch.deliver(d, nil)
	}
	return true
}

// IsOpen reports whether this client has a channel open on tag.
func (in *Inbox) IsOpen(tag string) bool { return in.shared.channel(tag) != nil || isRetention(tag) }

// Answers reports whether a message to this client's agent on tag is for this
// client: the tag is open, and not hidden while the client is invisible.
func (in *Inbox) Answers(tag string) bool { return in.shared.answers(tag) }

// SetMember records this client's seat in an owned room, before Attach returns.
// Permits says why the seat may not send on a tag now, or returns nil. It must not wait.
func (in *Inbox) SetMember(self Member, permits func(tag string) error) {
	in.shared.member, in.shared.permits = &self, permits
}

// SetStatus records how the dataset is connected. It starts as [Connecting].
func (in *Inbox) SetStatus(s Status) {
	in.shared.status.set(s)
	in.shared.retention.followScope()
}
