package main

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

type cursorResult struct {
	p99Millis float64
	// idle is how often a peer was reported as anything but online.
	idle float64
}

// moveCursors has every peer of a room publish the time on a coalescing channel.
func moveCursors(size, hertz int, duration time.Duration) (result cursorResult, err error) {
	c, err := newCrowd(ours, size)
	defer c.close()
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), duration+time.Second)
	defer cancel()
	start := time.Now()
	var (
		group errgroup.Group
		mu    sync.Mutex
		ages  []time.Duration
	)
	for _, m := range c.members {
		channel, err := m.scope.Channel("cursor", ephemeral.ChannelOptions{Coalesce: true})
		if err != nil {
			return result, err
		}
		sub := channel.Subscribe()
		group.Go(func() error {
			for message := range sub.Messages(ctx) {
				mu.Lock()
				ages = append(ages, time.Since(start)-time.Duration(binary.BigEndian.Uint64(message.Payload)))
				mu.Unlock()
			}
			return nil
		})
		group.Go(func() error {
			for change := range m.room.Watch(ctx) {
				mu.Lock()
				for _, peer := range slices.Concat(change.Updated, change.Removed) {
					if peer.Liveness != presence.Online {
						result.idle++
					}
				}
				mu.Unlock()
			}
			return nil
		})
		group.Go(func() error {
			step := time.Second / time.Duration(hertz)
			for time.Sleep(rand.N(step)); time.Since(start) < duration; time.Sleep(step) {
				payload := make([]byte, 32)
				binary.BigEndian.PutUint64(payload, uint64(time.Since(start)))
				if err := channel.Publish(ctx, payload); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return result, err
	}
	// A move that never arrived counts as older than any.
	expected := size * (size - 1) * hertz * int(duration/time.Second)
	if len(ages) <= expected*99/100 {
		return result, errors.New("over 1% of the moves never arrived")
	}
	slices.Sort(ages)
	result.p99Millis = ages[expected*99/100].Seconds() * 1e3
	return result, nil
}
