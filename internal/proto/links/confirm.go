package links

import (
	"slices"
	"time"
)

// How long a driver goes on calling [Machine.Confirm].
const (
	// FarewellTimeout bounds the wait for a client's last broadcast.
	FarewellTimeout = time.Second
	// StragglerGrace is how long the other neighbors have, once one has confirmed.
	StragglerGrace = 250 * time.Millisecond
)

// Seqs is one client's latest broadcast of each kind, or zero. They share one count, but
// a value travels on a link and the rest on the topic, so neither vouches for the other.
type Seqs struct{ Topic, Values uint64 }

func (s Seqs) latest() uint64 { return max(s.Topic, s.Values) }

// confirmations is how far this client's own broadcasts are known to have left it.
type confirmations struct {
	// confirmed is the latest that any neighbor has, with all before it, apart from leaves,
	// and atLeaf the same for those.
	confirmed, atLeaf uint64
	lastOnTopic       uint64
	// overtakable is the latest on the topic that a value followed before it was confirmed.
	overtakable uint64
}

// seenOn returns what has arrived from the peer of l, as that link counts it.
func (m *Machine) seenOn(l *Link) Seqs {
	seen := m.config.Seen(l.Peer, l.Hello.Epoch)
	if l.feeds.Plain() {
		return Seqs{Topic: seen.latest()}
	}
	return seen
}

// Published takes note that this client's broadcast seq is being sent to every
// neighbor on the topic, and reports whether there is any.
func (m *Machine) Published(seq uint64) bool {
	m.lastOnTopic = max(m.lastOnTopic, seq)
	for _, l := range m.neighbors {
		l.published.Topic = max(l.published.Topic, seq)
	}
	return len(m.neighbors) > 0
}

// Confirm asks the neighbors that were sent this client's broadcast seq whether it
// has arrived, unless they have been asked. It reports whether any has said so, and
// whether any has yet to answer.
func (m *Machine) Confirm(now time.Duration, seq uint64) (confirmed, pending bool) {
	asked := func(l *Link) bool {
		return slices.ContainsFunc(l.sentPings, func(p sentPing) bool { return p.confirms == seq })
	}
	for _, l := range m.neighbors {
		if l.confirmed >= seq || seq > l.published.latest() {
			continue
		}
		pending = true
		switch {
		case asked(l):
		case l.feeds.Plain():
			m.ping(now, l, seq, seq)
		case m.flushed(l, seq):
			m.ping(now, l, min(seq, l.published.Topic), seq)
		}
	}
	for _, l := range m.others {
		pending = pending || l.confirmed < seq && asked(l)
	}
	return m.Confirmed(seq), pending
}

// Confirmed reports whether a neighbor has acknowledged this client's broadcast
// seq or a later one, and asks nobody. A leaf passes nothing on, so its word counts only
// if no other kind of neighbor was sent the broadcast.
func (m *Machine) Confirmed(seq uint64) bool {
	sentOnward := func(l *Link) bool { return l.forwards() && l.published.latest() >= seq }
	return m.confirmed >= seq || m.atLeaf >= seq && !slices.ContainsFunc(m.neighbors, sentOnward)
}

func (m *Machine) confirmByGoodbye(l *Link, g Goodbye) {
	if l.feeds.Plain() {
		m.confirm(l, g.SeenSeq)
		return
	}
	seq := l.published.latest()
	if g.SeenSeq < l.published.Topic {
		seq = min(seq, g.SeenSeq)
	}
	if g.SeenValue < l.published.Values {
		seq = min(seq, g.SeenValue)
	}
	m.confirm(l, seq)
}

func (m *Machine) confirm(l *Link, seq uint64) {
	l.confirmed = max(l.confirmed, min(seq, l.published.latest()))
	switch {
	case m.mayAnswerEarly(l):
	case l.Leaf():
		m.atLeaf = max(m.atLeaf, l.confirmed)
	default:
		m.confirmed = max(m.confirmed, l.confirmed)
	}
	m.emit(Progressed, nil)
}

// mayAnswerEarly reports whether the peer of l could have acknowledged a broadcast that
// is still here. One without feeds answers for any later one, and another neighbor may
// have passed it a value that overtook the topic.
func (m *Machine) mayAnswerEarly(l *Link) bool {
	return l.feeds.Plain() && m.overtakable > m.confirmed && slices.ContainsFunc(m.neighbors, func(other *Link) bool {
		return other.forwards() && !other.feeds.Plain() && other.published.Topic >= m.overtakable
	})
}
