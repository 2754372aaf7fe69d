package explore

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/internal/virtual"
)

func TestNoHistoryBreaksAPromise(t *testing.T) {
	t.Parallel()
	for _, rooms := range []struct{ seeds, smallest, largest int }{{1000, 3, 6}, {1000, 7, 9}, {1000, 10, 12}, {50, 13, 40}} {
		t.Run(fmt.Sprintf("%d to %d clients", rooms.smallest, rooms.largest), func(t *testing.T) {
			t.Parallel()
			if virtual.RaceDetector || testing.Short() {
				rooms.seeds /= 25 // one thread has no races
			}
			for seed := range uint64(rooms.seeds) {
				if h := Generate(seed, rooms.smallest, rooms.largest); Play(h, nil) != nil {
					t.Fatalf("save this in testdata, and replay it with go run ./internal/sim/sweep FILE\n%s", Report(h))
				}
			}
		})
	}
}

// Each saved history once broke a promise, as its comment tells.
func TestSavedHistories(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("testdata has no transcripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			transcript, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			h, err := Parse(string(transcript))
			if err != nil {
				t.Fatal(err)
			}
			if failure := Play(h, nil); failure != nil {
				t.Fatal(failure)
			}
		})
	}
}

func traceOf(h History) string {
	var trace strings.Builder
	_ = Play(h, func(line string) { fmt.Fprintln(&trace, line) })
	return trace.String()
}

func TestOneSeedGivesOneTrace(t *testing.T) {
	t.Parallel()
	seeds := uint64(20)
	if virtual.RaceDetector {
		seeds = 2
	}
	for seed := range seeds {
		h := Generate(seed, 3, 20)
		trace := traceOf(h)
		if traceOf(Generate(seed, 3, 20)) != trace {
			t.Errorf("seed %d gave two traces", seed)
		}
		if h.Seed += seeds; traceOf(h) == trace {
			t.Errorf("the steps of seed %d gave the same trace with other dice", seed)
		}
	}
}

func TestFailureIsShrunkToWhatCausesIt(t *testing.T) {
	h := Generate(1, 10, 10)
	h.Quality.Latency = 4 * time.Second // at which no dial can succeed
	const want = `# one room, at 5m0s: b knew of a and can reach it, but they are apart
seed 1 latency 4s jitter 0s loss 0 reorder 0 miss 0
0s a joins
0s b joins a
`
	if got := Report(h); got != want {
		t.Errorf("%d steps were shrunk to\n%swant\n%s", len(h.Steps), got, want)
	}
}

// BenchmarkHistory plays five-minute histories in rooms of 3 to 12. Run it with -cpu 1.
func BenchmarkHistory(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(1600)) // as the sweep does
	b.ReportAllocs()
	var seed uint64
	for b.Loop() {
		seed++
		if failure := Play(Generate(seed, 3, 12), nil); failure != nil {
			b.Fatalf("seed %d: %v", seed, failure)
		}
	}
	b.ReportMetric(float64(seed)/b.Elapsed().Seconds(), "histories/s")
}
