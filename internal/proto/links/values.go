package links

import (
	"cmp"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// This file says when a link takes a frame of package feeds. Until then its values
// wait where newer ones replace them, so a slow link gets fewer and not older ones.

const (
	// PaceBytes is how many bytes make a frame count as one more, in the rate at which a
	// link is read.
	PaceBytes = 4 << 10
	// defaultFrameRate is the [Config] FrameRate that zero stands for.
	defaultFrameRate = 1000
	// Values take up to frameShare of that rate, after framesAtOnce. Beyond it they
	// share frames.
	frameShare   = 0.8
	framesAtOnce = 16

	// A stream can buffer seconds of a slow link. So after each receiptBytes of values
	// a ping asks for a receipt, which is late after lateReceipt and two round trips.
	receiptBytes = 8 << 10
	lateReceipt  = 250 * time.Millisecond
	// lostReceipt is when one is waited for no longer.
	lostReceipt = 5 * time.Second
)

// carrying is how the values on one link stand.
type carrying struct {
	feeds feeds.Link
	// writing is true from a frame's [Send] until it has been [Machine.Written].
	writing bool
	// flushing is true while a ping waits for values to go first.
	flushing bool
	frames   timing.Allowance

	unreceipted int    // bytes
	receipt     uint64 // the ping that is waited for, or zero
	receiptAt   time.Duration
	// behind is true if the last receipt was late. Values then wait for each.
	behind bool
}

// Publish sends a value of this client's own, and reports whether there is a neighbor.
func (m *Machine) Publish(now time.Duration, v *feeds.Value) bool {
	if m.lastOnTopic > m.confirmed {
		m.overtakable = m.lastOnTopic
	}
	for _, l := range m.neighbors {
		l.published.Values = max(l.published.Values, v.Seq)
	}
	m.feeds.Publish(now, v)
	m.stir()
	return len(m.neighbors) > 0
}

// Take passes on a value that has proved to be its author's, unless it is outdated. Via
// has brought it, on a link or on the topic.
func (m *Machine) Take(now time.Duration, v *feeds.Value, via identity.ClientID) {
	var source *feeds.Link
	if l := m.LinkTo(via); l != nil {
		source = &l.feeds
	}
	m.feeds.Take(now, v, source)
	m.stir()
}

// Written says that the stream of l has taken the last [FeedsFrame] sent on it.
func (m *Machine) Written(l *Link) {
	if l.writing = false; l.wantsTurn() {
		m.stir()
	}
}

func (m *Machine) startCarrying(l *Link) {
	plain := l.Hello.Features&m.config.Features&Feeds == 0
	l.feeds = feeds.NewLink(plain, func(v *feeds.Value) {
		m.out = append(m.out, Effect{Kind: Relay, Link: l, Value: v})
	})
}

func (m *Machine) stopCarrying(l *Link) {
	m.feeds.Close(&l.feeds)
	m.stir()
}

func (m *Machine) stir() { m.carryAt = timing.LongAgo }

func (l *Link) wantsTurn() bool { return l.flushing || l.feeds.Waiting() }

// carry gives each link a frame, if one waits and the link can take it.
func (m *Machine) carry(now time.Duration) {
	m.feeds.Advance(now)
	m.carryAt = m.feeds.WakeAt()
	for _, l := range m.neighbors {
		if l.stage != current || l.writing || !l.wantsTurn() {
			continue
		}
		cost := m.frameCost()
		if at := l.frames.ReadyAt(cost, framesAtOnce*cost); at > now {
			m.carryAt = min(m.carryAt, at)
			continue
		}
		held := l.awaitsReceipt(now)
		if held {
			m.carryAt = min(m.carryAt, l.receiptAt+lostReceipt)
		}
		m.sendValues(now, l, !held)
		if l.flushing && !held {
			l.flushing = false
			m.emit(Progressed, nil)
		}
	}
}

func (m *Machine) frameCost() time.Duration {
	return time.Duration(float64(time.Second) / frameShare / float64(cmp.Or(m.config.FrameRate, defaultFrameRate)))
}

func (m *Machine) sendValues(now time.Duration, l *Link, values bool) {
	frame := l.feeds.Next(now, values)
	if frame == nil {
		return
	}
	bytes := frame.Bytes()
	l.writing = true
	l.frames.Owe(now, m.frameCost()*time.Duration(1+bytes/PaceBytes))
	m.send(l, Frame{Kind: FeedsFrame, Feeds: frame})
	if l.unreceipted += bytes; l.unreceipted >= receiptBytes && (l.receipt == 0 || now >= l.receiptAt+lostReceipt) {
		m.ping(now, l, 0, 0)
		l.unreceipted, l.receipt, l.receiptAt = 0, l.lastPing, now
	}
}

func (l *Link) awaitsReceipt(now time.Duration) bool {
	return l.receipt != 0 && now < l.receiptAt+lostReceipt && (l.behind || l.receiptIsLate(now))
}

func (l *Link) receiptIsLate(now time.Duration) bool {
	return now-l.receiptAt > lateReceipt+2*l.leastRTT
}

func (m *Machine) toldReceipt(now time.Duration, l *Link) {
	l.receipt, l.behind = 0, l.receiptIsLate(now)
	m.stir()
}

// flushed reports whether this client's values up to seq have been sent on l, so that
// a ping would follow them. If not it sees to that, and [Progressed] follows.
func (m *Machine) flushed(l *Link, seq uint64) bool {
	if l.published.Values <= l.confirmed || m.feeds.Flush(&l.feeds, seq) {
		return true
	}
	if !l.flushing {
		l.flushing = true
		m.stir()
	}
	return false
}

// drain sends all that waits for l, which is about to be told goodbye.
func (m *Machine) drain(now time.Duration, l *Link) {
	m.feeds.Drain(now, &l.feeds)
	for l.feeds.Waiting() {
		if frame := l.feeds.Next(now, true); frame != nil {
			m.send(l, Frame{Kind: FeedsFrame, Feeds: frame})
		}
	}
}
