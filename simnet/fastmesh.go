package simnet

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
)

const (
	minLinks = 6
	maxLinks = 12
	// addressBook is how many other members' addresses one keeps.
	addressBook = 32
	// maxLost bounds the neighbors that are being redialled.
	maxLost = 32
	// redialEvery is also how long a dial takes to fail.
	redialEvery = 5 * time.Second
	// patience is how long a dial, or a link that was probed, counts as a link.
	patience = 500 * time.Millisecond
	// dialRoundTrips covers the QUIC handshake and proving the room key.
	dialRoundTrips = 2
)

// A mesh is how a member finds and keeps its neighbors, much as package p2p
// does. The methods in this file need the network's lock.
type mesh struct {
	links    []*linkEnd
	dialling []*Node
	overdue  int // how many of those dials have outlasted patience
	book     []*Node
	// lost are former neighbors, redialled in turn until linked or heard from.
	lost []*Node
	// seeds are the given peers that are owed a dial, for as long as it takes.
	seeds []*Node
	// awaited are processes that were reached while they did not have the
	// dataset open. The connection is there, so a link follows as soon as they do.
	awaited []*fastProcess
	settled bool // whether a first dial has ended
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

func with[T comparable](list []T, item T) []T { return append(without(list, item), item) }

func (m *member) join() {
	m.seeds = slices.Clone(m.node.peers)
	m.dialSeeds()
	for _, other := range m.room.members {
		if slices.Contains(other.awaited, m.process) {
			other.awaited = without(other.awaited, m.process)
			other.dial(m.node)
		}
	}
	m.report()
	m.net.queue.after(redialEvery, m.upkeep)
}

func (m *member) upkeep() {
	if m.gone {
		return
	}
	m.net.queue.after(redialEvery, m.upkeep)
	m.dialSeeds()
	if len(m.lost) > 0 {
		next := m.lost[0]
		m.lost = with(m.lost, next)
		m.dial(next)
	}
	if n := len(m.links); n > 0 && n < minLinks {
		m.learn(m.links[m.node.dice.IntN(n)])
	}
	m.fill()
	m.shed(nil)
}

func (m *member) dialSeeds() {
	order := m.node.dice.Perm(len(m.seeds))
	for _, i := range order[:min(len(order), minLinks)] {
		m.dial(m.seeds[i])
	}
}

// learn takes addresses from a neighbor: some of its links and some of its book.
func (m *member) learn(from *linkEnd) {
	if from.far.stalled {
		return
	}
	other, dice := from.far.owner, m.node.dice
	known := slices.Clone(other.book)
	for _, end := range other.links {
		known = append(known, end.out.to)
	}
	dice.Shuffle(len(known), func(i, j int) { known[i], known[j] = known[j], known[i] })
	for _, node := range known[:min(len(known), addressBook)] {
		m.note(node)
	}
}

func (m *member) note(node *Node) {
	switch {
	case node.self.Client == m.node.self.Client || slices.Contains(m.book, node):
	case len(m.book) < addressBook:
		m.book = append(m.book, node)
	default:
		m.book[m.node.dice.IntN(addressBook)] = node
	}
}

// fill dials from the book until there would be enough links.
func (m *member) fill() {
	if m.gone || !m.short() {
		return
	}
	book := slices.Clone(m.book) // a dial that fails takes its node out
	for _, i := range m.node.dice.Perm(len(book)) {
		if m.dial(book[i]); !m.short() {
			return
		}
	}
}

func (m *member) short() bool { return m.answering()+len(m.dialling)-m.overdue < minLinks }

func (m *member) answering() (count int) {
	for _, end := range m.links {
		if !end.silent() {
			count++
		}
	}
	return count
}

// shed closes links beyond maxLinks, to the neighbors that need them least.
// Each is referred to one that stays, so that the room is never split.
func (m *member) shed(keep *linkEnd) {
	for m.answering() > maxLinks {
		var richest *linkEnd
		most := minLinks - 1
		for _, end := range m.links {
			if n := len(end.far.owner.links); n > most && end != keep && !end.stalled {
				richest, most = end, n
			}
		}
		if richest == nil {
			return
		}
		referral := m.poorest(richest)
		richest.post(0, func(at *linkEnd) {
			at.owner.dial(referral)
			at.owner.unlink(at, overlay.Listener.Shed)
		})
		m.unlink(richest, overlay.Listener.Shed)
	}
}

// poorest returns the neighbor with the fewest links, other than except.
func (m *member) poorest(except *linkEnd) *Node {
	return slices.MinFunc(without(slices.Clone(m.links), except), func(a, b *linkEnd) int {
		return len(a.far.owner.links) - len(b.far.owner.links)
	}).out.to
}

func (m *member) linkTo(client identity.ClientID) *linkEnd {
	for _, end := range m.links {
		if end.peer() == client {
			return end
		}
	}
	return nil
}

func (m *member) dial(to *Node) {
	if end := m.linkTo(to.self.Client); end != nil || slices.Contains(m.dialling, to) {
		return
	}
	m.dialling = append(m.dialling, to)
	out := path{m.node, to}
	reachable := func() bool { return to.process != nil && out.clear() && out.reverse().clear() }
	finish := func() {
		m.dialling, m.settled = without(m.dialling, to), true
		if !m.gone {
			m.report()
		}
	}
	if !reachable() {
		m.book = without(m.book, to)
		m.net.queue.after(patience, func() { m.overdue++; m.fill() })
		m.net.queue.after(redialEvery-time.Millisecond, func() { m.overdue--; finish() })
		return
	}
	m.net.queue.after(out.roundTrips(dialRoundTrips), func() {
		if !m.gone && reachable() {
			m.greet(to.process.(*fastProcess))
		}
		finish()
		if !m.gone && len(m.links) > 0 {
			m.fill()
		}
	})
}

// greet ends a dial that has reached p.
func (m *member) greet(p *fastProcess) {
	other := p.members[m.room.key.uri]
	switch {
	case other == nil || other.room != m.room:
		m.book, m.lost = without(m.book, p.node), without(m.lost, p.node)
		m.await(p)
	case m.linkTo(p.node.self.Client) != nil:
	case other.answering() >= maxLinks && m.answering() >= minLinks && !slices.Contains(m.lost, p.node):
		m.seeds = without(m.seeds, p.node)
	default:
		near := &linkEnd{owner: m, out: path{m.node, p.node}}
		near.far = &linkEnd{owner: other, out: near.out.reverse(), far: near}
		m.link(near)
		other.link(near.far)
	}
}

func (m *member) await(p *fastProcess) {
	m.awaited = slices.DeleteFunc(m.awaited, func(p *fastProcess) bool { return p.unplugged })
	m.awaited = with(m.awaited, p)
}

func (m *member) link(end *linkEnd) {
	if old := m.linkTo(end.peer()); old != nil {
		old.close()
	}
	m.links = append(m.links, end)
	m.seeds = without(m.seeds, end.out.to)
	m.found(end.peer())
	m.note(end.out.to)
	m.learn(end)
	m.report()
	if m.listener != nil {
		m.listener.Linked(end.peer())
	}
	m.shed(end)
}

// found stops redialling a client.
func (m *member) found(client identity.ClientID) {
	if len(m.lost) > 0 {
		m.lost = slices.DeleteFunc(m.lost, func(node *Node) bool { return node.self.Client == client })
	}
}

func (m *member) unlink(end *linkEnd, tell func(overlay.Listener, identity.ClientID)) {
	end.close()
	m.report()
	if m.listener != nil {
		tell(m.listener, end.peer())
	}
	m.fill()
}

// lose handles a link that has timed out.
func (m *member) lose(end *linkEnd) {
	if end.closed {
		return
	}
	m.lost = with(m.lost, end.out.to)
	m.lost = m.lost[max(0, len(m.lost)-maxLost):]
	m.forget(end)
}

// forget unlinks a neighbor that is no longer to be found at its address.
func (m *member) forget(end *linkEnd) {
	node := end.out.to
	if slices.Contains(m.node.peers, node) {
		m.seeds = with(m.seeds, node)
	}
	m.book = without(m.book, node)
	m.unlink(end, overlay.Listener.Unlinked)
}

// leave closes every link in good order.
func (m *member) leave() {
	p := m.process
	p.detach(m)
	for _, end := range slices.Clone(m.links) {
		end.post(0, func(at *linkEnd) {
			at.owner.forget(at)
			if p.members[m.room.key.uri] != nil {
				at.owner.dial(p.node)
			} else {
				at.owner.await(p)
			}
		})
		end.close()
	}
}

func (m *member) report() {
	status := ephemeral.Status{State: ephemeral.Alone}
	switch {
	case len(m.links) > 0:
		status = ephemeral.Status{State: ephemeral.Connected, Neighbors: len(m.links)}
	case len(m.dialling) > 0 && !m.settled:
		status.State = ephemeral.Connecting
	case len(m.lost) > 0 || slices.ContainsFunc(m.seeds, m.unreached):
		status = ephemeral.Status{State: ephemeral.Disconnected, Reason: "no known peer can be reached"}
	}
	m.inbox.SetStatus(status)
}

func (m *member) unreached(seed *Node) bool {
	return !slices.ContainsFunc(m.awaited, func(p *fastProcess) bool { return p.node == seed && !p.unplugged })
}
