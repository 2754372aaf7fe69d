package liveness

import (
	"maps"
	"slices"
	"time"
)

// offers gathers the clients that every neighbor is to be told about. An item
// brings a neighbor's newer record as well as offering one, so an offer is also
// an inquiry. Offers that come close together travel together.
type offers struct {
	env *env

	clients map[key]bool
	sendAt  time.Duration
	sentAt  time.Duration
}

func (o *offers) add(client key) {
	if o.env.direct {
		o.clients[client] = true
		o.sendAt = min(o.sendAt, max(o.env.now, o.sentAt+o.env.timings.offerGap()))
	}
}

// take returns the clients that were gathered, and starts again.
func (o *offers) take() []key {
	clients := slices.Sorted(maps.Keys(o.clients))
	o.clients = map[key]bool{}
	o.sentAt = o.env.now
	return clients
}
