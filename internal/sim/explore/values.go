package explore

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/newest"
	"github.com/presencenode/presence-node/internal/sim"
)

const (
	// A stroke of a cursor is strokeMoves values, moveGap apart.
	strokeMoves = 6
	moveGap     = 40 * time.Millisecond
	strokeTime  = strokeMoves * moveGap

	// lastValueWithin is how long the last value of a key may take to reach a member.
	lastValueWithin = 1500 * time.Millisecond
	// followFor is how long a value is followed: until a link that held it up has timed out.
	followFor = sim.LinkTimeout + 2*lastValueWithin
)

// A cursor is one key of one client.
type cursor struct {
	owner Client
	key   string
}

// A move is one value of a cursor. Numbers rise through the whole room.
type move struct {
	number uint64
	at     time.Duration // of its publication or its arrival
}

// A lastMove is the latest value that a process has published for a cursor.
type lastMove struct {
	cursor
	move
	by *process
}

// pointer is what a process has of the room's cursors. It is empty until the first.
type pointer struct {
	filter  newest.Filter[cursor]
	cursors map[cursor]move
}

// point makes a stroke. Keys that are joined by + move in the same batches.
func (p *process) point(keys string, left int) {
	if p.room.machines[p.self].process != p {
		return
	}
	r := p.room
	r.messages++
	m := move{r.messages, r.net.Now()}
	batch := ephemeral.Batch{Tag: "cursor", Coalesce: true}
	for key := range strings.SplitSeq(keys, "+") {
		c := cursor{p.self, key}
		batch.Items = append(batch.Items, ephemeral.Item{Key: key, Payload: binary.BigEndian.AppendUint64(nil, m.number)})
		r.lastMoves = append(slices.DeleteFunc(r.lastMoves, func(last lastMove) bool { return last.cursor == c }), lastMove{c, m, p})
		p.seeMove(c, m)
	}
	p.member.Broadcast(batch)
	p.member.Turn()
	if left > 1 {
		p.host.After(moveGap, func() { p.point(keys, left-1) })
	} else {
		r.net.After(lastValueWithin, r.checkLastValues)
	}
}

func (p *process) deliverValues(d ephemeral.Delivery) {
	if p.filter == (newest.Filter[cursor]{}) {
		p.filter = newest.NewFilter[cursor](rosterLimit)
	}
	for _, item := range d.Batch.Items {
		if c := (cursor{clientNamed(d.From.Client), item.Key}); !p.filter.Outdated(c, d.Epoch, d.Seq) {
			p.seeMove(c, move{binary.BigEndian.Uint64(item.Payload), p.room.net.Now()})
		}
	}
}

func (p *process) seeMove(c cursor, m move) {
	if before := p.cursors[c]; m.number <= before.number {
		p.room.fail("newest", "%v gets move %d of %v's %s after move %d", p.self, m.number, c.owner, c.key, before.number)
	}
	if p.cursors == nil {
		p.cursors = map[cursor]move{}
	}
	p.cursors[c] = m
}

// checkLastValues holds everyone to what one of its group has had for lastValueWithin.
// For an author that is from when it published; the rest is for one that has crashed
// since, and for a cut that has healed.
func (r *Room) checkLastValues() {
	due := r.net.Now() - lastValueWithin
	r.lastMoves = slices.DeleteFunc(r.lastMoves, func(last lastMove) bool {
		if r.machines[last.owner].epoch != last.by.epoch {
			return true // nothing of an earlier epoch is taken
		}
		if last.by.doomed() || last.by.isViewer() {
			return true
		}
		return last.at <= due && !r.isAwaited(last, due)
	})
}

// isAwaited reports whether anyone may yet get a value, and fails if that is overdue.
func (r *Room) isAwaited(last lastMove, due time.Duration) (awaited bool) {
	var linked *groups
	for p := range r.processes {
		if p.cursors[last.cursor].number == last.number {
			continue
		}
		if awaited = r.net.Now()-last.at < followFor; linked == nil {
			linked = r.lastingGroups(last.at, due)
		}
		for holder := range r.processes {
			if held := holder.cursors[last.cursor]; held.number == last.number && held.at <= due && (!holder.leaf || holder == last.by) && linked.together(p.self, holder.self) {
				r.fail("last value", "%v lacks move %d of %v's %s, which %v has had since %v", p.self, last.number, last.owner, last.key, holder.self, held.at)
			}
		}
	}
	return awaited
}

// lastingGroups puts together the honest members whose links were there at one time, and
// have carried traffic since another.
func (r *Room) lastingGroups(linked, flowing time.Duration) *groups {
	g := newGroups(len(r.machines))
	for p := range r.processes {
		p.member.Lasting(linked, flowing, func(host *sim.Host) {
			if other := r.machines[host.Index()].process; other != nil && !other.member.Withholds() && !p.member.Withholds() {
				g.link(p, other)
			}
		})
	}
	return g
}
