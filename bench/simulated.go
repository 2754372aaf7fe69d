package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/simnet"
)

// The paths of a scattered crowd take between these times, one way.
const (
	nearestPath  = 5 * time.Millisecond
	farthestPath = 60 * time.Millisecond
)

// newScatteredCrowd is a crowd with a latency of its own between each two
// members, the same both ways and in every run.
func newScatteredCrowd(s system, size int) (*crowd, error) {
	c := emptyCrowd(s)
	dice := rand.New(rand.NewPCG(1, 0))
	for range size {
		m, err := c.add()
		if err != nil {
			return c, err
		}
		for _, other := range c.members[:len(c.members)-1] {
			link := simnet.Link{Latency: nearestPath + time.Duration(dice.Int64N(int64(farthestPath-nearestPath)))}
			if err := errors.Join(c.net.SetPath(m.Node, other.Node, link), c.net.SetPath(other.Node, m.Node, link)); err != nil {
				return c, err
			}
		}
		time.Sleep(arrivalGap)
	}
	time.Sleep(settle)
	if !c.whole() {
		return c, errors.New("not every peer sees every other")
	}
	return c, nil
}

// A simulatedStage is one channel of a crowd.
type simulatedStage struct {
	crowd    *crowd
	channels []*ephemeral.Channel
}

// play runs a load on a channel that is open only meanwhile. A channel that does
// not coalesce floods every link.
func (c *crowd) play(l load, window time.Duration, options ephemeral.ChannelOptions) (outcome, error) {
	tag := "flood"
	if options.Coalesce {
		tag = cursorTag
	}
	s, listeners := &simulatedStage{crowd: c}, &audience{members: len(c.members)}
	var reading sync.WaitGroup
	defer reading.Wait()
	for i, m := range c.members {
		channel, err := m.scope.Channel(tag, options)
		if err != nil {
			return outcome{}, err
		}
		defer channel.Close() // which ends its subscription
		s.channels = append(s.channels, channel)
		sub := channel.Subscribe()
		reading.Go(func() {
			for message := range sub.Messages(context.Background()) {
				listeners.received(i, numberOf(message.Payload))
			}
		})
	}
	return listeners.play(s, l, window, 0)
}

func (s *simulatedStage) move(member int, cursor []byte) error {
	return s.channels[member].Publish(context.Background(), cursor)
}

func (s *simulatedStage) meter() (reading, error) { return reading{bytes: s.crowd.sent()}, nil }

// links lists every link of the crowd, from both ends, in a fixed order.
func (c *crowd) links() (links [][2]identity.ClientID) {
	for _, m := range c.members {
		for _, neighbor := range slices.Sorted(slices.Values(m.Neighbors(dataset(0).URI))) {
			links = append(links, [2]identity.ClientID{m.Self().Client, neighbor})
		}
	}
	return links
}
