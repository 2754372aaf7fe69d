package simnet

import (
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// The simulation reads no clock. This file keeps it in step with Go's, which under
// testing/synctest is virtual.

// lock takes the network's lock for a call that may queue events, and gives the
// simulation the time.
func (n *Network) lock() {
	n.mu.Lock()
	n.sim.SkipTo(time.Since(n.start))
}

// unlock ends what lock began.
func (n *Network) unlock() {
	n.setTimer()
	n.mu.Unlock()
}

// setTimer needs the lock.
func (n *Network) setTimer() {
	if at := n.sim.NextAt(); at < n.timerAt {
		n.timerAt = at
		n.timer.Reset(at - time.Since(n.start))
	}
}

// run is the only goroutine that runs events.
func (n *Network) run() {
	for {
		select {
		case <-n.stop:
			return
		case <-n.timer.C:
			n.mu.Lock()
			n.timerAt = timing.Never
			n.sim.RunUntil(time.Since(n.start))
			n.unlock()
		}
	}
}
