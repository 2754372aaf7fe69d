package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// A Bid is one client's claim on one key, as it travels in its document.
type Bid struct {
	Client identity.ClientID
	Key    string
	Held   bool
	// Number is one above any that the client had seen for the key, both when
	// it queued and when it took the key. It is a logical clock, except
	// for a holder that may have missed a rival.
	Number uint64
}

// A holder that may have missed a rival shows one of these numbers, so that it
// yields to one that cannot have: a settled holder's is at least 3.
const (
	// heldBlindly is for one that has slept, or has just taken the key without
	// ever having met the room.
	heldBlindly = iota
	// takenAlone is for one that took it while out of touch.
	takenAlone
	// heldInCompany is for one that others have seen holding it.
	heldInCompany
)

// CompareBids puts the rightful holder first. Waiters go in order of arrival.
// Of two holders the later wins, since it may have replaced the other.
func CompareBids(a, b Bid) int {
	switch {
	case a.Held && b.Held:
		return cmp.Or(cmp.Compare(b.Number, a.Number), cmp.Compare(a.Client, b.Client))
	case a.Held:
		return -1
	case b.Held:
		return 1
	default:
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Client, b.Client))
	}
}

// claims decides which keys this client holds.
type claims struct {
	self identity.ClientID
	// settle is how long a bid must stand before it takes a free key, and
	// tenure how long a holder takes to outrank one that has just taken it.
	settle, tenure time.Duration
	// probation is how long a client that is back in touch may still be missing
	// a part of the room.
	probation time.Duration

	contact  liveness.Contact
	lapsed   bool          // whether the client has ever slept or lost touch
	steadyAt time.Duration // from when it can have missed no rival, or never

	own    []*ownBid // in order of key
	rivals rivals
}

type ownBid struct {
	Bid
	// dueAt is when a waiting bid has settled, or a held one raises its number.
	dueAt    time.Duration
	made     bool   // whether it is in the client's state
	highest  uint64 // of the numbers ever seen for the key
	shown    Bid    // as decide last reported it
	reported bool   // whether the driver takes it to be held

	// strongest is the first of the rivals' bids, if there is one. A rival's change
	// clears reviewed, so that an idle turn need not look at them all.
	strongest           Bid
	contested, reviewed bool
}

func newClaims(self identity.ClientID, t liveness.Timings) claims {
	return claims{self: self, settle: time.Second, tenure: t.Heartbeat, probation: t.StaleAfter, steadyAt: timing.Never}
}

func (cs *claims) search(key string) (index int, found bool) {
	return slices.BinarySearchFunc(cs.own, key, func(own *ownBid, key string) int { return cmp.Compare(own.Key, key) })
}

func (cs *claims) find(key string) *ownBid {
	if i, found := cs.search(key); found {
		return cs.own[i]
	}
	return nil
}

func (cs *claims) add(key string) {
	if i, found := cs.search(key); !found {
		cs.own = slices.Insert(cs.own, i, &ownBid{Bid: Bid{Client: cs.self, Key: key}, dueAt: timing.Never})
	}
}

func (cs *claims) remove(key string) {
	if i, found := cs.search(key); found {
		cs.own = slices.Delete(cs.own, i, i+1)
	}
}

func (cs *claims) releaseAll() { cs.own = nil }

// observe takes all the bids that another client now has.
func (cs *claims) observe(client identity.ClientID, bids []Bid) {
	former := cs.rivals.replace(client, bids)
	for _, bid := range slices.Concat(former, bids) {
		if own := cs.find(bid.Key); own != nil {
			own.reviewed = false
		}
	}
}

// review has an own bid take note of its rivals.
func (cs *claims) review(own *ownBid) {
	own.contested, own.reviewed = false, true
	for _, rival := range cs.rivals.byKey[own.Key] {
		own.highest = max(own.highest, rival.Number)
		if !own.contested || CompareBids(rival, own.strongest) < 0 {
			own.strongest, own.contested = rival, true
		}
	}
}

