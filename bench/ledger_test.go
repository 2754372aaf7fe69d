package main

import (
	"math"
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

// twoMovers has member 0 move at 0, 100 and 200 ms, and member 1 50 ms after
// each. Member 2 only watches.
func twoMovers() *ledger {
	book := newLedger(3, load{2, 10}, 300*ms, 0)
	book.due = []time.Duration{0, 50 * ms, 100 * ms, 150 * ms, 200 * ms, 250 * ms}
	return book
}

func wantReception(t *testing.T, got reception, delivered int, ages ...time.Duration) {
	t.Helper()
	if slices.Sort(got.ages); got.delivered != delivered || !slices.Equal(got.ages, ages) {
		t.Errorf("%d delivered with ages %v, want %d with %v", got.delivered, got.ages, delivered, ages)
	}
}

func TestSkippedMoveIsAsOldAsWhenItsAuthorsNextCame(t *testing.T) {
	book := twoMovers()
	book.record(2, 4, 230*ms) // all that came of member 0
	book.record(2, 1, 60*ms)  // and of member 1
	wantReception(t, book.reception(2, 0), 2, 10*ms, 30*ms, 130*ms, 230*ms, never, never)
}

func TestOvertakenMoveIsAsOldAsWhenTheLaterOneCame(t *testing.T) {
	book := twoMovers()
	book.record(1, 2, 110*ms)
	book.record(1, 4, 205*ms)
	book.record(1, 0, 900*ms)
	wantReception(t, book.reception(1, 0), 3, 5*ms, 10*ms, 110*ms)
}

func TestWarmUpHasNoAges(t *testing.T) {
	book := twoMovers()
	book.record(1, 0, 99*ms)
	book.record(1, 2, 101*ms)
	book.record(1, 4, 202*ms)
	wantReception(t, book.reception(1, 100*ms), 2, 1*ms, 2*ms)
}

func TestDeliveriesAreFirstArrivalsAtOthersWithinThePeriod(t *testing.T) {
	book := twoMovers()
	book.record(2, 0, 100*ms) // counts, though it was due earlier
	book.record(2, 0, 120*ms) // a repeat
	book.record(2, 1, 99*ms)  // too early
	book.record(2, 2, 200*ms) // too late
	book.record(0, 2, 150*ms) // its own
	book.record(2, -1, 150*ms)
	book.record(2, 6, 150*ms)
	if got := book.deliveries(100*ms, 200*ms); got != 1 {
		t.Errorf("%d deliveries, want 1", got)
	}
}

func TestPercentileCountsMovesThatNeverArrived(t *testing.T) {
	var r reception
	for age := range 198 {
		r.ages = append(r.ages, time.Duration(198-age)*ms)
	}
	r.ages = append(r.ages, never, never)
	if median, tail := r.ageMillis(50), r.ageMillis(99); median != 100 || tail != 198 {
		t.Errorf("with 1%% lost the median is %v and the 99th percentile %v, want 100 and 198", median, tail)
	}
	r.ages[0] = never
	if tail := r.ageMillis(99); !math.IsInf(tail, 1) {
		t.Errorf("with 1.5%% lost the 99th percentile is %v, want infinity", tail)
	}
}

func TestEachMoverKeepsItsRateAtAPhaseOfItsOwn(t *testing.T) {
	book := newLedger(20, load{5, 30}, 2*time.Second, 0)
	if len(book.due) != 5*30*2 || !slices.IsSorted(book.due) || len(slices.Compact(slices.Clone(book.due))) != len(book.due) {
		t.Fatalf("want 300 distinct times in order, got %v", book.due)
	}
	for move := 5; move < len(book.due); move++ {
		if gap := book.due[move] - book.due[move-5]; gap != time.Second/30 {
			t.Fatalf("move %d is %v after its author's last", move, gap)
		}
	}
}
