// Cursors drags one node's pointer across another's screen, on loopback. Hundreds
// of moves are thinned to 30 a second, the last one arrives, and the cursor goes
// with its owner.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

const moves = 300

type point struct{ X, Y int }

// A user is one node in the room.
type user struct {
	node    *p2p.Node
	room    *presence.Room
	cursors *presence.Cursors[point]
}

func main() { run(os.Stdout) }

func run(out io.Writer) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ana := enter(ctx, must(p2p.ParseTicket("demo://canvas")), "Ana")
	defer ana.node.Close()
	bo := enter(ctx, must(ana.node.Ticket("demo://canvas")), "Bo")
	defer bo.node.Close()
	ana.waitFor(ctx, 2)
	bo.waitFor(ctx, 2)

	go ana.drag()
	var last point
	for cursors := range bo.cursors.Watch(ctx) {
		if len(cursors) == 0 || cursors[0].Position == last {
			continue
		}
		fmt.Fprintln(out, "Bo sees", labels(cursors))
		if last = cursors[0].Position; last.X == moves {
			break
		}
	}

	ana.room.Close()
	bo.waitFor(ctx, 1)
	fmt.Fprintln(out, "Ana left, and Bo sees", labels(bo.cursors.All()))
}

func enter(ctx context.Context, ticket p2p.Ticket, name string) user {
	node := must(p2p.New(ctx, p2p.Config{Loopback: true}))
	scope := must(node.OpenTicket(ctx, ticket))
	room := must(presence.Join(scope, presence.Config{Custom: map[string]any{"name": name}}))
	cursors := must(presence.OpenCursors[point](room, presence.CursorsConfig{MinInterval: time.Second / 30}))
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

// drag reports every move, as a mouse handler would.
func (u user) drag() {
	for x := 1; x <= moves; x++ {
		if err := u.cursors.Move(point{x, x / 2}); err != nil {
			log.Print(err)
		}
		time.Sleep(time.Millisecond)
	}
}

func labels(cursors []presence.Cursor[point]) (labels []string) {
	for _, c := range cursors {
		labels = append(labels, fmt.Sprintf("%q at %d,%d", c.Peer.Name(), c.Position.X, c.Position.Y))
	}
	return labels
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
