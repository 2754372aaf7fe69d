// Package order keeps each author's broadcasts on a tag in the order sent, and
// counts those that never arrive. Every link is in order, but a link that comes up
// in the middle of a burst brings later broadcasts than the older paths have yet.
//
// The package is pure: its callers pass the time in, and hold the lock.
package order

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Patience is how long a gap is waited for after it last narrowed. A pause as
// long as that ends a burst.
const Patience = 2 * time.Second

// A Stamp says where a batch stands among its author's on one tag. The zero
// value, which is all that an author that does not stamp sends, starts afresh.
type Stamp struct {
	// Offset counts the items before the batch.
	Offset uint64
	// Burst is how long ago the burst began. It is zero in its first batch.
	Burst time.Duration
}

// A Stamper stamps one author's batches.
type Stamper struct {
	tags *simplelru.LRU[string, *progress]
}

type progress struct {
	items             uint64
	burstAt, latestAt time.Time
}

// NewStamper remembers that many tags, which must be one or more.
func NewStamper(tags int) Stamper {
	lru, _ := simplelru.NewLRU[string, *progress](tags, nil)
	return Stamper{lru}
}

// Stamp returns the stamp of the next batch on a tag.
func (s Stamper) Stamp(now time.Time, tag string, items int) Stamp {
	p, ok := s.tags.Get(tag)
	if !ok {
		p = &progress{}
		s.tags.Add(tag, p)
	}
	stamp := Stamp{Offset: p.items}
	if ok && now.Sub(p.latestAt) < Patience {
		stamp.Burst = max(now.Sub(p.burstAt), time.Millisecond)
	} else {
		p.burstAt = now
	}
	p.items, p.latestAt = p.items+uint64(items), now
	return stamp
}
