package liveness

import (
	"slices"
	"time"
)

// cutoff ends every promise when no neighbor has pulsed or answered for as long as
// a doubt stands for, since this client would then not hear if others were doubted.
type cutoff struct {
	env    *env
	roster *roster
	doubts *doubts

	at time.Duration // Never until a neighbor has been heard
}

// putOff takes a pulse or an answer from a neighbor with the given timings.
func (c *cutoff) putOff(t Timings) {
	if at := c.env.now + t.doubtAfter(); c.at == Never || at > c.at {
		c.at = at
	}
}

func (c *cutoff) gotFirstLink() { c.at = Never }

func (c *cutoff) lostLastLink() { c.at = min(c.at, c.env.now+c.env.timings.doubtAfter()) }

// woke starts the wait again.
func (c *cutoff) woke() {
	if c.at != Never {
		c.at = c.env.now + c.env.timings.doubtAfter()
	}
}

func (c *cutoff) advance() {
	at := c.at
	if c.env.due(&c.at) && slices.ContainsFunc(c.roster.agenda, (*entry).believed) {
		c.doubts.callRoll(at - c.env.timings.doubtAfter())
	}
}
