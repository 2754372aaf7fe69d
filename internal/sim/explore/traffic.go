package explore

import (
	"slices"
	"time"
)

// addTraffic gives some histories cursors and talk, just as each trouble begins or ends,
// and members that do not carry cursors as they should.
func (a *author) addTraffic() {
	if a.oneIn(2) {
		return
	}
	troubles := slices.Clone(a.steps)
	everyone := make([]Client, a.size)
	for c := range everyone {
		everyone[c] = Client(c)
	}
	a.running = everyone
	if a.oneIn(3) {
		for i := range a.steps {
			if s := &a.steps[i]; s.Verb == Joins && a.oneIn(4) {
				s.Verb = JoinsFlooding
			}
		}
	}
	// Few movers, so that a stroke finds the tree that an earlier one has left.
	movers := a.some(1 + a.dice.IntN(3))
	for _, s := range troubles {
		if s.Verb.disturbs() && (!s.Verb.starts() || a.oneIn(4)) {
			a.strokeAround(s, movers)
		}
	}
	if a.oneIn(2) {
		trouble := a.add(a.upTo(eventful), pick(a, Withholds, Teases), a.few()...)
		a.strokeAround(*trouble, movers)
	}
}

// strokeAround has a cursor move before a step, and stop at about its time.
func (a *author) strokeAround(s Step, movers []Client) {
	mover, strokes := pick(a, movers...), pick(a, 1, 1, 2, 2, 6)
	if len(s.Who) > 0 && a.oneIn(6) {
		mover = s.Who[0]
	}
	at := max(s.At+a.upTo(2*strokeTime)-strokeTime/2-time.Duration(strokes)*strokeTime, 0)
	for range strokes {
		a.add(at, Points, mover).Key = pick(a, "x", "x", "x", "x", "y", "x+y")
		at += strokeTime + pick(a, 0, 0, 0, a.upTo(strokeTime))
	}
	if a.oneIn(4) {
		a.add(max(at-a.upTo(strokeTime), 0), Says, mover)
	}
}
