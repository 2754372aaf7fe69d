package presence_test

import (
	"context"
	"fmt"
	"log"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

func ExampleUpdateCustom() {
	type player struct {
		Score int    `json:"score"`
		Team  string `json:"team,omitempty"`
	}
	network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
	ana := joinAs(network, "demo://game", "Ana")
	defer ana.Close()

	err := presence.UpdateCustom(ana, func(p *player) {
		p.Score += 10
		p.Team = "red"
	})
	if err != nil {
		log.Panic(err)
	}

	scoreboard, err := presence.Observe(enter(network, "demo://game"), presence.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer scoreboard.Close()
	roster := until(scoreboard, func(r presence.Roster) bool { return r.Online == 1 && len(r.Agents[0].Custom) > 1 })
	for _, peer := range roster.Agents {
		p, err := presence.CustomOf[player](peer)
		if err != nil {
			continue // a peer can write anything
		}
		fmt.Printf("%s has %d for team %q\n", peer.Name(), p.Score, p.Team)
	}
	// Output: Ana has 10 for team "red"
}

func ExampleRoom_WatchComplete() {
	room := joinAs(ephemeral.NewMemory(ephemeral.MemoryConfig{}), "demo://lobby", "Ana")
	defer room.Close()

	for change, complete := range room.WatchComplete(context.Background()) {
		if complete {
			fmt.Println(change.Online-1, "others are here")
			break
		}
	}
	// Output: 0 others are here
}
