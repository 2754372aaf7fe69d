package sim

import (
	"strings"

	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// compactOverhead is roughly what a signature and an alias add to a value.
const compactOverhead = 73

// valueOf returns f as a value of a feed, or nil if it floods.
func valueOf(f *flood) *feeds.Value {
	b := f.batch
	if !b.Coalesce || envelope.IsReserved(b.Tag) || f.overhead()+f.size > envelope.MaxValueBytes {
		return nil
	}
	form, payloads := []string{b.Tag}, 0
	for _, item := range b.Items {
		form, payloads = append(form, item.Key), payloads+len(item.Payload)
	}
	return &feeds.Value{
		Feed: feeds.Name{Author: string(f.From.Client), Epoch: f.Epoch, Form: strings.Join(form, "\x00")},
		Seq:  f.Seq, WholeBytes: f.overhead() + f.size, CompactBytes: compactOverhead + payloads, Content: f,
	}
}

// A Withholding is a way for a member to fail those who rely on it for the values of
// others. It takes effect on its links' streams, so its own machine knows nothing of it.
type Withholding uint8

const (
	// Honest is none.
	Honest Withholding = iota
	// Silent passes nothing on.
	Silent
	// Teasing offers every value, and never sends it.
	Teasing
)

// Withhold has the member withhold from now on, and for good.
func (m *Member) Withhold(how Withholding) { m.withholding = how }

// Withholds reports whether the member is anything but honest.
func (m *Member) Withholds() bool { return m.withholding != Honest }

// withheld returns what is left of a frame. A value that defines an alias stays, or the
// member would soon be banned.
func (m *Member) withheld(f *feeds.Frame) *feeds.Frame {
	left := &feeds.Frame{Mute: f.Mute, Unmute: f.Unmute, Offers: f.Offers}
	for _, e := range f.Entries {
		switch {
		case e.Whole || e.Value.Feed.Author == string(m.host.Self.Client):
			left.Entries = append(left.Entries, e)
		case m.withholding == Teasing:
			left.Offers = append(left.Offers, feeds.Offer{Alias: e.Alias, Seq: e.Value.Seq, Last: true})
		}
	}
	return left
}

// sendValues writes a frame of feeds. A stream that is stalled takes it only when it resumes.
func (m *Member) sendValues(l *links.Link, frame links.Frame) {
	m.Tally.FeedFrames++
	if m.Withholds() {
		frame.Feeds = m.withheld(frame.Feeds)
	}
	e := l.Wire.(*end)
	if e.closed {
		return
	}
	e.carry(packet{frame: frame})
	if e.stalled {
		e.writing = true
	} else {
		m.written = append(m.written, l)
	}
}

func (m *Member) relay(l *links.Link, v *feeds.Value) {
	f := v.Content.(*flood)
	if !m.Withholds() || f.From.Client == m.host.Self.Client {
		l.Wire.(*end).carry(packet{flood: f})
	}
}

func (n *Network) fault(m *Member, via *end) {
	if n.config.Faulted != nil {
		n.config.Faulted(m.host, via.out.To)
	}
}

// hearValues takes what has come on a link as if it had come on the topic.
func (m *Member) hearValues(intake feeds.Intake, via *end) {
	if intake.Faults > 0 {
		m.host.net.fault(m, via)
	}
	for _, v := range intake.News {
		f := v.Content.(*flood)
		if v.Feed != f.value.Feed {
			m.host.net.fault(m, via) // the signature would not hold
		}
		m.hear(f, via)
	}
}
