package simnet_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// This file is the listing in docs/testing.md.

func TestCountSurvivesAPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, err := simnet.New(simnet.Config{Link: simnet.Link{Loss: 0.05}})
		if err != nil {
			t.Fatal(err)
		}
		defer network.Close()

		var rooms []*presence.Room
		for range 10 {
			node, err := network.Add(simnet.NodeConfig{})
			if err != nil {
				t.Fatal(err)
			}
			rooms = append(rooms, startApp(t, node))
		}
		wantOnline := func(after time.Duration, want int) {
			t.Helper()
			time.Sleep(after)
			if got := rooms[0].Roster().Online; got != want {
				t.Fatalf("%d online, want %d", got, want)
			}
		}

		wantOnline(15*time.Second, 10)
		network.Partition(network.Nodes()[7:]...)
		wantOnline(2*time.Minute, 7)
		network.Heal()
		wantOnline(15*time.Second, 10)
	})
}

// startApp stands for your application, which takes any port.
func startApp(t *testing.T, port ephemeral.Port) *presence.Room {
	scope, err := port.Open(t.Context(), ephemeral.Dataset{URI: "demo://lobby"})
	if err != nil {
		t.Fatal(err)
	}
	room, err := presence.Join(scope, presence.Config{})
	if err != nil {
		t.Fatal(err)
	}
	return room
}
