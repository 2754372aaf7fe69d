package envelope

import (
	"math/rand/v2"
	"testing"
)

func TestReplayWindowAgreesWithASet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var window replayWindow
	var epoch, top uint64 = 5, 0
	seen := map[uint64]bool{}
	for range 200_000 {
		e, seq := epoch, top+uint64(random.IntN(40))
		switch n := random.IntN(10_000); {
		case n == 0:
			e, seq = epoch+1, uint64(random.IntN(100))
		case n < 5:
			seq += uint64(random.IntN(3 * replayWindowSize))
		case n < 100 && len(seen) > 0:
			e--
		case n < 6000:
			seq -= min(seq, uint64(random.IntN(replayWindowSize+100)))
		}
		want := e > epoch || e == epoch && !seen[seq] && seq+replayWindowSize > top
		if got := window.fresh(e, seq); got != want {
			t.Fatalf("(%d, %d) is fresh: %t, with the latest at (%d, %d)", e, seq, got, epoch, top)
		}
		if want {
			if e > epoch {
				epoch, top, seen = e, 0, map[uint64]bool{}
			}
			window.mark(e, seq)
			seen[seq], top = true, max(top, seq)
		}
	}
}

func TestAQuietClientsWindowAgreesWithASet(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var window replayWindow
		seen, start, spread := map[uint64]bool{}, random.Uint64N(5000), 1+random.Uint64N(3*wordBits)
		for range 40 {
			seq := start + random.Uint64N(spread)
			if fresh := window.fresh(1, seq); fresh == seen[seq] {
				t.Fatalf("%d is fresh: %t, after %v", seq, fresh, seen)
			} else if fresh {
				window.mark(1, seq)
				seen[seq] = true
			}
		}
	}
}
