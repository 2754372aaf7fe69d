package p2p_test

import (
	"context"
	"fmt"
	"os"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/p2p"
)

// Ana makes a room that she owns, invites two people, and removes one.
func ExampleRooms() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "profiles"))
	defer os.RemoveAll(dir)
	profile := must(identity.Home(dir).Open("ana"))
	defer profile.Close()

	const uri = "team://acme/design"
	ana := must(p2p.New(ctx, p2p.Config{Rooms: p2p.RoomsOf(profile), Loopback: true}))
	defer ana.Close()
	must(ana.Rooms().Create(p2p.RoomConfig{URI: uri, Name: "Ana"})) // once
	scope := must(ana.Open(ctx, ephemeral.Dataset{URI: uri}))       // in every run
	inbox := must(scope.Channel("chat", ephemeral.ChannelOptions{})).Subscribe()
	ticket, _, err := ana.Rooms().Invite(uri, p2p.Invitation{Name: "Bo"})
	must(0, err)

	bo := must(p2p.New(ctx, p2p.Config{Loopback: true}))
	defer bo.Close()
	seated := must(bo.OpenTicket(ctx, ticket))
	must(0, must(seated.Channel("chat", ephemeral.ChannelOptions{})).Publish(ctx, []byte("hello")))

	m := must(inbox.Next(ctx))
	fmt.Printf("%s from %s, a %s\n", m.Payload, m.Member.Name, m.Member.Role)

	ticket, _, err = ana.Rooms().Invite(uri, p2p.Invitation{Name: "Chen", Role: ephemeral.RoleViewer})
	must(0, err)
	chen := must(p2p.New(ctx, p2p.Config{Loopback: true}))
	defer chen.Close()
	must(chen.OpenTicket(ctx, ticket))

	_, confirmed, err := ana.Rooms().Remove(ctx, uri, "Bo")
	fmt.Println("another member knows:", must(confirmed, err))
	for status := range seated.WatchStatus(ctx) {
		if status.Removed {
			fmt.Println(status.Reason)
			break
		}
	}
	// Output:
	// hello from Bo, a member
	// another member knows: true
	// the owner has removed the seat "Bo" from this room
}
