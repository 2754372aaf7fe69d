package p2p

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

func TestARoomOutlivesItsInviterWithAHandfulOfLinksEach(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(24)
		for i, m := range room {
			if n := m.scope.Status().Neighbors; n < links.MinLinks || n > 12 {
				w.Errorf("member %d has %d neighbors", i, n)
			}
		}
		w.check(room[0].Close())
		room[1].say("still together")
		for _, m := range room[2:] {
			m.wantHeard("still together")
		}
	})
}

func TestATicketCarriesTheSecretAndTheWayIn(t *testing.T) {
	inWorld(t, func(w *world) {
		inviter, guest := w.start(Config{}), w.start(Config{})
		a := w.member(inviter, must(inviter.Open(w.Context(), ephemeral.Dataset{URI: lobby.URI, Secret: NewSecret()})))
		ticket := must(ParseTicket(must(inviter.Ticket(lobby.URI)).String()))
		b := w.member(guest, must(guest.OpenTicket(w.Context(), ticket)))
		b.wantState(ephemeral.Connecting)
		b.say("thanks")
		a.wantHeard("thanks")

		neighbors := guest.Neighbors(lobby.URI)
		if len(neighbors) != 1 || neighbors[0].Client != inviter.Self().Client || neighbors[0].Relayed ||
			neighbors[0].RTT.Round(10*time.Millisecond) != 40*time.Millisecond {
			w.Errorf("neighbors are %+v, want the inviter, direct, at 40ms", neighbors)
		}
	})
}

func TestAnUnreachablePeerIsNamedAndRedialled(t *testing.T) {
	inWorld(t, func(w *world) {
		late := identity.Guest()
		a := w.join(w.start(Config{Peers: []string{"/ip4/10.0.0.2/udp/4001/quic-v1/p2p/" + string(late.Client())}}))
		time.Sleep(time.Minute)
		if status := a.scope.Status(); status.State != ephemeral.Disconnected || !strings.Contains(status.Reason, string(late.Client())) {
			w.Errorf("status is %+v, want disconnected from %s", status, late.Client())
		}
		w.join(w.start(Config{Identity: late}))
		time.Sleep(2 * links.RedialEvery)
		a.wantState(ephemeral.Connected)
	})
}

func TestConnectJoinsOpenRoomsOrSaysWhyNot(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.join(w.start(Config{})), w.join(w.start(Config{}))
		for addr, want := range map[string]error{
			"10.0.0.2:4001": ephemeral.ErrInvalid,
			a.Addrs()[0]:    ephemeral.ErrInvalid,
			"/ip4/10.0.0.99/udp/4001/quic-v1/p2p/" + string(identity.Guest().Client()): ephemeral.ErrUnreachable,
		} {
			if err := a.Connect(w.Context(), addr); !errors.Is(err, want) {
				w.Errorf("%s: got %v, want %v", addr, err, want)
			}
		}
		w.check(a.Connect(w.Context(), b.Addrs()[0]))
		a.say("hello")
		b.wantHeard("hello")
	})
}

func TestUnicastReachesAMemberThatIsNotConnectedAndNoThirdNodeCarriesIt(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(24)
		a := room[1]
		var b *member
		for _, m := range room[2:] {
			if a.conns.Best(m.host.ID()) == nil {
				b = m
			}
		}
		if b == nil {
			w.Fatal("everyone is connected already")
		}
		carried := func() (bytes uint64) {
			for _, m := range room {
				if m != a && m != b {
					bytes = max(bytes, m.Stats().BytesIn)
				}
			}
			return bytes
		}
		before := carried()
		var want []string
		for i := range 200 {
			want = append(want, fmt.Sprintf("%01000d", i))
			must(a.channel.Send(w.Context(), ephemeral.Recipient{Agent: b.Self().Agent}, []byte(want[i])))
		}
		b.wantHeard(want...)
		// The others hear only the questions of where the agent's clients are.
		if grown := carried() - before; grown > 20_000 {
			w.Errorf("a third node received %d bytes during 200,000 bytes of unicast", grown)
		}
	})
}

func TestOpeningManyDatasetsInTurnLeavesNothingBehind(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start(Config{})
		b := w.start(Config{}, a)
		cycle := func(from, to int) (goroutines int, heap uint64) {
			for i := from; i < to; i++ {
				d := ephemeral.Dataset{URI: "test://" + strconv.Itoa(i)}
				here, there := w.member(a, must(a.Open(w.Context(), d))), w.member(b, must(b.Open(w.Context(), d)))
				must(there.channel.Send(w.Context(), ephemeral.Recipient{Client: a.Self().Client}, nil))
				here.say("bye")
				w.check(errors.Join(here.scope.Close(), there.scope.Close()))
			}
			time.Sleep(5 * time.Minute)
			synctest.Wait()
			runtime.GC()
			runtime.GC()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return runtime.NumGoroutine(), stats.HeapAlloc
		}
		goroutines, heap := cycle(0, 50)
		goroutinesAfter, heapAfter := cycle(50, 1050)
		if goroutinesAfter > goroutines || heapAfter > heap+256<<10 {
			w.Errorf("goroutines went from %d to %d, and the heap from %d to %d", goroutines, goroutinesAfter, heap, heapAfter)
		}
	})
}

