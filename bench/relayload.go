package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
)

// relayLoadRow fills one relay with nodes that have no other way to each other.
func (b *bench) relayLoadRow() error {
	for _, transport := range relayTransports {
		if err := b.loadRelay(transport); err != nil {
			return fmt.Errorf("over %s: %w", transport.name, err)
		}
	}
	return nil
}

func (b *bench) loadRelay(transport relayTransport) error {
	relay, err := b.startRelay(transport)
	if err != nil {
		return err
	}
	defer relay.close()
	var crowd relayedCrowd
	defer func() { crowd.close() }()
	for i := range relayedNodes {
		b.doing("%s: starting node %d of %d", transport.name, i+1, relayedNodes)
		member, err := joinThrough(relay.addr, i/relayedRoomSize)
		if err != nil {
			return err
		}
		crowd = append(crowd, member)
	}
	if err := crowd.hearFromAll("before"); err != nil {
		return err
	}

	b.doing("%s: idling for %v", transport.name, idleFor)
	time.Sleep(idleFor)
	metrics, err := relay.metrics()
	if err != nil {
		return err
	}
	if nodes, rooms := metrics["presence_node_relay_nodes"], metrics["presence_node_relay_rooms"]; nodes != relayedNodes || rooms != relayedRooms {
		return fmt.Errorf("the relay holds %v nodes in %v rooms", nodes, rooms)
	}
	name := fmt.Sprintf("a relay's memory for each of %d nodes in %d rooms, over %s", relayedNodes, relayedRooms, transport.name)
	b.absolute(name, "kB", metrics["process_resident_memory_bytes"]/1e3/relayedNodes, atMost(250))
	b.absolute("the same: relayed connections", "", metrics["presence_node_relay_circuits"], noTarget)

	b.doing("%s: killing the relay", transport.name)
	relay.process.stop()
	killed := time.Now()
	if err := relay.start(); err != nil {
		return err
	}
	if err := crowd.hearFromAll("after"); err != nil {
		return err
	}
	b.absolute("the same: from killing it until all are back", "s", time.Since(killed).Seconds(), atMost(30))
	return nil
}

// A relayedMember listens nowhere.
type relayedMember struct {
	host host.Host
	node *p2p.Node
	room *presence.Room
}

func newDeafHost() (host.Host, error) {
	return hostopts.New(hostopts.Config{Key: identity.Guest().DeviceKey(), Loopback: true})
}

func joinThrough(relay string, room int) (m relayedMember, err error) {
	ctx := context.Background()
	if m.host, err = newDeafHost(); err != nil {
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
		m.room, err = presence.Join(scope, presence.Config{})
	}
	if err != nil {
		return m, errors.Join(err, m.close())
	}
	return m, nil
}

func (m relayedMember) close() error { return errors.Join(m.node.Close(), m.host.Close()) }

type relayedCrowd []relayedMember

// hearFromAll has every node say something new, and waits until each sees its whole room online
// and saying that. A roster alone could be left over from before.
func (c relayedCrowd) hearFromAll(news string) error {
	for _, m := range c {
		if err := m.room.Update(func(s *presence.State) { s.Via = news }); err != nil {
			return err
		}
	}
	waiting := slices.Clone(c)
	for deadline := time.Now().Add(relayedPatience); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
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
