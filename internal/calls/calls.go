// Package calls is what a transport offers package ephemeral beyond batches: requests, and
// direct messages that are too large for one. Each is a call, with a way of its own to its
// recipient, so that it holds up nothing else and can be given up at any point.
package calls

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/identity"
)

// The longest text and code of a [Failure], in bytes.
const (
	MaxText = 1024
	MaxCode = 64
)

// StallTimeout ends a payload of which no piece has arrived or been acknowledged for so long,
// and a call with no deadline that has made no progress.
const StallTimeout = 30 * time.Second

// A Transport is implemented by an ephemeral.Transport that carries calls.
type Transport interface {
	// Serve says, once, who takes the calls that arrive.
	Serve(Server)
	// Call makes c. A request goes to one client that takes it, and a message to all that
	// match. The error is a [*Failure], a [*Refusal], that of ctx or of c.Admit, or else says
	// why nobody was reached.
	Call(ctx context.Context, c Call) (Outcome, error)
}

// A Party is a client, as its transport has proved it.
type Party struct {
	Agent  identity.AgentID
	Client identity.ClientID
	// These are empty unless the room has an owner.
	Seat, Name, Role string
}

// A Head says what a call is.
type Head struct {
	Tag string
	// OneWay is true for a message, which has a Key and gets no reply.
	OneWay bool
	Key    string
}

// A Call is one that this client makes.
type Call struct {
	Head
	// One of these is set.
	Agent   identity.AgentID
	Client  identity.ClientID
	Payload []byte
	// Sent is told how many bytes have arrived, if they go in pieces.
	Sent func(done int)
	// Admit gets a reply's payload.
	Admit func(ctx context.Context, from Party, reply Body) ([]byte, error)
}

// An Outcome is the reply to a request, or how many clients took a message.
type Outcome struct {
	From      Party
	Payload   []byte
	Delivered int
}

// A Body is a payload that may have yet to arrive.
type Body struct {
	Size int
	// Read lets it come, and returns it. If it comes in pieces, progress is told of each.
	Read func(progress func(done int)) ([]byte, error)
}

// Whole returns the body of a payload that is at hand.
func Whole(payload []byte) Body {
	return Body{len(payload), func(func(int)) ([]byte, error) { return payload, nil }}
}

// An Arrival is a call from another client.
type Arrival struct {
	Head
	From    Party
	ToAgent bool
	Body    Body
	// Reply sends the answer to a request, and returns once it has left.
	Reply func(payload []byte) error
}

// A Server takes a call, and returns when that is over. Its context ends if the caller gives
// up. Its error is a [*Failure] or a [*Refusal] for the caller, or else ends the call unanswered.
type Server func(ctx context.Context, a Arrival) error

// A Failure is the error of a request's handler.
type Failure struct {
	From       Party // set by the caller's transport
	Text, Code string
}

func (f *Failure) Error() string { return fmt.Sprintf("its handler failed: %q", f.Text) }

// A Reason is why a call is refused.
type Reason int

// The reasons, as they are numbered on the wire.
const (
	NotTaken Reason = iota
	Busy
	TooLarge
)

// A Refusal is a recipient's answer that it will not go on with a call.
type Refusal struct {
	Reason Reason
	// Text is the recipient's own, and empty with NotTaken.
	Text string
}

func (r *Refusal) Error() string {
	if r.Reason == NotTaken {
		return "it has no such channel open, or nothing handles it there"
	}
	return fmt.Sprintf("it says %.200q", r.Text)
}

// IsNotTaken reports whether err leaves a call free to go to another client.
func IsNotTaken(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Reason == NotTaken
}
