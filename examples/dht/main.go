// Dht shows three nodes that are given no address of each other and meet through
// a private Kademlia DHT. Everything runs in this process, on loopback.
//
// It is a module of its own, so that importers of presence-node do not inherit
// the DHT's dependencies.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/libp2p/go-libp2p"
	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/routing"
	"golang.org/x/sync/errgroup"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

const members = 3

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	bootstrap, table, err := newDHT()
	if err != nil {
		return err
	}
	defer bootstrap.Close()
	defer table.Close()

	var group errgroup.Group
	for range members {
		h, table, err := newDHT(*host.InfoFromHost(bootstrap))
		if err != nil {
			return err
		}
		defer h.Close()
		defer table.Close()

		// The node advertises each dataset under a name derived from its key,
		// so the DHT learns neither the URI nor the secret.
		node, err := p2p.New(ctx, p2p.Config{Host: h, Loopback: true, Discovery: routing.NewRoutingDiscovery(table)})
		if err != nil {
			return err
		}
		defer node.Close()
		group.Go(func() error { return meet(ctx, node) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%d nodes met through the DHT\n", members)
	return err
}

// newDHT starts a host and its DHT. The protocol prefix keeps it apart from the
// public one, whose bootstrap peers it is never given.
func newDHT(bootstrap ...peer.AddrInfo) (host.Host, *dht.IpfsDHT, error) {
	h, err := libp2p.New(libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"))
	if err != nil {
		return nil, nil, err
	}
	table, err := dht.New(h, dht.ProtocolPrefix("/example"), dht.Mode(dht.ModeServer), dht.BootstrapPeers(bootstrap...))
	if err != nil {
		return nil, nil, errors.Join(err, h.Close())
	}
	return h, table, nil
}

// meet joins the room and returns once everyone is in it.
func meet(ctx context.Context, node *p2p.Node) error {
	scope, err := node.Open(ctx, ephemeral.Dataset{URI: "demo://dht"})
	if err != nil {
		return err
	}
	room, err := presence.Join(scope, presence.Config{})
	if err != nil {
		return err
	}
	for change := range room.Watch(ctx) {
		if change.Online == members {
			return nil
		}
	}
	return fmt.Errorf("waiting for %d members: %w", members, ctx.Err())
}
