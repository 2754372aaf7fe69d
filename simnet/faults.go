package simnet

import (
	"slices"
	"time"
)

// A path is one direction between two nodes.
type path struct{ from, to *Node }

// SetLink sets the quality of every path, undoing [Network.SetPath]. What is
// already on its way keeps its time of arrival.
func (n *Network) SetLink(link Link) error {
	link, err := link.withDefaults(n.config.Engine)
	if err == nil {
		n.changePaths(func() { n.link = link; clear(n.links) })
	}
	return err
}

// SetPath sets the quality of the path from one node to another, but not back.
func (n *Network) SetPath(from, to *Node, link Link) error {
	link, err := link.withDefaults(n.config.Engine)
	if err == nil {
		n.changePaths(func() { n.links[path{from, to}] = &link })
	}
	return err
}

// Partition cuts nodes off from all others, both ways, until [Network.Heal].
// They still reach each other. Each call makes one more side.
func (n *Network) Partition(nodes ...*Node) {
	n.changePaths(func() {
		n.sides++
		for _, node := range nodes {
			node.side = n.sides
		}
	})
}

// Cut drops everything from one node to another, but not back, until
// [Network.Heal].
func (n *Network) Cut(from, to *Node) {
	n.changePaths(func() { n.cuts[path{from, to}] = true })
}

// Heal ends every partition and cut. It leaves pauses and the quality of paths
// as they are.
func (n *Network) Heal() {
	n.changePaths(func() {
		clear(n.cuts)
		for _, node := range n.nodes {
			node.side = 0
		}
	})
}

func (n *Network) changePaths(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	n.engine.pathsChanged()
}

// The methods of a path need the network's lock.

func (p path) reverse() path { return path{p.to, p.from} }

func (p path) link() *Link {
	n := p.from.net
	if len(n.links) > 0 {
		if link := n.links[p]; link != nil {
			return link
		}
	}
	return &n.link
}

// cut reports whether the network drops everything on p.
func (p path) cut() bool {
	n := p.from.net
	if p.from.side != p.to.side || n.cuts[p] || p.link().Loss == 1 {
		return true
	}
	return n.config.Strict && !slices.Contains(p.from.peers, p.to) && !slices.Contains(p.to.peers, p.from)
}

// clear reports whether something sent on p now would be read.
func (p path) clear() bool { return !p.from.paused && !p.to.paused && !p.cut() }

func (p path) roll(chance float64) bool { return chance > 0 && p.from.dice.Float64() < chance }

// upTo picks a duration in whole milliseconds where it can, so that events share
// instants: waking the queue costs more than running one.
func (p path) upTo(most time.Duration) time.Duration {
	if most == 0 {
		return 0
	}
	d := time.Duration(p.from.dice.Int64N(int64(most) + 1))
	if most >= 4*time.Millisecond {
		d = d.Truncate(time.Millisecond)
	}
	return d
}

// flight is how long one packet takes.
func (p path) flight(link *Link) time.Duration { return link.Latency + p.upTo(link.Jitter) }

// holdBack is the extra time of a packet that is to be overtaken, or zero.
func (p path) holdBack(link *Link) time.Duration {
	if p.roll(link.Reorder) {
		return p.upTo(4 * link.Latency)
	}
	return 0
}

// probeTimeout is how long QUIC waits before it first sends a packet again.
func probeTimeout(link *Link) time.Duration { return 2*link.Latency + 25*time.Millisecond }

// transit is how long a message takes on a connection, which sends what is lost
// again and doubles its wait each time.
func (p path) transit(link *Link) time.Duration {
	d := p.flight(link)
	for wait := probeTimeout(link); d < linkTimeout && p.roll(link.Loss); wait *= 2 {
		d += wait
	}
	return d
}

// roundTrips is how long count exchanges take, each waiting for the last.
func (p path) roundTrips(count int) (d time.Duration) {
	for range count {
		d += p.transit(p.link()) + p.reverse().transit(p.reverse().link())
	}
	return d
}
