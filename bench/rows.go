package main

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/presencenode/presence-node/internal/virtual"
)

// A bench remembers the rooms that it has measured, since rows share them.
type bench struct {
	inVirtualTime virtual.Runner
	rooms         map[roomSpec]costs
}

var rows = []struct {
	name string
	run  func(*bench) error
}{
	{"idle", func(b *bench) error {
		for _, size := range []int{50, 100} {
			err := b.compare(roomSpec{ours, size}, roomSpec{theirs, size}, func(us, them costs) {
				ratio(fmt.Sprintf("idle bytes received per node, %d peers", size), "B/s", us.idle, "memberlist", them.idle, atMost(0.8))
			})
			if err != nil {
				return err
			}
		}
		return nil
	}},
	{"flat", func(b *bench) error {
		return b.compare(roomSpec{ours, 200}, roomSpec{ours, 50}, func(large, small costs) {
			ratio("the same, 200 peers", "B/s", large.idle, "ourselves at 50", small.idle, atMost(1.15))
		})
	}},
	{"heartbeats", func(b *bench) error {
		return b.compare(roomSpec{ours, 100}, roomSpec{plain, 100}, func(us, them costs) {
			ratio("the same, 100 peers", "B/s", us.idle, "our broadcast heartbeats", them.idle, atMost(1.0/50))
		})
	}},
	{"datasets", func(b *bench) error {
		return b.inVirtualTime(func() error {
			rate, err := manyDatasets(20, 30)
			if err == nil {
				absolute("one idle node in 20 datasets of 30 peers", "B/s", rate, atMost(6000))
			}
			return err
		})
	}},
	{"inviter", func(b *bench) error {
		return b.inVirtualTime(func() error {
			before, after, err := inviterQuits(20)
			if err == nil {
				ratio("idle bytes sent per node, 20 peers whose inviter has quit", "B/s", after, "before it quit", before, atMost(1.25))
			}
			return err
		})
	}},
	{"join", func(b *bench) error {
		return b.compare(roomSpec{ours, 100}, roomSpec{theirs, 100}, func(us, them costs) {
			ratio("a join, 100 peers: time", "ms", us.joinMillis, "memberlist", them.joinMillis, atMost(0.5))
			absolute("a join, 100 peers: bytes over the whole network", "kB", us.joinBytes/1e3, atMost(1500))
		})
	}},
	{"change", func(b *bench) error {
		return b.compare(roomSpec{ours, 100}, roomSpec{theirs, 100}, func(us, them costs) {
			ratio("a change reaching all 100", "ms", us.changeMillis, "memberlist", them.changeMillis, atMost(0.25))
		})
	}},
	{"throughput", onLoopback("100-byte broadcasts, none lost", "/s", 5, throughput, "bare gossipsub", atLeast(10))},
	{"latency", onLoopback("median latency of a lone broadcast", "µs", 1000, loneBroadcast, "bare gossipsub", atMost(1.3))},
	{"unicast", onLoopback("acknowledged unicast round trip", "µs", 1000, roundTrip, "bare stream echo", atMost(2))},
	{"cursors", func(b *bench) error {
		return b.inVirtualTime(func() error {
			result, err := moveCursors(20, 30, 20*time.Second)
			if err == nil {
				absolute("20 cursors at 30 Hz: age on arrival, 99th percentile", "ms", result.p99Millis, atMost(150))
				absolute("20 cursors at 30 Hz: peers seen idle", "", result.idle, atMost(0))
			}
			return err
		})
	}},
	{"memory", func(*bench) error {
		us, them, err := idleMemory(30)
		if err == nil {
			ratio("memory of an idle process in a room of 30", "MB", us, "bare host with gossipsub", them, atMost(1.5))
		}
		return err
	}},
	{"cpu", func(*bench) error {
		nanos, err := coreChange()
		if err == nil {
			ratio("CPU for one change in the core, 1,000 clients", "ns", nanos[1000], "ourselves at 100", nanos[100], atMost(2))
		}
		return err
	}},
}

func (b *bench) compare(first, second roomSpec, report func(first, second costs)) error {
	for _, spec := range []roomSpec{first, second} {
		if _, done := b.rooms[spec]; done {
			continue
		}
		err := b.inVirtualTime(func() (err error) {
			b.rooms[spec], err = spec.measure()
			return err
		})
		if err != nil {
			return fmt.Errorf("%s with %d peers: %w", spec.system, spec.size, err)
		}
	}
	report(b.rooms[first], b.rooms[second])
	return nil
}

func onLoopback(name, unit string, turns int, measure func(*pair) (float64, error), beside string, t target) func(*bench) error {
	return func(*bench) error {
		us, them, err := sideBySide(turns, measure)
		if err == nil {
			ratio(name, unit, us, beside, them, t)
		}
		return err
	}
}

type target struct {
	sign  string
	bound float64
}

func atMost(bound float64) target  { return target{"≤", bound} }
func atLeast(bound float64) target { return target{"≥", bound} }

func (t target) judge(value float64) string {
	if t.sign == "≤" && value <= t.bound || t.sign == "≥" && value >= t.bound {
		return "met"
	}
	return "**missed**"
}

// figure keeps three significant digits, and all of a whole number.
func figure(value float64) string {
	if value >= 100 {
		return strconv.Itoa(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func ratio(name, unit string, value float64, beside string, other float64, t target) {
	fmt.Printf("| %s | %s %s | %s: %s %s | %s× | %s %s× | %s |\n",
		name, figure(value), unit, beside, figure(other), unit, figure(value/other), t.sign, figure(t.bound), t.judge(value/other))
}

func absolute(name, unit string, value float64, t target) {
	fmt.Printf("| %s | %s %s | | | %s %s %s | %s |\n", name, figure(value), unit, t.sign, figure(t.bound), unit, t.judge(value))
}
