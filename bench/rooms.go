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
	owned  system = "an owned room"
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
	idle                      float64 // bytes per node per second
	joinMillis, joinBytes     float64
	changeMillis, changeBytes float64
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

// measure tells doing of each step.
func (s roomSpec) measure(doing func(step string)) (c costs, err error) {
	doing("forming the room")
	var r room
	if s.system == theirs {
		r, err = newCluster(s.size)
	} else {
		r, err = newCrowd(s.system, s.size)
	}
	defer r.close()
	if err != nil {
		return c, err
	}
	doing(fmt.Sprintf("idling for %v of virtual time", s.window()))
	c.idle = rate(r.received, s.window()) / float64(s.size)
	if !r.whole() {
		return c, errors.New("not every peer sees every other")
	}
	if s.size != 100 || s.system == plain {
		return c, nil
	}

	// The aftermaths are out of step with every timer.
	const offbeat = 137 * time.Millisecond
	idleRate := c.idle * float64(s.size)
	doing("changes")
	path := 0
	c.changeMillis, c.changeBytes, err = medianCost(r, idleRate, 3*time.Second+offbeat, func() (func() bool, error) {
		path++
		return r.change("/" + strconv.Itoa(path))
	})
	if err != nil {
		return c, fmt.Errorf("change: %w", err)
	}
	doing("joins")
	if c.joinMillis, c.joinBytes, err = medianCost(r, idleRate, 10*time.Second+offbeat, r.arrive); err != nil {
		return c, fmt.Errorf("join: %w", err)
	}
	return c, nil
}

// medianCost returns the time and the bytes of what begin begins. The bytes are
// those of the whole room and include the aftermath, less idleRate each second.
func medianCost(r room, idleRate float64, aftermath time.Duration, begin func() (done func() bool, err error)) (millis, bytes float64, err error) {
	var times, sizes []float64
	for range trials {
		before, start := r.received(), time.Now()
		millis, err := timed(begin)
		if err != nil {
			return 0, 0, err
		}
		time.Sleep(aftermath)
		times = append(times, millis)
		sizes = append(sizes, float64(r.received()-before)-idleRate*time.Since(start).Seconds())
	}
	return median(times), median(sizes), nil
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
