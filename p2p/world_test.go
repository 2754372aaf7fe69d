package p2p

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/x/simlibp2p"
	"github.com/marcopolo/simnet"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/proto/links"
	_ "github.com/presencenode/presence-node/internal/virtual" // for -race
)

var lobby = ephemeral.Dataset{URI: "test://lobby"}

// A world is real nodes on simulated QUIC, 20 ms apart, in virtual time.
type world struct {
	*testing.T
	net   *simnet.Simnet
	hosts int
	// downlink is the speed of new hosts, in bits a second. Zero means a gigabit.
	downlink int
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, net: &simnet.Simnet{LatencyFunc: simnet.StaticLatency(20 * time.Millisecond), Logger: slog.New(slog.DiscardHandler)}}
	w.net.Start()
	t.Cleanup(w.net.Close)
	return w
}

func inWorld(t *testing.T, story func(*world)) {
	synctest.Test(t, func(t *testing.T) { story(newWorld(t)) })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// host starts one with a node's limits.
func (w *world) host(id *identity.Identity) host.Host {
	return w.hostWith(id, must(hostopts.Common())...)
}

// hostWith starts one as an application would, with libp2p's defaults.
func (w *world) hostWith(id *identity.Identity, options ...libp2p.Option) host.Host {
	w.hosts++
	up := simnet.LinkSettings{BitsPerSecond: 1000 * simlibp2p.OneMbps}
	down := simnet.LinkSettings{BitsPerSecond: cmp.Or(w.downlink, up.BitsPerSecond)}
	h := must(libp2p.New(append(options,
		libp2p.Identity(must(crypto.UnmarshalEd25519PrivateKey(id.DeviceKey()))),
		libp2p.ListenAddrStrings(fmt.Sprintf("/ip4/%s/udp/4001/quic-v1", net.IPv4(10, 0, 0, byte(w.hosts)))),
		libp2p.Transport(libp2pquic.NewTransport),
		simlibp2p.QUICSimnet(w.net, simnet.NodeBiDiLinkSettings{Downlink: down, Uplink: up}),
	)...))
	w.Cleanup(func() { w.check(h.Close()) })
	return h
}

// start runs a node that is given the addresses of peers.
func (w *world) start(config Config, peers ...*Node) *Node {
	if config.Identity == nil {
		config.Identity = identity.Guest()
	}
	if config.Host == nil {
		config.Host = w.host(config.Identity)
	}
	for _, p := range peers {
		config.Peers = append(config.Peers, p.Addrs()...)
	}
	node := must(New(w.Context(), config))
	w.Cleanup(func() { w.check(node.Close()) })
	return node
}

// A member is a node in the lobby, with the tag "chat" open.
type member struct {
	*Node
	w       *world
	scope   *ephemeral.Scope
	room    *room
	channel *ephemeral.Channel
	sub     *ephemeral.Subscription
}

func (w *world) join(node *Node) *member { return w.open(node, lobby) }

func (w *world) open(node *Node, d ephemeral.Dataset) *member {
	return w.member(node, must(node.Open(w.Context(), d)))
}

// enter opens the dataset of inviter by its ticket.
func (w *world) enter(node *Node, inviter *member) *member {
	return w.member(node, must(node.OpenTicket(w.Context(), must(inviter.Ticket(inviter.scope.URI())))))
}

func (w *world) member(node *Node, scope *ephemeral.Scope) *member {
	channel := must(scope.Channel("chat", ephemeral.ChannelOptions{}))
	return &member{Node: node, w: w, scope: scope, room: must(node.roomOf(scope.URI())), channel: channel, sub: channel.Subscribe()}
}

// room returns members that all came in through the first, and have settled.
func (w *world) room(size int) []*member {
	members := []*member{w.join(w.start(Config{}))}
	for len(members) < size {
		members = append(members, w.join(w.start(Config{}, members[0].Node)))
	}
	time.Sleep(5 * time.Second)
	return members
}

func (m *member) currentLinks() []*links.Link {
	m.room.lock()
	defer m.room.unlock()
	return slices.Clone(m.room.links.Neighbors())
}

func (m *member) say(text string) {
	m.w.Helper()
	m.w.check(m.channel.Publish(m.w.Context(), []byte(text)))
	m.w.check(m.channel.Flush(m.w.Context()))
}

// heard returns the messages that arrive until a second passes without one.
func (m *member) heard() (messages []ephemeral.Message) {
	for {
		ctx, cancel := context.WithTimeout(m.w.Context(), time.Second)
		message, err := m.sub.Next(ctx)
		cancel()
		if err != nil {
			return messages
		}
		messages = append(messages, message)
	}
}

func (m *member) wantHeard(want ...string) {
	m.w.Helper()
	var got []string
	for _, message := range m.heard() {
		got = append(got, string(message.Payload))
	}
	if !slices.Equal(got, want) {
		m.w.Errorf("heard %.20q, want %.20q", got, want)
	}
}

func (m *member) wantState(want ephemeral.Connectivity) {
	m.w.Helper()
	if status := m.scope.Status(); status.State != want {
		m.w.Errorf("status is %+v, want %s", status, want)
	}
}

// patience is for what has no target of its own.
func (w *world) patience() (context.Context, context.CancelFunc) {
	return context.WithTimeout(w.Context(), time.Minute)
}
