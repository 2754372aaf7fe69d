package links

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

const (
	// maxPings bounds the pings that wait for an answer, in each direction.
	maxPings = 64
	// probePatience, plus two round trips, is how long a probed link has to answer.
	probePatience = 400 * time.Millisecond
	// rttMaxAge is the age at which a round trip is measured again, if it is asked for.
	rttMaxAge = 5 * time.Second
)

// How long a driver goes on calling [Machine.Confirm].
const (
	// FarewellTimeout bounds the wait for a client's last broadcast.
	FarewellTimeout = time.Second
	// StragglerGrace is how long the other neighbors have, once one has confirmed.
	StragglerGrace = 250 * time.Millisecond
)

// pings is how a link is checked. A ping measures the round trip, finds out that a
// link is dead before it times out, or confirms a broadcast, which gossipsub cannot.
type pings struct {
	sentPings []sentPing
	heldPings []Ping
	lastPing  uint64
	pingedAt  time.Duration
	probedAt  time.Duration // never, once anything has arrived since
	// published is the latest broadcast sent this way, and confirmed the latest
	// that the neighbor has acknowledged.
	published, confirmed uint64
}

type sentPing struct {
	Ping
	at time.Duration
}

func newPings(now, rtt time.Duration) pings {
	p := pings{pingedAt: timing.LongAgo, probedAt: timing.Never}
	if rtt > 0 {
		p.pingedAt = now
	}
	return p
}

func (m *Machine) ping(now time.Duration, l *Link, afterSeq uint64) {
	l.lastPing++
	ping := Ping{l.lastPing, afterSeq}
	l.pingedAt, l.sentPings = now, appendBounded(l.sentPings, sentPing{ping, now})
	m.send(l, Frame{Kind: PingFrame, Ping: ping})
}

// appendBounded drops the oldest ping, which a later answer covers.
func appendBounded[T any](pings []T, ping T) []T {
	return append(pings[max(0, len(pings)-maxPings+1):], ping)
}

func (m *Machine) answerPings(l *Link) {
	if len(l.heldPings) == 0 {
		return
	}
	seen := m.config.Seen(l.Peer, l.Hello.Epoch)
	l.heldPings = slices.DeleteFunc(l.heldPings, func(ping Ping) bool {
		due := ping.AfterSeq <= seen
		if due {
			m.send(l, Frame{Kind: PongFrame, Ping: Ping{ID: ping.ID}})
		}
		return due
	})
}

func (m *Machine) toldPong(now time.Duration, l *Link, id uint64) {
	i := slices.IndexFunc(l.sentPings, func(p sentPing) bool { return p.ID == id })
	if i < 0 {
		return
	}
	if ping := l.sentPings[i]; ping.AfterSeq == 0 {
		l.RTT = now - ping.at
	} else {
		m.confirm(l, ping.AfterSeq)
	}
	l.sentPings = slices.Delete(l.sentPings, i, i+1)
}

// MeasureRoundTrips pings the neighbors whose RTT is old.
func (m *Machine) MeasureRoundTrips(now time.Duration) {
	for _, l := range m.neighbors {
		if now-l.pingedAt > rttMaxAge {
			m.ping(now, l, 0)
		}
	}
}

// Probe checks every link, and looks for others in place of those that do not
// answer. A dead connection takes 30 s to time out, and until then the members on one
// side of a partition, whose links may all have crossed it, would not look for each
// other.
func (m *Machine) Probe(now time.Duration) {
	for _, l := range m.neighbors {
		if l.probedAt == timing.Never {
			l.probedAt = now
			m.ping(now, l, 0)
			m.wakeAt = min(m.wakeAt, l.silentAt())
		}
	}
}

// silentAt returns from when l has left a probe unanswered.
func (l *Link) silentAt() time.Duration { return timing.After(l.probedAt, l.patience()) }

func (l *Link) patience() time.Duration { return probePatience + 2*l.RTT }

// Published takes note that this client's broadcast seq is being sent to every
// neighbor, and reports whether there is any.
func (m *Machine) Published(seq uint64) bool {
	for _, l := range m.neighbors {
		l.published = max(l.published, seq)
	}
	return len(m.neighbors) > 0
}

// Confirm asks the neighbors that were sent this client's broadcast seq whether it
// has arrived, unless they have been asked. It reports whether any has said so, and
// whether any has yet to answer.
func (m *Machine) Confirm(now time.Duration, seq uint64) (confirmed, pending bool) {
	asked := func(l *Link) bool {
		return slices.ContainsFunc(l.sentPings, func(p sentPing) bool { return p.AfterSeq == seq })
	}
	for _, l := range m.neighbors {
		if l.confirmed < seq && seq <= l.published {
			pending = true
			if !asked(l) {
				m.ping(now, l, seq)
			}
		}
	}
	for _, l := range m.others {
		pending = pending || l.confirmed < seq && asked(l)
	}
	return m.Confirmed(seq), pending
}

// Confirmed reports whether a neighbor has acknowledged this client's broadcast
// seq or a later one, and asks nobody.
func (m *Machine) Confirmed(seq uint64) bool { return m.confirmed >= seq }

func (m *Machine) confirm(l *Link, seq uint64) {
	l.confirmed = max(l.confirmed, min(seq, l.published))
	m.confirmed = max(m.confirmed, l.confirmed)
	m.emit(Progressed, nil)
}
