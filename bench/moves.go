package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

const (
	roomSize      = 20
	largeRoomSize = 100

	// A load on real processes is counted in turns, each with other phases, since the
	// phases decide which messages share an acknowledgement.
	loadTurns = 3
	// bytesWindow is short because bytes have little noise, and virtual seconds are costly.
	bytesWindow = 3 * time.Second
	// cpuWindow is long against the 10 ms in which the kernel reports the CPU of each process.
	cpuWindow = 8 * time.Second
)

var (
	lightLoad  = load{2, 10}
	mediumLoad = load{5, 30}
	heavyLoad  = load{20, 30}
	// cpuLoad has the release keep one core of two busy. With 2 movers at 30 Hz, or 5
	// at 10 Hz, it saturates both.
	cpuLoad = lightLoad

	coalescing = ephemeral.ChannelOptions{Coalesce: true}
)

// The systems, as the table and the chart name them.
const (
	ourName     = "presence-node"
	yjsName     = "y-websocket"
	namedName   = "y-websocket + name, color"
	bareName    = "bare server"
	releaseName = "release " + release
)

// windowOr is how long a load is counted for, unless the user has said.
func (b *bench) windowOr(usual time.Duration) time.Duration { return cmp.Or(b.window, usual) }

// A realRoom is a stage of real processes, with its audience.
type realRoom interface {
	stage
	play(s stage, l load, window time.Duration, seed uint64) (outcome, error)
}

type contestant struct {
	name string
	room realRoom
}

// inTurns plays a load in one room after the other, several times over, so that
// all see the same noise. It returns each one's total by name.
func (b *bench) inTurns(l load, window time.Duration, contestants ...contestant) (map[string]outcome, error) {
	totals := map[string]outcome{}
	for turn := range loadTurns {
		for _, c := range contestants {
			b.doing("%v on %s, turn %d of %d", l, c.name, turn+1, loadTurns)
			o, err := c.room.play(c.room, l, b.windowOr(window), uint64(turn))
			if err != nil {
				return nil, fmt.Errorf("%v on %s: %w", l, c.name, err)
			}
			totals[c.name] = totals[c.name].plus(o)
		}
	}
	for _, c := range contestants {
		b.doing("%v on %s: %v", l, c.name, totals[c.name])
	}
	return totals, nil
}

func (b *bench) startNodes(name string, build func() (string, error)) (*nodeRoom, error) {
	binary, err := build()
	if err != nil {
		return nil, err
	}
	b.doing("starting %d nodes of %s", roomSize, name)
	return newNodeRoom(binary, roomSize)
}

type simulation struct {
	system system
	size   int
	load   load
}

// simulate plays a load in a scattered crowd, once in each run.
func (b *bench) simulate(s system, size int, l load) (outcome, error) {
	o, done := b.simulations[simulation{s, size, l}]
	if done {
		return o, nil
	}
	err := b.inScatteredCrowd(s, size, func(c *crowd) (err error) {
		o, err = b.playIn(c, l, coalescing)
		return err
	})
	if err == nil {
		b.simulations[simulation{s, size, l}] = o
	}
	return o, err
}

func (b *bench) inScatteredCrowd(s system, size int, use func(*crowd) error) error {
	b.doing("forming a room of %d in virtual time", size)
	return b.inVirtualTime(func() error {
		c, err := newScatteredCrowd(s, size)
		defer c.close()
		if err != nil {
			return err
		}
		return use(c)
	})
}

func (b *bench) playIn(c *crowd, l load, options ephemeral.ChannelOptions) (outcome, error) {
	what := fmt.Sprintf("%v in a simulated room of %d", l, len(c.members))
	if !options.Coalesce {
		what += ", flooding"
	}
	b.doing("%s", what)
	o, err := c.play(l, b.windowOr(bytesWindow), options)
	if err == nil {
		b.doing("%s: %v", what, o)
	}
	return o, err
}

// bytesRow compares the bytes of a delivered move with those of the servers.
func (b *bench) bytesRow() error {
	scripts, err := b.serverScripts()
	if err != nil {
		return err
	}
	nodes, err := b.startNodes(ourName, b.currentBinary)
	if err != nil {
		return err
	}
	defer nodes.close()
	all := []contestant{{ourName, nodes}}
	for _, server := range servers {
		r, err := newServerRoom(scripts, server, roomSize)
		if err != nil {
			return err
		}
		defer r.close()
		all = append(all, contestant{server.name, r})
	}
	time.Sleep(realSettle)

	light, err := b.inTurns(lightLoad, bytesWindow, all...)
	if err != nil {
		return err
	}
	b.reportBytes(lightLoad, "real processes", light, atMost(1.1))

	medium, err := b.inTurns(mediumLoad, bytesWindow, all...)
	if err != nil {
		return err
	}
	b.reportBytes(mediumLoad, "real processes", medium, atMost(0.75))
	simulated, err := b.simulate(ours, roomSize, mediumLoad)
	if err != nil {
		return err
	}
	b.ratio("the same, simulated", "B", simulated.bytesPerMove(), "real processes", medium[ourName].bytesPerMove(), noTarget, simulated.doubts(ourName)...)

	// Twenty real nodes would saturate a small machine under this load. Their frames
	// would then share packets, which would flatter them.
	heavy, err := b.inTurns(heavyLoad, bytesWindow, all[1:]...)
	if err != nil {
		return err
	}
	if heavy[ourName], err = b.simulate(ours, roomSize, heavyLoad); err != nil {
		return err
	}
	b.reportBytes(heavyLoad, "ours simulated", heavy, atMost(0.75))
	return nil
}

