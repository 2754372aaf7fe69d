package main

import (
	"errors"
	"fmt"
	"strconv"
	"testing/synctest"
	"time"
)

const (
	latency = 20 * time.Millisecond
	// arrivalGap is the time between the joins that form a room.
	arrivalGap = 200 * time.Millisecond
	// settle lets the traffic of forming a room die down.
	settle = time.Minute
	// trials is how many joins and changes a median is taken over.
	trials = 7
)

type system string

const (
	ours   system = "presence-node"
	plain  system = "broadcast heartbeats"
	theirs system = "memberlist"
)

// A room is one system's peers on a simulated network, in virtual time.
type room interface {
	// received is the bytes that all peers have received, headers included.
	received() int64
	// whole reports whether every peer sees every other.
	whole() bool
	// arrive starts one more peer. It is done when all see it and it sees all.
	arrive() (done func() bool, err error)
	// change moves one peer to path. It is done when all see it there.
	change(path string) (done func() bool, err error)
	close()
}

type roomSpec struct {
	system system
	size   int
}

type costs struct {
	idle                                float64 // bytes per node per second
	joinMillis, joinBytes, changeMillis float64
}

// window is how long idle traffic is counted for.
func (s roomSpec) window() time.Duration {
	if s.system == plain {
		return 20 * time.Second // four beats; it has no slower cycle
	}
	// One of our rooms makes a refresh in 4 minutes, whatever its size. Each node of
	// memberlist exchanges its whole state every 60 or 90 s.
	return 20 * time.Minute
}

func (s roomSpec) measure() (c costs, err error) {
	var r room
	if s.system == theirs {
		r, err = newCluster(s.size)
	} else {
		r, err = newCrowd(s.size, s.system == plain)
	}
	defer r.close()
	if err != nil {
		return c, err
	}
	c.idle = rate(r.received, s.window()) / float64(s.size)
	if !r.whole() {
		return c, errors.New("not every peer sees every other")
	}
	if s.size != 100 || s.system == plain {
		return c, nil
	}

	var changes, joins, joinBytes []float64
	for i := range trials {
		millis, err := timed(func() (func() bool, error) { return r.change("/" + strconv.Itoa(i)) })
		if err != nil {
			return c, fmt.Errorf("change: %w", err)
		}
		changes = append(changes, millis)
		time.Sleep(3*time.Second + 137*time.Millisecond) // out of step with every timer
	}
	for range trials {
		// The bytes of a join include its aftermath, less what idling costs.
		const aftermath = 10*time.Second + 137*time.Millisecond
		before, start := r.received(), time.Now()
		millis, err := timed(r.arrive)
		if err != nil {
			return c, fmt.Errorf("join: %w", err)
		}
		time.Sleep(aftermath)
		joins = append(joins, millis)
		joinBytes = append(joinBytes, float64(r.received()-before)-c.idle*float64(s.size)*time.Since(start).Seconds())
	}
	c.changeMillis, c.joinMillis, c.joinBytes = median(changes), median(joins), median(joinBytes)
	return c, nil
}

// rate is how much count rises in a second, over window.
func rate(count func() int64, window time.Duration) float64 {
	before := count()
	time.Sleep(window)
	return float64(count()-before) / window.Seconds()
}

// timed returns the milliseconds from begin until what it began is done.
func timed(begin func() (done func() bool, err error)) (float64, error) {
	start := time.Now()
	done, err := begin()
	if err != nil {
		return 0, err
	}
	for synctest.Wait(); !done(); synctest.Wait() {
		if time.Since(start) > 2*time.Minute {
			return 0, errors.New("not done after two minutes")
		}
		time.Sleep(time.Millisecond)
	}
	return float64(time.Since(start).Milliseconds()), nil
}
