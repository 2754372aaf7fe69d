package p2p_test

import (
	"context"
	"fmt"
	"os"

	"github.com/libp2p/go-libp2p"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/p2p"
)

// A profile makes a node the same agent and client in every run.
func ExampleConfig_profile() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "profiles"))
	defer os.RemoveAll(dir)

	run := func() identity.AgentID {
		profile := must(identity.Home(dir).Open("ana"))
		defer profile.Close() // after the node
		node := must(p2p.New(ctx, p2p.Config{Identity: profile.Identity(), Loopback: true}))
		defer node.Close()
		return node.Self().Agent
	}
	first, second := run(), run()
	fmt.Println("the same agent:", first == second)
	// Output: the same agent: true
}

// An application that has a libp2p host lends it to the node.
func ExampleConfig_host() {
	ctx := context.Background()

	host := must(libp2p.New(libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0")))
	defer host.Close()
	node := must(p2p.New(ctx, p2p.Config{Host: host, Loopback: true}))
	defer node.Close() // leaves the host running

	fmt.Println("the client id is the peer id:", string(node.Self().Client) == host.ID().String())
	// Output: the client id is the peer id: true
}
