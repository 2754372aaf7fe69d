package explore

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/sim"
)

// addLeaves gives some histories browser tabs. They enter by way of the nodes, and have
// troubles of their own at about the times of the nodes' troubles, or share those.
func (a *author) addLeaves() {
	if !a.oneIn(4) {
		return
	}
	story, first := slices.Clone(a.steps), Client(clientsIn(a.steps))
	node := func() Client { return Client(a.dice.IntN(a.size)) }
	a.running = nil
	for c := range Client(1 + a.dice.IntN(4)) {
		a.add(a.upTo(pick(a, 10*time.Second, 10*time.Second, eventful)), JoinsLeaf, first+c).Other = node()
		a.running = append(a.running, first+c)
	}
	for i, s := range story {
		shared := []Verb{Quits, Crashes, Resets, Parts, Mutes, Cuts}
		if slices.Contains(shared, s.Verb) && a.oneIn(4) { // as on one machine
			a.steps[i].Who = slices.Concat(s.Who, a.some(1+a.dice.IntN(2)))
		}
	}
	tabs := a.running
	for range a.dice.IntN(6) {
		a.running = slices.Clone(tabs)
		if a.now = a.upTo(eventful); a.oneIn(2) {
			a.now = max(pick(a, story...).At+a.upTo(20*time.Second)-5*time.Second, 0)
		}
		reload := func() { a.add(a.now, JoinsLeaf, a.one()).Other = node() }
		cut := func() {
			a.add(a.now, pick(a, Mutes, Cuts), a.one()).Other = node()
			a.add(a.later(), Heals)
		}
		point := func() { a.add(a.now, pick(a, Points, Says), a.one()) }
		pick(a, a.end, a.halt, a.hide, a.partition, a.move, reload, cut, point)()
		if last := &a.steps[len(a.steps)-1]; last.Verb == Points {
			last.Key = "x"
		}
	}
}

// checkLeafLinked fails if a leaf has no link, though it knew of a node that would have it.
func (p *process) checkLeafLinked(node *process) {
	linked := false
	p.member.Flowing(func(*sim.Host) { linked = true })
	if !linked {
		p.room.fail("one room", "the leaf %v knew of %v and can reach it, but has no link", p.self, node.self)
	}
}

// leafSpansParts reports whether a leaf is linked to nodes that are apart. Its roster then
// differs from each of theirs for good.
func (r *Room) leafSpansParts(linked *groups) bool {
	for p := range r.processes {
		for _, node := range linked.nodesOf(p.self) {
			if !linked.together(node, linked.nodesOf(p.self)[0]) {
				return true
			}
		}
	}
	return false
}
