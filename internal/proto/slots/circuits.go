package slots

import (
	"slices"
	"time"
)

const (
	// MaxCircuits is how many relayed connections one node may be an end of.
	MaxCircuits = 256
	// MaxOpening is how many circuits may wait for their far end to accept at once. That takes
	// longer on a busy relay, which so starts no more handshakes than it can finish. Without it, the
	// nodes of a restarted relay would all dial at once, time out together, and dial again.
	MaxOpening = 16
	// OpeningPatience is how long one counts, since its far end may be dead.
	OpeningPatience = 500 * time.Millisecond
	// TurnPatience is how long one waits for its turn, which leaves time in a dial for the handshake.
	TurnPatience = 3 * time.Second
)

// A Circuit is a relayed connection, from when it is asked for. Neither end is displaced while it has
// its turn or is open.
type Circuit struct {
	ends  [2]*Slot
	stage stage
}

type stage int

const (
	waiting stage = iota
	opening
	open
	ended
)

// Circuits gives them turns to open. Its zero value is ready.
type Circuits struct {
	waiting []*Circuit // oldest first
	opening int
}

// Ask queues a circuit, for which [Circuits.End] must be called.
func (cs *Circuits) Ask(a, b *Slot) (*Circuit, error) {
	if max(a.asked, b.asked) >= MaxCircuits {
		return nil, Refusal{TooManyCircuits, MaxCircuits}
	}
	c := &Circuit{ends: [2]*Slot{a, b}}
	a.asked++
	b.asked++
	cs.waiting = append(cs.waiting, c)
	return c, nil
}

// Next returns a circuit whose turn it now is, or nil. That of the node with fewest comes first, so
// that everyone is back in a room before anyone has links to spare. Of equals it is the newest,
// whose dial has most time left.
func (cs *Circuits) Next() *Circuit {
	if cs.opening >= MaxOpening || len(cs.waiting) == 0 {
		return nil
	}
	best := 0
	for i, c := range cs.waiting {
		if c.fewest() <= cs.waiting[best].fewest() {
			best = i
		}
	}
	c := cs.waiting[best]
	cs.waiting = slices.Delete(cs.waiting, best, best+1)
	c.stage = opening
	cs.opening++
	c.ends[0].circuits++
	c.ends[1].circuits++
	return c
}

func (c *Circuit) fewest() int { return min(c.ends[0].circuits, c.ends[1].circuits) }

// Opened ends the turn of a circuit, if it has it.
func (cs *Circuits) Opened(c *Circuit) {
	if c.stage == opening {
		c.stage = open
		cs.opening--
	}
}

// End may come at any stage and twice, also after an end has lost its slot.
func (cs *Circuits) End(c *Circuit) {
	cs.Opened(c)
	if c.stage == waiting {
		cs.waiting = slices.DeleteFunc(cs.waiting, func(other *Circuit) bool { return other == c })
	}
	for _, end := range c.ends {
		if c.stage == open {
			end.circuits--
		}
		if c.stage != ended {
			end.asked--
		}
	}
	c.stage = ended
}
