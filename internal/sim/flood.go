package sim

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// A flood is one broadcast on its way round a room: a record or a batch.
type flood struct {
	overlay.Record
	batch *ephemeral.Batch
	value *feeds.Value // nil unless the batch is one
	size  int
	// seen has a bit for each host, and stands for gossipsub's memory of messages.
	seen []uint64
}

// overhead is the bytes that its signature, grant and pass add.
func (f *flood) overhead() int {
	if f.Seat != nil {
		return signedOverhead + seatOverhead
	}
	return signedOverhead
}

func (f *flood) reached(h *Host) bool {
	return h.index/64 < len(f.seen) && f.seen[h.index/64]&(1<<(h.index%64)) != 0
}

func (f *flood) reach(h *Host) {
	for len(f.seen) <= h.index/64 {
		f.seen = append(f.seen, 0)
	}
	f.seen[h.index/64] |= 1 << (h.index % 64)
}

// Flood broadcasts a record, which need not be the member's own.
func (m *Member) Flood(r overlay.Record) { m.originate(&flood{Record: r, size: len(r.Payload)}) }

// Broadcast sends a batch on any tag but that of presence.
func (m *Member) Broadcast(b ephemeral.Batch) {
	f := &flood{Record: m.Next(b.Anonymous), batch: &b, size: SizeOf(b)}
	f.value = valueOf(f)
	m.originate(f)
}

// SizeOf returns the bytes in a batch.
func SizeOf(b ephemeral.Batch) int {
	size := len(b.Tag)
	for _, item := range b.Items {
		size += len(item.Key) + len(item.Payload)
	}
	return size
}

func (m *Member) originate(f *flood) {
	if m.gone {
		return
	}
	m.Tally.Broadcasts++
	m.traceFlood("broadcasts", f)
	f.reach(m.host)
	if now := m.now(); f.value != nil {
		m.links.Publish(now, f.value)
		return
	}
	m.links.Published(f.Seq)
	m.forward(f, nil)
}

func (m *Member) forward(f *flood, from *end) {
	for _, l := range m.links.Neighbors() {
		if e := l.Wire.(*end); e != from {
			e.carry(packet{flood: f})
		}
	}
}

func (m *Member) hear(f *flood, via *end) {
	if f.reached(m.host) {
		return
	}
	f.reach(m.host)
	spared := f.value != nil && m.host.net.config.SpareValues
	if in := via.far.out; !spared && in.Roll(in.Quality().Miss) {
		m.traceFlood("misses", f)
		return
	}
	if !m.admit(f, via.link.Peer) {
		return
	}
	if m.Skips(f.Seat, f.tag()) {
		return
	}
	m.traceFlood("hears", f)
	m.links.Heard(m.host.Now(), f.From.Client)
	if f.value != nil {
		m.links.Take(m.host.Now(), f.value, via.link.Peer)
	} else if !m.links.IsLeaf() {
		m.forward(f, via)
	}
	if f.batch != nil {
		m.user.Deliver(ephemeral.Delivery{From: f.From, Member: f.Seat.Vouched(), Epoch: f.Epoch, Seq: f.Seq, Batch: *f.batch})
	} else {
		m.user.Heard(f.Record, via.link.Peer)
	}
	m.news = true
	if l := m.links.LinkTo(f.From.Client); l != nil && l.Hello.Epoch < f.Epoch {
		l.Wire.(*end).fail() // it leads to an earlier life of the author
	}
	m.Turn()
}

// unlimited is a rate of broadcasts that no simulation reaches.
const unlimited = 1_000_000

func (m *Member) newGate() *envelope.Gate {
	return envelope.NewGate(envelope.GateConfig{
		Self: string(m.host.Self.Client), Rate: unlimited, Clients: m.host.net.config.Clients, Dropped: m.dropped,
	})
}

// admit reports whether a broadcast is new by its author's replay window.
func (m *Member) admit(f *flood, via identity.ClientID) bool {
	now, head := m.host.Now(), envelope.Head{Author: string(f.From.Client), Epoch: f.Epoch, Seq: f.Seq, Reserved: f.batch == nil, Value: f.value != nil}
	if !m.gate.Admit(now, head, string(via)) {
		return false
	}
	m.gate.Accept(now, head)
	return true
}

func (m *Member) seen(client identity.ClientID, epoch uint64) (seen links.Seqs) {
	seen.Topic, seen.Values = m.gate.Latest(string(client), epoch)
	return seen
}

// A wait is for the neighbors to confirm a broadcast.
type wait struct {
	seq      uint64
	done     func()
	hurrying bool
}

// Farewell floods r, and calls done once the neighbors have acknowledged it, or have
// had their time. Done may call the member.
func (m *Member) Farewell(r overlay.Record, done func()) {
	if m.gone {
		done()
		return
	}
	m.Flood(r)
	w := &wait{seq: r.Seq, done: done}
	m.waits = append(m.waits, w)
	m.limitWait(w, links.FarewellTimeout)
	m.links.Confirm(m.host.Now(), w.seq)
}

func (m *Member) limitWait(w *wait, d time.Duration) {
	m.host.After(d, func() {
		m.endWait(w)
		m.Turn()
	})
}

// reviewWaits reports whether it has ended one.
func (m *Member) reviewWaits() bool {
	for _, w := range m.waits {
		switch confirmed, pending := m.links.Confirm(m.host.Now(), w.seq); {
		case !pending:
			m.endWait(w)
			return true
		case confirmed && !w.hurrying:
			w.hurrying = true
			m.limitWait(w, links.StragglerGrace)
		}
	}
	return false
}

func (m *Member) endWait(w *wait) {
	if slices.Contains(m.waits, w) {
		m.waits = without(m.waits, w)
		w.done()
	}
}