func TestABorrowedHostKeepsItsOwnGossipsubAndStaysOpen(t *testing.T) {
	inWorld(t, func(w *world) {
		agent := identity.Guest()
		h := w.host(identity.Guest())
		ctx, cancel := context.WithCancel(w.Context())
		defer cancel()
		must(pubsub.NewGossipSub(ctx, h))
		node := must(New(ctx, Config{Host: h, Identity: agent}))
		if want := (ephemeral.Sender{Agent: agent.Agent(), Client: identity.ClientID(h.ID().String())}); node.Self() != want {
			w.Errorf("the node is %v, want %v", node.Self(), want)
		}
		a, b := w.join(node), w.join(w.start(Config{}, node))
		b.say("hello")
		a.wantHeard("hello")

		w.check(node.Close())
		w.check(node.Close())
		w.check(w.start(Config{}).Connect(ctx, node.Addrs()[0]))
	})
}

func TestANewAddressNeedNotWaitForADialToADeadOne(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.join(w.start(Config{}))
		a := w.join(w.start(Config{Peers: []string{"/ip4/10.0.0.99/udp/4001/quic-v1/p2p/" + string(b.Self().Client)}}))
		time.Sleep(time.Second)
		a.room.Learn(links.Discovered, b.reach.Self())
		time.Sleep(time.Second)
		a.wantState(ephemeral.Connected)
	})
}

// A roster is a presence listener that counts links.
type roster struct{ links atomic.Int64 }

func (r *roster) Linked(identity.ClientID)              { r.links.Add(1) }
func (*roster) LeafLinked(identity.ClientID)            {}
func (*roster) Unlinked(identity.ClientID)              {}
func (*roster) Shed(identity.ClientID)                  {}
func (*roster) SeatsEnded()                             {}
func (*roster) Heard(overlay.Record, identity.ClientID) {}
func (*roster) Told(identity.ClientID, []byte)          {}

func TestAnInviterWithLinksEnoughIsRedialledOnlyOnceItIsMissed(t *testing.T) {
	inWorld(t, func(w *world) {
		room, all := w.room(14), &roster{}
		for _, m := range room {
			must(m.room.Listen(all))
			m.room.Show(room[0].Self().Client, true)
		}
		time.Sleep(5 * time.Minute)
		all.links.Store(0)
		time.Sleep(2 * links.PinnedRest)
		if made := all.links.Load(); made != 0 {
			w.Errorf("a settled room made %d links", made/2)
		}
		for _, m := range room {
			m.room.Show(room[0].Self().Client, false)
		}
		time.Sleep(2 * links.SurplusRest)
		if all.links.Load() == 0 {
			w.Error("nobody dialled the inviter")
		}
	})
}

func TestNothingIsLostWhileALinkIsBeingReplaced(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{}))
		bo := w.handmade(ana)
		w.check(bo.link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Goodbye{Goodbye: &wirepb.Goodbye{Reason: wirepb.Goodbye_REPLACED}}}))
		time.Sleep(100 * time.Millisecond)
		w.check(ana.room.Broadcast(w.Context(), chat("meanwhile")))
		bo.greet()
		time.Sleep(2 * time.Second)
		bo.mu.Lock()
		defer bo.mu.Unlock()
		if ana.wantState(ephemeral.Connected); bo.broadcasts != 1 {
			w.Errorf("%d broadcasts arrived", bo.broadcasts)
		}
	})
}

func TestFeaturesAreAnnouncedAndNoneAreNeeded(t *testing.T) {
	const unknown = 1 << 40
	// With none the field is not written, as by the first release.
	for _, theirs := range []links.Features{0, links.Bundles | unknown, links.AllFeatures} {
		inWorld(t, func(w *world) {
			ana := w.join(w.start(Config{}))
			bo := w.handmadeWith(ana, theirs)
			ana.wantState(ephemeral.Connected)
			w.check(bo.gossip.Send(publication(ana.room.keys.Topic, said(newAuthor(ana.room.keys, identity.Guest()), 1, "hello"))))
			ana.wantHeard("hello")
			w.check(ana.channel.Publish(w.Context(), nil))
			time.Sleep(time.Second)
			bo.mu.Lock()
			defer bo.mu.Unlock()
			if bo.broadcasts != 1 {
				w.Errorf("a neighbor that has %b got %d broadcasts, want 1", theirs, bo.broadcasts)
			}
			if bo.told != links.AllFeatures {
				w.Errorf("the node announced %b, want %b", bo.told, links.AllFeatures)
			}
			ana.room.lock()
			defer ana.room.unlock()
			for _, feature := range []links.Features{links.Stamps, links.Bundles, unknown} {
				want := feature != unknown && theirs&feature != 0
				if got := ana.room.links.Supports(wire.ClientOf(bo.host.ID()), feature); got != want {
					w.Errorf("with a neighbor that has %b, feature %b is shared: %t", theirs, feature, got)
				}
			}
		})
	}
}

func TestBothEndsOfALinkLearnTheOthersFeatures(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, m := range w.room(2) {
			if l := m.currentLinks()[0]; l.Hello.Features != links.AllFeatures {
				w.Errorf("the end that dialled (%t) was told %b, want %b", l.Dialled, l.Hello.Features, links.AllFeatures)
			}
		}
	})
}

func TestFeaturesHaveTheirDocumentedBits(t *testing.T) {
	if links.Stamps != 1 || links.Bundles != 2 {
		t.Errorf("stamps is %d and bundles %d", links.Stamps, links.Bundles)
	}
	if links.Leaf != 8 || links.Leaves != 16 || links.Carries != 32 {
		t.Errorf("leaf is %d, leaves %d and carries %d", links.Leaf, links.Leaves, links.Carries)
	}
}
