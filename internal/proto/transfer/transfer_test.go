package transfer

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A path is a link with an endless queue, as a socket's buffers nearly are.
type path struct {
	bytesPerSecond float64
	roundTrip      time.Duration
}

// carry sends payloads at once through one window, and returns how long they take and the
// longest that anything else would have waited behind them.
func (p path) carry(t *testing.T, sizes ...int) (took, worstQueue time.Duration) {
	type ack struct {
		at           time.Duration
		flight, done int
	}
	var (
		window    Window
		acks      []ack
		busyUntil time.Duration
	)
	flights, sent := make([]Flight, len(sizes)), make([]int, len(sizes))
	for i, size := range sizes {
		flights[i] = NewFlight(size)
	}
	for {
		for i := range flights {
			for sent[i] < sizes[i] {
				piece := flights[i].Take(&window, took)
				if piece == 0 {
					break
				}
				if !IsPiece(uint64(piece), sizes[i]-sent[i]) {
					t.Fatalf("a receiver would refuse a piece of %d bytes", piece)
				}
				sent[i] += piece
				busyUntil = max(busyUntil, took) + time.Duration(float64(piece)/p.bytesPerSecond*1e9)
				worstQueue = max(worstQueue, busyUntil-took)
				acks = append(acks, ack{busyUntil + p.roundTrip, i, sent[i]})
			}
		}
		if len(acks) == 0 {
			if !slices.Equal(sent, sizes) || window.inFlight != 0 {
				t.Fatalf("it has stalled with %v of %v sent, and %d in flight", sent, sizes, window.inFlight)
			}
			return took, worstQueue
		}
		next := acks[0]
		if acks, took = acks[1:], next.at; !flights[next.flight].Arrived(&window, took, uint64(next.done)) {
			t.Fatal("an honest acknowledgement is refused")
		}
	}
}

func TestPiecesFillAnyLinkAndNeverItsQueue(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		p := path{float64(int(32e3) << dice.IntN(11)), time.Duration(1+dice.IntN(200)) * time.Millisecond}
		sizes, total := make([]int, 1+dice.IntN(3)), 0
		for i := range sizes {
			sizes[i] = WholeBytes + 1 + dice.IntN(16<<20)
			total += sizes[i]
		}
		took, worstQueue := p.carry(t, sizes...)
		// It takes eight round trips to open the window, and the last payload goes by itself.
		ideal := time.Duration(float64(total)/p.bytesPerSecond*1e9) + 10*p.roundTrip
		onePieceEach := time.Duration(float64(firstWindow+len(sizes)*smallestPiece) / p.bytesPerSecond * 1e9)
		if took > ideal*5/4 || worstQueue > onePieceEach+3*tolerableDelay+2*p.roundTrip {
			t.Errorf("seed %d: %v over %+v take %v of an ideal %v, behind a queue of up to %v", seed, sizes, p, took, ideal, worstQueue)
		}
	}
}

func TestStalledPayloadHoldsUpNoOther(t *testing.T) {
	var window Window
	stalled, other := NewFlight(1<<20), NewFlight(1<<20)
	for stalled.Take(&window, 0) > 0 {
		continue
	}
	if other.Take(&window, 0) == 0 {
		t.Error("the other has no piece")
	}
	if stalled.Abandon(&window); other.Take(&window, 0) == 0 {
		t.Error("the other has no second piece")
	}
}

func TestReceiverCannotAcknowledgeWhatWasNotSent(t *testing.T) {
	var window Window
	flight := NewFlight(1 << 20)
	piece := uint64(flight.Take(&window, 0))
	for _, done := range []uint64{0, piece - 1, piece + 1, 1 << 20, 1 << 63} {
		if flight.Arrived(&window, 1, done) {
			t.Errorf("%d is taken for %d", done, piece)
		}
	}
	if !flight.Arrived(&window, 1, piece) || flight.Arrived(&window, 1, piece) {
		t.Error("the piece does not arrive just once")
	}
}

func TestBudgetIsNeverExceededAndOneClientLeavesHalf(t *testing.T) {
	type taken struct {
		client string
		size   int
	}
	dice, budget := rand.New(rand.NewPCG(1, 0)), NewBudget(64)
	var held []taken
	for range 10_000 {
		if i := dice.IntN(2*len(held) + 1); i < len(held) {
			budget.Give(held[i].client, held[i].size)
			held = slices.Delete(held, i, i+1)
			continue
		}
		next, all, own := taken{string(rune('a' + dice.IntN(3))), 1 + dice.IntN(16)}, 0, 0
		for _, h := range append(held, next) {
			if all += h.size; h.client == next.client {
				own += h.size
			}
		}
		fits := all <= 64 && own <= 32
		if budget.Take(next.client, next.size) != fits {
			t.Fatalf("beside %v, taking %v is not %t", held, next, fits)
		}
		if fits {
			held = append(held, next)
		}
	}
}
