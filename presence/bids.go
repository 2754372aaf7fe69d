package presence

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/liveness"
)

// A bid is one client's claim on one key, as it travels in an activity.
type bid struct {
	client identity.ClientID
	key    string
	held   bool
	// number is one above any that the client had seen for the key, both when
	// it queued and when it took the key. It is a logical clock.
	number uint64
}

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
	own            map[string]*ownBid
	rivals         map[string]map[identity.ClientID]bid
}

type ownBid struct {
	bid
	queue []*Claim // the first is the one that holds or waits
	// dueAt is when a waiting bid has settled, or a held one gains tenure.
	dueAt time.Duration
}

func newClaims(self identity.ClientID, t Timings) *claims {
	return &claims{
		self: self, settle: time.Second, tenure: t.Heartbeat,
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

// decide moves each own bid on, and reports whether any changed. A client that
// is not visible takes no part, and one that is not informed, because it has
// yet to learn the roster, takes no key.
func (cs *claims) decide(now time.Duration, visible, informed bool) (changed bool) {
	for _, own := range cs.own {
		before := own.bid
		highest, first := own.number, true
		for _, rival := range cs.rivals[own.key] {
			highest = max(highest, rival.number)
			first = first && compareBids(own.bid, rival) < 0
		}
		switch {
		case !visible:
			own.held, own.number, own.dueAt = false, 0, liveness.Never
		case own.number == 0 && !informed:
		case own.number == 0 || own.held && !first:
			own.held, own.number, own.dueAt = false, above(highest), now+cs.settle
		case own.held && now >= own.dueAt:
			own.number, own.dueAt = above(highest), liveness.Never
		case !own.held && !informed:
			own.dueAt = liveness.Never
		case !own.held && own.dueAt == liveness.Never:
			own.dueAt = now + cs.settle
		case !own.held && first && now >= own.dueAt:
			own.held, own.number, own.dueAt = true, above(highest), now+cs.tenure
		}
		own.queue[0].set(own.held, false)
		changed = changed || own.bid != before
	}
	return changed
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
		if own := cs.own[key]; own.number > 0 {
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
