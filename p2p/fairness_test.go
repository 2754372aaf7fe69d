package p2p

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"testing"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/x/simlibp2p"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/gossip"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// numbered returns a payload that starts with its number.
func numbered(i, size int) []byte {
	payload := make([]byte, size)
	binary.BigEndian.PutUint32(payload, uint32(i))
	return payload
}

// wantAccountOf reads until it has the last of total numbered payloads, each the
// next but for those that it was told it missed. It returns how many those were.
func (m *member) wantAccountOf(total int, arrived func(i int)) (missed int) {
	ctx, cancel := context.WithTimeout(m.w.Context(), 2*time.Minute)
	defer cancel()
	for next := 0; next < total; next++ {
		message, err := m.sub.Next(ctx)
		if err != nil {
			m.w.Errorf("waiting for payload %d: %v", next, err)
			break
		}
		next, missed = next+message.Missed, missed+message.Missed
		if got := int(binary.BigEndian.Uint32(message.Payload)); got != next {
			m.w.Errorf("payload %d came in place of %d", got, next)
			break
		}
		arrived(next)
	}
	return missed
}

func TestASlowMemberDelaysNobodyAndIsToldWhatItMissed(t *testing.T) {
	for _, mbps := range []int{1, 5} {
		t.Run(fmt.Sprint(mbps, "Mbps"), func(t *testing.T) {
			inWorld(t, func(w *world) {
				const total, gap = 200, 50 * time.Millisecond
				room := w.room(2)
				w.downlink = mbps * simlibp2p.OneMbps
				ana, bo, cy := room[0], room[1], w.join(w.start(Config{}, room[0].Node))
				time.Sleep(2 * time.Second)

				start := time.Now()
				go func() {
					for i := range total {
						_, _ = ana.channel.Post(w.Context(), ephemeral.Outgoing{Payload: numbered(i, 60_000)})
						time.Sleep(gap)
					}
				}()
				var oldest time.Duration
				missed := bo.wantAccountOf(total, func(i int) { oldest = max(oldest, time.Since(start)-time.Duration(i)*gap) })
				if missed > 0 || oldest > 500*time.Millisecond {
					w.Errorf("the fast member missed %d, and got one %v old", missed, oldest)
				}
				if cy.wantAccountOf(total, func(int) {}) == 0 {
					w.Error("the slow member missed nothing")
				}
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestALoudMemberDoesNotDrownAQuietOne(t *testing.T) {
	inWorld(t, func(w *world) {
		hub := w.join(w.start(Config{}))
		loud := w.handmade(hub)
		w.downlink = 2 * simlibp2p.OneMbps
		leaf := w.join(w.start(Config{}, hub.Node))
		quiet := must(hub.scope.Channel("quiet", ephemeral.ChannelOptions{}))
		heard := must(leaf.scope.Channel("quiet", ephemeral.ChannelOptions{})).Subscribe()
		time.Sleep(time.Second)

		author := newAuthor(hub.room.keys, identity.Guest())
		for i := range 50 {
			w.check(loud.gossip.Send(publication(hub.room.keys.Topic, said(author, uint64(i+1), string(make([]byte, 60_000))))))
		}
		w.check(quiet.Publish(w.Context(), nil))
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		_, err := heard.Next(ctx)
		w.check(err)
	})
}

func TestABurstArrivesInOrderThoughLinksComeUpDuringIt(t *testing.T) {
	inWorld(t, func(w *world) {
		const total = 2000
		w.downlink = 10 * simlibp2p.OneMbps
		first := w.join(w.start(Config{}))
		w.downlink = 0
		room := []*member{first}
		for range 3 {
			room = append(room, w.join(w.start(Config{}, first.Node)))
		}
		time.Sleep(time.Second)

		publisher := w.join(w.start(Config{}, first.Node))
		for i := range total {
			w.check(publisher.channel.Publish(w.Context(), numbered(i, 500)))
		}
		for _, m := range room {
			if missed := m.wantAccountOf(total, func(int) {}); missed > 0 {
				w.Errorf("%d were missed", missed)
			}
		}
	})
}

func TestWhoeverTunesInDuringABurstHearsItAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(2)
		ana, bo := room[0], room[1]
		bo.channel.Close()
		ana.say("before")
		cy := w.join(w.start(Config{}, ana.Node))
		bo = w.member(bo.Node, bo.scope)
		time.Sleep(500 * time.Millisecond)
		ana.say("after")
		for _, m := range []*member{bo, cy} {
			ctx, cancel := context.WithTimeout(w.Context(), 100*time.Millisecond)
			if got, err := m.sub.Next(ctx); err != nil || string(got.Payload) != "after" || got.Missed != 0 {
				w.Errorf("got %+v, %v", got, err)
			}
			cancel()
		}
	})
}

func TestOnlyAChangeOfSubscriptionActsAndAtABoundedRate(t *testing.T) {
	for name, c := range map[string]struct {
		toggle bool
		most   int64
	}{"repeated": {false, 0}, "toggled": {true, 3}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				ana, listener := w.join(w.start(Config{})), &roster{}
				mal := w.handmade(ana)
				must(ana.room.Listen(listener))
				listener.links.Store(0)
				for i := range 2000 {
					w.check(mal.gossip.Send(subscription(ana.room.keys.Topic, !c.toggle || i%2 == 1)))
				}
				time.Sleep(10 * time.Second)
				if got := listener.links.Load(); got > c.most || c.toggle && got == 0 {
					w.Errorf("presence started over %d times, want up to %d", got, c.most)
				}
			})
		})
	}
}