// slept has each held bid yield to any other, and each waiting one settle anew.
func (cs *claims) slept() {
	cs.contact, cs.lapsed, cs.steadyAt = liveness.CatchingUp, true, timing.Never
	for _, own := range cs.own {
		if own.dueAt = timing.Never; own.Held {
			own.Number = heldBlindly
		}
	}
}

// follow takes the client's contact with the room.
func (cs *claims) follow(now time.Duration, contact liveness.Contact) {
	was := cs.contact
	cs.contact = contact
	switch {
	case was == liveness.InTouch && contact != liveness.InTouch:
		cs.lapsed, cs.steadyAt = true, timing.Never
		for _, own := range cs.own {
			if own.Held {
				own.Number = min(own.Number, heldInCompany)
			}
		}
	case was != liveness.InTouch && contact == liveness.InTouch:
		if cs.steadyAt = now; cs.lapsed {
			cs.steadyAt += cs.probation
		}
		for _, own := range cs.own {
			if own.dueAt = now + cs.settle; own.Held {
				own.dueAt = now + cs.tenure
			}
		}
	}
}

// decide moves each own bid on, and reports whether any changed. A client that
// is not visible takes no part, and one that is not informed, because it has
// yet to learn the roster, takes no key.
func (cs *claims) decide(now time.Duration, visible, informed bool) (changed bool) {
	informed = informed && cs.contact != liveness.CatchingUp
	for _, own := range cs.own {
		if !own.reviewed {
			cs.review(own)
		}
		first := !own.contested || CompareBids(own.Bid, own.strongest) < 0
		switch {
		case !visible:
			own.made, own.Held, own.Number, own.dueAt = false, false, 0, timing.Never
		case !own.made && !informed:
		case !own.made || own.Held && !first:
			own.made, own.Held, own.Number, own.dueAt = true, false, above(own.highest), now+cs.settle
		case own.Held && now >= own.dueAt:
			cs.raise(now, own)
		case !own.Held && !informed:
			own.dueAt = timing.Never
		case !own.Held && own.dueAt == timing.Never:
			own.dueAt = now + cs.settle
		case !own.Held && first && now >= own.dueAt:
			cs.take(now, own)
		}
		changed = changed || own.Bid != own.shown
		own.shown, own.highest = own.Bid, max(own.highest, own.Number)
	}
	return changed
}

func (cs *claims) take(now time.Duration, own *ownBid) {
	own.Held, own.dueAt = true, now+cs.tenure
	switch {
	case now >= cs.steadyAt:
		own.Number = above(own.highest)
	case cs.lapsed:
		own.Number = takenAlone
	default:
		own.Number = heldBlindly
	}
}

// raise gives a holder the highest number that its contact with the room allows.
func (cs *claims) raise(now time.Duration, own *ownBid) {
	switch {
	case now >= cs.steadyAt:
		own.Number, own.dueAt = above(max(own.highest, heldInCompany)), timing.Never
	case cs.contact == liveness.InTouch:
		own.Number, own.dueAt = heldInCompany, cs.steadyAt
	default:
		own.Number, own.dueAt = max(own.Number, takenAlone), timing.Never
	}
}

func (cs *claims) wakeAt(now time.Duration) time.Duration {
	at := timing.Never
	for _, own := range cs.own {
		if own.dueAt > now {
			at = min(at, own.dueAt)
		}
	}
	return at
}

// report appends the keys that were gained or lost since it was last called.
func (cs *claims) report(changes []KeyChange) []KeyChange {
	for _, own := range cs.own {
		if own.Held != own.reported {
			own.reported = own.Held
			changes = append(changes, KeyChange{own.Key, own.Held})
		}
	}
	return changes
}

// bids returns those that have been made, in order of key.
func (cs *claims) bids() (made []Bid) {
	for _, own := range cs.own {
		if own.made {
			made = append(made, own.Bid)
		}
	}
	return made
}
