package ephemeral_test

import (
	"context"
	"fmt"

	"github.com/presencenode/presence-node/ephemeral"
)

func Example() {
	ctx := context.Background()
	network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
	join := func() (*ephemeral.Scope, *ephemeral.Channel) {
		port, _ := network.NewPort(nil)
		scope, _ := port.Open(ctx, ephemeral.Dataset{URI: "demo://lobby"})
		channel, _ := scope.Channel("chat", ephemeral.ChannelOptions{})
		return scope, channel
	}
	anaScope, ana := join()
	defer anaScope.Close()
	boScope, bo := join()
	defer boScope.Close()
	anaHears, boHears := ana.Subscribe(), bo.Subscribe()

	_ = ana.Publish(ctx, []byte("hello, everyone"))
	m, _ := boHears.Next(ctx)
	fmt.Printf("%s (direct: %t)\n", m.Payload, m.Direct)

	_, _ = bo.Send(ctx, ephemeral.Recipient{Agent: m.From.Agent}, []byte("hello, Ana"))
	m, _ = anaHears.Next(ctx)
	fmt.Printf("%s (direct: %t)\n", m.Payload, m.Direct)
	// Output:
	// hello, everyone (direct: false)
	// hello, Ana (direct: true)
}

func ExamplePlan() {
	port, _ := ephemeral.NewMemory(ephemeral.MemoryConfig{Unicast: ephemeral.UnicastNone}).NewPort(nil)
	fmt.Println(ephemeral.Plan(ephemeral.Requirements{Unicast: ephemeral.UnicastNative}, port.Capabilities()).Err())
	// Output: unsupported: unicast: needs native, the backend has none
}
