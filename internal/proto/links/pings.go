package links

import (
	"cmp"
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

// pings is how a link is checked. A ping measures the round trip, finds out that a
// link is dead before it times out, or confirms a broadcast, which gossipsub cannot.
type pings struct {
	sentPings []sentPing
	heldPings []Ping
	lastPing  uint64
	pingedAt  time.Duration
	probedAt  time.Duration // never, once anything has arrived since
	leastRTT  time.Duration // zero until one has been measured
	// published is the latest broadcasts sent this way, and confirmed the latest
	// that the neighbor has acknowledged with all before it.
	published Seqs
	confirmed uint64
}

type sentPing struct {
	id uint64
	// confirms is the broadcast that its answer acknowledges, or zero.
	confirms uint64
	// removals is how many of those its answer acknowledges.
	removals int
	at       time.Duration
}

func newPings(now, rtt time.Duration) pings {
	p := pings{pingedAt: timing.LongAgo, probedAt: timing.Never, leastRTT: rtt}
	if rtt > 0 {
		p.pingedAt = now
	}
	return p
}

func (m *Machine) ping(now time.Duration, l *Link, afterSeq, confirms uint64) {
	l.lastPing++
	ping := Ping{l.lastPing, afterSeq}
	l.pingedAt, l.sentPings = now, appendBounded(l.sentPings, sentPing{id: ping.ID, confirms: confirms, at: now})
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
	seen := m.seenOn(l).Topic
	l.heldPings = slices.DeleteFunc(l.heldPings, func(ping Ping) bool {
		due := ping.AfterSeq <= seen
		if due {
			m.send(l, Frame{Kind: PongFrame, Ping: Ping{ID: ping.ID}})
		}
		return due
	})
}

func (m *Machine) toldPong(now time.Duration, l *Link, id uint64) {
	i := slices.IndexFunc(l.sentPings, func(p sentPing) bool { return p.id == id })
	if i < 0 {
		return
	}
	if ping := l.sentPings[i]; ping.confirms == 0 {
		l.RTT = now - ping.at
		l.leastRTT = min(cmp.Or(l.leastRTT, l.RTT), l.RTT)
	} else {
		m.confirm(l, ping.confirms)
	}
	m.receiptRemovals(l, l.sentPings[i].removals)
	if id == l.receipt {
		m.toldReceipt(now, l)
	}
	l.sentPings = slices.Delete(l.sentPings, i, i+1)
}

// MeasureRoundTrips pings the neighbors whose RTT is old.
func (m *Machine) MeasureRoundTrips(now time.Duration) {
	for _, l := range m.neighbors {
		if now-l.pingedAt > rttMaxAge {
			m.ping(now, l, 0, 0)
		}
	}
}

// Probe checks every link that forwards, and looks for others in place of those that do not
// answer. A dead connection takes 30 s to time out, and until then the members on one
// side of a partition, whose links may all have crossed it, would not look for each
// other.
func (m *Machine) Probe(now time.Duration) {
	for _, l := range m.neighbors {
		if l.forwards() && l.probedAt == timing.Never {
			l.probedAt = now
			m.ping(now, l, 0, 0)
			m.wakeAt = min(m.wakeAt, l.silentAt())
		}
	}
}

// silentAt returns from when l has left a probe unanswered.
func (l *Link) silentAt() time.Duration { return timing.After(l.probedAt, l.patience()) }

func (l *Link) patience() time.Duration { return probePatience + 2*l.RTT }
