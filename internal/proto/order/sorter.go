package order

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

const (
	// maxHeldBytes bounds all that waits behind gaps, counting batchOverhead for
	// each batch and itemOverhead for each item.
	maxHeldBytes  = 32 << 20
	batchOverhead = 4 << 10
	itemOverhead  = 48
)

// A Sorter puts the broadcasts of one dataset in order.
type Sorter struct {
	deliver func(ephemeral.Delivery)
	streams *simplelru.LRU[streamID, *stream]
	waiting map[*stream]bool // those that hold something
	bytes   int
}

type streamID struct {
	client identity.ClientID
	tag    string
}

// A stream is one author's batches on one tag. A run is those whose offsets follow
// from each other: the author starts a new one when it reopens the dataset.
type stream struct {
	running     bool
	first, last version // delivered in this run
	next        uint64  // the offset that is due
	held        []arrival
	bytes       int
	narrowedAt  time.Time // when a batch last arrived in its turn
	// awaited is true if the run began after a wait in vain for what came before it. The
	// size of that gap is unknown, so its items are uncounted until they come.
	awaited   bool
	uncounted int
}

type version struct{ epoch, seq uint64 }

func (v version) compare(w version) int {
	return cmp.Or(cmp.Compare(v.epoch, w.epoch), cmp.Compare(v.seq, w.seq))
}

type arrival struct {
	ephemeral.Delivery
	Stamp
	at    time.Time
	bytes int
}

func (a arrival) version() version { return version{a.Epoch, a.Seq} }

// NewSorter remembers that many pairs of author and tag, which must be one or
// more. It hands batches to deliver, in order and with Missed set.
func NewSorter(streams int, deliver func(ephemeral.Delivery)) *Sorter {
	s := &Sorter{deliver: deliver, waiting: map[*stream]bool{}}
	s.streams, _ = simplelru.NewLRU(streams, func(_ streamID, st *stream) { s.releaseAll(st) })
	return s
}

// Add takes a batch that has not arrived before. Since is when the receiver began
// to get all of this author's: what was sent earlier is not waited for. Add reports
// false if it drops the batch, which then counts as missed.
func (s *Sorter) Add(now time.Time, d ephemeral.Delivery, stamp Stamp, since time.Time) bool {
	id := streamID{d.From.Client, d.Batch.Tag}
	st, ok := s.streams.Get(id)
	if !ok {
		st = &stream{}
		s.streams.Add(id, st)
	}
	a := arrival{Delivery: d, Stamp: stamp, at: now}
	if st.running && a.version().compare(st.last) < 0 {
		return s.addLate(st, a)
	}

	place := s.hold(st, a)
	joinedLate := !st.running && now.Sub(since) <= stamp.Burst
	if place == 0 && (joinedLate || st.due(a)) {
		st.narrowedAt = now
		s.release(st)
	}
	for s.bytes > maxHeldBytes {
		s.releaseAll(s.largest())
	}
	return true
}

// addLate takes a batch that a later one has been delivered before.
func (s *Sorter) addLate(st *stream, a arrival) bool {
	switch {
	case a.version().compare(st.first) > 0:
		return false
	case st.awaited && a.Epoch == st.first.epoch:
		st.uncounted += len(a.Batch.Items)
		return false
	}
	s.deliver(a.Delivery)
	return true
}

// Forget ends an author's stream on a tag that is no longer listened to.
func (s *Sorter) Forget(client identity.ClientID, tag string) {
	s.streams.Remove(streamID{client, tag})
}

// Advance gives up on the gaps that have been waited for long enough. It returns
// when to call it again, or zero if nothing waits.
func (s *Sorter) Advance(now time.Time) (wakeAt time.Time) {
	for st := range s.waiting {
		for len(st.held) > 0 && !st.deadline().After(now) {
			head := st.held[0].version()
			s.release(st)
			st.awaited = st.awaited || st.first == head
		}
		if len(st.held) > 0 && (wakeAt.IsZero() || st.deadline().Before(wakeAt)) {
			wakeAt = st.deadline()
		}
	}
	return wakeAt
}

// Waiting reports whether any batch is held.
func (s *Sorter) Waiting() bool { return len(s.waiting) > 0 }

// due reports whether nothing that may still be on its way comes before a.
func (st *stream) due(a arrival) bool {
	return a.Burst == 0 || st.running && a.Epoch == st.last.epoch && a.Offset == st.next
}

func (st *stream) deadline() time.Time {
	if at := st.held[0].at; at.After(st.narrowedAt) {
		return at.Add(Patience)
	}
	return st.narrowedAt.Add(Patience)
}

// hold files a among the stream's held batches, and returns its place.
func (s *Sorter) hold(st *stream, a arrival) int {
	a.bytes = batchOverhead
	for _, item := range a.Batch.Items {
		a.bytes += itemOverhead + len(item.Key) + len(item.Payload)
	}
	place, _ := slices.BinarySearchFunc(st.held, a.version(), func(held arrival, v version) int { return held.version().compare(v) })
	st.held = slices.Insert(st.held, place, a)
	st.bytes += a.bytes
	s.bytes += a.bytes
	s.waiting[st] = true
	return place
}

// release delivers the first held batch, due or not, and those that are then due.
func (s *Sorter) release(st *stream) {
	for more := true; more; more = len(st.held) > 0 && st.due(st.held[0]) {
		a := st.held[0]
		st.held[0] = arrival{}
		st.held = st.held[1:]
		st.bytes -= a.bytes
		s.bytes -= a.bytes

		if st.running && a.Epoch == st.last.epoch && a.Offset >= st.next {
			a.Missed = int(min(a.Offset-st.next, math.MaxInt32))
		} else {
			st.running, st.first, st.awaited = true, a.version(), false
		}
		a.Missed, st.uncounted = a.Missed+st.uncounted, 0
		st.last, st.next = a.version(), a.Offset+uint64(len(a.Batch.Items))
		s.deliver(a.Delivery)
	}
	if len(st.held) == 0 {
		st.held = nil
		delete(s.waiting, st)
	}
}

func (s *Sorter) releaseAll(st *stream) {
	for len(st.held) > 0 {
		s.release(st)
	}
}

func (s *Sorter) largest() (largest *stream) {
	for st := range s.waiting {
		if largest == nil || st.bytes > largest.bytes {
			largest = st
		}
	}
	return largest
}
