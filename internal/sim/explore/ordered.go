package explore

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/order"
)

const (
	// speechLines is how many broadcasts a client sends at once on an ordered channel.
	speechLines = 3
	// speechWithin is how long they may take, a wait behind an earlier gap included.
	speechWithin = order.Patience + lastValueWithin
)

// listener is a process's end of the ordered channel. It is empty until first used.
type listener struct {
	stamper order.Stamper
	sorter  *order.Sorter
	lines   []uint64 // the numbers delivered, in that order
}

// wall returns a time of the network's in the form that package order takes.
func wall(at time.Duration) time.Time { return time.Time{}.Add(at) }

func (p *process) say() {
	r := p.room
	if p.stamper == (order.Stamper{}) {
		p.stamper = order.NewStamper(1)
	}
	var said []uint64
	at, opensBurst := r.net.Now(), false
	for i := range speechLines {
		r.messages++
		said = append(said, r.messages)
		stamp := p.stamper.Stamp(wall(at), "chat", 1)
		opensBurst = opensBurst || i == 0 && stamp.Burst == 0
		r.stamps[r.messages] = stamp
		p.member.Broadcast(ephemeral.Batch{Tag: "chat", Items: []ephemeral.Item{{Payload: binary.BigEndian.AppendUint64(nil, r.messages)}}})
	}
	p.member.Turn()
	if opensBurst { // or one that has only just linked cannot know where to start
		r.net.After(speechWithin, func() { r.checkSpeech(p, said, at) })
	}
}

func (p *process) deliverLine(d ephemeral.Delivery) {
	number := func(d ephemeral.Delivery) uint64 { return binary.BigEndian.Uint64(d.Batch.Items[0].Payload) }
	if p.sorter == nil {
		p.sorter = order.NewSorter(rosterLimit, func(d ephemeral.Delivery) {
			if slices.Contains(p.lines, number(d)) {
				p.room.fail("ordered", "%v gets line %d twice", p.self, number(d))
			}
			p.lines = append(p.lines, number(d))
		})
	}
	net := p.room.net
	p.sorter.Add(wall(net.Now()), d, p.room.stamps[number(d)], wall(p.startedAt))
	if p.sorter.Waiting() {
		p.host.After(order.Patience, func() { p.sorter.Advance(wall(net.Now())) })
	}
}

// checkSpeech holds those that stayed linked to a speaker to its lines, in order. Where
// broadcasts are missed, some may be absent.
func (r *Room) checkSpeech(speaker *process, said []uint64, at time.Duration) {
	if r.machines[speaker.self].process != speaker || speaker.doomed() || speaker.isViewer() {
		return
	}
	linked := r.lastingGroups(at, at)
	for p := range r.processes {
		if p == speaker || !linked.together(p.self, speaker.self) {
			continue
		}
		got := slices.DeleteFunc(slices.Clone(p.lines), func(line uint64) bool { return !slices.Contains(said, line) })
		if !slices.IsSorted(got) || len(got) < len(said) && r.quality.Miss == 0 {
			r.fail("ordered", "%v has lines %v of %v's %v", p.self, got, speaker.self, said)
		}
	}
}
