package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
)

var changeLine = regexp.MustCompile(`(?m)^BenchmarkChange/\D*(\d+)\S*\s+\d+\s+([\d.]+) ns/op`)

// coreChange runs the benchmark of package presence, which alone can reach the
// core, and returns the median nanoseconds for each size of room.
func coreChange() (map[int]float64, error) {
	out, err := exec.Command("go", "test", "-run=^$", "-bench=^BenchmarkChange$", "-count=5",
		"github.com/presencenode/presence-node/presence").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("go test: %w\n%s", err, out)
	}
	samples := map[int][]float64{}
	for _, match := range changeLine.FindAllStringSubmatch(string(out), -1) {
		size, _ := strconv.Atoi(match[1]) // the pattern allows only numbers
		nanos, _ := strconv.ParseFloat(match[2], 64)
		samples[size] = append(samples[size], nanos)
	}
	if samples[100] == nil || samples[1000] == nil {
		return nil, fmt.Errorf("no figures for 100 and 1,000 clients in:\n%s", out)
	}
	return map[int]float64{100: median(samples[100]), 1000: median(samples[1000])}, nil
}
