package liveness

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
)

// A neighbor is a client, seen or unseen, to which there is a direct link.
type neighbor struct {
	id     identity.ClientID
	key    key
	toldAt time.Duration // when it last sent anything directly
	// leaf is true if it forwards nothing. It is watched, and relied on for nothing.
	leaf bool

	// partner is true while it is pulsed, which began at partnerAt.
	partner   bool
	partnerAt time.Duration
	pulsedAt  time.Duration // when it last pulsed as a partner
	lateAt    time.Duration // when its next pulse or answer is overdue
	kept      bool          // whether the driver was last told to keep its link

	anchor  bool          // whether a chain of watchers starts at it
	shownAt time.Duration // when it last showed first-hand that it is visible

	awaitsDebut bool // whether it has asked for a record of this client that is only a draft

	account account
}

// speaks reports whether the neighbor takes part in the direct protocol. A plain
// peer need not, and a member may not be running presence at all.
func (n *neighbor) speaks() bool { return n.toldAt != longAgo }

// neighbors is the direct links.
type neighbors struct {
	env *env

	all      []*neighbor // in the order of linking
	shuffled []*neighbor // memory for inRandomOrder
}

func (ns *neighbors) none() bool { return len(ns.all) == 0 }

// noneForwards reports whether there are only leaves, if any.
func (ns *neighbors) noneForwards() bool { return !ns.any(func(n *neighbor) bool { return !n.leaf }) }

// find returns nil for a client that is no neighbor.
func (ns *neighbors) find(id identity.ClientID) *neighbor {
	for _, n := range ns.all {
		if n.id == id {
			return n
		}
	}
	return nil
}

func (ns *neighbors) add(id identity.ClientID) *neighbor {
	n := &neighbor{id: id, key: KeyOf(id), toldAt: longAgo, pulsedAt: longAgo, lateAt: Never, shownAt: longAgo}
	ns.all = append(ns.all, n)
	return n
}

func (ns *neighbors) remove(n *neighbor) {
	ns.all = slices.DeleteFunc(ns.all, func(other *neighbor) bool { return other == n })
}

func (ns *neighbors) any(match func(*neighbor) bool) bool { return slices.ContainsFunc(ns.all, match) }

func (ns *neighbors) count(match func(*neighbor) bool) (count int) {
	for _, n := range ns.all {
		if match(n) {
			count++
		}
	}
	return count
}

// appendMatching appends those that match to a list, in the order of linking.
func (ns *neighbors) appendMatching(list []*neighbor, match func(*neighbor) bool) []*neighbor {
	for _, n := range ns.all {
		if match(n) {
			list = append(list, n)
		}
	}
	return list
}

// inRandomOrder returns a list that is valid until its next call.
func (ns *neighbors) inRandomOrder() []*neighbor {
	ns.shuffled = append(ns.shuffled[:0], ns.all...)
	list := ns.shuffled
	ns.env.dice.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// wakeAt returns when the first pulse or answer is overdue.
func (ns *neighbors) wakeAt() time.Duration {
	at := Never
	for _, n := range ns.all {
		at = min(at, n.lateAt)
	}
	return at
}
