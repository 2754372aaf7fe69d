package simnet_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// An example runs on the real clock, so this one shortens the heartbeat. In a
// test, keep the real timings and wrap the whole story in synctest.Test.
func Example() {
	ctx := context.Background()
	network, err := simnet.New(simnet.Config{Link: simnet.Link{Latency: time.Millisecond}})
	if err != nil {
		log.Fatal(err)
	}
	defer network.Close()

	join := func(name string) (*simnet.Node, *presence.Room) {
		node, err := network.Add(simnet.NodeConfig{})
		if err != nil {
			log.Fatal(err)
		}
		scope, err := node.Open(ctx, ephemeral.Dataset{URI: "demo://lobby"})
		if err != nil {
			log.Fatal(err)
		}
		room, err := presence.Join(scope, presence.Config{
			Custom:  map[string]any{"name": name},
			Timings: presence.Timings{Heartbeat: 50 * time.Millisecond},
		})
		if err != nil {
			log.Fatal(err)
		}
		return node, room
	}
	_, room := join("Ana")
	bo, _ := join("Bo")

	for change := range room.Watch(ctx) {
		for _, peer := range change.Added {
			if !peer.Self {
				fmt.Println(peer.Name(), "is here")
				bo.Crash()
			}
		}
		for _, peer := range change.Removed {
			fmt.Println(peer.Name(), "is gone:", peer.Reason)
			return
		}
	}
	// Output:
	// Bo is here
	// Bo is gone: timeout
}
