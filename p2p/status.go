package p2p

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

// connectingTime bounds the Connecting state, and discoveryTime is how long
// discovery gets before a room is called empty.
const (
	connectingTime = 3 * time.Second
	discoveryTime  = 1500 * time.Millisecond
)

// An outlook is what the node's ways of finding members offer one room.
type outlook struct {
	// discovers is true if members can turn up unasked.
	discovers bool
	// problem is why they cannot, by the relays or on the LAN.
	problem error
}

// outlook must be called without r.mu.
func (r *room) outlook() outlook {
	n := r.node
	o := outlook{discovers: n.lan != nil || n.config.Discovery != nil || len(n.relayAddrs(r)) > 0, problem: n.relayProblem(r)}
	if n.lan != nil {
		o.problem = cmp.Or(o.problem, n.lan.problem())
	}
	return o
}

// status needs r.mu. The outlook matters only while there is no link.
func (r *room) status(o outlook) ephemeral.Status {
	if len(r.links) > 0 {
		return ephemeral.Status{State: ephemeral.Connected, Neighbors: len(r.links)}
	}
	age := time.Since(r.opened)
	trying, reason := age < discoveryTime && o.discovers, ""
	for _, c := range r.book.contacts {
		first := !c.dialing.IsZero() && c.err == nil && c.lostAt.IsZero()
		switch {
		case first && age < connectingTime:
			trying = true
		case c.unreachable() && c.err != nil, errors.Is(c.err, errClock):
			reason = max(reason, fmt.Sprintf("cannot reach %s: %v", c.ID, c.err))
		case c.unreachable():
			reason = max(reason, fmt.Sprintf("lost the link to %s", c.ID))
		case first && c.pinned() && !c.met && time.Since(c.dialing) >= dialPatience:
			reason = max(reason, fmt.Sprintf("cannot reach %s: %v", c.ID, errNoAnswer))
		}
	}
	if o.problem != nil {
		reason = o.problem.Error()
	}
	switch {
	case trying:
		return ephemeral.Status{State: ephemeral.Connecting}
	case reason != "":
		return ephemeral.Status{State: ephemeral.Disconnected, Reason: reason}
	default:
		return ephemeral.Status{State: ephemeral.Alone}
	}
}
