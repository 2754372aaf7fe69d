package localapi

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/p2p"
)

// A team is a world of real nodes, which rooms with an owner need, on links in memory.
type team struct {
	world
	links mocknet.Mocknet
	home  identity.Home
}

// teamStory runs f in virtual time.
func teamStory(t *testing.T, f func(team)) {
	story(t, func(w world) {
		links := mocknet.New()
		w.Cleanup(func() { links.Close() })
		f(team{w, links, identity.Home(w.TempDir())})
	})
}

// start returns a window on a new node, with the profile of that name or else as a guest.
func (tm team) start(name string, config Config) *client {
	id, rooms := identity.Guest(), (*p2p.Rooms)(nil)
	if name != "" {
		profile := must(tm.home.Open(name))
		tm.Cleanup(func() { profile.Close() })
		id, rooms = profile.Identity(), p2p.RoomsOf(profile)
	}
	addr := ma.StringCast(fmt.Sprint("/ip4/127.0.0.1/tcp/", 1+len(tm.links.Peers())))
	host := must(tm.links.AddPeer(must(crypto.UnmarshalEd25519PrivateKey(id.DeviceKey())), addr))
	if err := tm.links.LinkAll(); err != nil {
		tm.Fatal(err)
	}
	node := must(p2p.New(tm.Context(), p2p.Config{Identity: id, Rooms: rooms, Host: host, Loopback: true, Logger: slog.New(slog.DiscardHandler)}))
	config.Node = node
	s := New(config)
	tm.Cleanup(func() {
		s.Close()
		node.Close()
	})
	return tm.window(s)
}

// owner returns Ana, who has made the lobby and is in it.
func (tm team) owner() *client {
	ana := tm.start("Ana", Config{})
	ana.call("room.create", "")
	ana.enter(lobby)
	return ana
}

// enter opens a room, joins it and opens its chat.
func (c *client) enter(room string) Opened {
	c.Helper()
	opened := c.open(room, "")
	c.call("presence.join", "")
	c.call("channel.open", `"tag":"chat"`)
	time.Sleep(time.Second)
	return opened
}

func (c *client) open(room, fields string) Opened {
	c.Helper()
	return as[Opened](c.T, c.call("dataset.open", in(room)+fields))
}

func (c *client) invite(fields string) Invited {
	c.Helper()
	return as[Invited](c.T, c.call("room.invite", fields))
}

// in returns the field that names a room.
func in(room string) string { return fmt.Sprintf(`"dataset":%q`, room) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
