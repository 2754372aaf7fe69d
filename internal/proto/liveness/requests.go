package liveness

import "time"

// requests has each missing record asked of only one reliable neighbor at a time.
// If it does not come, another is asked.
type requests struct {
	env       *env
	roster    *roster
	neighbors *neighbors
	offers    *offers
	items     *items

	open     map[key]request
	giveUpAt time.Duration
}

// A request is for a record that was asked of one neighbor, and so of no other; or
// with nil, of all because that one has gone.
type request struct {
	of    *neighbor
	clock clock // that it offered
}

func (r *requests) waiting() bool { return len(r.open) > 0 }

// claim reports whether to ask n for a client's records, and if n is to be waited
// for, opens a request.
func (r *requests) claim(n *neighbor, client key, offered clock) bool {
	noRoom := r.roster.entries[client] == nil && r.roster.size() > r.env.maxClients
	if noRoom || r.open[client].of != nil {
		return false
	}
	if !r.reliable(n) {
		return true
	}
	if len(r.open) >= r.env.maxClients {
		return false
	}
	r.open[client] = request{n, offered}
	r.giveUpAt = min(r.giveUpAt, r.env.now+r.env.timings.requestTimeout())
	return true
}

func (r *requests) reliable(n *neighbor) bool { return r.env.now >= n.account.unreliableUntil }

// distrust keeps n from holding up the repair of a record by offering it again.
func (r *requests) distrust(n *neighbor) {
	n.account.unreliableUntil = r.env.now + r.env.timings.unreliableFor()
}

// delivered follows a record from n, whether or not it was taken.
func (r *requests) delivered(n *neighbor, client key) {
	if asked := r.open[client]; asked.of != nil && r.items.behind(client, asked.clock) {
		if asked.of != n {
			return
		}
		r.distrust(n)
	}
	delete(r.open, client)
	if !r.waiting() {
		r.giveUpAt = Never
	}
}

// giveUp closes every request, and picks a neighbor to compare rosters with: one
// that has not failed to deliver, if there is one. With no neighbor it returns nil.
func (r *requests) giveUp() *neighbor {
	for _, asked := range r.open { // in any order
		if asked.of != nil {
			r.distrust(asked.of)
		}
	}
	r.open = map[key]request{}
	others := r.neighbors.appendMatching(nil, r.reliable)
	if len(others) == 0 {
		others = r.neighbors.all
	}
	if len(others) == 0 {
		return nil
	}
	return others[r.env.dice.IntN(len(others))]
}

// unlinked asks every neighbor for what n will no longer send. Links come and go
// quickly while many clients join together.
func (r *requests) unlinked(n *neighbor) {
	for client, asked := range r.open { // in any order, since offers are sorted
		if asked.of == n {
			r.open[client] = request{clock: asked.clock}
			r.offers.add(client)
			r.distrust(n)
		}
	}
}
