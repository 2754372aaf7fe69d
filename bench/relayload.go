package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"golang.org/x/sync/errgroup"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

const (
	relayedRooms, relayedRoomSize = 100, 10
	relayedNodes                  = relayedRooms * relayedRoomSize
	// relayedPatience bounds each wait for the nodes.
	relayedPatience = 2 * time.Minute
	pollEvery       = 250 * time.Millisecond
	// directHeartbeat is that of rooms whose traffic the relay never sees. With the default, they
	// take a machine that is busy with the restart for lost peers, and make it busier.
	directHeartbeat = time.Minute
)

// A relayLoad has one room in so many whose nodes listen nowhere, so that all its links are relayed.
// In the other rooms they meet at the relay and then link directly, as after punching a hole.
type relayLoad struct {
	name      string
	oneRoomIn int
	transport relayTransport
}

// relayLoadRow fills one relay with nodes, and restarts it.
func (b *bench) relayLoadRow() error {
	return b.loadRelay(relayLoad{"a quarter of the rooms relayed, over QUIC", 4, relayTransports[0]})
}

// relayWorstRow does that with nodes that have no other way to each other.
func (b *bench) relayWorstRow() error {
	return eachTransport(func(transport relayTransport) error {
		return b.loadRelay(relayLoad{"every link relayed, over " + transport.name, 1, transport})
	})
}

func (b *bench) loadRelay(l relayLoad) error {
	const resident = "process_resident_memory_bytes"
	relay, err := b.startRelay(l.transport)
	if err != nil {
		return err
	}
	defer relay.close()
	empty, err := relay.metrics()
	if err != nil {
		return err
	}
	// The nodes share the machine with the relay, and collecting their garbage is a fifth of their work.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(6 << 30))
	var crowd relayedCrowd
	defer func() { crowd.close() }()
	b.doing("%s: starting %d nodes", l.name, relayedNodes)
	if err := crowd.gather(relay.addr, l.oneRoomIn); err != nil {
		return err
	}

	b.doing("%s: idling for %v", l.name, idleFor)
	time.Sleep(idleFor)
	full, err := awaitAllAt(relay)
	if err != nil {
		return err
	}
	b.absolute(fmt.Sprintf("%d nodes in %d rooms, %s: the relay's memory for each", relayedNodes, relayedRooms, l.name),
		"kB", (full[resident]-empty[resident])/1e3/relayedNodes, atMost(250))
	b.absolute("the same: its memory in all", "MB", full[resident]/1e6, noTarget)
	b.absolute("the same: relayed connections", "", full["presence_node_relay_circuits"], noTarget)

	b.doing("%s: killing the relay", l.name)
	// Here one collection stalls all the nodes for seconds, which on machines of their own it would not.
	runtime.GC()
	relay.process.stop()
	killed := time.Now()
	if err := relay.start(); err != nil {
		return err
	}
	if _, err := awaitAllAt(relay); err != nil {
		return err
	}
	b.absolute("the same: from killing it until all are registered again", "s", time.Since(killed).Seconds(), atMost(30))
	if err := crowd.hearFromAll("after"); err != nil {
		return err
	}
	b.absolute("the same: until each has also heard from its whole room", "s", time.Since(killed).Seconds(), atMost(30))
	return nil
}

// awaitAllAt returns the relay's metrics once every node is registered, which comes after its
// slot and its reservation.
func awaitAllAt(relay *relayProcess) (map[string]float64, error) {
	for deadline := time.Now().Add(relayedPatience); ; time.Sleep(pollEvery) {
		metrics, err := relay.metrics()
		rooms, registered := metrics["presence_node_relay_rooms"], metrics["presence_node_relay_registrations"]
		if err != nil || rooms == relayedRooms && registered == relayedNodes {
			return metrics, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("after %v the relay has %v nodes in %v rooms", relayedPatience, registered, rooms)
		}
	}
}

type relayedMember struct {
	host host.Host
	node *p2p.Node
	room *presence.Room
}

func newLoopbackHost(listen ...string) (host.Host, error) {
	return hostopts.New(hostopts.Config{Key: identity.Guest().DeviceKey(), Listen: listen, Loopback: true})
}

func joinThrough(relay string, room int, listen ...string) (m relayedMember, err error) {
	ctx := context.Background()
	if m.host, err = newLoopbackHost(listen...); err != nil {
		return m, err
	}
	m.node, err = p2p.New(ctx, p2p.Config{
		Host: m.host, Relays: []string{relay}, RelayTokens: []string{relayToken}, Loopback: true, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return m, errors.Join(err, m.host.Close())
	}
	scope, err := m.node.Open(ctx, dataset(room))
	if err == nil {
		var config presence.Config
		if len(listen) > 0 {
			config.Timings.Heartbeat = directHeartbeat
		}
		m.room, err = presence.Join(scope, config)
	}
	if err != nil {
		return m, errors.Join(err, m.close())
	}
	return m, nil
}

func (m relayedMember) close() error { return errors.Join(m.node.Close(), m.host.Close()) }

type relayedCrowd []relayedMember

// gather starts the nodes a hundred at a time.
func (c *relayedCrowd) gather(relay string, oneRoomIn int) error {
	const batch = 100
	for i := range relayedNodes {
		room, listen := i/relayedRoomSize, []string{loopbackQUIC}
		if room%oneRoomIn == 0 {
			listen = nil
		}
		member, err := joinThrough(relay, room, listen...)
		if err != nil {
			return err
		}
		if *c = append(*c, member); len(*c)%batch == 0 {
			if err := (*c)[len(*c)-batch:].hearFromAll("before"); err != nil {
				return err
			}
		}
	}
	return nil
}

// hearFromAll has every node say something new, and waits until each sees its whole room online
// and saying that. A roster alone could be left over from before.
func (c relayedCrowd) hearFromAll(news string) error {
	for _, m := range c {
		if err := m.room.Update(func(s *presence.State) { s.Via = news }); err != nil {
			return err
		}
	}
	waiting := slices.Clone(c)
	for deadline := time.Now().Add(relayedPatience); time.Now().Before(deadline); time.Sleep(pollEvery) {
		waiting = slices.DeleteFunc(waiting, func(m relayedMember) bool {
			peers := m.room.Roster().Peers
			return len(peers) == relayedRoomSize && !slices.ContainsFunc(peers, func(p presence.Peer) bool { return p.Via != news || p.Liveness != presence.Online })
		})
		if len(waiting) == 0 {
			return nil
		}
	}
	return fmt.Errorf("%s the restart, %d nodes had not heard from their whole room within %v", news, len(waiting), relayedPatience)
}

func (c relayedCrowd) close() {
	var group errgroup.Group
	for _, m := range c {
		group.Go(m.close)
	}
	_ = group.Wait() // the figures are in by then
}
