package session

// MaxCounter is the greatest rank or bid number: the last integer that every
// JSON reader holds exactly.
const MaxCounter = 1<<53 - 1

// above returns the counter that follows n.
func above(n uint64) uint64 { return min(n+1, MaxCounter) }

// Availability is what a client declares about itself. Only the two named here
// mean anything to a machine.
type Availability string

const (
	// Available is the only one that auto-away overrides.
	Available Availability = "available"
	// Invisible keeps the client unseen.
	Invisible Availability = "invisible"
)

// An ActivityKey tells apart the activities of one state.
type ActivityKey struct{ Type, ID string }

// Extras is what a machine adds to the state that its user wrote.
type Extras struct {
	// Away is true if the client shows as away, whatever the state says.
	Away bool
	Rank uint64
	// Bids is in order of key.
	Bids []Bid
}

// A Codec is all that a machine knows of states. S is the client's own, and P is
// what a document says about a peer. Its methods only compute, and write to none
// of their arguments.
type Codec[S, P any] interface {
	// Encode returns the document that others get. It is not empty, Decode
	// accepts it, and the same arguments give the same bytes. So a driver must
	// refuse a state or a claim that any Extras could take past a limit.
	Encode(state S, extras Extras) []byte
	// Decode refuses an invalid document.
	Decode(document []byte) (P, error)

	Availability(state S) Availability
	Activities(state S) []ActivityKey
	// Without returns the state less one activity.
	Without(state S, activity ActivityKey) S

	// Bids returns a peer's bids, at most one for a key, in a list that the
	// machine keeps. Their Client need not be set.
	Bids(peer *P) []Bid
	Rank(peer *P) uint64
}
