package p2p

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/sync/errgroup"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// talkInEveryDataset has two nodes share as many datasets as they may, and send
// each other a direct message and a broadcast in each.
func (w *world) talkInEveryDataset(a, b *Node) {
	var talks errgroup.Group
	for i := range a.Limits().Datasets {
		d := ephemeral.Dataset{URI: "test://" + strconv.Itoa(i)}
		here, there := w.open(a, d), w.open(b, d)
		for from, to := range map[*member]*member{here: there, there: here} {
			talks.Go(func() error {
				ctx, cancel := w.patience()
				defer cancel()
				for status := range from.scope.WatchStatus(ctx) {
					if status.State == ephemeral.Connected {
						break
					}
				}
				_, err := from.channel.Send(ctx, ephemeral.Recipient{Client: to.Self().Client}, nil)
				if err == nil {
					err = from.channel.Publish(ctx, nil)
				}
				for i := 0; i < 2 && err == nil; i++ {
					_, err = to.sub.Next(ctx)
				}
				return err
			})
		}
	}
	w.check(talks.Wait())
}

func TestTwoNodesShareAllTheDatasetsThatTheyMay(t *testing.T) {
	t.Run("simulated QUIC", func(t *testing.T) {
		inWorld(t, func(w *world) {
			a := w.start(Config{})
			w.talkInEveryDataset(a, w.start(Config{}, a))
		})
	})
	for _, listen := range []string{"/ip4/127.0.0.1/udp/0/quic-v1", "/ip4/127.0.0.1/tcp/0", "/ip4/127.0.0.1/tcp/0/ws"} {
		t.Run(listen, func(t *testing.T) {
			w, config := &world{T: t}, Config{Loopback: true, Listen: []string{listen}}
			a := must(New(t.Context(), config))
			defer a.Close()
			config.Peers = a.Addrs()
			b := must(New(t.Context(), config))
			defer b.Close()
			w.talkInEveryDataset(a, b)
		})
	}
}

// connectedHosts returns two hosts of an application, which has connected them.
func (w *world) connectedHosts() (a, b host.Host, connection network.Conn) {
	a, b = w.hostWith(identity.Guest()), w.hostWith(identity.Guest())
	w.check(a.Connect(w.Context(), addrsOf(b)))
	return a, b, a.Network().ConnsToPeer(b.ID())[0]
}

func TestAnApplicationsConnectionOutlivesTheNodesOnIt(t *testing.T) {
	for _, protect := range []bool{true, false} {
		inWorld(t, func(w *world) {
			a, b, connection := w.connectedHosts()
			if protect {
				a.ConnManager().Protect(b.ID(), "app")
				b.ConnManager().Protect(a.ID(), "app")
			}
			bo := w.join(w.start(Config{Host: b}))
			for range 2 { // the second finds the connection as good as new
				ana := w.join(w.start(Config{Host: a}, bo.Node))
				ana.say("hello")
				bo.wantHeard("hello")
				w.check(ana.Close())
				time.Sleep(time.Minute)
				if connection.IsClosed() {
					w.Fatal("the application's connection was closed")
				}
			}
		})
	}
}

func TestLinksAreProtectedFromTheHostsConnectionManager(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.hostWith(identity.Guest())
		bo := w.join(w.start(Config{}))
		ana := w.join(w.start(Config{Host: h}, bo.Node))
		ana.say("hello")
		if !h.ConnManager().IsProtected(bo.host.ID(), "") {
			w.Error("a neighbor is not protected")
		}
		w.check(ana.Close())
		if h.ConnManager().IsProtected(bo.host.ID(), "") || len(h.Network().Conns()) > 0 {
			w.Error("the node left its connection, or the protection of it, behind")
		}
	})
}

func TestNodesMeetOnHostsThatTheApplicationConnects(t *testing.T) {
	t.Run("before", func(t *testing.T) {
		inWorld(t, func(w *world) {
			a, b, _ := w.connectedHosts()
			ana, bo := w.join(w.start(Config{Host: a})), w.join(w.start(Config{Host: b}))
			ana.say("hello")
			bo.wantHeard("hello")
		})
	})
	t.Run("after", func(t *testing.T) {
		inWorld(t, func(w *world) {
			ana, bo := w.join(w.start(Config{})), w.join(w.start(Config{}))
			time.Sleep(time.Minute)
			w.check(ana.host.Connect(w.Context(), addrsOf(bo.host)))
			ana.say("hello")
			bo.wantHeard("hello")
		})
	})
}

func TestAnApplicationsHostDecidesTheAddresses(t *testing.T) {
	inWorld(t, func(w *world) {
		given := []ma.Multiaddr{
			ma.StringCast("/dns/node.example/udp/1/quic-v1"),
			ma.StringCast("/dns/relay.example/tcp/1/p2p/" + string(identity.Guest().Client()) + "/p2p-circuit"),
		}
		h := w.hostWith(identity.Guest(), libp2p.AddrsFactory(func([]ma.Multiaddr) []ma.Multiaddr { return given }))
		ana := w.join(w.start(Config{Host: h}))
		want := wire.Strings(addrsOf(h))
		slices.SortFunc(want, func(a, b string) int { return strings.Count(a, "circuit") - strings.Count(b, "circuit") })
		ticket := must(ParseTicket(must(ana.Ticket(lobby.URI)).String()))
		if len(want) != 2 || !slices.Equal(ana.Addrs(), want) || !slices.Equal(ticket.Addrs, want) {
			w.Errorf("the node gives %q and its ticket %q, want %q", ana.Addrs(), ticket.Addrs, want)
		}
	})
}

func TestNodesCanUseOneIdentityInTurn(t *testing.T) {
	inWorld(t, func(w *world) {
		bo, id := w.join(w.start(Config{})), identity.Guest()
		for i := range 3 {
			ana := w.join(w.start(Config{Identity: id}, bo.Node))
			ana.say("all " + strconv.Itoa(i))
			must(ana.channel.Send(w.Context(), ephemeral.Recipient{Client: bo.Self().Client}, []byte("you")))
			bo.wantHeard("all "+strconv.Itoa(i), "you")
			w.check(ana.Close())
		}
	})
}
