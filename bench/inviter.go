package main

import (
	"errors"
	"time"
)

// inviterQuits returns the idle bytes a second that each of size peers sends,
// before and after the one that invited them all quits in good order. It counts
// what is sent because nobody receives a dial to a dead address.
func inviterQuits(size int) (before, after float64, err error) {
	// grace is how long the peers may keep looking for the inviter.
	const grace = 2 * time.Minute

	c := emptyCrowd(ours)
	defer c.close()
	inviter, err := c.add()
	if err != nil {
		return 0, 0, err
	}
	// A node's given peers stand for those of a ticket.
	if err := c.grow(size, inviter.Node); err != nil {
		return 0, 0, err
	}
	if before, err = c.idleSent(); err != nil {
		return 0, 0, err
	}

	if err := inviter.Stop(); err != nil {
		return 0, 0, err
	}
	c.members = c.members[1:]
	time.Sleep(grace)
	after, err = c.idleSent()
	return before, after, err
}

// idleSent returns the bytes that a member sends in a second, on average.
func (c *crowd) idleSent() (float64, error) {
	sent := rate(c.sent, roomSpec{system: ours}.window()) / float64(len(c.members))
	if !c.whole() {
		return 0, errors.New("not every peer sees every other")
	}
	return sent, nil
}
