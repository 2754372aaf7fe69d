package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

func dataset(i int) ephemeral.Dataset { return ephemeral.Dataset{URI: "bench://" + strconv.Itoa(i)} }

// A crowd is our peers in one dataset, on the full stack.
type crowd struct {
	net     *simnet.Network
	config  presence.Config
	members []*member
	// owned has the first member own the room, and invite each of the others.
	owned bool
}

type member struct {
	*simnet.Node
	scope *ephemeral.Scope
	room  *presence.Room
}

func newNetwork() *simnet.Network {
	net, err := simnet.New(simnet.Config{Engine: simnet.FullStack, Link: simnet.Link{Latency: latency}})
	if err != nil {
		panic(err) // the config is a constant
	}
	return net
}

func emptyCrowd(s system) *crowd {
	return &crowd{net: newNetwork(), config: presence.Config{BroadcastHeartbeats: s == plain}, owned: s == owned}
}

func newCrowd(s system, size int) (*crowd, error) {
	c := emptyCrowd(s)
	return c, c.grow(size)
}

// grow adds count peers as add does, and lets the room settle.
func (c *crowd) grow(count int, given ...*simnet.Node) error {
	for range count {
		if _, err := c.add(given...); err != nil {
			return err
		}
		time.Sleep(arrivalGap)
	}
	time.Sleep(settle)
	return nil
}

// add points a new peer at those given, or else at any other.
func (c *crowd) add(given ...*simnet.Node) (*member, error) {
	node, err := c.net.Add(simnet.NodeConfig{Peers: given})
	if err != nil {
		return nil, err
	}
	d, err := c.datasetFor(node)
	if err != nil {
		return nil, err
	}
	m, err := enter(node, d, c.config)
	if err == nil {
		c.members = append(c.members, m)
	}
	return m, err
}

// datasetFor returns what the next member opens.
func (c *crowd) datasetFor(node *simnet.Node) (ephemeral.Dataset, error) {
	// removals is how many seats have ended before anyone else comes.
	const removals = 20

	uri := dataset(0).URI
	switch {
	case !c.owned:
		return dataset(0), nil
	case len(c.members) > 0:
		invitation := p2p.Invitation{Name: fmt.Sprintf("Member number %03d", len(c.members)), ExpiresIn: 30 * 24 * time.Hour}
		ticket, _, err := c.members[0].Rooms().Invite(uri, invitation)
		return ticket.Dataset, err
	}
	ticket, err := node.Rooms().Create(p2p.RoomConfig{URI: uri})
	for i := 1; i <= removals && err == nil; i++ {
		_, _, err = node.Rooms().Remove(context.Background(), uri, fmt.Sprintf("%016x", i))
	}
	return ticket.Dataset, err
}

func enter(node *simnet.Node, d ephemeral.Dataset, config presence.Config) (*member, error) {
	scope, err := node.Open(context.Background(), d)
	if err != nil {
		return nil, err
	}
	room, err := presence.Join(scope, config)
	return &member{node, scope, room}, err
}

func (c *crowd) received() (bytes int64) {
	for _, m := range c.members {
		bytes += m.Counters().BytesReceived
	}
	return bytes
}

func (c *crowd) sent() (bytes int64) {
	for _, m := range c.members {
		bytes += m.Counters().BytesSent
	}
	return bytes
}

func (c *crowd) whole() bool {
	return !slices.ContainsFunc(c.members, func(m *member) bool { return !c.seesAll(m) })
}

func (c *crowd) seesAll(m *member) bool { return m.room.Roster().Online == len(c.members) }

func (c *crowd) arrive() (func() bool, error) {
	m, err := c.add()
	if err != nil {
		return nil, err
	}
	seen := c.allSee(m, "")
	return func() bool { return seen() && c.seesAll(m) }, nil
}

func (c *crowd) change(path string) (func() bool, error) {
	m := c.members[rand.IntN(len(c.members))]
	return c.allSee(m, path), m.room.SetFocus(presence.Focus{Path: path})
}

func (c *crowd) allSee(m *member, path string) func() bool {
	waiting := c.members
	return func() bool {
		for ; len(waiting) > 0; waiting = waiting[1:] {
			if peer, ok := waiting[0].room.Roster().Peer(m.Self().Client); !ok || peer.Focus.Path != path {
				return false
			}
		}
		return true
	}
}

func (c *crowd) close() { c.net.Close() }
