// Call has two nodes find each other through a call activity and open a WebRTC
// data channel, with the offer, the answer and the candidates on unicast.
// Everything runs in this process, on loopback. call.go is the part to copy.
//
// It is a module of its own, so that it chooses its own version of pion.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

const (
	uri    = "demo://office"
	callID = "standup"
)

func main() {
	if err := run(os.Stdout, true); err != nil {
		log.Fatal(err)
	}
}

// run connects Ana and Bo. Either both start the call at once, or Bo joins when
// he sees that Ana is in it.
func run(out io.Writer, atOnce bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ana, err := enter(ctx, p2p.Ticket{Dataset: ephemeral.Dataset{URI: uri, Secret: p2p.NewSecret()}})
	if err != nil {
		return err
	}
	defer ana.leave()
	ticket, err := ana.node.Ticket(uri)
	if err != nil {
		return err
	}
	bo, err := enter(ctx, ticket)
	if err != nil {
		return err
	}
	defer bo.leave()

	group, joining := errgroup.WithContext(ctx)
	group.Go(func() error { return ana.join(joining) })
	if !atOnce {
		for range bo.room.Watch(joining) {
			if len(bo.room.Roster().Calls()) > 0 {
				break
			}
		}
	}
	group.Go(func() error { return bo.join(joining) })
	if err := group.Wait(); err != nil {
		return err
	}

	// A read has no deadline, but ends when its connection does.
	defer context.AfterFunc(ctx, func() { ana.call.hangUp(); bo.call.hangUp() })()
	if err := say(out, ana, bo, "Hello, Bo"); err != nil {
		return err
	}
	return say(out, bo, ana, "Hello, Ana")
}

// A user is one node in the room.
type user struct {
	node  *p2p.Node
	scope *ephemeral.Scope
	room  *presence.Room
	call  *call
}

func enter(ctx context.Context, ticket p2p.Ticket) (*user, error) {
	node, err := p2p.New(ctx, p2p.Config{Loopback: true})
	if err != nil {
		return nil, err
	}
	u := &user{node: node}
	if u.scope, err = node.OpenTicket(ctx, ticket); err == nil {
		u.room, err = presence.Join(u.scope, presence.Config{})
	}
	if err != nil {
		return nil, errors.Join(err, node.Close())
	}
	return u, nil
}

func (u *user) join(ctx context.Context) (err error) {
	u.call, err = joinCall(ctx, u.scope, u.room, callID)
	return err
}

func (u *user) leave() {
	if u.call != nil {
		u.call.hangUp()
	}
	u.node.Close()
}

// say sends text over the data channel, and prints what the other end reads.
func say(out io.Writer, from, to *user, text string) error {
	if _, err := io.WriteString(from.call, text); err != nil {
		return err
	}
	heard := make([]byte, 1024)
	n, err := to.call.Read(heard)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "over WebRTC: %q\n", heard[:n])
	return err
}
