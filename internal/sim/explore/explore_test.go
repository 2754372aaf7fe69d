package explore

import (
	"runtime/debug"
	"testing"
)

// BenchmarkHistory plays five-minute histories in rooms of 3 to 12, on one core.
func BenchmarkHistory(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(1600))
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
