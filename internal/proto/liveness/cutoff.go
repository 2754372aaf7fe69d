package liveness

import (
	"slices"
	"time"
)

// cutoff ends every promise when no neighbor has pulsed or answered for as long as
// a doubt stands for, since this client would then not hear if others were doubted.
// Leaves do not count, since no doubt comes by way of them.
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
	if c.env.due(&c.at) && slices.ContainsFunc(c.roster.agenda, c.takenOnTrust) {
		c.doubts.callRoll(at - c.env.timings.doubtAfter())
	}
}

// takenOnTrust reports whether e has a promise that only another's doubt would end. A leaf
// that pulses this client has none, so a room of one node and its leaves calls no roll.
func (c *cutoff) takenOnTrust(e *entry) bool { return e.believed() && (!e.leaf() || !e.watched) }
