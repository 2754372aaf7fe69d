// Package backlog queues one dataset's broadcasts for its neighbors, so that a slow
// neighbor costs only itself and a loud author only its own broadcasts.
//
// Each neighbor has a lane, in which authors take turns. The node's own sending
// keeps pace with its fastest lane, and a lane that falls too far behind loses the
// oldest broadcasts of its loudest author. A leaf passes nothing on, so its lane sets
// the pace only if there is no other kind.
//
// The package is pure: its callers pass the time in, and hold the lock.
package backlog

import (
	"math"
	"slices"
	"time"
)

const (
	// The node holds back while every lane has more than this of its own
	// broadcasts.
	congestedBytes = 512 << 10
	// A lane holds at most laneBytes, and less where that would take all lanes
	// together past datasetBytes. Those of leaves share leafBytes instead.
	laneBytes    = 16 << 20
	datasetBytes = 128 << 20
	leafBytes    = 64 << 20
	// An author's broadcasts beyond its latest keptBytes wait for maxAge at most.
	maxAge    = 5 * time.Second
	keptBytes = 128 << 10
	// overhead is what a broadcast costs beyond its bytes.
	overhead = 256
)

// A Backlog is the lanes of one dataset. M is a broadcast.
type Backlog[M any] struct {
	self    string
	dropped func()
	lanes   []*Lane[M]
	leaves  int // among the lanes
}

// New returns a backlog with no lanes. Self is the node's name as an author, and
// dropped is called for each broadcast that a lane loses.
func New[M any](self string, dropped func()) *Backlog[M] {
	return &Backlog[M]{self: self, dropped: dropped}
}

// A Lane is what waits for one neighbor.
type Lane[M any] struct {
	backlog  *Backlog[M]
	byAuthor map[string]*queue[M]
	turns    []*queue[M] // none is empty
	bytes    int
	// behind is true from when the lane loses one of the node's own broadcasts
	// until it has sent the rest. Being shorter for that does not make it fast.
	behind bool
	leaf   bool
}

type queue[M any] struct {
	author  string
	entries []entry[M]
	bytes   int
}

type entry[M any] struct {
	message M
	bytes   int
	at      time.Time
}

// Open adds a lane.
func (b *Backlog[M]) Open() *Lane[M] {
	l := &Lane[M]{backlog: b, byAuthor: map[string]*queue[M]{}}
	b.lanes = append(b.lanes, l)
	return l
}

// OpenLeaf adds the lane of a leaf.
func (b *Backlog[M]) OpenLeaf() *Lane[M] {
	l := b.Open()
	l.leaf = true
	b.leaves++
	return l
}

// Close removes the lane, with all that waits in it.
func (l *Lane[M]) Close() {
	l.backlog.lanes = slices.DeleteFunc(l.backlog.lanes, func(other *Lane[M]) bool { return other == l })
	if l.leaf {
		l.backlog.leaves--
	}
	clear(l.byAuthor)
	l.turns, l.bytes = nil, 0
	for _, other := range l.backlog.lanes {
		other.behind = false // one of them may be the fastest now
	}
}

// Congested reports whether there are lanes, and the fastest has no room for more
// of the node's own broadcasts.
func (b *Backlog[M]) Congested() bool { return len(b.lanes) > 0 && b.shortestWait() > congestedBytes }

// shortestWait returns the bytes of the node's own broadcasts in the fastest lane.
func (b *Backlog[M]) shortestWait() int {
	bytes := math.MaxInt32
	for _, l := range b.lanes {
		if !l.behind && (!l.leaf || b.leaves == len(b.lanes)) {
			bytes = min(bytes, l.ownBytes())
		}
	}
	return bytes
}

func (l *Lane[M]) ownBytes() int {
	if q := l.byAuthor[l.backlog.self]; q != nil {
		return q.bytes
	}
	return 0
}

// Empty reports whether nothing waits.
func (l *Lane[M]) Empty() bool { return len(l.turns) == 0 }

// Push queues a broadcast of the given size, in a lane that is open.
func (l *Lane[M]) Push(now time.Time, author string, m M, size int) {
	q := l.byAuthor[author]
	if q == nil {
		q = &queue[M]{author: author}
		l.byAuthor[author], l.turns = q, append(l.turns, q)
	}
	e := entry[M]{m, size + overhead, now}
	q.entries = append(q.entries, e)
	q.bytes += e.bytes
	l.bytes += e.bytes

	l.expire(now, q)
	for l.bytes > l.capacity() {
		loudest := l.loudest()
		if loudest == nil {
			return
		}
		l.drop(loudest)
	}
}

func (l *Lane[M]) capacity() int {
	b := l.backlog
	if l.leaf {
		return min(laneBytes, leafBytes/b.leaves)
	}
	return min(laneBytes, datasetBytes/(len(b.lanes)-b.leaves))
}

// Pop returns the next broadcast of the author whose turn it is.
func (l *Lane[M]) Pop(now time.Time) (m M, ok bool) {
	if l.Empty() {
		return m, false
	}
	q := l.turns[0]
	l.turns = append(l.turns[1:], q)
	l.expire(now, q)
	return l.take(q), true
}

// paces reports whether q is the node's own, and keeps up with the fastest lane.
// The node waits for that one, so q needs no other bound and loses nothing.
func (l *Lane[M]) paces(q *queue[M]) bool {
	return q.author == l.backlog.self && !l.behind && q.bytes-l.backlog.shortestWait() <= congestedBytes
}

func (l *Lane[M]) expire(now time.Time, q *queue[M]) {
	for q.bytes-q.entries[0].bytes > keptBytes && now.Sub(q.entries[0].at) > maxAge && !l.paces(q) {
		l.drop(q)
	}
}

// loudest returns the largest queue that may lose something, or nil.
func (l *Lane[M]) loudest() (loudest *queue[M]) {
	for _, q := range l.turns {
		if (loudest == nil || q.bytes > loudest.bytes) && !l.paces(q) {
			loudest = q
		}
	}
	return loudest
}

func (l *Lane[M]) drop(q *queue[M]) {
	l.behind = l.behind || q.author == l.backlog.self
	l.take(q)
	l.backlog.dropped()
}

func (l *Lane[M]) take(q *queue[M]) M {
	e := q.entries[0]
	q.entries[0] = entry[M]{}
	q.entries = q.entries[1:]
	q.bytes -= e.bytes
	l.bytes -= e.bytes
	if len(q.entries) == 0 {
		l.behind = l.behind && q.author != l.backlog.self
		delete(l.byAuthor, q.author)
		l.turns = slices.DeleteFunc(l.turns, func(other *queue[M]) bool { return other == q })
	}
	return e.message
}
