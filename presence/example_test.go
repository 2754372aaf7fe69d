package presence_test

import (
	"context"
	"fmt"
	"log"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

// enter opens a dataset as a new client. A real program opens it on a p2p.Node.
func enter(network *ephemeral.Memory, uri string) *ephemeral.Scope {
	port, err := network.NewPort(nil)
	if err != nil {
		log.Fatal(err)
	}
	scope, err := port.Open(context.Background(), ephemeral.Dataset{URI: uri})
	if err != nil {
		log.Fatal(err)
	}
	return scope
}

// joinAs joins a dataset as a new client with a display name.
func joinAs(network *ephemeral.Memory, uri, name string) *presence.Room {
	room, err := presence.Join(enter(network, uri), presence.Config{Custom: map[string]any{"name": name}})
	if err != nil {
		log.Fatal(err)
	}
	return room
}

func Example() {
	network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
	ana := joinAs(network, "demo://lobby", "Ana")
	defer ana.Close()

	room, err := presence.Join(enter(network, "demo://lobby"), presence.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer room.Close()

	for change := range room.Watch(context.Background()) {
		for _, peer := range change.Added {
			if !peer.Self {
				fmt.Println(peer.Name(), "is", peer.Liveness, "-", change.Online, "here")
				ana.Close()
			}
		}
		for _, peer := range change.Removed {
			fmt.Println(peer.Name(), peer.Reason, "-", change.Online, "here")
			return
		}
	}
	// Output:
	// Ana is online - 2 here
	// Ana left - 1 here
}
