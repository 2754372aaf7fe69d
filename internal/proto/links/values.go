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
	// frameBytes is the size at which a frame takes no more. What is in a frame can no
	// longer be replaced by a newer value, and presence waits behind it.
	frameBytes = 2 << 10

	// A stream can buffer many seconds of a slow line. So after each window of values a
	// ping asks for a receipt, and one more window goes before that has come. A receipt
	// that takes lateReceipt and two round trips halves the window, and a prompt one
	// doubles it if values had to wait.
	leastWindow = 1 << 10
	firstWindow = 4 << 10
	mostWindow  = 256 << 10
	lateReceipt = 200 * time.Millisecond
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

	// unreceipted is the bytes since the last ping for a receipt.
	window, unreceipted int
	receipt             uint64 // the ping that is waited for, or zero
	receiptAt           time.Duration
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
	l.window = firstWindow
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
		m.askReceipt(now, l)
		room := min(l.window-l.unreceipted, frameBytes)
		if room <= 0 {
			m.carryAt = min(m.carryAt, l.receiptAt+lostReceipt)
		}
		m.sendValues(now, l, room)
		if l.flushing && room > 0 {
			l.flushing = false
			m.emit(Progressed, nil)
		}
	}
}

func (m *Machine) frameCost() time.Duration {
	return time.Duration(float64(time.Second) / frameShare / float64(cmp.Or(m.config.FrameRate, defaultFrameRate)))
}

func (m *Machine) sendValues(now time.Duration, l *Link, room int) {
	frame := l.feeds.Next(now, room)
	if frame == nil {
		return
	}
	bytes := frame.Bytes()
	l.writing = true
	l.frames.Owe(now, m.frameCost()*time.Duration(1+bytes/PaceBytes))
	m.send(l, Frame{Kind: FeedsFrame, Feeds: frame})
	l.unreceipted += bytes
	m.askReceipt(now, l)
}

func (m *Machine) askReceipt(now time.Duration, l *Link) {
	if (l.unreceipted >= l.window || l.feeds.WantsReceipt()) && !l.awaitsReceipt(now) {
		m.ping(now, l, 0, 0)
		l.feeds.Asked()
		l.unreceipted, l.receipt, l.receiptAt = 0, l.lastPing, now
	}
}

func (l *Link) awaitsReceipt(now time.Duration) bool {
	return l.receipt != 0 && now < l.receiptAt+lostReceipt
}

func (m *Machine) toldReceipt(now time.Duration, l *Link) {
	switch {
	case now-l.receiptAt > lateReceipt+2*l.leastRTT:
		l.window = max(l.window/2, leastWindow)
	case l.unreceipted >= l.window || l.window < firstWindow:
		l.window = min(2*l.window, mostWindow)
	}
	l.receipt = 0
	l.feeds.Answered()
	if l.feeds.WantsReceipt() {
		m.askReceipt(now, l)
	}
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
		if frame := l.feeds.Next(now, frameBytes); frame != nil {
			m.send(l, Frame{Kind: FeedsFrame, Feeds: frame})
		}
	}
}
