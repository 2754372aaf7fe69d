// Cursors drags one node's pointer across another's screen, on loopback. The
// channel thins hundreds of moves to 30 a second, the last one arrives, and the
// cursor goes with its owner.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

const moves = 300

type point struct{ X, Y int }

// A user is one node in the room.
type user struct {
	node    *p2p.Node
	room    *presence.Room
	cursors *ephemeral.Channel
}

func main() { run(os.Stdout) }

func run(out io.Writer) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ana := enter(ctx, must(p2p.ParseTicket("demo://canvas")), "Ana")
	defer ana.node.Close()
	bo := enter(ctx, must(ana.node.Ticket("demo://canvas")), "Bo")
	defer bo.node.Close()
	inbox := bo.cursors.Subscribe()
	ana.waitFor(ctx, 2)
	bo.waitFor(ctx, 2)

	go ana.drag(ctx)
	positions := map[identity.ClientID]point{}
	for m := range inbox.Messages(ctx) {
		var p point
		if json.Unmarshal(m.Payload, &p) != nil {
			continue // a peer can send anything
		}
		positions[m.From.Client] = p
		fmt.Fprintln(out, "Bo sees", bo.visible(positions))
		if p.X == moves {
			break
		}
	}

	ana.room.Close()
	bo.waitFor(ctx, 1)
	fmt.Fprintln(out, "Ana left, and Bo sees", bo.visible(positions))
}

func enter(ctx context.Context, ticket p2p.Ticket, name string) user {
	node := must(p2p.New(ctx, p2p.Config{Loopback: true}))
	scope := must(node.OpenTicket(ctx, ticket))
	room := must(presence.Join(scope, presence.Config{Custom: map[string]any{"name": name}}))
	cursors := must(scope.Channel("pointer", ephemeral.ChannelOptions{Coalesce: true, MinInterval: time.Second / 30}))
	return user{node, room, cursors}
}

func (u user) waitFor(ctx context.Context, online int) {
	for change := range u.room.Watch(ctx) {
		if change.Online == online {
			return
		}
	}
	log.Fatalf("waiting for %d online: %v", online, ctx.Err())
}

// drag posts every move, as a mouse handler would, and leaves the throttling to
// the channel. Unlike Publish, Post does not wait for a neighbor in an empty room.
func (u user) drag(ctx context.Context) {
	for x := 1; x <= moves; x++ {
		move := ephemeral.Outgoing{Payload: must(json.Marshal(point{x, x / 2}))}
		if _, err := u.cursors.Post(ctx, move); err != nil {
			log.Print(err)
		}
		time.Sleep(time.Millisecond)
	}
}

// visible returns the cursors to draw. Going by the roster takes a cursor away
// when its owner leaves or crashes, even if a last move arrives after the bye.
func (u user) visible(positions map[identity.ClientID]point) []string {
	var labels []string
	for _, peer := range u.room.Roster().Peers {
		if p, ok := positions[peer.Client]; ok {
			labels = append(labels, fmt.Sprintf("%q at %d,%d", peer.Name(), p.X, p.Y))
		}
	}
	return labels
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
