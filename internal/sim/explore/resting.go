package explore

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/newest"
	"github.com/presencenode/presence-node/internal/proto/retained"
	"github.com/presencenode/presence-node/internal/proto/session"
)

const (
	restTag = "rest"
	// hiddenKey's values are on a hidden channel. Those of other keys are given by an invisible client too.
	hiddenKey = "caret"
	// An author that is not in the roster is asked this often.
	absentAskedEvery = 20 * time.Second
)

// keeper is a process's part in retained values. It is empty in a room that has none, and on
// a node of the first release.
type keeper struct {
	values  *retained.Machine[struct{}]
	holders map[bool]*retained.Holder // by whether they are hidden
	order   newest.Filter[cursor]
	// own has the number of each of its values, and resting those that its reader has been given.
	own     map[string]uint64
	resting map[cursor]uint64
	// upkeep counts its asks and announcements.
	upkeep int
}

// addResting gives some histories values that are set and cleared just as troubles begin and end.
func (a *author) addResting() {
	if !a.oneIn(4) {
		return
	}
	authors := make([]Client, 1+a.dice.IntN(3))
	for i := range authors {
		authors[i] = Client(a.dice.IntN(a.size))
	}
	for _, s := range slices.Clone(a.steps) {
		if !s.Verb.disturbs() || a.oneIn(3) {
			continue
		}
		who, at := pick(a, authors...), max(s.At+a.upTo(pick(a, 200*time.Millisecond, 20*time.Second))-100*time.Millisecond, 0)
		if len(s.Who) > 0 && a.oneIn(3) {
			who = s.Who[0]
		}
		for range 1 + a.dice.IntN(3) {
			a.add(at, pick(a, Retains, Retains, Clears), who).Key = pick(a, hiddenKey, hiddenKey, "note")
			at += a.upTo(150 * time.Millisecond)
		}
	}
}

func (p *process) startKeeping() {
	p.keeper = keeper{
		values: retained.New[struct{}](retained.Config{
			Self: p.host.Self.Client, Seed: p.member.Seed(), PayloadBytes: 64 << 10, KeyBytes: 64, HeldBytes: 8 << 20,
			Dropped: func(reason string) { p.dropped(reason, nil) },
		}),
		holders: map[bool]*retained.Holder{false: {Tag: restTag}, true: {Tag: restTag, Hidden: true}},
		order:   newest.NewFilter[cursor](rosterLimit), own: map[string]uint64{}, resting: map[cursor]uint64{},
	}
	p.values.Follow(p.host.Now(), restTag)
}

func (p *process) retain(key string) {
	if p.values == nil || p.isViewer() {
		return
	}
	p.act(func(now time.Duration) {
		p.room.messages++
		p.own[key] = p.room.messages
		payload := binary.BigEndian.AppendUint64(nil, p.own[key])
		if broadcast, _ := p.values.Set(now, p.holders[key == hiddenKey], key, payload); broadcast {
			p.member.Broadcast(ephemeral.Batch{Tag: restTag, Coalesce: true, Retained: true, Items: []ephemeral.Item{{Key: key, Payload: payload}}})
		}
	})
}

func (p *process) clear(key string) {
	if p.values != nil {
		delete(p.own, key)
		p.act(func(now time.Duration) { p.values.Clear(now, p.holders[key == hiddenKey], key) })
	}
}

func (p *process) deliverResting(d ephemeral.Delivery) {
	if p.values == nil {
		return
	}
	now, item := p.now(), d.Batch.Items[0]
	from := retained.Origin[struct{}]{Client: d.From.Client, Clock: retained.Clock{Epoch: d.Epoch, Seq: d.Seq}}
	switch c := (cursor{clientNamed(d.From.Client), item.Key}); {
	case d.Batch.Tag == retained.AskTag:
		p.values.Asked(now, item.Key, item.Payload)
	case d.Batch.Tag == retained.AnnounceTag:
		p.values.Announced(now, from, item.Key, item.Payload)
	case !p.order.Outdated(c, d.Epoch, d.Seq) && p.values.Heard(now, from, restTag, item.Key, item.Payload, true):
		p.seeResting(c, item.Payload)
	}
	p.applyResting(now)
}

// advanceResting passes on what a turn of presence has found.
func (p *process) advanceResting(now time.Duration, effects *session.Effects[document]) {
	if p.values == nil {
		return
	}
	p.values.SetConcealed(now, p.machine.State().hidden)
	if effects.Woke {
		p.values.CatchUp(now)
	}
	for _, event := range effects.Events {
		if client := event.From.Client; client != p.host.Self.Client && event.Rung == liveness.Online {
			p.values.SetOnline(now, client, event.Epoch)
		} else {
			p.values.SetMissing(now, client)
		}
	}
	p.applyResting(now)
}

func (p *process) applyResting(now time.Duration) {
	effects := p.values.Advance(now)
	send := func(tag string, notes []retained.Note) {
		for _, note := range notes {
			p.upkeep++
			items := []ephemeral.Item{{Key: note.Tag, Payload: note.Payload}}
			p.member.Broadcast(ephemeral.Batch{Tag: tag, Coalesce: true, Anonymous: tag == retained.AskTag, Items: items})
		}
	}
	send(retained.AnnounceTag, effects.Announcements)
	send(retained.AskTag, effects.Asks)
	for _, change := range effects.Changes {
		if c := (cursor{clientNamed(change.From.Client), change.Key}); change.Cleared {
			delete(p.resting, c)
		} else {
			p.seeResting(c, change.Payload)
		}
	}
}

func (p *process) seeResting(c cursor, payload []byte) {
	number := binary.BigEndian.Uint64(payload)
	if before := p.resting[c]; number < before {
		p.room.fail("at rest", "%v gets value %d of %v's %s after value %d", p.self, number, c.owner, c.key, before)
	}
	p.resting[c] = number
}

// idleUpkeep returns how many asks and announcements one client may make in a while: a renewal,
// and a question or an answer for each author that the roster does not vouch for.
func (r *Room) idleUpkeep(while time.Duration) (broadcasts int) {
	for p := range r.processes {
		if len(p.own) > 0 {
			broadcasts = max(broadcasts, 1)
		}
		if p.own["note"] > 0 && !p.visible() {
			broadcasts += 2 * (int(while/absentAskedEvery) + 1)
		}
	}
	return broadcasts
}

// checkAtRest fails unless each reader has just the values of those that it is linked to. Where
// broadcasts were missed, that can take until they are renewed.
func (r *Room) checkAtRest(linked *groups) {
	if r.retains && r.restingFault(linked) != "" && r.failure == nil {
		if r.quality.Miss > 0 {
			r.runUntil(r.net.Now() + time.Duration(len(r.machines)+2)*30*time.Second)
			linked = r.linkedGroups()
		}
		if fault := r.restingFault(linked); fault != "" {
			r.fail("at rest", "%s", fault)
		}
	}
}

func (r *Room) restingFault(linked *groups) string {
	for p := range r.processes {
		want := map[cursor]uint64{}
		for other := range r.processes {
			for key, number := range other.own {
				if other != p && linked.together(p.self, other.self) && (key != hiddenKey || !other.machine.State().hidden) {
					want[cursor{other.self, key}] = number
				}
			}
		}
		if p.values != nil && !maps.Equal(p.resting, want) {
			return fmt.Sprintf("%v has the values %v, want %v", p.self, p.resting, want)
		}
	}
	return ""
}
