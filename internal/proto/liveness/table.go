package liveness

import (
	"container/heap"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/presencenode/presence-node/ephemeral"
)

// An entry is what is known about another client.
type entry struct {
	key  key
	from ephemeral.Sender

	// From its latest beat.
	clock     clock
	latest    []byte // signed
	heardAt   time.Duration
	heartbeat time.Duration
	promise   time.Duration
	watchers  []key
	wantHash  uint64 // of the state that it says it has
	pulses    bool

	// From the beat that brought its state, if one has.
	state      []byte
	stateHash  uint64
	stateClock clock
	stateBeat  []byte // signed

	// What can cut its promise short; see silentSince. The times are Never
	// while they do not apply.
	doubtedSince   time.Duration
	unvouchedSince time.Duration
	watched        bool // by this client
	// A watch counts silence from watchedAt at the earliest. Unlike pulsedAt, that
	// is no sign of life, so it does not put off another's doubt.
	watchedAt, pulsedAt time.Duration
	partedAt            time.Duration // when a partnership with it last ended in good order
	excusedUntil        time.Duration // no silence counts before it, since this client slept

	rung   Rung
	shown  bool // in the roster
	share  share
	wakeAt time.Duration
	index  int // in the agenda
}

func (e *entry) doubted() bool { return e.doubtedSince != Never }

// lacking reports whether the latest beat stands for a state that was missed.
func (e *entry) lacking() bool { return e.state == nil || e.stateHash != e.wantHash }

// A grave remembers a client that left or was evicted, so that its old records
// cannot bring it back.
type grave struct {
	clock clock
	bye   []byte // signed, if it left
	left  bool
}

// A table holds the entries. No change to it costs more than the logarithm of
// its size.
type table struct {
	entries map[key]*entry
	agenda  agenda
	offline *simplelru.LRU[key, *entry] // of the entries, those to drop first
	graves  *simplelru.LRU[key, grave]
	share   // of all the entries together
}

// A share is what an entry adds to the table's totals.
type share struct {
	digest uint64 // if it is online
	online int
	bytes  int // what sending it to a neighbor takes
}

// recount adds an entry's share, or with a sign of -1 takes it out.
func (t *table) recount(s share, sign int) {
	t.digest ^= s.digest
	t.online += sign * s.online
	t.bytes += sign * s.bytes
}

func newTable(clients int) table {
	offline, _ := simplelru.NewLRU[key, *entry](clients, nil) // fails only for a size below 1
	graves, _ := simplelru.NewLRU[key, grave](clients, nil)
	return table{entries: map[key]*entry{}, offline: offline, graves: graves}
}

// add makes an entry that is on no rung until it is placed.
func (t *table) add(client key) *entry {
	e := &entry{
		key: client, rung: Offline, wakeAt: Never,
		doubtedSince: Never, watchedAt: longAgo, pulsedAt: longAgo, partedAt: longAgo, excusedUntil: longAgo,
	}
	t.entries[client] = e
	heap.Push(&t.agenda, e)
	return e
}

// schedule files an entry whose rung or state may have changed.
func (t *table) schedule(e *entry, wakeAt time.Duration) {
	e.wakeAt = wakeAt
	heap.Fix(&t.agenda, e.index)

	t.recount(e.share, -1)
	e.share = share{bytes: len(e.latest) + len(e.stateBeat) + summaryBytes}
	if e.rung == Online && e.state != nil {
		e.share.digest, e.share.online = digestOf(e.key, e.stateHash), 1
	}
	t.recount(e.share, +1)

	if e.rung == Offline {
		t.offline.Add(e.key, e)
	} else {
		t.offline.Remove(e.key)
	}
}

// bury replaces a client's entry, if it has one, with a grave.
func (m *Machine[S]) bury(client key, g grave) {
	if e := m.entries[client]; e != nil {
		m.recount(e.share, -1)
		heap.Remove(&m.agenda, e.index)
		m.offline.Remove(client)
		delete(m.entries, client)
		m.settleDoubt(client)
		delete(m.missing, client)
	}
	if m.graves.Add(client, g) {
		m.config.Dropped("forgotten", nil)
	}
}

func (t *table) nextStepAt() time.Duration {
	if len(t.agenda) == 0 {
		return Never
	}
	return t.agenda[0].wakeAt
}

// An agenda is every entry, as a heap by the time of its next step.
type agenda []*entry

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].wakeAt < a[j].wakeAt }

func (a agenda) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].index, a[j].index = i, j
}

func (a *agenda) Push(x any) {
	e := x.(*entry)
	e.index, *a = len(*a), append(*a, e)
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	e := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	return e
}
