package retained

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// An author that no roster shows online is asked after quietAfter of silence, and one that
	// is online when its renewal is lateAfter overdue.
	quietAfter = 20 * time.Second
	lateAfter  = 5 * time.Second
	// Its values go when it has left so many asks, askGap apart, unanswered.
	asks   = 3
	askGap = 1500 * time.Millisecond
	// namesPerAsk is how many clients an ask names. For more it asks everyone.
	namesPerAsk = 16
	// A reader that catches up asks everyone after catchUpWait, when its links may work again,
	// and catchUpAgain later, when they will.
	catchUpWait  = 2 * time.Second
	catchUpAgain = 20 * time.Second
	// For linkSettles after a link comes up, the neighbor may not yet forward to it.
	linkSettles = 2 * time.Second
	// rememberFor is how long an author with no values is known, to refuse its late ones.
	rememberFor = 10 * time.Minute

	missingClients = 1024
	// heldOverhead is what a held value, or an author, costs beyond its bytes.
	heldOverhead = 128
)

// A mirror is what the client holds of one tag.
type mirror[A any] struct {
	tag     string
	sources map[identity.ClientID]*source[A]
	// Everyone is asked at these times.
	askAllAt, askAgainAt time.Duration
}

// A source is one author on one tag.
type source[A any] struct {
	mirror *mirror[A]
	from   Origin[A] // of its latest announcement; with none, its Seq is zero
	values map[string]value
	bytes  int
	// renewsBy is when its next announcement is promised.
	renewsBy time.Duration
	// dueAt is when to ask it, or after the last ask to give up. If it has no values and is not
	// in doubt, that is when to forget it.
	dueAt time.Duration
	// asksLeft counts while it is in doubt, which it is until it is heard.
	doubted  bool
	asksLeft int
	// lapsed is true if its values went for want of an answer.
	lapsed bool
}

type value struct {
	payload []byte
	clock   Clock
}

func (v value) size(key string) int { return len(key) + len(v.payload) + heldOverhead }

// Follow starts holding the values of a tag, and asks for them.
func (m *Machine[A]) Follow(now time.Duration, tag string) {
	if m.followed[tag] != nil {
		return
	}
	f := &mirror[A]{tag: tag, sources: map[identity.ClientID]*source[A]{}, askAgainAt: timing.Never}
	m.followed[tag] = f
	m.askEveryone(now, f)
}

// askEveryone asks twice over a new link. Nothing else makes up for an answer that is lost
// there, since the reader does not know of its author, who takes it to have arrived.
func (m *Machine[A]) askEveryone(now time.Duration, f *mirror[A]) {
	m.set(&f.askAllAt, now)
	if now < m.settledAt {
		m.set(&f.askAgainAt, m.settledAt+m.spread())
	}
}

// Unfollow lets them go, with no changes.
func (m *Machine[A]) Unfollow(tag string) {
	if f := m.followed[tag]; f != nil {
		for _, s := range f.sources {
			m.heldBytes -= s.bytes
		}
		delete(m.followed, tag)
	}
}

// AtRest returns the values that are held of a tag, for a new reader.
func (m *Machine[A]) AtRest(tag string) (values []Change[A]) {
	if f := m.followed[tag]; f != nil {
		for _, s := range inOrder(f.sources) {
			for _, key := range slices.Sorted(maps.Keys(s.values)) {
				values = append(values, s.change(key))
			}
		}
	}
	return values
}

// change returns what is true of a key now.
func (s *source[A]) change(key string) Change[A] {
	v, held := s.values[key]
	c := Change[A]{Tag: s.mirror.tag, Key: key, From: s.from, Payload: v.payload, Cleared: !held}
	if held {
		c.From.Clock = v.clock
	}
	return c
}

// Heard takes a retained value as it is broadcast, and reports whether its readers should get it,
// which they then must before the next changes. One that an announcement has overtaken is left
// out if it coalesces. Otherwise no message may be lost, so the truth follows it.
func (m *Machine[A]) Heard(now time.Duration, from Origin[A], tag, key string, payload []byte, coalesces bool) bool {
	f := m.followed[tag]
	if f == nil {
		return true
	}
	s := f.sources[from.Client]
	if s != nil && s.from.Epoch < from.Epoch {
		delete(s.values, key) // its end would follow the new value
		m.forget(s)
		s = nil
	}
	if s == nil {
		s = &source[A]{mirror: f, from: from, values: map[string]value{}}
		s.from.Seq, f.sources[from.Client] = 0, s
	}
	old, held := s.values[key]
	if from.before(s.from.Clock) || from.before(old.clock) {
		if coalesces || held && bytes.Equal(old.payload, payload) {
			return false
		}
		m.out.Changes = append(m.out.Changes, s.change(key))
		return true
	}
	v, size := value{payload, from.Clock}, max(s.bytes, heldOverhead)
	if held {
		size -= old.size(key)
	}
	s.values[key] = v
	switch {
	case !m.resize(s, size+v.size(key)):
	case s.lapsed:
		m.doubt(now, s) // for the rest of its values
	default:
		m.noteLife(now, s)
	}
	return true
}

