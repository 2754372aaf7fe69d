package liveness

import "time"

// departures gathers what may have broken a chain of watchers, until [vouching]
// next audits the promises.
type departures struct {
	env *env

	clients  map[key]bool
	brokenAt time.Duration // when a chain may first have broken
	auditAt  time.Duration
}

func newDepartures(v *env) *departures {
	return &departures{env: v, clients: map[key]bool{}, brokenAt: Never, auditAt: Never}
}

// add notes that a client, which may be this one, has stopped watching others,
// even if it is back at once.
func (d *departures) add(client key) {
	d.clients[client] = true
	d.chainMayHaveBroken()
}

// chainMayHaveBroken sets an audit for when those who lost their last named
// watcher have had time to name others.
func (d *departures) chainMayHaveBroken() {
	d.brokenAt = min(d.brokenAt, d.env.now)
	d.auditAt = min(d.auditAt, d.env.now+d.env.timings.newWatchersTime())
}

// take returns all that was gathered, and starts again.
func (d *departures) take() (clients map[key]bool, brokenAt time.Duration) {
	clients, brokenAt = d.clients, d.brokenAt
	d.clients = map[key]bool{}
	d.brokenAt = Never
	return clients, brokenAt
}
