package main

import (
	"fmt"
	"time"

	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// manyDatasets returns the idle bytes a second of one node that is in count
// datasets of size peers. They share no other member, so no link serves two.
func manyDatasets(count, size int) (float64, error) {
	net := newNetwork()
	defer net.Close()
	us, err := net.Add(simnet.NodeConfig{})
	if err != nil {
		return 0, err
	}
	var ours []*member
	for i := range count {
		m, err := enter(us, dataset(i), presence.Config{})
		if err != nil {
			return 0, err
		}
		ours = append(ours, m)
		for range size - 1 {
			node, err := net.Add(simnet.NodeConfig{Peers: []*simnet.Node{us}})
			if err == nil {
				_, err = enter(node, dataset(i), presence.Config{})
			}
			if err != nil {
				return 0, err
			}
			time.Sleep(arrivalGap / 10)
		}
	}
	time.Sleep(settle)
	idle := rate(func() int64 { return us.Counters().BytesReceived }, 5*time.Minute)
	for _, m := range ours {
		if online := m.room.Roster().Online; online != size {
			return 0, fmt.Errorf("%s has %d online, not %d", m.scope.URI(), online, size)
		}
	}
	return idle, nil
}
