package p2p_test

import (
	"context"
	"fmt"
	"log"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
)

// One node invites another to a private dataset, and hears from it.
func Example() {
	ctx := context.Background()

	ana := must(p2p.New(ctx, p2p.Config{Loopback: true}))
	defer ana.Close()
	scope := must(ana.Open(ctx, ephemeral.Dataset{URI: "demo://lobby", Secret: p2p.NewSecret()}))
	inbox := must(scope.Channel("chat", ephemeral.ChannelOptions{})).Subscribe()
	invitation := must(ana.Ticket("demo://lobby")).String()

	bo := must(p2p.New(ctx, p2p.Config{Loopback: true}))
	defer bo.Close()
	scope = must(bo.OpenTicket(ctx, must(p2p.ParseTicket(invitation))))
	chat := must(scope.Channel("chat", ephemeral.ChannelOptions{}))
	if err := chat.Publish(ctx, []byte("hello")); err != nil {
		log.Panic(err)
	}

	m := must(inbox.Next(ctx))
	fmt.Printf("%s, from Bo: %t\n", m.Payload, m.From == bo.Self())
	// Output: hello, from Bo: true
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}
