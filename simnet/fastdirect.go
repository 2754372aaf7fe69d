package simnet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/sim"
)

const (
	// sendTimeout is how long a direct message waits for its acknowledgements.
	sendTimeout = 5 * time.Second
	// dialRoundTrips covers the QUIC handshake and proving the dataset's key.
	dialRoundTrips = 2
)

// Send finds its recipients by looking into the room, and charges for a dial
// where there is no link.
func (m *member) Send(ctx context.Context, to ephemeral.Recipient, b ephemeral.Batch) (int, error) {
	recipients := m.othersMatching(to)
	if to.Agent != "" {
		recipients = slices.DeleteFunc(recipients, func(other *member) bool { return !other.inbox.Answers(b.Tag) })
	}
	answers := make(chan bool, len(recipients))
	m.net.lock()
	next := m.sim.Next(false)
	d := ephemeral.Delivery{From: next.From, Member: next.Seat.Vouched(), Epoch: next.Epoch, Seq: next.Seq, Direct: true, Batch: b}
	for _, other := range recipients {
		(&letter{net: m.net, from: m, to: other, delivery: d, answer: answers}).post()
	}
	m.net.unlock()

	delivered := 0
	for range recipients {
		select {
		case acked := <-answers:
			if acked {
				delivered++
			}
		case <-m.left:
		case <-ctx.Done():
			return delivered, ctx.Err()
		}
	}
	if delivered == 0 {
		return 0, fmt.Errorf("%w: %s cannot be reached, or has no channel %q open", ephemeral.ErrUnreachable, to, b.Tag)
	}
	return delivered, nil
}

func (m *member) othersMatching(to ephemeral.Recipient) (others []*member) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	for _, other := range m.process.engine.rooms[m.room] {
		if other != m && to.Matches(other.node.Self()) {
			others = append(others, other)
		}
	}
	return others
}

// A letter is a direct message on its way to one member. It gives one answer, and its
// methods need the network's lock.
type letter struct {
	net      *Network
	from, to *member
	delivery ephemeral.Delivery
	answer   chan<- bool
}

func (l *letter) path() sim.Path { return l.from.node.pathTo(l.to.node) }

func (l *letter) size() int { return sim.SizeOf(l.delivery.Batch) + sim.FrameOverhead }

func (l *letter) timeOut() { l.net.sim.After(sendTimeout, func() { l.answer <- false }) }

func (l *letter) post() {
	out := l.path()
	if l.from.gone || !out.IsClear() {
		l.timeOut()
		return
	}
	delay := out.Transit()
	if l.from.sim.Links().LinkTo(out.To.Self.Client) == nil {
		for range dialRoundTrips {
			delay += out.RoundTrip()
		}
	}
	out.From.Counters.Sent(l.size())
	l.net.sim.After(delay, l.arrive)
}

func (l *letter) arrive() {
	if l.to.gone {
		l.timeOut()
		return
	}
	l.path().To.Counters.Received(l.size())
	if !l.from.dealsWith(l.to) || !l.to.dealsWith(l.from) || l.to.sim.Skips(l.from.Seat(), l.delivery.Batch.Tag) {
		l.acknowledge(false)
		return
	}
	l.net.mu.Later(func() {
		taken := l.to.inbox.Deliver(l.delivery)
		l.net.lock()
		defer l.net.unlock()
		l.acknowledge(taken)
	})
}

func (l *letter) acknowledge(taken bool) {
	back := l.path().Reverse()
	if !back.IsClear() {
		l.timeOut()
		return
	}
	back.From.Counters.Sent(sim.FrameOverhead)
	l.net.sim.After(back.Transit(), func() {
		back.To.Counters.Received(sim.FrameOverhead)
		l.answer <- taken
	})
}
