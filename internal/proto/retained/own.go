package retained

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// changeGap is the least time between announcements of keys that come and go, and
	// echoAfter when the last is repeated, in case it was missed.
	changeGap = 100 * time.Millisecond
	echoAfter = 2 * time.Second
	// Answers may take answerCost each, and as much again for every answerBytes, from a
	// bucket of answerBurst.
	answerCost  = time.Second
	answerBytes = 32 << 10
	answerBurst = 8 * time.Second
	// An announcement that is no older than fresh will do for a client that arrives, or
	// asks by name. It may be on its way there.
	fresh = time.Second
	// revealWait is how long hidden values stay withdrawn after the client stops being concealed,
	// which an invisible one does on its way out.
	revealWait = 500 * time.Millisecond
	// An announcement is renewed after renewalPerClient for each client in the room, which
	// keeps their cost to each member the same in a room of any size.
	renewalPerClient = 30 * time.Second
	longestRenewal   = time.Hour

	// An announcement takes at most valueFraming bytes a value, and listFraming more.
	valueFraming = 16
	listFraming  = 16
)

// A Holder owns values on one tag, as a window does. It is known by its address.
type Holder struct {
	Tag string
	// Hidden withdraws its values while the client is concealed.
	Hidden bool
}

// A shelf is all that the client retains on one tag.
type shelf struct {
	tag string
	// offers has, for each key, a value from each holder that has set it. The last counts.
	offers map[string][]offer
	bytes  int // that an announcement can take, whichever holders go

	changed             bool // since the last announcement
	announcedAt, nextAt time.Duration
	answers             timing.Allowance
}

type offer struct {
	holder  *Holder
	payload []byte
}

func sizeOf(key string, offers []offer) (size int) {
	for _, o := range offers {
		size = max(size, len(key)+len(o.payload)+valueFraming)
	}
	return size
}

// Set makes payload, which it keeps, the holder's value of key. It reports whether to
// broadcast it now, which must then come before the next Advance. It fails if the values
// would not fit in one announcement.
func (m *Machine[A]) Set(now time.Duration, h *Holder, key string, payload []byte) (broadcast bool, err error) {
	if h.Hidden && m.revealAt != timing.Never {
		m.revealAt = timing.Never
		m.conceal(now, false) // a client that goes on is not on its way out
	}
	s := m.own[h.Tag]
	if s == nil {
		s = &shelf{tag: h.Tag, offers: map[string][]offer{}, announcedAt: timing.LongAgo, nextAt: timing.Never}
	}
	before := s.offers[key]
	after := append(without(before, h), offer{h, payload})
	size := s.bytes - sizeOf(key, before) + sizeOf(key, after)
	if limit := m.config.PayloadBytes - listFraming; size > limit {
		return false, fmt.Errorf("the retained values of %q would be %d bytes with their keys, limit %d", h.Tag, size, limit)
	}
	m.own[h.Tag], s.offers[key], s.bytes = s, after, size
	if _, shown := m.shown(before); !shown && !m.hides(h) {
		m.noteChange(now, s)
	}
	return m.connected && !m.hides(h), nil
}

// Clear withdraws the holder's value of key, if it has one.
func (m *Machine[A]) Clear(now time.Duration, h *Holder, key string) {
	s := m.own[h.Tag]
	if s == nil {
		return
	}
	before := s.offers[key]
	after := without(before, h)
	s.bytes += sizeOf(key, after) - sizeOf(key, before)
	if s.offers[key] = after; len(after) == 0 {
		delete(s.offers, key)
	}
	if m.differ(before, after) {
		m.noteChange(now, s)
	} else {
		m.dropIfDone(s)
	}
}

// Release withdraws all of a holder's values.
func (m *Machine[A]) Release(now time.Duration, h *Holder) {
	if s := m.own[h.Tag]; s != nil {
		for key := range s.offers {
			m.Clear(now, h, key)
		}
	}
}

// SetConcealed says whether the client is invisible.
func (m *Machine[A]) SetConcealed(now time.Duration, concealed bool) {
	switch {
	case concealed:
		m.revealAt = timing.Never
		m.conceal(now, true)
	case m.concealed:
		m.set(&m.revealAt, min(m.revealAt, now+revealWait))
	}
}

func (m *Machine[A]) conceal(now time.Duration, concealed bool) {
	if concealed == m.concealed {
		return
	}
	shelves := inOrder(m.own)
	lists := make([][]*wirepb.Item, len(shelves))
	for i, s := range shelves {
		lists[i] = m.list(s)
	}
	m.concealed = concealed
	for i, s := range shelves {
		same := slices.EqualFunc(lists[i], m.list(s), func(a, b *wirepb.Item) bool { return proto.Equal(a, b) })
		switch {
		case !same:
			m.noteChange(now, s)
		case concealed && len(lists[i]) == 0 && !s.changed:
			s.nextAt = timing.Never // an echo would show that it is still there
			m.dropIfDone(s)
		}
	}
	if concealed {
		m.Hurry(now)
	}
}

