package main

import (
	"fmt"
	"slices"
)

// ownedRow compares a room that has an owner with one that has none.
func (b *bench) ownedRow() error {
	const size, beside = 100, "an ordinary room"
	within := atMost(1.2)
	err := b.compare(roomSpec{owned, size}, roomSpec{ours, size}, func(with, without costs) {
		b.ratio(fmt.Sprintf("owned room of %d: idle bytes received per node", size), "B/s", with.idle, beside, without.idle, within)
		b.ratio("a join: time", "ms", with.joinMillis, beside, without.joinMillis, within)
		b.ratio("a join: bytes over the whole network", "kB", with.joinBytes/1e3, beside, without.joinBytes/1e3, noTarget)
		b.ratio("a change: bytes over the whole network", "kB", with.changeBytes/1e3, beside, without.changeBytes/1e3, noTarget)
	})
	if err != nil {
		return err
	}
	for _, l := range []load{lightLoad, heavyLoad} {
		with, err := b.simulate(owned, roomSize, l)
		if err != nil {
			return err
		}
		without, err := b.simulate(ours, roomSize, l)
		if err != nil {
			return err
		}
		b.ratio(fmt.Sprintf("owned room of %d: bytes per delivered move, %v, simulated", roomSize, l),
			"B", with.bytesPerMove(), beside, without.bytesPerMove(), within, slices.Concat(with.doubts(string(owned)), without.doubts(beside))...)
	}
	return nil
}
