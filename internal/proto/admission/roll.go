package admission

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

// MaxRemovals is how many one room can have.
const MaxRemovals = 4096

// A Removal is the owner's word that a seat has ended. It is never taken back.
type Removal struct{ Seat, Signature string }

// A Digest stands for a set of removals.
type Digest [16]byte

// A Roll is who may be in a room, as one client knows it: its own seat, and the
// removals. It never changes, so any goroutine may read it.
type Roll struct {
	own      *Seat
	removals []Removal // in order of seat
	digest   Digest
	ending   string // once the machine has found that own has ended
}

// NewRoll takes removals that are known to be the owner's, in any order.
func NewRoll(own *Seat, removals []Removal) *Roll {
	r := &Roll{own: own, removals: Union(removals)}
	hash := sha256.New()
	for _, removal := range r.removals {
		hash.Write([]byte(removal.Seat))
	}
	copy(r.digest[:], hash.Sum(nil))
	return r
}

// Union returns a new list with one removal of each seat, in order of seat.
func Union(lists ...[]Removal) []Removal {
	all := slices.Concat(lists...)
	slices.SortStableFunc(all, func(a, b Removal) int { return cmp.Compare(a.Seat, b.Seat) })
	return slices.CompactFunc(all, func(a, b Removal) bool { return a.Seat == b.Seat })
}

// Find returns the removal of a seat, if a list that [Union] made has one.
func Find(removals []Removal, seat string) (Removal, bool) {
	i, found := slices.BinarySearchFunc(removals, seat, func(removal Removal, seat string) int { return cmp.Compare(removal.Seat, seat) })
	if !found {
		return Removal{}, false
	}
	return removals[i], true
}

// Own returns the client's seat.
func (r *Roll) Own() *Seat { return r.own }

// Removals returns them in order of seat. Never write to the list.
func (r *Roll) Removals() []Removal { return r.removals }

// Digest is equal for two rolls with the same removals.
func (r *Roll) Digest() Digest { return r.digest }

// RemovalOf returns the removal of a seat, if there is one.
func (r *Roll) RemovalOf(seat string) (Removal, bool) { return Find(r.removals, seat) }

// Remaining returns for how long from wall the client may deal with the holder of a
// seat. That is zero once either's seat has been removed or has expired.
func (r *Roll) Remaining(seat *Seat, wall time.Time) time.Duration {
	if r.ending != "" {
		return 0
	}
	return min(r.lifetime(r.own, wall), r.lifetime(seat, wall))
}

func (r *Roll) lifetime(seat *Seat, wall time.Time) time.Duration {
	if _, removed := r.RemovalOf(seat.Seat); removed {
		return 0
	}
	return seat.Lifetime(wall)
}

// Skips returns why a message on tag is neither delivered nor forwarded, or "" if it is
// taken. Seat is nil if the message is anonymous. No reason counts against whoever
// brought it, who may not have heard of a removal, or may have another clock.
func (r *Roll) Skips(seat *Seat, tag string, wall time.Time) (reason string) {
	switch {
	case r.Remaining(cmp.Or(seat, r.own), wall) == 0:
		return "seat-ended"
	case !seat.MaySend(tag):
		return "beyond-role"
	}
	return ""
}

// Ending tells the client's user why its seat has ended, or returns "" if it has not.
func (r *Roll) Ending(wall time.Time) string {
	switch _, removed := r.RemovalOf(r.own.Seat); {
	case r.ending != "":
		return r.ending
	case removed:
		return fmt.Sprintf("the owner has removed the seat %q from this room", r.own.Name)
	case r.own.Lifetime(wall) == 0:
		return fmt.Sprintf("the seat %q expired at %s", r.own.Name, r.own.Expires.UTC().Format(time.RFC3339))
	}
	return ""
}

// Admits returns an [ephemeral.ErrForbidden] if the client's seat in a room has ended.
func (r *Roll) Admits(uri string, wall time.Time) error {
	if why := r.Ending(wall); why != "" {
		return Ended(uri, why)
	}
	return nil
}

// Ended returns the error of a client whose seat in a room has ended.
func Ended(uri, why string) error {
	return fmt.Errorf("%w: %s: %s; it takes a new invitation to come back", ephemeral.ErrForbidden, uri, why)
}

// Permits returns an [ephemeral.ErrForbidden] unless the client may send on tag.
func (r *Roll) Permits(uri, tag string, wall time.Time) error {
	if err := r.own.Permits(uri, tag); err != nil {
		return err
	}
	return r.Admits(uri, wall)
}
