package liveness

import (
	"slices"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// items says what this client holds of each client, in the form that summaries have.
type items struct {
	env      *env
	own      *own
	roster   *roster
	greeting *greeting
}

// mayTakeBack reports whether a neighbor's word may undo a client's silence. This
// client then claims to hold nothing of it, so as to be sent the same record again.
// That is done once, or two neighbors that differ would have it change its mind forever.
func (it *items) mayTakeBack(client key) bool {
	if it.env.leaf {
		if e := it.roster.entries[client]; e != nil && e.doubtedPrivately {
			return true
		}
	}
	if !it.greeting.rejoining() {
		return false
	}
	if e := it.roster.entries[client]; e != nil {
		return e.doubted() && e.renewedAt < it.greeting.startedAt
	}
	g, buried := it.roster.graves.Peek(client)
	return buried && !g.left && !g.removed
}

// takesFrom reports whether a client's records are taken from n. A leaf keeps only itself
// alive, or each of two parts of a room would go on showing members that it cannot hear.
// A stranger's record is looked at, and left to welcomesFrom.
func (it *items) takesFrom(n *neighbor, client key) bool {
	return !n.leaf || client == n.key || !it.roster.known(client)
}

// welcomesFrom reports whether to apply a record that is taken from n. A leaf may introduce a
// stranger to a joiner, which may have only leaves, and to a client that the stranger names as
// a watcher, which may have restarted since. Any other may be out of reach.
func (it *items) welcomesFrom(n *neighbor, client key, beat *pb.Beat) bool {
	return !n.leaf || client == n.key || !it.greeting.synced || slices.Contains(beat.GetWatchers(), it.env.self)
}

// held returns the clock that this client claims to hold of one client, and how long
// that one has been silent if it is doubted.
func (it *items) held(client key) (c clock, silenceMs uint32) {
	e := it.roster.entries[client]
	switch {
	case client == it.env.self:
		return clockOf(it.own.latest), 0
	case it.mayTakeBack(client):
		return clock{}, 0
	case e == nil:
		return it.roster.latestClock(client), 0
	case e.lacksState():
		return e.stateClock, 0
	case !e.doubted():
		return e.clock, 0
	}
	if silence := it.env.since(e.silentSince()); silence >= e.timings.doubtAfter() {
		silenceMs = max(toMillis(silence), 1)
	}
	return e.clock, silenceMs
}

// of returns the item for one client.
func (it *items) of(client key) *pb.Item {
	c, silenceMs := it.held(client)
	item := c.item(client)
	item.SilenceMs = silenceMs
	return item
}

// behind reports whether a record with the given clock would be news.
func (it *items) behind(client key, c clock) bool {
	held, _ := it.held(client)
	return c.after(held)
}

// present returns the items of all who are not offline, except those in skip.
func (it *items) present(skip map[key]bool) []*pb.Item {
	list := make([]*pb.Item, 0, max(it.roster.size()-len(skip), 0))
	if it.own.announced() && !skip[it.env.self] {
		list = append(list, it.of(it.env.self))
	}
	for _, e := range it.roster.agenda {
		if e.rung != Offline && !skip[e.key] && !it.mayTakeBack(e.key) {
			list = append(list, it.of(e.key))
		}
	}
	return list
}
