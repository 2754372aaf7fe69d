package p2p

import (
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/x/simlibp2p"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/net/meeting"
	"github.com/presencenode/presence-node/internal/net/reach"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/wirepb"
)

var vault = ephemeral.Dataset{URI: "test://vault", Secret: []byte("a secret that is long enough")}

func addrsOf(h host.Host) peer.AddrInfo { return peer.AddrInfo{ID: h.ID(), Addrs: h.Addrs()} }

func (w *world) relay() host.Host {
	h := w.host(identity.Guest())
	service := must(circuit.New(h, circuit.WithInfiniteLimits()))
	w.Cleanup(func() { w.check(service.Close()) })
	meeting.NewPoint().Serve(h, nil)
	return h
}

// registered counts those who hold a dataset's token at a relay.
func (w *world) registered(relay host.Host, d ephemeral.Dataset) int {
	visitor := w.host(identity.Guest())
	w.check(visitor.Connect(w.Context(), addrsOf(relay)))
	conn, token := visitor.Network().ConnsToPeer(relay.ID())[0], envelope.DeriveKeys(d).Token
	defer func() { w.check(meeting.Leave(w.Context(), conn, token)) }()
	return len(must(meeting.Meet(w.Context(), conn, token, nil)).Full)
}

func TestATicketsRelayServesOnlyItsDatasetWhileThatIsOpen(t *testing.T) {
	inWorld(t, func(w *world) {
		relay, node := w.relay(), w.start(Config{})
		strangers := must(node.OpenTicket(w.Context(), Ticket{Dataset: lobby, Relays: wire.Strings(addrsOf(relay))}))
		private := w.open(node, vault)
		time.Sleep(time.Minute)
		if there, here := w.registered(relay, lobby), w.registered(relay, vault); there != 1 || here != 0 {
			w.Errorf("the relay holds the ticket's token %d times and the private room's %d, want 1 and 0", there, here)
		}
		if relays := must(node.Ticket(vault.URI)).Relays; len(relays) != 0 || len(node.Addrs()) != 1 {
			w.Errorf("the private room's ticket names %q, and the node %q", relays, node.Addrs())
		}
		if relays := must(node.Ticket(lobby.URI)).Relays; len(relays) != 1 {
			w.Errorf("the ticket's own room passes on %q, want the relay", relays)
		}

		w.check(strangers.Close())
		time.Sleep(time.Minute)
		if relay.Network().Connectedness(node.host.ID()) != network.NotConnected {
			w.Error("the node is still connected to the relay")
		}
		w.check(relay.Close())
		time.Sleep(time.Minute)
		private.wantState(ephemeral.Alone)
	})
}

func TestATicketFullOfRelaysLeavesRoomForAnothers(t *testing.T) {
	inWorld(t, func(w *world) {
		relay, node, crowded := w.relay(), w.start(Config{}), Ticket{Dataset: lobby}
		for range reach.MaxRelays {
			crowded.Relays = append(crowded.Relays, "/ip4/10.0.0.99/udp/4001/quic-v1/p2p/"+string(identity.Guest().Client()))
		}
		must(node.OpenTicket(w.Context(), crowded))
		must(node.OpenTicket(w.Context(), Ticket{Dataset: vault, Relays: wire.Strings(addrsOf(relay))}))
		time.Sleep(time.Second)
		if w.registered(relay, vault) != 1 {
			w.Error("the second ticket's relay is not used")
		}
	})
}

func TestATicketsMemberHearsOfNoOtherDataset(t *testing.T) {
	inWorld(t, func(w *world) {
		stranger, node := w.join(w.start(Config{})), w.start(Config{})
		visit := w.enter(node, stranger)
		visit.say("hello")
		w.check(visit.scope.Close())
		stranger.host.SetStreamHandler(link.Protocol, func(s network.Stream) {
			w.Error("the stranger was offered a link")
			_ = s.Reset()
		})
		w.open(node, vault)
		time.Sleep(time.Minute)
	})
}

func TestANeighborIsToldOnlyOfTheTopicThatItProved(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		w.open(ana.Node, vault)
		mal := w.handmade(ana)
		mal.mu.Lock()
		defer mal.mu.Unlock()
		if want := []string{ana.room.keys.Topic}; !slices.Equal(mal.topics, want) {
			w.Errorf("it was told of %q, want %q", mal.topics, want)
		}
	})
}

