package ephemeral_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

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

// twoChannels returns the channel of a tag for each of two members, and the second's address.
func twoChannels(tag string) (ana, bo *ephemeral.Channel, toBo ephemeral.Recipient) {
	network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
	open := func() *ephemeral.Scope {
		return must(must(network.NewPort(nil)).Open(context.Background(), ephemeral.Dataset{URI: "demo://lobby"}))
	}
	first, second := open(), open()
	options := ephemeral.ChannelOptions{}
	return must(first.Channel(tag, options)), must(second.Channel(tag, options)), ephemeral.Recipient{Agent: second.Self().Agent}
}

func ExampleChannel_Request() {
	ana, bo, toBo := twoChannels("shout")
	bo.Handle(func(_ context.Context, request ephemeral.Message) ([]byte, error) {
		return bytes.ToUpper(request.Payload), nil
	})
	reply, err := ana.Request(context.Background(), ephemeral.Outgoing{To: toBo, Payload: []byte("hello")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", reply.Payload)
	// Output: HELLO
}

func ExampleChannel_Retain() {
	ctx := context.Background()
	ana, bo, _ := twoChannels("selection")
	values := ana.Retain()
	_ = values.Set(ctx, "intro", []byte("3-9"))
	_ = ana.Flush(ctx)

	late := bo.Subscribe()
	late.Recall()
	m, _ := late.Next(ctx)
	fmt.Printf("%s is %s\n", m.Key, m.Payload)

	values.Close()
	m, _ = late.Next(ctx)
	fmt.Printf("%s is cleared: %t\n", m.Key, m.Cleared)
	// Output:
	// intro is 3-9
	// intro is cleared: true
}
