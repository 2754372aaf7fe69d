package slots

import "fmt"

// A Reason names a kind of refusal: on the wire, in a relay's log, and in its metrics.
type Reason string

// The reasons that a node is told.
const (
	NoToken         Reason = "no-token"
	WrongToken      Reason = "wrong-token"
	Nodes           Reason = "nodes"
	NodesPerAddress Reason = "nodes-per-address"
	Rooms           Reason = "rooms"
	BadRequest      Reason = "bad-request"
)

// The reasons for which there is no answer to put them in.
const (
	TooManyCircuits Reason = "circuits"
	Busy            Reason = "busy"
	AddressBytes    Reason = "address-bytes"
	RetiredToken    Reason = "retired-token"
	Displaced       Reason = "displaced"
	Idle            Reason = "idle"
	Waiting         Reason = "waiting"
	Streams         Reason = "streams"
	ConnectionRate  Reason = "connection-rate"
	Resources       Reason = "resources"
)

// Reasons lists them all.
var Reasons = []Reason{
	NoToken, WrongToken, Nodes, NodesPerAddress, Rooms, BadRequest,
	TooManyCircuits, Busy, AddressBytes, RetiredToken, Displaced, Idle, Waiting, Streams, ConnectionRate, Resources,
}

// A Refusal is a relay's no. Its text follows "the relay".
type Refusal struct {
	Reason Reason
	// Limit is the one that was reached, if any.
	Limit int
}

func (r Refusal) Error() string {
	switch r.Reason {
	case NoToken:
		return "wants a token; get a ticket that carries it, or give it with --relay-token-file"
	case WrongToken:
		return "wants a token, and does not accept this one, which may have been retired; get a new ticket, or give one with --relay-token-file"
	case Nodes:
		return fmt.Sprintf("is full: its limit is %d nodes", r.Limit)
	case NodesPerAddress:
		return fmt.Sprintf("is full for this IP address: its limit is %d nodes from one", r.Limit)
	case Rooms:
		return fmt.Sprintf("lists this node in no more rooms: its limit is %d", r.Limit)
	}
	return fmt.Sprintf("refuses this node, for the reason %.40q", r.Reason)
}
