package liveness

import (
	"slices"

	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// An outbox gathers what is to be sent until the next [Machine.Advance].
type outbox struct {
	own    *own
	notary Notary

	floods batch[overlay.Record]
	tells  batch[Tell]
	probe  bool

	// lastPulses has the last pulse of each kind. An idle room sends no others.
	lastPulses [pb.Pulse_ANSWER + 1]encodedPulse
}

type encodedPulse struct {
	digest  uint64
	payload []byte
}

// sign names the agent only while the client is visible.
func (o *outbox) sign(frame *pb.Frame) overlay.Record {
	return o.notary.Sign(encode(frame), !o.own.visible())
}

func (o *outbox) flood(frame *pb.Frame) overlay.Record {
	r := o.sign(frame)
	o.floods.add(r)
	return r
}

func (o *outbox) tell(n *neighbor, note *pb.Note) { o.tellEncoded(n, encode(note)) }

func (o *outbox) tellEncoded(n *neighbor, payload []byte) { o.tells.add(Tell{n.id, payload}) }

// tellItem sends a summary of one client.
func (o *outbox) tellItem(n *neighbor, item *pb.Item) {
	o.tell(n, &pb.Note{Summary: &pb.Summary{Items: []*pb.Item{item}}})
}

func (o *outbox) pulse(n *neighbor, kind pb.Pulse_Kind, digest uint64) {
	last := &o.lastPulses[kind]
	if last.payload == nil || last.digest != digest {
		last.digest = digest
		last.payload = slices.Clip(encode(&pb.Note{Pulse: &pb.Pulse{Kind: kind, Digest: digest}}))
	}
	o.tellEncoded(n, last.payload)
}

// probeLinks has the driver check its links.
func (o *outbox) probeLinks() { o.probe = true }

func (o *outbox) takeProbe() bool {
	probe := o.probe
	o.probe = false
	return probe
}

// A batch is a list that is handed out and then filled again in the same memory.
type batch[T any] struct {
	items []T
	taken int // how many were last handed out
}

func (b *batch[T]) add(item T) { b.items = append(b.items, item) }

// take returns what was added since the last take. That is valid until the next
// add or take.
func (b *batch[T]) take() []T {
	items := b.items
	if len(items) < b.taken {
		clear(items[len(items):b.taken]) // lets go of what they point to
	}
	b.taken = len(items)
	b.items = items[:0]
	return items
}
