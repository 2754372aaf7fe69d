package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// never is the time of an arrival that did not happen.
const never = time.Duration(math.MaxInt64)

// A load is the first members of a room moving their cursors.
type load struct{ movers, hertz int }

func (l load) String() string { return fmt.Sprintf("%d movers at %d Hz", l.movers, l.hertz) }

// A ledger says when each move of a load is due, and records when each member
// got it. Moves are numbered from 0 in the order that they are due, so move n is
// by member n % movers. Times are since the start of the load. It is safe for
// concurrent use.
type ledger struct {
	movers int
	due    []time.Duration

	mu      sync.Mutex
	arrived [][]time.Duration // by member and move
}

// newLedger gives each mover a random phase. The seed lets every system be
// measured with the same ones.
func newLedger(members int, l load, duration time.Duration, seed uint64) *ledger {
	step := time.Second / time.Duration(l.hertz)
	dice := rand.New(rand.NewPCG(seed, 0))
	phases := make([]time.Duration, l.movers)
	for i := range phases {
		phases[i] = time.Duration(dice.Int64N(int64(step)))
	}
	slices.Sort(phases)

	book := &ledger{movers: l.movers}
	for round := range duration / step {
		for _, phase := range phases {
			book.due = append(book.due, round*step+phase)
		}
	}
	for range members {
		book.arrived = append(book.arrived, slices.Repeat([]time.Duration{never}, len(book.due)))
	}
	return book
}

func (l *ledger) author(move int) int { return move % l.movers }

// record ignores what is not a delivery: a repeat, a member's own move, and a
// number from another load.
func (l *ledger) record(member, move int, at time.Duration) {
	if move < 0 || move >= len(l.due) || l.author(move) == member {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrived[member][move] = min(l.arrived[member][move], at)
}

// deliveries counts the arrivals in [from, to). These, and not the moves that
// were due then, are what the bytes and the CPU of that period bought.
func (l *ledger) deliveries(from, to time.Duration) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, at := range slices.Concat(l.arrived...) {
		if from <= at && at < to {
			count++
		}
	}
	return count
}

// A reception is what became of the moves that some members should have got.
type reception struct {
	// ages has one entry for each member and move. A move that was skipped is as old
	// as it was when a later one of its author came, since until then the member
	// showed an older position. If none came, its age is never.
	ages      []time.Duration
	delivered int
}

// reception covers the moves that were due at from or later.
func (l *ledger) reception(member int, from time.Duration) (r reception) {
	l.mu.Lock()
	defer l.mu.Unlock()
	caughtUp := slices.Repeat([]time.Duration{never}, l.movers)
	for move := len(l.due) - 1; move >= 0 && l.due[move] >= from; move-- {
		author, at := l.author(move), l.arrived[member][move]
		if author == member {
			continue
		}
		if at != never {
			r.delivered++
		}
		caughtUp[author] = min(caughtUp[author], at)
		age := never
		if caughtUp[author] != never {
			age = caughtUp[author] - l.due[move]
		}
		r.ages = append(r.ages, age)
	}
	return r
}

func together(receptions []reception) (all reception) {
	for _, r := range receptions {
		all.ages = append(all.ages, r.ages...)
		all.delivered += r.delivered
	}
	return all
}

// share is the part of the moves that arrived themselves, from 0 to 1.
func (r reception) share() float64 { return float64(r.delivered) / float64(len(r.ages)) }

// ageMillis is the least age that percent of the moves do not exceed. It is
// infinite if too many never arrived, or if there were none.
func (r reception) ageMillis(percent int) float64 {
	if len(r.ages) == 0 {
		return math.Inf(1)
	}
	rank := (len(r.ages)*percent + 99) / 100
	age := slices.Sorted(slices.Values(r.ages))[rank-1]
	if age == never {
		return math.Inf(1)
	}
	return float64(age) / float64(time.Millisecond)
}
