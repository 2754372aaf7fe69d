package order

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

var start = time.Unix(1000, 0)

// A sent batch has one item, which is its number.
type sent struct {
	ephemeral.Delivery
	Stamp
}

// burst returns count batches sent a millisecond apart, numbered on from first.
func burst(first, count int) (batches []sent) {
	stamper := NewStamper(1)
	for i := range count {
		d := ephemeral.Delivery{Epoch: 1, Seq: uint64(first + i), Batch: ephemeral.Batch{Items: make([]ephemeral.Item, 1)}}
		batches = append(batches, sent{d, stamper.Stamp(start.Add(time.Duration(i)*time.Millisecond), "", 1)})
	}
	return batches
}

// A reader has listened for an hour, unless since is changed.
type reader struct {
	*Sorter
	now, since time.Time
	got        []string
}

func newReader() *reader {
	r := &reader{now: start, since: start.Add(-time.Hour)}
	r.Sorter = NewSorter(2, func(d ephemeral.Delivery) {
		if d.Missed > 0 {
			r.got = append(r.got, "missed "+strconv.Itoa(d.Missed))
		}
		r.got = append(r.got, strconv.Itoa(int(d.Seq)))
	})
	return r
}

func (r *reader) add(batches ...sent) {
	for _, b := range batches {
		r.Add(r.now, b.Delivery, b.Stamp, r.since)
	}
}

func (r *reader) wait(d time.Duration) {
	r.now = r.now.Add(d)
	r.Advance(r.now)
}

func (r *reader) want(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(r.got, want) {
		t.Fatalf("delivered %q, want %q", r.got, want)
	}
	r.got = nil
}

func TestAnyOrderOfArrivalIsDeliveredInTheOrderSent(t *testing.T) {
	for seed := range uint64(200) {
		r, batches := newReader(), burst(0, 6)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })
		r.add(batches...)
		r.want(t, "0", "1", "2", "3", "4", "5")
	}
}

func TestAGapIsWaitedForWhileItNarrowsAndThenCounted(t *testing.T) {
	r, b := newReader(), burst(0, 6)
	r.add(b[0], b[5])
	r.wait(Patience - 1)
	r.add(b[1])
	r.wait(Patience - 1)
	r.want(t, "0", "1")
	r.wait(1)
	r.want(t, "missed 3", "5")
	if r.Add(r.now, b[3].Delivery, b[3].Stamp, r.since) || r.Waiting() {
		t.Error("a batch that was counted as missed was taken")
	}
}

func TestAFirstBatchThatComesTooLateIsCountedAndNotDeliveredOutOfOrder(t *testing.T) {
	r, b := newReader(), burst(0, 5)
	r.add(b[1], b[3])
	r.wait(Patience)
	r.want(t, "1", "missed 1", "3")
	r.add(b[0], b[2], b[4])
	r.want(t, "missed 1", "4")
}

func TestManyGapsAreWaitedForTogether(t *testing.T) {
	r, b := newReader(), burst(0, 5)
	r.add(b[0], b[2], b[4])
	r.wait(Patience)
	r.want(t, "0", "missed 1", "2", "missed 1", "4")
}

func TestWhatWasSentBeforeListeningIsNeitherAwaitedNorMissedNorLost(t *testing.T) {
	r, b := newReader(), burst(0, 4)
	r.since = r.now
	r.add(b[2], b[3], b[0])
	r.want(t, "2", "3", "0")
}

func TestAnAuthorThatStartsAfreshOrDoesNotStampIsNeverHeld(t *testing.T) {
	r := newReader()
	r.add(burst(0, 2)...)
	r.add(burst(10, 2)...)
	r.add(burst(22, 1)[0], burst(21, 1)[0], burst(20, 1)[0])
	r.want(t, "0", "1", "10", "11", "22", "21", "20")
}

func TestAnOffsetFollowsNoneFromBeforeTheAuthorRestarted(t *testing.T) {
	r, again := newReader(), burst(10, 3)
	r.add(burst(0, 2)...)
	for i := range again {
		again[i].Epoch++
	}
	r.add(again[2], again[0], again[1])
	r.want(t, "0", "1", "10", "11", "12")
}

func TestAPauseEndsABurst(t *testing.T) {
	s := NewStamper(1)
	got := []Stamp{s.Stamp(start, "a", 2), s.Stamp(start.Add(time.Second), "a", 3), s.Stamp(start.Add(time.Second+Patience), "a", 1)}
	if want := []Stamp{{0, 0}, {2, time.Second}, {5, 0}}; !slices.Equal(got, want) {
		t.Errorf("the stamps are %v, want %v", got, want)
	}
}

func TestAnAuthorThatHoldsTooMuchLosesOnlyItsOwnWait(t *testing.T) {
	r, quiet := newReader(), burst(0, 2)
	r.add(quiet[1])
	for _, b := range burst(100, 40)[1:] {
		b.From.Client, b.Batch.Items = "loud", []ephemeral.Item{{Payload: make([]byte, 1<<20)}}
		r.add(b)
	}
	if len(r.got) != 39 || r.bytes > 1<<20 {
		t.Fatalf("delivered %d and holds %d bytes", len(r.got), r.bytes)
	}
	r.got = nil
	r.add(quiet[0])
	r.want(t, "0", "1")
}
