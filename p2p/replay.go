package p2p

// replayWindowSize is how far behind a client's latest broadcast an earlier one
// may still arrive.
const replayWindowSize = 2048

// A replayWindow remembers which of a client's recent broadcasts have arrived.
// Its zero value has seen nothing.
type replayWindow struct {
	epoch, top uint64
	seen       [replayWindowSize / 64]uint64 // a ring, indexed by seq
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
	}
	word, bit := w.slot(seq)
	return *word&bit == 0
}

// mark records a broadcast for which fresh holds.
func (w *replayWindow) mark(epoch, seq uint64) {
	if epoch > w.epoch || seq > w.top && seq-w.top >= replayWindowSize {
		*w = replayWindow{epoch: epoch, top: seq}
	}
	for w.top < seq {
		w.top++
		word, bit := w.slot(w.top)
		*word &^= bit
	}
	word, bit := w.slot(seq)
	*word |= bit
}

func (w *replayWindow) slot(seq uint64) (word *uint64, bit uint64) {
	return &w.seen[seq%replayWindowSize/64], 1 << (seq % 64)
}
