package direct

import (
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/identity"
)

const (
	// callsAtOnce is how many calls to one client are under way. Further ones wait.
	callsAtOnce = 64
	// spareLines is how many lines to one client stay open unused, for outletIdle.
	spareLines = 4
)

// A route is the lines to one client. It exists while it has any, or a call wants one.
type route struct {
	client identity.ClientID
	peer   peer.ID
	turns  chan struct{} // holds one for each call under way

	// Guarded by Calls.mu.
	users   int
	spare   []*line
	retirer *time.Timer
}

// useRoute returns a client's, which must then be left.
func (c *Calls) useRoute(client identity.ClientID) (*route, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.routes[client]
	if r == nil {
		id, err := peer.Decode(string(client))
		if err != nil {
			return nil, err
		}
		if id == c.sender.config.Conns.Host.ID() {
			return nil, errSelf
		}
		r = &route{client: client, peer: id, turns: make(chan struct{}, callsAtOnce)}
		r.retirer = time.AfterFunc(outletIdle, func() { c.retireLines(r, outletIdle) })
		c.routes[client] = r
	}
	r.users++
	return r, nil
}

func (c *Calls) leaveRoute(r *route) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.users--
	c.forgetIfUnused(r)
}

// forgetIfUnused needs c.mu.
func (c *Calls) forgetIfUnused(r *route) {
	if r.users == 0 && len(r.spare) == 0 && c.routes[r.client] == r {
		r.retirer.Stop()
		delete(c.routes, r.client)
	}
}

// takeSpare returns nil unless the route has an unused line that is as good as a new one.
func (c *Calls) takeSpare(r *route) *line {
	config := c.sender.config
	for {
		c.mu.Lock()
		if len(r.spare) == 0 {
			c.mu.Unlock()
			return nil
		}
		l := r.spare[len(r.spare)-1]
		r.spare = r.spare[:len(r.spare)-1]
		c.mu.Unlock()
		if l.conn == config.Conns.Best(r.peer) && (l.seat == nil || config.Door.Remaining(l.seat) > 0) {
			return l
		}
		l.hangUp()
	}
}

func (c *Calls) putSpare(r *route, l *line) {
	c.mu.Lock()
	keep := len(r.spare) < spareLines && c.sender.tasks.Context().Err() == nil
	if keep {
		l.usedAt, r.spare = time.Now(), append(r.spare, l)
	}
	c.mu.Unlock()
	if !keep {
		l.hangUp()
	}
}

// retireLines ends the spare lines that have been unused for so long, and sets the timer for the next.
func (c *Calls) retireLines(r *route, unused time.Duration) {
	c.mu.Lock()
	kept := slices.IndexFunc(r.spare, func(l *line) bool { return time.Since(l.usedAt) < unused })
	next := outletIdle
	if kept < 0 {
		kept = len(r.spare)
	} else {
		next -= time.Since(r.spare[kept].usedAt)
	}
	old := slices.Clone(r.spare[:kept])
	r.spare = slices.Delete(r.spare, 0, kept)
	if c.routes[r.client] == r {
		r.retirer.Reset(next)
	}
	c.forgetIfUnused(r)
	c.mu.Unlock()
	for _, l := range old {
		l.hangUp()
	}
}

// Close ends the spare lines, once the sender has closed.
func (c *Calls) Close() {
	c.mu.Lock()
	routes := slices.Collect(maps.Values(c.routes))
	c.mu.Unlock()
	for _, r := range routes {
		c.retireLines(r, 0)
	}
}