func TestInventedClientsInOneDatasetCostAnotherNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		bo := w.join(w.start(Config{}, ana.Node))
		private := w.open(ana.Node, vault)
		hub := w.open(bo.Node, vault)
		time.Sleep(time.Second)
		for range 1200 {
			author := newAuthor(bo.room.keys, identity.Guest())
			bo.inject(said(author, 1, "sybil"))
		}
		var want []string
		for i := range 10 { // newcomers that Bo forwards for
			author := newAuthor(hub.room.keys, identity.Guest())
			want = append(want, strconv.Itoa(i))
			hub.inject(said(author, 1, want[i]))
		}
		private.wantHeard(want...)
	})
}

func TestGarbageInOneDatasetLeavesTheLinkInAnother(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		mal := w.join(w.start(Config{}, ana.Node))
		private := w.open(ana.Node, vault)
		w.open(mal.Node, vault)
		time.Sleep(time.Second)
		before := private.currentLinks()
		for i := range 100 {
			mal.inject([]byte("garbage " + strconv.Itoa(i)))
		}
		time.Sleep(10 * time.Second)
		mal.wantState(ephemeral.Alone)
		if after := private.currentLinks(); len(after) != 1 || !slices.Equal(before, after) {
			w.Error("the other dataset's link did not survive")
		}
	})
}

func TestABusyDatasetHoldsUpNoOtherOnTheSameConnection(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		w.downlink = 2 * simlibp2p.OneMbps
		bo := w.join(w.start(Config{}, ana.Node))
		speaker, listener := w.open(ana.Node, vault), w.open(bo.Node, vault)
		time.Sleep(time.Second)
		for range 30 {
			must(ana.channel.Post(w.Context(), ephemeral.Outgoing{Payload: make([]byte, 60_000)}))
		}
		time.Sleep(time.Second)
		w.check(speaker.channel.Publish(w.Context(), []byte("on time")))
		listener.wantHeard("on time")
		if got := len(bo.heard()); got != 30 {
			w.Errorf("the busy dataset's only listener got %d of 30", got)
		}
	})
}

func TestOneRoomsFailureAtARelayKeepsTheConnection(t *testing.T) {
	inWorld(t, func(w *world) {
		relay := w.relay()
		relay.SetStreamHandler("/presence-node/meet/1", func(raw network.Stream) {
			s := wire.Framed(raw)
			defer s.Close()
			var request wirepb.Meet
			answer := &wirepb.Peers{}
			if s.Receive(&request, 1<<20) == nil && request.GetToken() == envelope.DeriveKeys(lobby).Token {
				answer.Peers = []*wirepb.Peer{{Id: make([]byte, 1<<20)}}
			}
			_ = s.Send(answer)
		})
		var connections atomic.Int64
		relay.Network().Notify(&network.NotifyBundle{ConnectedF: func(network.Network, network.Conn) { connections.Add(1) }})
		node := w.start(Config{Relays: wire.Strings(addrsOf(relay))})
		failing, other := w.join(node), w.open(node, vault)
		time.Sleep(time.Minute)
		if got := connections.Load(); got != 1 {
			w.Errorf("the node connected %d times, want once", got)
		}
		failing.wantState(ephemeral.Disconnected)
		other.wantState(ephemeral.Alone)
	})
}

func TestSequenceNumbersShowNothingOfOtherDatasetsAndStillRise(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		bo := w.join(w.start(Config{}, ana.Node))
		elsewhere := w.open(ana.Node, vault)
		// numbers returns the seq of a broadcast and of a direct message.
		numbers := func() (broadcast, direct uint64) {
			ana.say("all")
			must(ana.channel.Send(w.Context(), ephemeral.Recipient{Client: bo.Self().Client}, nil))
			return must(bo.sub.Next(w.Context())).Seq, must(bo.sub.Next(w.Context())).Seq
		}
		// Numbers are taken faster than the clock runs, here and more so elsewhere.
		const here, there = 1500, 3000
		_, first := numbers()
		for i := range there {
			if elsewhere.room.Sign(nil, false); i < here {
				ana.room.Sign(nil, false)
			}
		}
		broadcast, direct := numbers()
		if direct != first+1 {
			w.Errorf("direct messages are numbered %d and %d", first, direct)
		}

		w.check(ana.scope.Close())
		ana = w.join(ana.Node)
		if b, d := numbers(); b <= broadcast || d <= direct || max(b, d) >= there {
			w.Errorf("after reopening, %d and %d are followed by %d and %d", broadcast, direct, b, d)
		}
	})
}
