package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

const (
	cursorTag       = "cursor"
	loopbackAddress = "127.0.0.1"
	// realSettle lets a room of real processes finish choosing its links.
	realSettle = 15 * time.Second
)

// A nodeRoom is presence-node processes in one dataset, each present and with a
// coalescing channel open, driven over stdio as an application would.
type nodeRoom struct {
	*namespace
	audience
	binary string
	nodes  []*node
	// idle is how often a node has reported a peer as anything but online.
	idle atomic.Int64
	// failure is the first error with which a node answered.
	failure atomic.Pointer[error]
}

type node struct {
	*process
	ticket atomic.Pointer[string]
	online atomic.Int64
}

type params = map[string]any

// newNodeRoom starts a room on the loopback of a new namespace.
func newNodeRoom(binary string, size int) (*nodeRoom, error) {
	n, err := newNamespace()
	if err != nil {
		return nil, err
	}
	r := &nodeRoom{namespace: n, binary: binary}
	if err := r.grow(size, n, loopbackAddress); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// grow adds count nodes, and waits until every node sees every other.
func (r *nodeRoom) grow(count int, where *namespace, address string) error {
	for range count {
		if err := r.add(where, address); err != nil {
			return err
		}
	}
	return r.await("every node seeing every other", func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *node) bool { return int(n.online.Load()) != len(r.nodes) })
	})
}

// add starts a node that speaks only QUIC, with the ticket of any earlier one.
func (r *nodeRoom) add(where *namespace, address string) (err error) {
	args := []string{"serve", "--stdio", "--listen", "/ip4/" + address + "/udp/0/quic-v1"}
	if address == loopbackAddress {
		args = append(args, "--loopback")
	}
	n, member := &node{}, len(r.nodes)
	if n.process, err = where.start(func(line []byte) { r.handle(n, member, line) }, r.binary, args...); err != nil {
		return err
	}
	uri := dataset(0).URI
	invitation := uri
	if member > 0 {
		invitation = *r.nodes[rand.IntN(member)].ticket.Load()
	}
	r.nodes = append(r.nodes, n)
	r.members++
	err = errors.Join(
		n.request("dataset.open", params{"dataset": invitation}),
		n.request("channel.open", params{"dataset": uri, "tag": cursorTag, "coalesce": true}),
		n.request("presence.join", params{"dataset": uri}))
	if err != nil {
		return err
	}
	time.Sleep(arrivalGap)
	return r.await("a node opening the room", func() bool { return n.ticket.Load() != nil })
}

func (r *nodeRoom) await(what string, done func() bool) error {
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if err := r.healthy(); err != nil {
			return err
		}
		if time.Since(start) > patience {
			return fmt.Errorf("%s: not within %v", what, patience)
		}
	}
	return nil
}

func (r *nodeRoom) healthy() error {
	if failure := r.failure.Load(); failure != nil {
		return *failure
	}
	for _, n := range r.nodes {
		if err := n.alive(); err != nil {
			return err
		}
	}
	return nil
}

// request does not wait for the answer: a node carries requests out in order.
func (n *node) request(method string, p params) error {
	return json.NewEncoder(n.stdin).Encode(params{"jsonrpc": "2.0", "id": 1, "method": method, "params": p})
}

func (r *nodeRoom) handle(n *node, member int, line []byte) {
	var m struct {
		Method string
		Result struct{ Ticket string }
		Error  *struct{ Message string }
		Params struct {
			Payload                 struct{ Move int }
			Online                  int64
			Added, Updated, Removed []struct{ Liveness string }
		}
	}
	err := json.Unmarshal(line, &m)
	if m.Error != nil {
		err = errors.New(m.Error.Message)
	}
	switch {
	case err != nil:
		r.failure.CompareAndSwap(nil, new(fmt.Errorf("node %d: %w", member, err)))
	case m.Result.Ticket != "":
		n.ticket.Store(&m.Result.Ticket)
	case m.Method == "channel.message":
		r.received(member, m.Params.Payload.Move)
	case m.Method == "presence.changed":
		n.online.Store(m.Params.Online)
		r.idle.Add(int64(len(m.Params.Removed)))
		for _, peer := range slices.Concat(m.Params.Added, m.Params.Updated) {
			if peer.Liveness != "online" {
				r.idle.Add(1)
			}
		}
	}
}

func (r *nodeRoom) move(member int, cursor []byte) error {
	if err := r.healthy(); err != nil {
		return err
	}
	return r.nodes[member].request("channel.publish", params{"dataset": dataset(0).URI, "tag": cursorTag, "payload": json.RawMessage(cursor)})
}
