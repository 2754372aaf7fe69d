package main

import (
	"fmt"
	"time"
)

// A row prints one or more lines of the table.
type row struct {
	name string
	run  func(*bench) error
}

// rowNeeds is what rows need besides Go.
var rowNeeds = map[string][]need{
	"bytes":       {needNamespace, needNode},
	"move-cpu":    {needNamespace, needHistory},
	"slow-link":   {needNamespace, needShaping},
	"memory":      {needLinux},
	"relay-load":  {needRelay},
	"relay-worst": {needRelay},
	"relay-speed": {needRelay},
}

var rows = []row{
	{"idle", func(b *bench) error {
		for _, size := range []int{50, 100} {
			err := b.compare(roomSpec{ours, size}, roomSpec{theirs, size}, func(us, them costs) {
				b.ratio(fmt.Sprintf("idle bytes received per node, %d peers", size), "B/s", us.idle, "memberlist", them.idle, atMost(0.8))
			})
			if err != nil {
				return err
			}
		}
		return nil
	}},
	{"flat", func(b *bench) error {
		return b.compare(roomSpec{ours, 200}, roomSpec{ours, 50}, func(large, small costs) {
			b.ratio("the same, 200 peers", "B/s", large.idle, "ourselves at 50", small.idle, atMost(1.15))
		})
	}},
	{"heartbeats", func(b *bench) error {
		return b.compare(roomSpec{ours, 100}, roomSpec{plain, 100}, func(us, them costs) {
			b.ratio("the same, 100 peers", "B/s", us.idle, "our broadcast heartbeats", them.idle, atMost(1.0/50))
		})
	}},
	{"datasets", func(b *bench) error {
		return b.inVirtualTime(func() error {
			b.doing("20 rooms of 30 in virtual time")
			rate, err := manyDatasets(20, 30)
			if err == nil {
				b.absolute("one idle node in 20 datasets of 30 peers", "B/s", rate, atMost(6000))
			}
			return err
		})
	}},
	{"inviter", func(b *bench) error {
		return b.inVirtualTime(func() error {
			b.doing("a room of 20 in virtual time, with and without its inviter")
			before, after, err := inviterQuits(20)
			if err == nil {
				b.ratio("idle bytes sent per node, 20 peers whose inviter has quit", "B/s", after, "before it quit", before, atMost(1.25))
			}
			return err
		})
	}},
	{"join", func(b *bench) error {
		return b.compare(roomSpec{ours, 100}, roomSpec{theirs, 100}, func(us, them costs) {
			b.ratio("a join, 100 peers: time", "ms", us.joinMillis, "memberlist", them.joinMillis, atMost(0.5))
			b.absolute("a join, 100 peers: bytes over the whole network", "kB", us.joinBytes/1e3, atMost(700))
			b.ratio("the same", "kB", us.joinBytes/1e3, "memberlist", them.joinBytes/1e3, noTarget)
		})
	}},
	{"change", func(b *bench) error {
		return b.compare(roomSpec{ours, 100}, roomSpec{theirs, 100}, func(us, them costs) {
			b.ratio("a change reaching all 100", "ms", us.changeMillis, "memberlist", them.changeMillis, atMost(0.25))
			b.ratio("a change, 100 peers: bytes over the whole network", "kB", us.changeBytes/1e3, "memberlist", them.changeBytes/1e3, noTarget)
		})
	}},
	{"throughput", onLoopback(againstBare, "100-byte broadcasts, none lost", "/s", 5, throughput, "bare gossipsub", atLeast(10))},
	{"latency", onLoopback(againstBare, "median latency of a lone broadcast", "µs", 1000, loneBroadcast, "bare gossipsub", atMost(1.3))},
	{"unicast", onLoopback(againstBare, "acknowledged unicast round trip", "µs", 1000, roundTrip, "bare stream echo", atMost(1.4))},
	{"request", onLoopback(againstMessages, "a request's round trip", "µs", 1000, roundTrip, "acknowledged unicast", atMost(1.3))},
	{"transfer", onLoopback(againstBare, "a direct message of 16 MiB", "MB/s", 21, transferRate, "bare stream", atLeast(0.5))},
	{"cursors", func(b *bench) error {
		return b.inVirtualTime(func() error {
			b.doing("20 cursors for 20 s of virtual time")
			result, err := moveCursors(20, 30, 20*time.Second)
			if err == nil {
				b.absolute("20 cursors at 30 Hz: age on arrival, 99th percentile", "ms", result.p99Millis, atMost(150))
				b.absolute("20 cursors at 30 Hz: peers seen idle", "", result.idle, atMost(0))
			}
			return err
		})
	}},
	{"bytes", (*bench).bytesRow},
	{"large-room", (*bench).largeRoomRow},
	{"move-cpu", (*bench).moveCPURow},
	{"age", (*bench).ageRow},
	{"slow-link", (*bench).slowLinkRow},
	{"owned", (*bench).ownedRow},
	{"relay-speed", (*bench).relaySpeedRow},
	{"memory", func(b *bench) error {
		b.doing("idling in a room of 30, and then as a bare host")
		us, them, err := idleMemory(30)
		if err == nil {
			b.ratio("memory of an idle process in a room of 30", "MB", us, "bare host with gossipsub", them, atMost(1.5))
		}
		return err
	}},
	{"cpu", func(b *bench) error {
		b.doing("running BenchmarkChange")
		nanos, err := coreChange()
		if err == nil {
			b.ratio("CPU for one change in the core, 1,000 clients", "ns", nanos[1000], "ourselves at 100", nanos[100], atMost(2))
		}
		return err
	}},
	// These come last, since the process is a long time freeing their gigabytes.
	{"relay-load", (*bench).relayLoadRow},
	{"relay-worst", (*bench).relayWorstRow},
}

func (b *bench) compare(first, second roomSpec, report func(first, second costs)) error {
	for _, spec := range []roomSpec{first, second} {
		if _, done := b.rooms[spec]; done {
			continue
		}
		err := b.inVirtualTime(func() (err error) {
			b.rooms[spec], err = spec.measure(func(step string) { b.doing("%s with %d peers: %s", spec.system, spec.size, step) })
			return err
		})
		if err != nil {
			return fmt.Errorf("%s with %d peers: %w", spec.system, spec.size, err)
		}
	}
	report(b.rooms[first], b.rooms[second])
	return nil
}

func onLoopback(pairs matchup, name, unit string, turns int, measure func(*pair) (float64, error), beside string, t target) func(*bench) error {
	return func(b *bench) error {
		b.doing("%d turns each with %s", turns, beside)
		us, them, err := sideBySide(pairs, turns, measure)
		if err == nil {
			b.ratio(name, unit, us, beside, them, t)
		}
		return err
	}
}
