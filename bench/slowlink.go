package main

import (
	"fmt"
	"time"
)

// The addresses at the two ends of the slow link, and its rate each way.
const (
	nearAddress  = "10.0.0.1"
	farAddress   = "10.0.0.2"
	slowKilobits = 256
)

// newSlowLink returns two namespaces that are wired to each other and to nothing
// else. The link queues for 200 ms and then drops, and lets two full packets
// through at once.
func newSlowLink() (near, far *namespace, err error) {
	if near, err = newNamespace(); err != nil {
		return nil, nil, err
	}
	if far, err = near.newNeighbor(); err != nil {
		near.close()
		return nil, nil, err
	}
	end := func(address string) []string {
		return []string{
			// Without multicast nodes cannot meet by mDNS, so the room forms as the others do.
			"ip link set slow addrgenmode none multicast off gso_max_segs 1",
			"ip address add " + address + "/24 dev slow",
			fmt.Sprintf("tc qdisc add dev slow root tbf rate %dkbit burst 3100 latency 200ms", slowKilobits),
			"ip link set slow up",
		}
	}
	pair := fmt.Sprintf("ip link add slow type veth peer name slow netns %d", far.pid())
	if err = near.configure(append([]string{pair}, end(nearAddress)...)...); err == nil {
		err = far.configure(end(farAddress)...)
	}
	if err != nil {
		far.close()
		near.close()
		return nil, nil, err
	}
	return near, far, nil
}

// slowLinkRow puts the last member of a room, which does not move, behind the slow link.
func (b *bench) slowLinkRow() error {
	// The window is three times the silence after which a peer is idle.
	const window = 45 * time.Second
	l := load{2, 30}

	binary, err := b.currentBinary()
	if err != nil {
		return err
	}
	near, far, err := newSlowLink()
	if err != nil {
		return err
	}
	defer near.close()
	defer far.close()
	b.doing("starting %d nodes, one behind %d kbit/s", roomSize, slowKilobits)
	r := &nodeRoom{namespace: near, binary: binary}
	if err := r.grow(roomSize-1, near, nearAddress); err != nil {
		return err
	}
	if err := r.grow(1, far, farAddress); err != nil {
		return err
	}
	time.Sleep(realSettle)

	b.doing("%v for %v", l, b.windowOr(window))
	idleBefore := r.idle.Load()
	o, err := r.play(r, l, b.windowOr(window), 0)
	if err != nil {
		return err
	}
	slow := o.receptions[roomSize-1]
	b.doing("behind the link: %.1f%% delivered, age %s ms at the median", 100*slow.share(), figure(slow.ageMillis(50)))
	name := fmt.Sprintf("%d cursors at %d Hz, one receiver behind %d kbit/s: ", l.movers, l.hertz, slowKilobits)
	b.absolute(name+"age there, 99th percentile", "ms", slow.ageMillis(99), atMost(500))
	b.absolute(name+"peers seen idle", "", float64(r.idle.Load()-idleBefore), atMost(0))
	return nil
}
