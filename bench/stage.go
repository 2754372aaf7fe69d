package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// warmUp is how long a load runs before anything is counted.
	warmUp = time.Second
	// drain is how long the last moves have to arrive, which allows for a repair.
	drain = 2 * time.Second
	// firstNumber keeps every cursor the same length.
	firstNumber = 10_000_000

	// enoughDelivered is the share of moves below which a cost for each means little.
	enoughDelivered = 0.99
	// tooBusy is the share of the machine, or of the one core that a JavaScript
	// process can use, above which messages queue and so share packets.
	tooBusy = 0.85
)

// cursor is the 39 bytes of JSON that every system carries for a move.
func cursor(number int) []byte {
	return fmt.Appendf(nil, `{"x":%d.5,"y":%d.5,"move":%d}`, 1000+number*7%900, 1000+number*3%900, number)
}

// numberOf returns 0, which no move has, for anything but a cursor.
func numberOf(payload []byte) int {
	var c struct{ Move int }
	_ = json.Unmarshal(payload, &c)
	return c.Move
}

// A stage is one system's room, in which cursors can be moved. It tells its
// audience of every cursor that a member receives.
type stage interface {
	// move sends a member's cursor to the others, and does not wait for them.
	move(member int, cursor []byte) error
	// meter reads the running totals.
	meter() (reading, error)
}

type reading struct {
	// bytes is every IP packet of the room, counted once.
	bytes int64
	// cpu is the user and system time of each process, and empty in virtual time.
	cpu []time.Duration
	// spare is how long a core of the machine has been idle, on average.
	spare time.Duration
}

// An audience plays loads on a stage, one at a time, and notes what its members receive.
type audience struct {
	members int

	mu     sync.Mutex
	ledger *ledger
	start  time.Time
	// earlier is the moves of earlier loads, whose stragglers must not count in this one.
	earlier int
}

// received may be called from any goroutine.
func (a *audience) received(member, number int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ledger != nil {
		a.ledger.record(member, number-firstNumber-a.earlier, time.Since(a.start))
	}
}

// begin makes book the current ledger, and returns its start and the number of its first move.
func (a *audience) begin(book *ledger) (start time.Time, first int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ledger != nil {
		a.earlier += len(a.ledger.due)
	}
	a.ledger, a.start = book, time.Now()
	return a.start, firstNumber + a.earlier
}

// play runs a load for the warm-up and then for window, which is what counts.
// The seed fixes the phases of the movers.
func (a *audience) play(s stage, l load, window time.Duration, seed uint64) (outcome, error) {
	book := newLedger(a.members, l, warmUp+window, seed)
	start, first := a.begin(book)
	var mover errgroup.Group
	mover.Go(func() error {
		// Ages run from when a move was due, so a stage that holds up the mover gains nothing.
		for move, due := range book.due {
			time.Sleep(due - time.Since(start))
			if err := s.move(book.author(move), cursor(first+move)); err != nil {
				return err
			}
		}
		return nil
	})
	meterAt := func(at time.Duration) (reading, time.Duration, error) {
		time.Sleep(at - time.Since(start))
		now := time.Since(start)
		r, err := s.meter()
		return r, now, err
	}
	before, from, beforeErr := meterAt(warmUp)
	after, to, afterErr := meterAt(warmUp + window)
	if err := errors.Join(beforeErr, afterErr, mover.Wait()); err != nil {
		return outcome{}, err
	}
	expected := len(book.due) * (a.members - 1)
	for end := time.Now().Add(drain); book.deliveries(0, never) < expected && time.Now().Before(end); {
		time.Sleep(drain / 10)
	}

	o := outcome{window: to - from, deliveries: book.deliveries(from, to)}
	o.bytes, o.spare = after.bytes-before.bytes, after.spare-before.spare
	if o.deliveries == 0 {
		return o, fmt.Errorf("no move of %v was delivered in %v", l, window)
	}
	for i := range after.cpu {
		o.cpu = append(o.cpu, after.cpu[i]-before.cpu[i])
	}
	for member := range a.members {
		o.receptions = append(o.receptions, book.reception(member, warmUp))
	}
	return o, nil
}

// An outcome is what a load cost and achieved after its warm-up.
type outcome struct {
	window     time.Duration
	bytes      int64
	cpu        []time.Duration // by process
	spare      time.Duration
	deliveries int
	receptions []reception // by member
}

// plus joins two turns on one stage. The zero outcome is no turn.
func (o outcome) plus(next outcome) outcome {
	next.window += o.window
	next.bytes += o.bytes
	next.spare += o.spare
	next.deliveries += o.deliveries
	next.cpu, next.receptions = slices.Clone(next.cpu), slices.Clone(next.receptions)
	for i, spent := range o.cpu {
		next.cpu[i] += spent
	}
	for i, r := range o.receptions {
		next.receptions[i] = together([]reception{r, next.receptions[i]})
	}
	return next
}

func (o outcome) bytesPerMove() float64 { return float64(o.bytes) / float64(o.deliveries) }

func (o outcome) microsPerMove() float64 {
	return o.cores() * float64(o.window.Microseconds()) / float64(o.deliveries)
}

// cores is how many the processes kept busy.
func (o outcome) cores() (busy float64) {
	for _, spent := range o.cpu {
		busy += spent.Seconds() / o.window.Seconds()
	}
	return busy
}

// busiest is the share of a core that the busiest process took.
func (o outcome) busiest() float64 {
	return slices.Max(o.cpu).Seconds() / o.window.Seconds()
}

// machineBusy is the share of all cores that was in use, by anyone.
func (o outcome) machineBusy() float64 { return 1 - o.spare.Seconds()/o.window.Seconds() }

// doubts gives the reasons not to trust a cost for each move, naming the system as who.
func (o outcome) doubts(who string) (reasons []string) {
	if share := together(o.receptions).share(); share < enoughDelivered {
		reasons = append(reasons, fmt.Sprintf("%s delivered only %.1f%%", who, 100*share))
	}
	switch {
	case len(o.cpu) == 0: // nothing saturates in virtual time
	case o.machineBusy() > tooBusy:
		reasons = append(reasons, fmt.Sprintf("the machine was %.0f%% busy while %s ran", 100*o.machineBusy(), who))
	case o.busiest() > tooBusy:
		reasons = append(reasons, fmt.Sprintf("one process of %s took %.0f%% of a core", who, 100*o.busiest()))
	}
	return reasons
}

func (o outcome) String() string {
	all := together(o.receptions)
	text := fmt.Sprintf("%s B a move, %.1f%% delivered, age %s ms at the median and %s ms at the 99th percentile",
		figure(o.bytesPerMove()), 100*all.share(), figure(all.ageMillis(50)), figure(all.ageMillis(99)))
	if len(o.cpu) > 0 {
		text += fmt.Sprintf(", %s µs a move, %.2f cores busy (%.2f in one process), the machine %.0f%% busy",
			figure(o.microsPerMove()), o.cores(), o.busiest(), 100*o.machineBusy())
	}
	return text
}
