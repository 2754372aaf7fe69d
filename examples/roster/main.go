// Roster embeds a node, and prints who is in a room each time that changes.
//
//	go run ./examples/roster [--loopback] [URI or ticket]
//
// With no argument it meets whoever is in demo://lobby on the LAN.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

func main() {
	loopback := flag.Bool("loopback", false, "listen on and dial this machine only")
	flag.Parse()
	if flag.NArg() > 1 {
		log.Fatal("usage: roster [--loopback] [URI or ticket]")
	}
	ticket, err := p2p.ParseTicket(cmp.Or(flag.Arg(0), "demo://lobby"))
	check(err)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	node, err := p2p.New(ctx, p2p.Config{Loopback: *loopback})
	check(err)
	defer node.Close() // says bye
	scope, err := node.OpenTicket(ctx, ticket)
	check(err)
	room, err := presence.Join(scope, presence.Config{Custom: map[string]any{"name": "Gopher"}})
	check(err)

	for range room.Watch(ctx) { // at once, and then after each change
		roster := room.Roster()
		fmt.Println(roster.Online, "online now")
		for _, peer := range roster.Agents {
			fmt.Printf("  %q is %s at %q\n", peer.Name(), peer.Liveness, peer.Focus.Path)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