func (b *bench) reportBytes(l load, method string, of map[string]outcome, t target) {
	for name, o := range of {
		b.chart.add(l, name, o.bytesPerMove())
	}
	beside := func(name, other string, t target) {
		doubts := slices.Concat(of[ourName].doubts(ourName), of[other].doubts(other))
		b.ratio(name, "B", of[ourName].bytesPerMove(), other, of[other].bytesPerMove(), t, doubts...)
	}
	beside(fmt.Sprintf("bytes per delivered move, %v, %s", l, method), yjsName, t)
	beside("the same", namedName, noTarget)
	beside("the same", bareName, noTarget)
}

func (b *bench) largeRoomRow() error {
	small, err := b.simulate(ours, roomSize, heavyLoad)
	if err != nil {
		return err
	}
	large, err := b.simulate(ours, largeRoomSize, heavyLoad)
	if err != nil {
		return err
	}
	b.ratio(fmt.Sprintf("bytes per delivered move, %v in a room of %d, simulated", heavyLoad, largeRoomSize),
		"B", large.bytesPerMove(), fmt.Sprint("ourselves at ", roomSize), small.bytesPerMove(), atMost(1.1),
		slices.Concat(large.doubts("the large room"), small.doubts("the small room"))...)
	return nil
}

// ageRow compares the two kinds of channel in one room, so that both have the same links.
func (b *bench) ageRow() error {
	return b.inScatteredCrowd(ours, roomSize, func(c *crowd) error {
		links := c.links()
		var ages []float64
		for _, options := range []ephemeral.ChannelOptions{coalescing, {}} {
			o, err := b.playIn(c, heavyLoad, options)
			if err != nil {
				return err
			}
			ages = append(ages, together(o.receptions).ageMillis(99))
		}
		var doubts []string
		if !slices.Equal(links, c.links()) {
			doubts = append(doubts, "the links changed meanwhile")
		}
		b.ratio(fmt.Sprintf("age of a move, 99th percentile, %v", heavyLoad), "ms", ages[0], "flooding", ages[1], atMost(1.15), doubts...)
		return nil
	})
}

// moveCPURow compares the current binary with the release.
func (b *bench) moveCPURow() error {
	old, err := b.startNodes(releaseName, b.releaseBinary)
	if err != nil {
		return err
	}
	defer old.close()
	current, err := b.startNodes(ourName, b.currentBinary)
	if err != nil {
		return err
	}
	defer current.close()
	time.Sleep(realSettle)

	of, err := b.inTurns(cpuLoad, cpuWindow, contestant{ourName, current}, contestant{releaseName, old})
	if err != nil {
		return err
	}
	us, them := of[ourName], of[releaseName]
	doubts := slices.Concat(us.doubts(ourName), them.doubts(releaseName))
	b.ratio(fmt.Sprintf("CPU per delivered move, %v, real processes", cpuLoad), "µs", us.microsPerMove(), releaseName, them.microsPerMove(), atMost(0.3), doubts...)
	b.ratio("bytes per delivered move, the same load", "B", us.bytesPerMove(), releaseName, them.bytesPerMove(), noTarget, doubts...)
	b.chart.add(cpuLoad, releaseName, them.bytesPerMove())
	return nil
}

// holdLoad keeps the current binary under the load of moveCPURow, for a profiler to look at.
func (b *bench) holdLoad(duration time.Duration) error {
	if err := needNamespace(); err != nil {
		return err
	}
	r, err := b.startNodes(ourName, b.currentBinary)
	if err != nil {
		return err
	}
	defer r.close()
	time.Sleep(realSettle)
	var pids []string
	for _, n := range r.nodes {
		pids = append(pids, strconv.Itoa(n.pid()))
	}
	b.write(os.Stdout, strings.Join(pids, ","))
	b.doing("%v for %v", cpuLoad, duration)
	o, err := r.play(r, cpuLoad, duration, 0)
	if err == nil {
		b.write(os.Stderr, o.String())
	}
	return err
}
