package gossip

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p"
	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/x/simlibp2p"
	"github.com/marcopolo/simnet"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	_ "github.com/presencenode/presence-node/internal/virtual" // for -race
)

const (
	lobby      = "lobby"
	maxMessage = 256 << 10
)

// A world is one router that has joined the lobby, on simulated QUIC in virtual time.
type world struct {
	*testing.T
	net    *simnet.Simnet
	hosts  int
	conns  *conns.Table
	router *Router
	topic  *Topic
}

func inWorld(t *testing.T, story func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		quiet := slog.New(slog.DiscardHandler)
		w := &world{T: t, net: &simnet.Simnet{LatencyFunc: simnet.StaticLatency(20 * time.Millisecond), Logger: quiet}}
		w.net.Start()
		t.Cleanup(w.net.Close)
		w.conns = conns.NewTable(conns.Config{Host: w.host(newKey()), Datasets: 2})
		w.router = must(New(Config{Conns: w.conns, MaxMessage: maxMessage, Logger: quiet}))
		t.Cleanup(w.router.Close)
		t.Cleanup(w.conns.Close)
		w.topic = must(w.router.Join(lobby, "self", byPrefix{}))
		story(w)
	})
}

// byPrefix gives each message the verdict that it asks for.
type byPrefix struct{}

func (byPrefix) Subscribed(*conns.Conn) {}

func (byPrefix) Receive(_ *conns.Conn, data []byte) Verdict {
	switch text := string(data); {
	case strings.HasPrefix(text, "discard"):
		return Discard
	case strings.HasPrefix(text, "unwelcome"):
		return Unwelcome
	}
	return Forward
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

func newKey() crypto.PrivKey {
	key, _, err := crypto.GenerateEd25519Key(nil)
	return must(key, err)
}

func (w *world) host(key crypto.PrivKey) host.Host {
	w.hosts++
	speed := simnet.LinkSettings{BitsPerSecond: 1000 * simlibp2p.OneMbps}
	h := must(libp2p.New(
		libp2p.Identity(key),
		libp2p.ListenAddrStrings(fmt.Sprintf("/ip4/10.0.0.%d/udp/4001/quic-v1", w.hosts)),
		libp2p.Transport(libp2pquic.NewTransport),
		simlibp2p.QUICSimnet(w.net, simnet.NodeBiDiLinkSettings{Downlink: speed, Uplink: speed}),
	))
	w.Cleanup(func() { w.check(h.Close()) })
	return h
}

// A visitor has no gossipsub, and reads and writes RPCs itself.
type visitor struct {
	w    *world
	host host.Host
	conn *conns.Conn // the router's end
	out  *wire.Stream

	mu      sync.Mutex
	streams int // that the router has opened
	rpcs    []*pubsubpb.RPC
}

// connect returns a visitor that has subscribed to the lobby, and been offered nothing.
func (w *world) connect(key crypto.PrivKey) *visitor {
	v := &visitor{w: w, host: w.host(key)}
	v.host.SetStreamHandler(Protocol, v.read)
	w.check(v.host.Connect(w.Context(), *host.InfoFromHost(w.conns.Host)))
	v.out = wire.Framed(must(v.host.NewStream(w.Context(), w.conns.Host.ID(), Protocol)))
	v.send(&pubsubpb.RPC{Subscriptions: subscriptions(lobby)})
	v.conn = w.conns.Best(v.host.ID())
	return v
}

// neighbor returns a visitor whose connection carries the lobby.
func (w *world) neighbor(key crypto.PrivKey) *visitor {
	v := w.connect(key)
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	w.check(w.topic.Offer(ctx, v.conn))
	w.Cleanup(w.topic.Carry(v.conn, false))
	return v
}

func (v *visitor) read(raw network.Stream) {
	v.mu.Lock()
	v.streams++
	v.mu.Unlock()
	for s := wire.Framed(raw); ; {
		rpc := &pubsubpb.RPC{}
		if s.Receive(rpc, maxMessage) != nil {
			return
		}
		v.mu.Lock()
		v.rpcs = append(v.rpcs, rpc)
		v.mu.Unlock()
	}
}

// send returns once the router has dealt with rpc.
func (v *visitor) send(rpc *pubsubpb.RPC) {
	v.w.Helper()
	v.w.check(v.out.Send(rpc))
	time.Sleep(time.Second)
}

// received returns all that has come since the last call, as one RPC.
func (v *visitor) received() *pubsubpb.RPC {
	time.Sleep(5 * time.Second)
	v.mu.Lock()
	defer v.mu.Unlock()
	all := &pubsubpb.RPC{}
	for _, rpc := range v.rpcs {
		all.Subscriptions = append(all.Subscriptions, rpc.GetSubscriptions()...)
		all.Publish = append(all.Publish, rpc.GetPublish()...)
		if rpc.GetControl() != nil {
			v.w.Errorf("the router sent %v", rpc.GetControl())
		}
	}
	v.rpcs = nil
	return all
}

func (v *visitor) wantMessages(want ...string) {
	v.w.Helper()
	var got []string
	for _, m := range v.received().GetPublish() {
		got = append(got, string(m.GetData()))
	}
	if !slices.Equal(got, want) {
		v.w.Errorf("got %.20q, want %.20q", got, want)
	}
}

func (v *visitor) streamsOpened() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.streams
}

func subscriptions(topics ...string) (subs []*pubsubpb.RPC_SubOpts) {
	for _, topic := range topics {
		subs = append(subs, &pubsubpb.RPC_SubOpts{Topicid: &topic, Subscribe: new(true)})
	}
	return subs
}

func messages(topic string, texts ...string) (list []*pubsubpb.Message) {
	for _, text := range texts {
		list = append(list, &pubsubpb.Message{Topic: &topic, Data: []byte(text)})
	}
	return list
}
