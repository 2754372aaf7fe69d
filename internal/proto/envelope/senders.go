package envelope

import (
	"iter"
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// senderTenure is how long after it was last heard a sender cannot be displaced.
const senderTenure = time.Hour

// A sender is what a gate remembers about a client that it has heard.
type sender struct {
	author string
	// It is in one queue of the table, between these two.
	queue        *senderQueue
	older, newer *sender
	profile      *profile // nil until a letter has been attributed to it

	window replayWindow
	// The greatest seq in the window's epoch, of a value and of any other broadcast.
	lastValue, lastOther uint64
	// The application's tags and ours have separate allowances, so that a flood
	// on one cannot starve the other.
	appRate, ownRate timing.Allowance
	heardAt          time.Duration
	// skippedAt is when it last broadcast on a tag that was not open.
	skippedAt time.Duration
}

func (s *sender) allowance(reserved bool) *timing.Allowance {
	if reserved {
		return &s.ownRate
	}
	return &s.appRate
}

// A senderQueue lists senders in the order in which they were last heard.
type senderQueue struct {
	oldest, newest *sender
	length, limit  int
}

func (q *senderQueue) push(s *sender) {
	s.queue, s.older, s.newer = q, q.newest, nil
	if q.newest == nil {
		q.oldest = s
	} else {
		q.newest.newer = s
	}
	q.newest = s
	q.length++
}

func (q *senderQueue) remove(s *sender) {
	if s.older == nil {
		q.oldest = s.newer
	} else {
		s.older.newer = s.newer
	}
	if s.newer == nil {
		q.newest = s.older
	} else {
		s.newer.older = s.older
	}
	q.length--
}

// A senderTable is the bounded memory of who has been heard. Three quarters of
// it keep those who came first, and in the rest newcomers displace each other.
// Otherwise invented clients could wipe the replay windows of real ones, and make
// them queue behind the inventions as strangers.
type senderTable struct {
	byAuthor       map[string]*sender
	kept, overflow senderQueue
}

func newSenderTable(size int) senderTable {
	keeps := size - size/4
	return senderTable{
		byAuthor: map[string]*sender{},
		kept:     senderQueue{limit: keeps},
		overflow: senderQueue{limit: max(size-keeps, 1)},
	}
}

// heard files an author as the latest, and reports whether another was forgotten
// for it.
func (t *senderTable) heard(now time.Duration, author string) (s *sender, forgot bool) {
	if s = t.byAuthor[author]; s != nil {
		s.queue.remove(s)
	} else {
		s = &sender{author: author, skippedAt: timing.LongAgo}
		t.byAuthor[author] = s
	}
	s.heardAt = now

	queue := &t.kept
	if queue.length == queue.limit && now-queue.oldest.heardAt < senderTenure {
		queue = &t.overflow
	}
	if forgot = queue.length == queue.limit; forgot {
		delete(t.byAuthor, queue.oldest.author)
		queue.remove(queue.oldest)
	}
	queue.push(s)
	return s, forgot
}

// all yields the senders, the kept ones first and each part newest first.
func (t *senderTable) all() iter.Seq[*sender] {
	return func(yield func(*sender) bool) {
		for _, newest := range []*sender{t.kept.newest, t.overflow.newest} {
			for s := newest; s != nil; s = s.older {
				if !yield(s) {
					return
				}
			}
		}
	}
}
