package liveness

import (
	"cmp"
	"slices"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

const (
	// wantPartners is how many neighbors watch each client.
	wantPartners = 3
	// In a room no larger than smallRoom every neighbor does, which makes
	// liveness first-hand and costs little more.
	smallRoom = 8
	// In one no larger than middleRoom each has one more. With three each, one room
	// of ten in 800 would have four clients that watch only each other.
	middleRoom = 16
	// wantPolled is how many neighbors a client with no partner polls.
	wantPolled = 2
)

// partners is who watches this client. Partners pulse each other once a
// heartbeat, and each doubts the other when that stops.
type partners struct {
	neighbors []*neighbor
	// bridge is a partner that is kept because it may be the only one between
	// two parts of the room, and offered one that was told it is spare.
	bridge, offered *neighbor

	pulseAt  time.Duration
	chooseAt time.Duration
	// cutOffAt is when the client concludes, for want of any pulse, that it
	// would not hear if others were doubted.
	cutOffAt time.Duration
}

func newPartners() partners { return partners{pulseAt: Never, chooseAt: Never, cutOffAt: Never} }

// partnering reports whether this client takes partners.
func (m *Machine[S]) partnering() bool {
	return m.config.Neighbors && !m.config.Plain && m.state != nil
}

// enough returns how many partners this client needs.
func (m *Machine[S]) enough() int {
	if m.size() <= middleRoom {
		return wantPartners + 1
	}
	return wantPartners
}

// eligible reports whether n is a visible client that takes partners.
func (m *Machine[S]) eligible(n *neighbor) bool {
	e := m.entries[n.key]
	return e != nil && e.pulses && e.rung == Online
}

// recent reports whether at is later than n's silence would be doubted for.
func (m *Machine[S]) recent(n *neighbor, at time.Duration) bool {
	e := m.entries[n.key]
	return e != nil && m.now-at < m.ladderOf(e).doubtAfter()
}

// watching reports whether n is a partner that is heard from.
func (m *Machine[S]) watching(n *neighbor) bool { return n.partner && m.recent(n, n.pulsedAt) }

// watchers returns the partners that a promise can rest on, the bridge first.
func (m *Machine[S]) watchers() []key {
	var keys []key
	for _, n := range m.neighbors {
		if m.watching(n) && n == m.bridge {
			keys = slices.Insert(keys, 0, n.key)
		} else if m.watching(n) {
			keys = append(keys, n.key)
		}
	}
	return keys[:min(len(keys), maxWatchers)]
}

func (m *Machine[S]) count(match func(*neighbor) bool) (count int) {
	for _, n := range m.neighbors {
		if match(n) {
			count++
		}
	}
	return count
}

func (m *Machine[S]) advancePartners() {
	for _, n := range m.neighbors {
		if m.due(&n.lateAt) {
			if m.out.Probe = true; n.partner {
				m.sound()
			}
		}
	}
	if m.due(&m.pulseAt) {
		m.pulseAt, m.chooseAt = m.now+m.config.Timings.Heartbeat, m.now
		m.pulseAll()
		m.keepPromise()
	}
	if m.due(&m.chooseAt) && m.partnering() {
		m.choose()
	}
	if since := m.cutOffAt; m.due(&m.cutOffAt) {
		m.cutOff(since - m.config.Timings.doubtAfter())
	}
}

// choose takes partners until there are enough that answer, or may yet. It also
// takes each neighbor that is watched, whose pulses will spare it a doubt.
func (m *Machine[S]) choose() {
	have := m.count(func(n *neighbor) bool { return n.partner && m.recent(n, max(n.pulsedAt, n.partnerAt)) })
	for _, i := range m.dice.Perm(len(m.neighbors)) {
		n := m.neighbors[i]
		if !n.partner && m.eligible(n) && (have < m.enough() || m.size() <= smallRoom || n == m.bridge || m.entries[n.key].watched) {
			m.pair(n)
			have++
		}
	}
}

func (m *Machine[S]) pair(n *neighbor) {
	n.partner, n.partnerAt = true, m.now
	m.pulse(n, pb.Pulse_PARTNER)
}

// part ends a partnership in good order.
func (m *Machine[S]) part(n *neighbor) {
	n.partner, n.pulsedAt, n.lateAt, m.chooseAt = false, longAgo, Never, m.now
	m.loseAnchor(n)
	if e := m.entries[n.key]; e != nil && e.watched {
		e.watched, e.partedAt = false, m.now
		m.place(e, nil)
	}
}

// watch makes a client this one's to doubt, counting its silence from since.
func (m *Machine[S]) watch(e *entry, since time.Duration) {
	if !e.watched {
		e.watched, e.watchedAt, m.chooseAt = true, since, m.now
		m.place(e, nil)
	}
}

func (m *Machine[S]) pulse(n *neighbor, kind pb.Pulse_Kind) {
	m.tell(n, &pb.Note{Pulse: &pb.Pulse{Kind: kind, Digest: m.rosterDigest()}})
}

// pulseAll also pulses partners that have gone silent, for as long as they might
// only be cut off.
func (m *Machine[S]) pulseAll() {
	m.offered = nil
	for _, i := range m.dice.Perm(len(m.neighbors)) {
		switch n := m.neighbors[i]; {
		case !n.partner:
		case !m.recent(n, max(n.pulsedAt, n.partnerAt)) && m.gone(n.key):
			n.partner = false
		case m.offered == nil && m.spare(n):
			m.offered = n
			m.pulse(n, pb.Pulse_SPARE)
		default:
			m.pulse(n, pb.Pulse_PARTNER)
		}
	}
	if m.count(m.watching) == 0 {
		m.poll()
	}
}

func (m *Machine[S]) gone(client key) bool {
	e := m.entries[client]
	return e == nil || e.rung == Offline
}

// spare reports whether enough partners would be left without n, and without the
// one on offer. Everyone who joins brings three partnerships, so that with none
// ever ended each client would come to have six.
func (m *Machine[S]) spare(n *neighbor) bool {
	stays := func(other *neighbor) bool { return other != n && other != m.offered && m.watching(other) }
	named := func(other *neighbor) bool { return stays(other) && slices.Contains(m.named, other.key) }
	return n != m.bridge && m.size() > smallRoom && m.watching(n) && m.count(stays) >= m.enough() && m.count(named) > 0
}

// poll gets a client with no partner the digests that pulses would have brought,
// and shows it that it is not cut off. It discloses nothing about the client.
func (m *Machine[S]) poll() {
	polled := slices.DeleteFunc(slices.Clone(m.neighbors), func(n *neighbor) bool { return !n.speaks() || !m.eligible(n) })
	if len(polled) == 0 && !m.config.Plain {
		polled = slices.DeleteFunc(slices.Clone(m.neighbors), func(n *neighbor) bool { return !n.speaks() })
	}
	if len(polled) == 0 {
		return
	}
	slices.SortStableFunc(polled, func(a, b *neighbor) int { return cmp.Compare(b.toldAt, a.toldAt) })
	if answered := m.now-polled[0].toldAt <= m.config.Timings.Heartbeat; answered {
		anchors := slices.DeleteFunc(slices.Clone(polled), func(n *neighbor) bool { return !n.anchor || !m.eligible(n) })
		others := slices.DeleteFunc(polled, func(n *neighbor) bool { return slices.Contains(anchors, n) })
		polled = slices.Concat(anchors, others[:min(len(others), max(wantPolled-len(anchors), 0))])
	}
	for _, n := range polled {
		m.pulse(n, pb.Pulse_POLL)
		if m.eligible(n) {
			n.lateAt = min(n.lateAt, m.now+2*m.config.Timings.unit())
		}
	}
}

// keepPromise beats again once the watchers that the last beat named are all
// gone, or a bridge is not among them.
func (m *Machine[S]) keepPromise() {
	named := func(n *neighbor) bool { return m.watching(n) && slices.Contains(m.named, n.key) }
	if len(m.named) > 0 && (m.count(named) == 0 || m.bridge != nil && m.watching(m.bridge) && !named(m.bridge)) {
		m.beatSoon(0)
	}
}

func (m *Machine[S]) toldPulse(n *neighbor, pulse *pb.Pulse) {
	ladder := m.config.Timings
	switch kind := pulse.GetKind(); {
	case kind == pb.Pulse_POLL:
		m.pulse(n, pb.Pulse_ANSWER)
		return
	case kind == pb.Pulse_RELEASE:
		m.part(n)
	case kind == pb.Pulse_ANSWER:
		n.lateAt = Never
		m.answeredPoll(n, pulse.GetDigest())
	case kind != pb.Pulse_PARTNER && kind != pb.Pulse_SPARE || !m.partnering():
		return
	case kind == pb.Pulse_SPARE && m.spare(n):
		m.pulse(n, pb.Pulse_RELEASE)
		m.part(n)
	default:
		if n.pulsedAt, n.shownAt = m.now, m.now; !n.partner {
			m.pair(n)
		}
		if e := m.entries[n.key]; e != nil {
			e.watched, e.pulsedAt, ladder = true, m.now, m.ladderOf(e)
			m.place(e, nil)
		}
		n.lateAt = m.now + ladder.Heartbeat + 2*ladder.unit()
	}
	if at := m.now + ladder.doubtAfter(); m.cutOffAt == Never || at > m.cutOffAt {
		m.cutOffAt = at
	}
	if pulse.GetDigest() != m.rosterDigest() {
		m.mismatch(n)
	}
}

// rewatch decides, on a fresh beat, whether its author is this client's to watch:
// if it pulses or is an anchor, or if its promise names this client.
func (m *Machine[S]) rewatch(e *entry, named bool) {
	n := m.neighbor(e.from.Client)
	t := m.ladderOf(e)
	switch {
	case n != nil && n.partner && m.now-n.pulsedAt < t.Heartbeat+t.unit():
		e.watched, e.pulsedAt = true, n.pulsedAt
	case named && (!e.watched || e.rung != Online):
		e.watched, e.watchedAt = true, m.now
	default:
		e.watched = named || n != nil && n.anchor
	}
	if n != nil && !n.partner && e.rung != Online {
		m.chooseAt = m.now
	}
}
