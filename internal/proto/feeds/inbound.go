package feeds

import "time"

// Behind a slow line every muted link seems faster than the feeder, whose values have
// queued, and trying them all would fill the line with duplicates. So one is tried each
// tryEvery, until the feed has been quiet for as long. While it has not even paused, a
// link also stays muted for muteAtLeast.
const (
	muteAtLeast = 10 * time.Second
	tryEvery    = 2 * time.Second
)

// inbound is the aliases that a neighbor has given its feeds, and which of them this
// client has muted.
type inbound struct {
	// theirs is indexed by the alias modulo MaxAliases, so a new one replaces an old.
	theirs []theirAlias
	slots  map[Name]int
	// untold is true if the neighbor may have to be told of a mute or an unmute.
	untold bool
}

// A theirAlias is only the neighbor's word. Each value under it is checked by itself.
type theirAlias struct {
	alias            uint64
	feed             Name
	muted, toldMuted bool
	mutedAt          time.Duration
}

func (in *inbound) define(alias uint64, feed Name) {
	slot := int(alias % MaxAliases)
	for len(in.theirs) <= slot {
		in.theirs = append(in.theirs, theirAlias{})
	}
	if in.slots == nil {
		in.slots = map[Name]int{}
	}
	if old := in.theirs[slot]; old.alias != alias || old.feed != feed {
		if at, ok := in.slots[old.feed]; ok && at == slot {
			delete(in.slots, old.feed)
		}
		in.theirs[slot] = theirAlias{alias: alias, feed: feed}
	}
	in.slots[feed] = slot
}

func (in *inbound) meaningOf(alias uint64) (feed Name, ok bool) {
	slot := int(alias % MaxAliases)
	if alias == 0 || slot >= len(in.theirs) || in.theirs[slot].alias != alias {
		return feed, false
	}
	return in.theirs[slot].feed, true
}

// aliasOf returns nil if the neighbor has none for a feed.
func (in *inbound) aliasOf(feed Name) *theirAlias {
	if slot, ok := in.slots[feed]; ok {
		return &in.theirs[slot]
	}
	return nil
}

func (in *inbound) mute(now time.Duration, feed Name) {
	if a := in.aliasOf(feed); a != nil && !a.muted {
		a.muted, a.mutedAt, in.untold = true, now, true
	}
}

func (in *inbound) unmute(feed Name) {
	if a := in.aliasOf(feed); a != nil && a.muted {
		a.muted, in.untold = false, true
	}
}

// tell adds to f the mutes and unmutes that the neighbor has yet to hear.
func (in *inbound) tell(f *Frame) {
	if !in.untold {
		return
	}
	in.untold = false
	for i := range in.theirs {
		switch a := &in.theirs[i]; {
		case a.muted == a.toldMuted:
		case a.muted:
			a.toldMuted, f.Mute = true, append(f.Mute, a.alias)
		default:
			a.toldMuted, f.Unmute = false, append(f.Unmute, a.alias)
		}
	}
}

// An Intake is what a frame leaves for the driver to do.
type Intake struct {
	// News is the values to check, and to take if they are authentic.
	News []Value
	// Faults counts what no honest neighbor would have sent.
	Faults int
}

// Receive takes a frame that has arrived on l.
func (m *Machine) Receive(now time.Duration, l *Link, frame *Frame) (intake Intake) {
	// The offers come first, since an entry may end the alias of one.
	for _, offer := range frame.Offers {
		if name, ok := l.meaningOf(offer.Alias); ok {
			m.offered(now, l, name, offer)
		} else {
			intake.Faults++
		}
	}
	for _, e := range frame.Entries {
		if e.Whole && e.Value != nil {
			l.define(e.Alias, e.Value.Feed)
		}
		name, ok := l.meaningOf(e.Alias)
		if !ok || e.Value == nil {
			intake.Faults++
		} else if f, known := m.table.Peek(name); known && e.Value.Seq <= f.newest.Seq {
			m.repeated(now, f, e.Value.Seq, l)
		} else {
			v := *e.Value
			v.Feed = name
			intake.News = append(intake.News, v)
		}
	}
	for _, alias := range frame.Mute {
		l.toldMuted(alias, true)
	}
	for _, alias := range frame.Unmute {
		l.toldMuted(alias, false)
	}
	return intake
}

// repeated takes a value that is no newer than the newest.
func (m *Machine) repeated(now time.Duration, f *feed, seq uint64, via *Link) {
	m.config.Dropped("duplicate")
	if via == nil {
		return
	}
	f.knownTo(via, seq)
	if f.own || f.feeder != nil && f.feeder != via {
		via.mute(now, f.newest.Feed)
	}
}

// offered believes the neighbor, which by lying can only have itself unmuted.
func (m *Machine) offered(now time.Duration, l *Link, name Name, offer Offer) {
	f, known := m.table.Peek(name)
	if known {
		f.knownTo(l, offer.Seq)
	}
	if !known || offer.Seq > f.newest.Seq && (offer.Last || f.tries(now, l.aliasOf(name))) {
		l.unmute(name)
	}
}

// tries reports whether to unmute a link that is ahead.
func (f *feed) tries(now time.Duration, a *theirAlias) bool {
	if a == nil || !a.muted {
		return false
	}
	quiet := now - f.at
	rationed := now-f.triedAt < tryEvery || now-a.mutedAt < muteAtLeast && quiet < restAfter
	if rationed && quiet < tryEvery {
		return false
	}
	f.triedAt = now
	return true
}

func (f *feed) knownTo(l *Link, seq uint64) {
	if r := f.routeOn(l); r != nil {
		r.has = max(r.has, min(seq, f.newest.Seq))
	}
}

// fedBy notes which link has brought a newer value. One that is muted brings no more
// until it has heard that it is wanted again.
func (f *feed) fedBy(now time.Duration, name Name, l *Link) {
	if l == nil || l.closed {
		f.feeder = nil
		return
	}
	switch a := l.aliasOf(name); {
	case a == nil || !a.muted:
		f.feeder = l
	case f.tries(now, a):
		l.unmute(name)
		f.feeder = nil
	}
}
