package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestMovesAreThinnedAndTheLastArrives(t *testing.T) {
	var out strings.Builder
	start := time.Now()
	run(&out)
	allowed := int(time.Since(start).Seconds()*30) + 1

	seen, ok := strings.CutSuffix(out.String(), "Ana left, and Bo sees []\n")
	if !ok {
		t.Fatalf("the cursor outlived its owner:\n%s", &out)
	}
	last, arrived := 0, 0
	for line := range strings.Lines(seen) {
		var x, y int
		if _, err := fmt.Sscanf(line, `Bo sees ["Ana" at %d,%d]`, &x, &y); err != nil || x <= last {
			t.Fatalf("after x = %d came %q (%v)", last, line, err)
		}
		last = x
		arrived++
	}
	if last != moves {
		t.Errorf("the cursor came to rest at x = %d, want %d", last, moves)
	}
	if arrived > allowed {
		t.Errorf("%d moves arrived, and 30 a second allows %d", arrived, allowed)
	}
}
