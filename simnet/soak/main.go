// Command soak keeps a room busy on the fast engine for a long stretch of
// virtual time, with churn and loss. It fails unless the room ends with no
// ghost, nobody missing and a flat heap.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/presencenode/presence-node/internal/virtual"
	"github.com/presencenode/presence-node/simnet"
)

const (
	// reports is how many times the run is sampled.
	reports = 12
	// settle is the whole ladder and a link timeout.
	settle = 90 * time.Second
	// maxGrowth is what the heap may grow by in the second half of the run.
	maxGrowth = 1.1
)

type options struct {
	peers           int
	duration, churn time.Duration
	loss            float64
	seed            uint64
}

func main() {
	var o options
	flags := flag.NewFlagSet("soak", flag.ExitOnError)
	flags.IntVar(&o.peers, "peers", 200, "size of the room")
	flags.DurationVar(&o.duration, "duration", time.Hour, "virtual time to run for")
	flags.DurationVar(&o.churn, "churn", 5*time.Second, "time between one peer's departure or restart and the next")
	flags.Float64Var(&o.loss, "loss", 0.05, "chance that a packet is lost, and that a node misses a broadcast")
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the network and the churn")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	if o.peers < 2 || o.churn <= 0 || o.duration < reports*o.churn || flags.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "soak takes only flags, and needs at least 2 peers, a positive -churn and a -duration of at least %d times that\n", reports)
		os.Exit(2)
	}
	virtual.Main(func(run virtual.Runner) error { return run(o.soak) })
}

func (o options) soak() error {
	network, err := simnet.New(simnet.Config{Seed: o.seed, Link: simnet.Link{Jitter: 10 * time.Millisecond, Loss: o.loss, Miss: o.loss}})
	if err != nil {
		return err
	}
	defer network.Close()
	c, err := newCrowd(network, o.peers, o.seed)
	if err != nil {
		return err
	}

	fmt.Printf("%8s %8s %8s %8s %8s %11s %8s\n", "time", "left", "crashed", "restarts", "moves", "goroutines", "heap MB")
	start, heaps := time.Now(), make([]float64, reports)
	for i := range reports {
		for time.Since(start) < o.duration/reports*time.Duration(i+1) {
			if err := c.live(o.churn); err != nil {
				return err
			}
		}
		heaps[i] = liveHeap()
		fmt.Printf("%8v %8d %8d %8d %8d %11d %8.1f\n", time.Since(start).Round(time.Second), c.left, c.crashed, c.restarted, c.moves, runtime.NumGoroutine(), heaps[i])
	}

	time.Sleep(settle) // the churn stops, and the loss goes on
	faults, growth := c.audit(), heaps[reports-1]/heaps[reports/2-1]
	fmt.Printf("in %d rosters: %d ghosts, %d missing, %d out of date; the heap grew %.2f times in the second half\n",
		o.peers, faults.ghosts, faults.missing, faults.outdated, growth)
	switch {
	case faults != (audit{}):
		return errors.New("the rosters are not the truth")
	case growth > maxGrowth:
		return fmt.Errorf("the heap grew %.2f times, limit %.2f", growth, maxGrowth)
	}
	return nil
}

// liveHeap is in megabytes.
func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}
