package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// movesPerTurn is how many peers change their focus for each one that goes.
const movesPerTurn = 5

// A crowd is a room that keeps its size while its members change.
type crowd struct {
	network *simnet.Network
	dice    *rand.Rand
	members []member

	left, crashed, restarted, moves int
}

type member struct {
	node *simnet.Node
	room *presence.Room
}

func newCrowd(network *simnet.Network, size int, seed uint64) (*crowd, error) {
	c := &crowd{network: network, dice: rand.New(rand.NewPCG(seed, 0))}
	for range size {
		m, err := c.arrive()
		if err != nil {
			return nil, err
		}
		c.members = append(c.members, m)
		time.Sleep(100 * time.Millisecond)
	}
	return c, nil
}

// arrive starts a client that nobody has seen. Everyone is given the first
// member, who stays, as well as one who may not: a node that restarts knows
// only those it was given.
func (c *crowd) arrive() (member, error) {
	var config simnet.NodeConfig
	if n := len(c.members); n > 0 {
		config.Peers = []*simnet.Node{c.members[0].node, c.members[c.dice.IntN(n)].node}
	}
	node, err := c.network.Add(config)
	if err != nil {
		return member{}, err
	}
	return enter(node)
}

func enter(node *simnet.Node) (member, error) {
	scope, err := node.Open(context.Background(), ephemeral.Dataset{URI: "sim://soak"})
	if err != nil {
		return member{}, err
	}
	room, err := presence.Join(scope, presence.Config{})
	return member{node, room}, err
}

// live spends span on a few moves, and then replaces or restarts one member.
func (c *crowd) live(span time.Duration) (err error) {
	for range movesPerTurn {
		c.moves++
		if err := c.members[c.dice.IntN(len(c.members))].room.SetFocus(presence.Focus{Path: "/" + strconv.Itoa(c.moves)}); err != nil {
			return err
		}
		time.Sleep(span / movesPerTurn)
	}
	m := &c.members[1+c.dice.IntN(len(c.members)-1)]
	switch c.dice.IntN(3) {
	case 0:
		c.left++
		if err = m.node.Stop(); err == nil {
			*m, err = c.arrive()
		}
	case 1:
		c.crashed++
		m.node.Crash()
		*m, err = c.arrive()
	default:
		c.restarted++
		if err = m.node.Restart(); err == nil {
			*m, err = enter(m.node)
		}
	}
	return err
}

// An audit counts the wrong entries in all rosters.
type audit struct{ ghosts, missing, outdated int }

func (c *crowd) audit() (a audit) {
	paths := map[identity.ClientID]string{}
	for _, m := range c.members {
		paths[m.node.Self().Client] = m.room.State().Focus.Path
	}
	for _, m := range c.members {
		a.missing += len(paths)
		for _, p := range m.room.Roster().Peers {
			path, present := paths[p.Client]
			if !present {
				a.ghosts++
				continue
			}
			a.missing--
			if p.Focus.Path != path || p.Liveness != presence.Online {
				a.outdated++
			}
		}
	}
	return a
}
