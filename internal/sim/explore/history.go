// Package explore looks for faults in the protocol. It makes a [History] from a
// seed, plays it on the real machines of internal/proto over a simulated network,
// and holds every client to what the manual promises. The same history always
// plays out in the same way, so one that fails can be shrunk, printed, and saved
// as a test.
//
// A [Room] plays the steps. What it checks is in rosters.go (all the time),
// holders.go (claims), values.go, ordered.go and resting.go (channels), doors.go and removals.go
// (owned rooms), and quiet.go and idle.go (at the end). What is really so is in truth.go,
// and what a client keeps between runs in profiles.go. Browser tabs are added in leaves.go.
package explore

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/sim"
)

// A History is all that happens to one room.
type History struct {
	// Seed throws the dice of the network and of the clients.
	Seed    uint64
	Quality sim.Quality
	// Owned is true if the room has an owner. That is a, and every other client has a
	// member's seat of its own, until a step gives it another.
	Owned bool
	// Steps is in order of time.
	Steps []Step
}

// A Step is one thing that some clients do, or that is done to them. For a client
// that cannot take it, such as a crash of one that is not running, it does nothing.
type Step struct {
	At   time.Duration
	Who  []Client
	Verb Verb
	// Other is whom they join, cut off, share with or remove, or [Nobody].
	Other Client
	// Key is what they claim, release, point with, retain or clear, or the role of their seat.
	Key string
	// Span is how long their seat lasts, if it expires, or how far their clock is ahead.
	Span time.Duration
}

// A Client is a machine with one identity. They are called a, b, c and so on, and
// after z come aa, ab and ac.
type Client int

// Nobody is the Other of a step that has none.
const Nobody Client = -1

const letters = 26

func (c Client) String() string {
	last := string(rune('a' + c%letters))
	if c < letters {
		return last
	}
	return (c/letters - 1).String() + last
}

// clientNamed takes a name that is known to be valid.
func clientNamed[Text ~string](name Text) Client {
	var c Client
	for i := range len(name) {
		c = c*letters + Client(name[i]-'a') + 1
	}
	return c - 1
}

// A Verb is what a step does, as a transcript spells it.
type Verb string

// The ways to start a process, which crash any that is running. It is given the
// ticket of Other.
const (
	Joins Verb = "joins"
	// JoinsConfigured has Other among its configured peers instead.
	JoinsConfigured Verb = "joins-configured"
	// JoinsPlain broadcasts every heartbeat.
	JoinsPlain Verb = "joins-plain"
	// JoinsFlooding has no feeds, as a node of the first release.
	JoinsFlooding Verb = "joins-flooding"
	// JoinsLeaf is a browser tab.
	JoinsLeaf Verb = "joins-leaf"
	Observes  Verb = "observes"
	// Returns has no ticket, but only the members that it remembers.
	Returns Verb = "returns"
)

// The ways for a process to end, to halt and to go on.
const (
	Quits   Verb = "quits"
	Crashes Verb = "crashes"
	// Resets is a crash of which the neighbors learn at once, as over TCP.
	Resets Verb = "resets"
	// Pauses stops the process, and Sleeps its monotonic clock too.
	Pauses Verb = "pauses"
	Sleeps Verb = "sleeps"
	Wakes  Verb = "wakes"
)

// What a user does.
const (
	Hides Verb = "hides"
	// Vanishes is Hides with no bye, as on a node of the first release.
	Vanishes Verb = "vanishes"
	Shows    Verb = "shows"
	Moves    Verb = "moves"
	// Types starts an activity that expires, and the wait for auto-away.
	Types    Verb = "types"
	Claims   Verb = "claims"
	Releases Verb = "releases"
	// Points makes a short stroke on a coalescing channel, and Says a few broadcasts on an
	// ordered one.
	Points Verb = "points"
	Says   Verb = "says"
	// Retains gives a key a new retained value, and Clears withdraws it.
	Retains Verb = "retains"
	Clears  Verb = "clears"
)

// What a dishonest member does with the values of others, until it ends.
const (
	// Withholds passes none on, and Teases offers them all the same.
	Withholds Verb = "withholds"
	Teases    Verb = "teases"
)

// What is done to a profile in an owned room. All but Removes count from the client's next start.
const (
	// GetsSeat is an invitation to a new seat.
	GetsSeat Verb = "gets-seat"
	// Shares takes a copy of the seat that Other has, which may be the owner's.
	Shares Verb = "shares"
	// Removes ends the seat that Other has, if the client has the owner's. It need not be running.
	Removes Verb = "removes"
	// Forgets loses the removals and members that are remembered.
	Forgets Verb = "forgets"
	// Skews sets the wall clock wrong, by up to maxSkew.
	Skews Verb = "skews"
)

// The roles that a seat can be given with.
const (
	member = "member"
	viewer = "viewer"
	// A rogue is a viewer whose node makes claims all the same. Both kinds send on channels.
	rogue = "rogue"
)

// What the network does.
const (
	// Parts puts the clients on one side of a partition.
	Parts Verb = "parts"
	// Mutes drops all that they send to Other, and Cuts what comes back too.
	Mutes Verb = "mutes"
	Cuts  Verb = "cuts"
	// Heals ends every partition and cut, and names no client.
	Heals Verb = "heals"
)

func (v Verb) starts() bool {
	return v == Joins || v == JoinsConfigured || v == JoinsPlain || v == JoinsFlooding || v == JoinsLeaf || v == Observes || v == Returns
}

func (v Verb) needsOwner() bool {
	return v == GetsSeat || v == Shares || v == Removes || v == Forgets || v == Skews
}

// disturbs reports whether the step can change who hears whom.
func (v Verb) disturbs() bool {
	return !slices.Contains([]Verb{Moves, Types, Claims, Releases, Points, Says, Retains, Clears, Withholds, Teases, GetsSeat, Shares, Forgets, Skews}, v)
}
