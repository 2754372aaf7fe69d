package presence

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// A bid is one client's claim on one key, as it travels in an activity.
type bid struct {
	client identity.ClientID
	key    string
	held   bool
	// number is one above any that the client had seen for the key, both when
	// it queued and when it took the key. It is a logical clock, except
	// for a holder that may have missed a rival.
	number uint64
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

// compareBids puts the rightful holder first. Waiters go in order of arrival.
// Of two holders the later wins, since it may have replaced the other.
func compareBids(a, b bid) int {
	order := cmp.Compare(a.number, b.number)
	if a.held {
		order = -order
	}
	return cmp.Or(trueFirst(a.held, b.held), order, cmp.Compare(a.client, b.client))
}

func bidOf(client identity.ClientID, a Activity) bid {
	text, _ := a.Fields["number"].(json.Number)
	number, _ := strconv.ParseUint(string(text), 10, 64)
	return bid{client: client, key: a.ID, held: a.Fields["held"] == true, number: min(number, maxCounter)}
}

func (b bid) activity() Activity {
	return Activity{Type: ActivityClaim, ID: b.key, Fields: map[string]any{"held": b.held, "number": b.number}}
}

// claims decides which keys this client holds. It reads no clock.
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

	own    map[string]*ownBid
	rivals map[string]map[identity.ClientID]bid
}

type ownBid struct {
	bid
	queue []*Claim // the first is the one that holds or waits
	// dueAt is when a waiting bid has settled, or a held one raises its number.
	dueAt   time.Duration
	made    bool   // whether it is in the client's state
	highest uint64 // of the numbers ever seen for the key
	shown   bid    // as decide last reported it
}

func newClaims(self identity.ClientID, t Timings) *claims {
	return &claims{
		self: self, settle: time.Second, tenure: t.Heartbeat, probation: t.StaleAfter, steadyAt: liveness.Never,
		own: map[string]*ownBid{}, rivals: map[string]map[identity.ClientID]bid{},
	}
}

func (cs *claims) add(c *Claim) {
	if cs.own[c.key] == nil {
		cs.own[c.key] = &ownBid{bid: bid{client: cs.self, key: c.key}, dueAt: liveness.Never}
	}
	cs.own[c.key].queue = append(cs.own[c.key].queue, c)
}

func (cs *claims) remove(c *Claim) {
	if c.released {
		return
	}
	c.set(false, true)
	own := cs.own[c.key]
	if own.queue = slices.DeleteFunc(own.queue, func(other *Claim) bool { return other == c }); len(own.queue) == 0 {
		delete(cs.own, c.key)
	}
}

func (cs *claims) releaseAll() {
	for _, own := range cs.own {
		for _, c := range own.queue {
			c.set(false, true)
		}
	}
	clear(cs.own)
}

// observe follows a change in another client, whose old entry may be nil.
func (cs *claims) observe(old *Peer, now Peer) {
	if old != nil {
		for _, a := range old.Activities {
			if a.Type == ActivityClaim {
				if delete(cs.rivals[a.ID], old.Client); len(cs.rivals[a.ID]) == 0 {
					delete(cs.rivals, a.ID)
				}
			}
		}
	}
	for _, a := range now.Activities {
		if a.Type == ActivityClaim && now.Liveness != Offline {
			if cs.rivals[a.ID] == nil {
				cs.rivals[a.ID] = map[identity.ClientID]bid{}
			}
			cs.rivals[a.ID][now.Client] = bidOf(now.Client, a)
		}
	}
}

// slept has each held bid yield to any other, and each waiting one settle anew.
func (cs *claims) slept() {
	cs.contact, cs.lapsed, cs.steadyAt = liveness.CatchingUp, true, liveness.Never
	for _, own := range cs.own {
		if own.dueAt = liveness.Never; own.held {
			own.number = heldBlindly
		}
	}
}

// follow takes the client's contact with the room.
func (cs *claims) follow(now time.Duration, contact liveness.Contact) {
	was := cs.contact
	cs.contact = contact
	switch {
	case was == liveness.InTouch && contact != liveness.InTouch:
		cs.lapsed, cs.steadyAt = true, liveness.Never
		for _, own := range cs.own {
			if own.held {
				own.number = min(own.number, heldInCompany)
			}
		}
	case was != liveness.InTouch && contact == liveness.InTouch:
		if cs.steadyAt = now; cs.lapsed {
			cs.steadyAt += cs.probation
		}
		for _, own := range cs.own {
			if own.dueAt = now + cs.settle; own.held {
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
		first := true
		for _, rival := range cs.rivals[own.key] {
			own.highest = max(own.highest, rival.number)
			first = first && compareBids(own.bid, rival) < 0
		}
		switch {
		case !visible:
			own.made, own.held, own.number, own.dueAt = false, false, 0, liveness.Never
		case !own.made && !informed:
		case !own.made || own.held && !first:
			own.made, own.held, own.number, own.dueAt = true, false, above(own.highest), now+cs.settle
		case own.held && now >= own.dueAt:
			cs.raise(now, own)
		case !own.held && !informed:
			own.dueAt = liveness.Never
		case !own.held && own.dueAt == liveness.Never:
			own.dueAt = now + cs.settle
		case !own.held && first && now >= own.dueAt:
			cs.take(now, own)
		}
		own.queue[0].set(own.held, false)
		changed = changed || own.bid != own.shown
		own.shown, own.highest = own.bid, max(own.highest, own.number)
	}
	return changed
}

func (cs *claims) take(now time.Duration, own *ownBid) {
	own.held, own.dueAt = true, now+cs.tenure
	switch {
	case now >= cs.steadyAt:
		own.number = above(own.highest)
	case cs.lapsed:
		own.number = takenAlone
	default:
		own.number = heldBlindly
	}
}

// raise gives a holder the highest number that its contact with the room allows.
func (cs *claims) raise(now time.Duration, own *ownBid) {
	switch {
	case now >= cs.steadyAt:
		own.number, own.dueAt = above(max(own.highest, heldInCompany)), liveness.Never
	case cs.contact == liveness.InTouch:
		own.number, own.dueAt = heldInCompany, cs.steadyAt
	default:
		own.number, own.dueAt = max(own.number, takenAlone), liveness.Never
	}
}

func (cs *claims) wakeAt(now time.Duration) time.Duration {
	at := liveness.Never
	for _, own := range cs.own {
		if own.dueAt > now {
			at = min(at, own.dueAt)
		}
	}
	return at
}

// activities returns the bids that have been made, in order of key.
func (cs *claims) activities() []Activity {
	var list []Activity
	for _, key := range slices.Sorted(maps.Keys(cs.own)) {
		if own := cs.own[key]; own.made {
			list = append(list, own.activity())
		}
	}
	return list
}

// largest returns the activities at the most that they can grow to.
func (cs *claims) largest() []Activity {
	var list []Activity
	for key := range cs.own {
		list = append(list, bid{key: key, number: maxCounter}.activity())
	}
	return list
}