// Announced takes a payload on [AnnounceTag].
func (m *Machine[A]) Announced(now time.Duration, from Origin[A], tag string, payload []byte) {
	f := m.followed[tag]
	if f == nil {
		return
	}
	var list wirepb.Retained
	tooLong := func(v *wirepb.Item) bool { return len(v.GetKey()) > m.config.KeyBytes }
	if proto.Unmarshal(payload, &list) != nil || slices.ContainsFunc(list.GetValues(), tooLong) {
		m.config.Dropped("invalid")
		return
	}
	s := f.sources[from.Client]
	switch {
	case s == nil:
		s = &source[A]{mirror: f}
	case from.before(s.from.Clock):
		return
	}
	values := map[string]value{}
	for _, v := range list.GetValues() {
		values[string(v.GetKey())] = value{v.GetPayload(), from.Clock}
	}
	for key, v := range s.values {
		if from.before(v.clock) {
			values[key] = v
		}
	}
	size := heldOverhead
	for key, v := range values {
		size += v.size(key)
	}
	s.from, s.lapsed, f.sources[from.Client] = from, false, s
	s.renewsBy = now + time.Duration(min(list.GetNextMs(), uint64(longestRenewal.Milliseconds())))*time.Millisecond
	if known := s.values; m.resize(s, size) {
		s.values = values
		m.noteLife(now, s)
		m.report(s, known)
	}
}

// report adds a change for each key whose value is not what readers know.
func (m *Machine[A]) report(s *source[A], known map[string]value) {
	for _, key := range slices.Sorted(maps.Keys(known)) {
		if _, stays := s.values[key]; !stays {
			m.out.Changes = append(m.out.Changes, s.change(key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		if old, had := known[key]; !had || !bytes.Equal(old.payload, s.values[key].payload) {
			m.out.Changes = append(m.out.Changes, s.change(key))
		}
	}
}

// resize counts a source at a new size. If that does not fit it forgets the source, so that
// those who were there first stay, and reports false.
func (m *Machine[A]) resize(s *source[A], size int) bool {
	m.heldBytes += size - s.bytes
	// Those of two announcements can be held at once, and tiny values cost the most.
	most := 2 * m.config.PayloadBytes / valueFraming * heldOverhead
	if s.bytes = size; size <= most && m.heldBytes <= m.config.HeldBytes {
		return true
	}
	m.config.Dropped("retained-full")
	m.forget(s)
	return false
}

func (m *Machine[A]) empty(s *source[A]) {
	known := s.values
	s.values = map[string]value{}
	m.report(s, known)
}

func (m *Machine[A]) forget(s *source[A]) {
	m.empty(s)
	m.heldBytes -= s.bytes
	delete(s.mirror.sources, s.from.Client)
}

func (m *Machine[A]) noteLife(now time.Duration, s *source[A]) {
	s.doubted = false
	switch {
	case len(s.values) == 0:
		m.set(&s.dueAt, now+rememberFor)
	case m.online[s.from.Client] != 0:
		m.set(&s.dueAt, max(now+quietAfter, s.renewsBy+lateAfter))
	default:
		m.set(&s.dueAt, now+quietAfter)
	}
}

func (m *Machine[A]) doubt(now time.Duration, s *source[A]) {
	if !s.doubted {
		s.doubted, s.asksLeft = true, asks
		m.set(&s.dueAt, now+m.spread())
	}
}

// noteAsk takes an ask that is on its way, this reader's or another's, in place of those that
// were about to be made. Whoever has values and does not answer it is in doubt.
func (m *Machine[A]) noteAsk(now time.Duration, f *mirror[A], clients []string) {
	note := func(s *source[A]) {
		if s != nil && s.doubted && s.asksLeft > 0 && s.dueAt <= now+longestSpread {
			s.asksLeft--
			m.set(&s.dueAt, now+askGap+m.spread())
		}
	}
	for _, client := range clients[:min(len(clients), namesPerAsk)] {
		note(f.sources[identity.ClientID(client)])
	}
	if len(clients) > 0 {
		return
	}
	wanted := timing.Due(&f.askAllAt, now+longestSpread)
	wanted = timing.Due(&f.askAgainAt, now+longestSpread) || wanted
	concerned := maps.Clone(f.sources)
	maps.DeleteFunc(concerned, func(_ identity.ClientID, s *source[A]) bool { return !s.doubted && (!wanted || len(s.values) == 0) })
	for _, s := range inOrder(concerned) {
		m.doubt(now, s)
		note(s)
	}
}

func (m *Machine[A]) advanceMirror(now time.Duration, f *mirror[A]) {
	everyone := min(f.askAllAt, f.askAgainAt) <= now
	if everyone {
		m.noteAsk(now, f, nil)
		// Others will take this ask for theirs, and this client does not hear it.
		if own := m.own[f.tag]; own != nil && own.isStale(now) {
			m.answer(now, own)
		}
	}
	m.wakeAt = min(m.wakeAt, f.askAllAt, f.askAgainAt)
	var names []string
	for _, s := range inOrder(f.sources) {
		switch {
		case now < s.dueAt:
			m.set(&s.dueAt, s.dueAt)
		case !s.doubted && len(s.values) == 0:
			m.forget(s)
		case !s.doubted && m.online[s.from.Client] != 0 && now < s.renewsBy+lateAfter:
			m.noteLife(now, s) // it has come online since it was heard
		case !s.doubted:
			m.doubt(now, s)
		case s.asksLeft > 0:
			s.asksLeft--
			names = append(names, string(s.from.Client))
			m.set(&s.dueAt, now+askGap+m.spread())
		default:
			m.empty(s)
			m.resize(s, heldOverhead)
			m.noteLife(now, s)
			s.lapsed = true
		}
	}
	if everyone = everyone || len(names) > namesPerAsk; everyone {
		names = nil
	}
	if m.connected && (everyone || names != nil) {
		payload, _ := proto.Marshal(&wirepb.Recall{Clients: names}) // ids are valid text
		m.out.Asks = append(m.out.Asks, Note{f.tag, payload})
	}
}
