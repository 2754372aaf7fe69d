package liveness

import "slices"

// unreliableBeats is for how many heartbeats a neighbor that did not send a record
// which it offered is not relied on for another.
const unreliableBeats = 12

// A request is for a record that was asked of one neighbor, and so of no other; or
// with nil, of all because that one has gone.
type request struct {
	of    *neighbor
	clock clock // that it offered
}

// want reports whether to ask n for a client's records, which only one reliable
// neighbor is at a time. If they do not come, another is asked.
func (m *Machine[S]) want(n *neighbor, client key, offered clock) bool {
	if full := m.entries[client] == nil && m.size() > m.config.Clients; full || m.wanted[client].of != nil {
		return false
	}
	if !m.reliable(n) {
		return true
	}
	if len(m.wanted) >= m.config.Clients {
		return false
	}
	m.wanted[client] = request{n, offered}
	m.wantedUntil = min(m.wantedUntil, m.now+2*max(m.config.Timings.unit(), greetingWait/2))
	return true
}

func (m *Machine[S]) reliable(n *neighbor) bool { return m.now >= n.unreliableUntil }

// distrust keeps n from holding up the repair of a record by offering it again.
func (m *Machine[S]) distrust(n *neighbor) {
	n.unreliableUntil = m.now + unreliableBeats*m.config.Timings.Heartbeat
}

// delivered follows a record from n, whether or not it was taken.
func (m *Machine[S]) delivered(n *neighbor, client key) {
	asked := m.wanted[client]
	if lacking := asked.clock.after(itemClock(m.itemOf(client))); lacking && asked.of == n {
		m.distrust(n)
	} else if lacking && asked.of != nil {
		return
	}
	if delete(m.wanted, client); len(m.wanted) == 0 {
		m.wantedUntil = Never
	}
}

// giveUpWaiting compares rosters with a neighbor that has not failed to deliver,
// if there is one.
func (m *Machine[S]) giveUpWaiting() {
	for _, asked := range m.wanted {
		if asked.of != nil {
			m.distrust(asked.of)
		}
	}
	m.wanted = map[key]request{}
	others := slices.DeleteFunc(slices.Clone(m.neighbors), func(n *neighbor) bool { return !m.reliable(n) })
	if len(others) == 0 {
		others = m.neighbors
	}
	if len(others) > 0 {
		m.tellSummary(others[m.dice.IntN(len(others))])
	}
}

// askOthers asks every neighbor for what n will no longer send. Links come and go
// quickly while many clients join together.
func (m *Machine[S]) askOthers(n *neighbor) {
	for client, asked := range m.wanted {
		if asked.of == n {
			m.wanted[client] = request{clock: asked.clock}
			m.offer(client)
			m.distrust(n)
		}
	}
}
