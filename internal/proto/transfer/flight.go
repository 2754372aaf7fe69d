package transfer

import (
	"fmt"
	"math"
	"time"
)

// A Flight is the sender's account of one payload's pieces.
type Flight struct {
	left, arrived, onTheirWay int
	pieces                    []piece // that are on their way, oldest first
}

type piece struct {
	size    int
	takenAt time.Duration
}

// NewFlight returns that of a payload of so many bytes.
func NewFlight(size int) Flight { return Flight{left: size} }

// Take returns the size of the next piece, or zero if that must wait for one on the same
// connection to arrive.
func (f *Flight) Take(w *Window, now time.Duration) int {
	size := w.take(f.left, f.onTheirWay)
	if size > 0 {
		f.left -= size
		f.onTheirWay += size
		f.pieces = append(f.pieces, piece{size, now})
	}
	return size
}

// Arrived takes the receiver's word that it has so many bytes, and reports whether that is
// just the next piece more.
func (f *Flight) Arrived(w *Window, now time.Duration, done uint64) bool {
	if len(f.pieces) == 0 || done != uint64(f.arrived+f.pieces[0].size) {
		return false
	}
	p := f.pieces[0]
	f.pieces = f.pieces[1:]
	f.arrived += p.size
	f.onTheirWay -= p.size
	w.arrived(p.size, now-p.takenAt)
	return true
}

// Abandon leaves the window to other payloads.
func (f *Flight) Abandon(w *Window) {
	w.inFlight -= f.onTheirWay
	*f = Flight{}
}

// SizeOf checks the size that a frame gives for a payload, of which it has so many bytes itself.
func SizeOf(given uint64, inFrame int) (int, error) {
	want := given
	if given > WholeBytes {
		want = 0
	}
	if uint64(inFrame) != want || given > math.MaxInt32 {
		return 0, fmt.Errorf("a frame has %d bytes of a payload of %d", inFrame, given)
	}
	return int(given), nil
}

// IsPiece reports whether a piece may have that size, with left bytes to come. A tiny one
// would cost the receiver more than its sender.
func IsPiece(size uint64, left int) bool {
	return size >= uint64(min(smallestPiece, left)) && size <= uint64(min(largestPiece, left))
}
