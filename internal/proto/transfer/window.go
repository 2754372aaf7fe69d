// Package transfer decides how a large payload moves, and whether there is room for it. It
// is pure, and its callers hold the locks.
package transfer

import "time"

const (
	// WholeBytes is the size of the largest payload that travels in one frame.
	WholeBytes = 64 << 10

	smallestPiece = 8 << 10
	largestPiece  = 256 << 10
	// A window is cut into so many pieces, so that some travel while others are acknowledged.
	piecesPerWindow = 4

	smallestWindow = 2 * smallestPiece
	firstWindow    = 4 * smallestPiece
	largestWindow  = 8 << 20
	// tolerableDelay is how much the pieces may add to the round trip of a connection.
	tolerableDelay = 100 * time.Millisecond
)

// A Window limits the pieces that are on their way over one connection. Flow control alone
// would let them fill its buffers, and presence would wait behind seconds of them. So the
// window doubles with each round trip while they are acknowledged promptly, and halves
// while they are not. Its zero value is ready.
type Window struct {
	size, inFlight int
	quickest       time.Duration // of the round trips so far
}

// take returns the size of a payload's next piece, which has left bytes to go and own on their
// way, or zero if it must wait. A payload with none on its way never waits, so one that has
// stalled holds up no other.
func (w *Window) take(left, own int) int {
	if w.size == 0 {
		w.size = firstWindow
	}
	piece := min(max(w.size/piecesPerWindow, smallestPiece), largestPiece, left)
	switch {
	case w.inFlight+piece <= w.size:
	case own == 0:
		piece = min(piece, smallestPiece)
	default:
		return 0
	}
	w.inFlight += piece
	return piece
}

// arrived takes the acknowledgement of a piece, roundTrip after it was taken.
func (w *Window) arrived(piece int, roundTrip time.Duration) {
	if w.quickest == 0 || roundTrip < w.quickest {
		w.quickest = max(roundTrip, 1)
	}
	switch {
	case roundTrip > w.quickest+tolerableDelay:
		w.size = max(w.size-piece/2, smallestWindow)
	case 2*w.inFlight >= w.size: // or it is not the window that holds them back
		w.size = min(w.size+piece, largestWindow)
	}
	w.inFlight -= piece
}