func TestRelinkingIsPaced(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, listener := w.join(w.start(Config{})), &roster{}
		mal := w.handmade(ana)
		must(ana.room.Listen(listener))
		for range 500 { // over five seconds
			s := mal.greet()
			time.AfterFunc(time.Second, func() { _ = s.Reset() })
			time.Sleep(10 * time.Millisecond)
		}
		if got := listener.links.Load(); got > 60 {
			w.Errorf("presence started over %d times", got)
		}
	})
}

func TestTalkOfContactsIsBounded(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		mal := w.handmade(ana)
		before := ana.Stats().BytesOut
		for range 100 {
			var invented []peer.AddrInfo
			for range links.SampleSize {
				id := must(peer.Decode(string(identity.Guest().Client())))
				invented = append(invented, peer.AddrInfo{ID: id, Addrs: []ma.Multiaddr{ma.StringCast("/ip4/10.0.0.99/udp/1/quic-v1")}})
			}
			w.check(mal.link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Peers{Peers: &wirepb.Peers{Peers: wire.EncodePeers(invented)}}}))
			w.check(mal.link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_WantPeers{WantPeers: &wirepb.Empty{}}}))
		}
		time.Sleep(time.Second)
		ana.room.lock()
		contacts := ana.room.links.Contacts()
		ana.room.unlock()
		if sent := ana.Stats().BytesOut - before; contacts > links.MaxContacts/2 || sent > 10_000 {
			w.Errorf("the neighbor put %d contacts in the book, and was sent %d bytes", contacts, sent)
		}
	})
}

func TestLargeFramesOnALinkAreReadSlowly(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{InboundRate: 100}))
		mal := w.handmade(ana)
		_ = mal.link.SetWriteDeadline(time.Now().Add(2 * time.Second))
		for i := 0; i < 50 && mal.link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Tell{Tell: make([]byte, 200_000)}}) == nil; i++ {
			continue
		}
		if read := ana.Stats().BytesIn; read > 2<<20 {
			w.Errorf("%d bytes were read in two seconds", read)
		}
	})
}

// A stranger sees only how fast it is read, and whether it is cut off.
func TestAStrangersGossipIsPacedAlikeOnAnyTopic(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		var read []uint64
		for _, topic := range []string{ana.room.keys.Topic, envelope.DeriveKeys(vault).Topic} {
			stranger, before := w.host(identity.Guest()), ana.Stats().MessagesIn
			s, rpc := w.stream(stranger, ana, gossip.Protocol), &pubsubpb.RPC{}
			for i := range 100 {
				rpc.Publish = append(rpc.Publish, &pubsubpb.Message{Topic: &topic, Data: []byte(strconv.Itoa(i))})
			}
			_ = s.SetWriteDeadline(time.Now().Add(3 * time.Second))
			for i := 0; i < 300 && s.Send(rpc) == nil; i++ {
				continue
			}
			time.Sleep(2 * time.Second)
			if stranger.Network().Connectedness(ana.host.ID()) != network.Connected {
				w.Errorf("garbage on topic %d got the stranger cut off", len(read))
			}
			read = append(read, ana.Stats().MessagesIn-before)
			w.check(stranger.Close())
			time.Sleep(time.Second)
		}
		if least, most := min(read[0], read[1]), max(read[0], read[1]); most > 16_000 || most-least > 2000 {
			w.Errorf("of 30,000 messages, %v were read on an open and a closed topic", read)
		}
	})
}