// Hurry has the next Advance announce all that has changed, as before leaving.
func (m *Machine[A]) Hurry(now time.Duration) {
	for _, s := range m.own {
		if s.changed {
			m.set(&s.nextAt, now)
		}
	}
}

// Asked takes a payload on [AskTag].
func (m *Machine[A]) Asked(now time.Duration, tag string, payload []byte) {
	var ask wirepb.Recall
	if proto.Unmarshal(payload, &ask) != nil {
		m.config.Dropped("invalid")
		return
	}
	clients := ask.GetClients()
	if s := m.own[tag]; s != nil && (len(clients) == 0 || s.isStale(now) && slices.Contains(clients, string(m.config.Self))) {
		m.answer(now, s)
	}
	if f := m.followed[tag]; f != nil {
		m.noteAsk(now, f, clients)
	}
}

// greet is for a client that has arrived, and may have been cut off when values changed.
func (m *Machine[A]) greet(now time.Duration) {
	for _, s := range inOrder(m.own) {
		if s.isStale(now) {
			m.answer(now, s)
		}
	}
}

func (s *shelf) isStale(now time.Duration) bool { return now-s.announcedAt > fresh }

func (m *Machine[A]) answer(now time.Duration, s *shelf) {
	if s.nextAt <= now+m.widestSpread() || !m.showsAny(s) {
		return
	}
	cost := answerCost + answerCost*time.Duration(s.bytes)/answerBytes
	if at := max(now+m.spread(), s.answers.ReadyAt(cost, answerBurst)); at < s.nextAt {
		s.answers.Owe(now, cost)
		m.set(&s.nextAt, at)
	}
}

func (m *Machine[A]) noteChange(now time.Duration, s *shelf) {
	s.changed = true
	m.set(&s.nextAt, min(s.nextAt, max(now, s.announcedAt+changeGap)))
}

func (m *Machine[A]) advanceShelf(now time.Duration, s *shelf) {
	if !timing.Due(&s.nextAt, now) {
		m.set(&s.nextAt, s.nextAt)
		return
	}
	values, changed := m.list(s), s.changed
	s.changed = false
	// With no neighbor there is nobody to tell, and getting one counts as a change.
	if m.connected {
		renewal := min(time.Duration(m.crowd()+1)*renewalPerClient, longestRenewal)
		payload, _ := proto.Marshal(&wirepb.Retained{Values: values, NextMs: uint64(renewal.Milliseconds())}) // it has no text that could be invalid
		m.out.Announcements = append(m.out.Announcements, Note{s.tag, payload})
		s.announcedAt = now
		switch {
		case changed && !m.concealed:
			m.set(&s.nextAt, now+echoAfter)
		case len(values) > 0:
			m.set(&s.nextAt, now+renewal)
		}
	}
	m.dropIfDone(s)
}

func (m *Machine[A]) dropIfDone(s *shelf) {
	if len(s.offers) == 0 && s.nextAt == timing.Never {
		delete(m.own, s.tag)
	}
}

// list returns the values that others may be given now.
func (m *Machine[A]) list(s *shelf) (values []*wirepb.Item) {
	for _, key := range slices.Sorted(maps.Keys(s.offers)) {
		if payload, shown := m.shown(s.offers[key]); shown {
			values = append(values, &wirepb.Item{Key: []byte(key), Payload: payload})
		}
	}
	return values
}

func (m *Machine[A]) showsAny(s *shelf) bool {
	for _, offers := range s.offers {
		if _, shown := m.shown(offers); shown {
			return true
		}
	}
	return false
}

func (m *Machine[A]) shown(offers []offer) (payload []byte, ok bool) {
	for _, o := range slices.Backward(offers) {
		if !m.hides(o.holder) {
			return o.payload, true
		}
	}
	return nil, false
}

func (m *Machine[A]) differ(before, after []offer) bool {
	a, shownBefore := m.shown(before)
	b, shownAfter := m.shown(after)
	return shownBefore != shownAfter || !bytes.Equal(a, b)
}

func (m *Machine[A]) hides(h *Holder) bool { return h.Hidden && m.concealed }

func without(offers []offer, h *Holder) []offer {
	return slices.DeleteFunc(slices.Clone(offers), func(o offer) bool { return o.holder == h })
}
