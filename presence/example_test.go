package presence_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

// enter opens a dataset as a new client. A real program opens it on a p2p.Node.
func enter(network *ephemeral.Memory, uri string) *ephemeral.Scope {
	port, err := network.NewPort(nil)
	if err != nil {
		log.Panic(err)
	}
	scope, err := port.Open(context.Background(), ephemeral.Dataset{URI: uri})
	if err != nil {
		log.Panic(err)
	}
	return scope
}

// joinAs joins a dataset as a new client with a display name.
func joinAs(network *ephemeral.Memory, uri, name string) *presence.Room {
	room, err := presence.Join(enter(network, uri), presence.Config{Custom: map[string]any{"name": name}})
	if err != nil {
		log.Panic(err)
	}
	return room
}

func Example() {
	network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
	ana := joinAs(network, "demo://lobby", "Ana")
	defer ana.Close()

	room, err := presence.Join(enter(network, "demo://lobby"), presence.Config{})
	if err != nil {
		log.Panic(err)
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

// until waits for a roster for which done is true, and returns it.
func until(room *presence.Room, done func(presence.Roster) bool) (roster presence.Roster) {
	for range room.Watch(context.Background()) {
		if roster = room.Roster(); done(roster) {
			break
		}
	}
	return roster
}

func ExampleRoom_Update() {
	room := joinAs(ephemeral.NewMemory(ephemeral.MemoryConfig{}), "demo://lobby", "Ana")
	defer room.Close()

	err := room.Update(func(s *presence.State) {
		s.Availability = presence.Busy
		s.Focus = presence.Focus{Path: "/kanban", NodeID: "card-7"}
		s.FocusDepth = presence.DepthRoute // the card stays on this machine
	})
	if err != nil {
		log.Panic(err)
	}
	for _, peer := range room.Roster().At(presence.Focus{Path: "/kanban"}) {
		fmt.Printf("%s is %s at %q, node %q\n", peer.Name(), peer.Availability, peer.Focus.Path, peer.Focus.NodeID)
	}
	// Output: Ana is busy at "/kanban", node ""
}

func ExampleRoom_SetActivity_typing() {
	network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
	ana, bo := joinAs(network, "demo://lobby", "Ana"), joinAs(network, "demo://lobby", "Bo")
	defer ana.Close()
	defer bo.Close()

	for range "hello" { // every keystroke renews it, and only the first is sent
		if err := ana.SetActivity(presence.Activity{Type: presence.ActivityTyping, NodeID: "card-7"}, 0); err != nil {
			log.Panic(err)
		}
	}

	roster := until(bo, func(r presence.Roster) bool { return len(r.Activities(presence.ActivityTyping)) > 0 })
	for _, typist := range roster.Activities(presence.ActivityTyping) {
		fmt.Println(typist.Peer.Name(), "is typing in", typist.Activity.NodeID)
	}
	// Output: Ana is typing in card-7
}

func ExampleRoom_Claim() {
	room := joinAs(ephemeral.NewMemory(ephemeral.MemoryConfig{}), "demo://lobby", "Ana")
	defer room.Close()
	ctx := context.Background()

	claim, err := room.Claim("thumbnails")
	if err != nil {
		log.Panic(err)
	}
	for held := range claim.Watch(ctx) {
		if held {
			fmt.Println("start the job")
			claim.Release() // when it is done
		} else {
			fmt.Println("stop the job")
		}
	}
	// Output:
	// start the job
	// stop the job
}

func ExampleRoom_ReportInput() {
	room := joinAs(ephemeral.NewMemory(ephemeral.MemoryConfig{}), "demo://lobby", "Ana")
	defer room.Close()

	// Call it on every key or move. An application would allow minutes.
	if err := room.ReportInput(10 * time.Millisecond); err != nil {
		log.Panic(err)
	}
	roster := until(room, func(r presence.Roster) bool { return r.Agents[0].Availability != presence.Available })
	fmt.Println("shown as", roster.Agents[0].Availability, "- chosen", room.State().Availability)
	// Output: shown as away - chosen available
}

func ExampleObserve() {
	network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
	defer joinAs(network, "demo://design", "Ana").Close()
	defer joinAs(network, "demo://support", "Bo").Close()

	for _, uri := range []string{"demo://design", "demo://support"} {
		space, err := presence.Observe(enter(network, uri), presence.Config{})
		if err != nil {
			log.Panic(err)
		}
		roster := until(space, func(r presence.Roster) bool { return r.Online > 0 })
		fmt.Println(uri, roster.Online, roster.Agents[0].Name())
		space.Close()
	}
	// Output:
	// demo://design 1 Ana
	// demo://support 1 Bo
}
