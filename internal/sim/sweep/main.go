// Sweep plays the histories of many seeds on all cores, and prints those that fail,
// shrunk. Given a transcript instead, it plays that and prints all that happens.
//
//	go run ./internal/sim/sweep -seeds 100000
//	go run ./internal/sim/sweep failure.txt
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/presencenode/presence-node/internal/sim/explore"
)

var (
	first    = flag.Uint64("first", 1, "the first seed")
	seeds    = flag.Uint64("seeds", 10_000, "how many seeds to play")
	smallest = flag.Int("smallest", 3, "the fewest clients in a room")
	largest  = flag.Int("largest", 12, "the most clients in a room")
	failures = flag.Uint64("failures", 1, "stop after so many failures")
	shrink   = flag.Bool("shrink", true, "print each failure's shrunk history")
	show     = flag.Bool("show", false, "only print the first seed's history")
)

func main() {
	flag.Parse()
	var err error
	switch {
	case flag.NArg() > 0:
		err = replay(flag.Arg(0))
	case *smallest < 1 || *largest < *smallest:
		err = fmt.Errorf("no room has from %d to %d clients", *smallest, *largest)
	case *show:
		fmt.Print(explore.Generate(*first, *smallest, *largest))
	default:
		err = sweep()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func replay(path string) error {
	transcript, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	h, err := explore.Parse(string(transcript))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	out := bufio.NewWriter(os.Stdout)
	failure := explore.Play(h, func(line string) { fmt.Fprintln(out, line) })
	if err := out.Flush(); err != nil || failure == nil {
		return err
	}
	return failure
}

func sweep() error {
	debug.SetGCPercent(1600) // a history leaves nothing behind
	var taken, played, failed atomic.Uint64
	start := time.Now()
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for failed.Load() < *failures {
				count := taken.Add(1)
				if count > *seeds {
					return
				}
				h := explore.Generate(*first+count-1, *smallest, *largest)
				if failure := explore.Play(h, nil); failure != nil {
					failed.Add(1)
					report(h, failure)
				}
				played.Add(1)
			}
		})
	}
	workers.Wait()
	took := time.Since(start).Round(time.Second)
	fmt.Printf("%d histories in rooms of %d to %d took %v, and %d failed\n", played.Load(), *smallest, *largest, took, failed.Load())
	if failed.Load() > 0 {
		return errors.New("save a transcript in internal/sim/explore/testdata to make it a test")
	}
	return nil
}

func report(h explore.History, failure *explore.Failure) {
	fmt.Printf("# seed %d: %v\n", h.Seed, failure)
	if *shrink {
		fmt.Println(explore.Report(h))
	}
}
