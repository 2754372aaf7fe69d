package liveness

import "time"

// greetingWait is how long a first neighbor has to answer a summary, and then how
// long the room has to answer an Ask.
const greetingWait = time.Second

// A greeting learns the room, on the first link after having none, or on waking.
// It waits for a neighbor's summary, and failing that asks everyone.
type greeting struct {
	env  *env
	asks *asks

	underWay  bool // until there is an answer, its records have come, and any debut is over
	waitUntil time.Duration
	askedRoom bool // whether the wait is for the room, and no longer for a neighbor
	answered  bool // whether any greeting has had an answer, or has waited out the room
	synced    bool // whether the roster has yet been complete

	startedAt, rejoiningUntil time.Duration
}

func (g *greeting) start() {
	g.underWay = true
	g.askedRoom = false
	g.startedAt = g.env.now
	g.rejoiningUntil = g.env.now + g.env.timings.Heartbeat
	g.waitUntil = g.env.now
	if g.env.direct {
		g.waitUntil += greetingWait
	}
}

// rejoining reports whether the client has no link, or has only just got one or
// woken. Its own doubts then say more about itself than about the others.
func (g *greeting) rejoining() bool { return g.env.now < g.rejoiningUntil }

func (g *greeting) lostLastLink() {
	g.waitUntil = Never
	g.startedAt = Never
	g.rejoiningUntil = Never
}

// toldWholeRoster takes a summary that covers the whole room.
func (g *greeting) toldWholeRoster() {
	g.answered = true
	g.waitUntil = Never
}

// advance is told whether records, or the client's own first beat, are still to come.
func (g *greeting) advance(unfinished bool) {
	if g.env.due(&g.waitUntil) {
		g.stopWaiting()
	}
	if unfinished {
		return
	}
	if g.answered {
		g.synced = true
	}
	if g.waitUntil == Never {
		g.underWay = false
	}
}

func (g *greeting) stopWaiting() {
	if g.askedRoom {
		g.answered = true
		return
	}
	g.asks.send(nil)
	g.askedRoom = true
	g.waitUntil = g.env.now + greetingWait
}
