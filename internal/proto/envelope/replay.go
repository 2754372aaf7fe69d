package envelope

const (
	// replayWindowSize is how far behind a client's latest broadcast an earlier one
	// may still arrive.
	replayWindowSize = 2048
	wordBits         = 64
)

// A replayWindow remembers which of a client's recent broadcasts have arrived.
// Its zero value has seen nothing.
//
// Both word and ring are bits indexed by seq. Most clients say little, so the word
// serves until the broadcasts from low to top no longer fit in it.
type replayWindow struct {
	epoch, top uint64
	low, word  uint64
	ring       *[replayWindowSize / wordBits]uint64
}

// fresh reports whether a broadcast is neither a repeat nor too old to tell.
func (w *replayWindow) fresh(epoch, seq uint64) bool {
	switch {
	case epoch != w.epoch:
		return epoch > w.epoch
	case seq > w.top:
		return true
	case w.top-seq >= replayWindowSize:
		return false
	case w.ring == nil:
		return seq < w.low || w.word&bit(seq) == 0
	}
	return *w.slot(seq)&bit(seq) == 0
}

// mark records a broadcast for which fresh holds.
func (w *replayWindow) mark(epoch, seq uint64) {
	if epoch > w.epoch || seq > w.top && seq-w.top >= replayWindowSize {
		*w = replayWindow{epoch: epoch, top: seq, low: seq}
	}
	if w.ring == nil {
		if low, top := min(w.low, seq), max(w.top, seq); top-low < wordBits {
			w.low, w.top = low, top
			w.word |= bit(seq)
			return
		}
		w.widen()
	}
	for w.top < seq {
		w.top++
		*w.slot(w.top) &^= bit(w.top)
	}
	*w.slot(seq) |= bit(seq)
}

// widen moves the word into a ring.
func (w *replayWindow) widen() {
	w.ring = new([replayWindowSize / wordBits]uint64)
	for i := range w.top - w.low + 1 {
		seq := w.low + i
		*w.slot(seq) |= w.word & bit(seq)
	}
}

func (w *replayWindow) slot(seq uint64) *uint64 { return &w.ring[seq%replayWindowSize/wordBits] }

func bit(seq uint64) uint64 { return 1 << (seq % wordBits) }
