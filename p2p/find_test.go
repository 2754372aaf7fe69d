package p2p

import (
	"errors"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// knows reports whether any envelope has told m of another's agent.
func (m *member) knows(other *member) bool {
	author := other.room.author
	body := author.Body(1, chat(""))
	m.room.lock()
	defer m.room.unlock()
	return m.room.gate.KnownAgent(envelope.Letter{Envelope: author.Seal(body, envelope.Everyone), Body: body}) != ""
}

func TestOnlyTheAskerLearnsThatAnUnseenAgentIsThere(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(3)
		ana, bo, cy := room[0], room[1], room[2]
		must(bo.channel.Send(w.Context(), ephemeral.Recipient{Agent: ana.Self().Agent}, []byte("psst")))
		ana.wantHeard("psst")
		if cy.knows(ana) {
			w.Error("a third member was sent the answer")
		}
	})
}

func TestAnAskerThatTakesNoDirectAnswerGetsABroadcast(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(2)
		ana, bo := room[0], room[1]
		bo.host.RemoveStreamHandler(direct.Protocol)
		bo.room.Announce(direct.FindBatch(&wirepb.Find{Id: 1, Agent: string(ana.Self().Agent), Tag: "chat"}, true))
		time.Sleep(time.Second)
		if !bo.knows(ana) {
			w.Error("there was no answer")
		}
	})
}

func TestAnUnseenAgentIsReachedThoughItCannotDialTheAsker(t *testing.T) {
	inWorld(t, func(w *world) {
		hub := w.join(w.start(Config{}))
		// Ana dials nobody but the hub, and takes no other link.
		ana := w.join(w.start(Config{Host: w.hostWith(identity.Guest(), libp2p.ConnectionGater(dialsOnly(hub.host.ID())))}, hub.Node))
		ana.host.RemoveStreamHandler(link.Protocol)
		asker := w.join(w.start(Config{}, hub.Node))
		time.Sleep(time.Minute)
		for _, c := range asker.host.Network().ConnsToPeer(ana.host.ID()) {
			w.check(c.Close())
		}
		time.Sleep(100 * time.Millisecond)
		must(asker.channel.Send(w.Context(), ephemeral.Recipient{Agent: ana.Self().Agent}, []byte("psst")))
		ana.wantHeard("psst")
		if got := ana.host.Network().ConnsToPeer(asker.host.ID())[0].Stat().Direction; got != network.DirInbound {
			w.Errorf("the connection is %v", got)
		}
	})
}

// dialsOnly lets a host dial one peer.
type dialsOnly peer.ID

func (g dialsOnly) InterceptPeerDial(id peer.ID) bool                             { return id == peer.ID(g) }
func (dialsOnly) InterceptAddrDial(peer.ID, ma.Multiaddr) bool                    { return true }
func (dialsOnly) InterceptAccept(network.ConnMultiaddrs) bool                     { return true }
func (dialsOnly) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }
func (dialsOnly) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool {
	return true
}

func TestAHiddenChannelCannotBeUsedToTestForAnInvisibleAgent(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(2)
		ana, bo := room[0], room[1]
		ana.channel.Close()
		must(ana.scope.Channel("chat", ephemeral.ChannelOptions{Hidden: true}))
		ana.scope.Conceal()
		_, there := bo.channel.Send(w.Context(), ephemeral.Recipient{Agent: ana.Self().Agent}, nil)
		_, absent := bo.channel.Send(w.Context(), ephemeral.Recipient{Agent: identity.Guest().Agent()}, nil)
		if !errors.Is(there, direct.ErrNotFound) || !errors.Is(absent, direct.ErrNotFound) || bo.knows(ana) {
			w.Errorf("sending to her gives %v, and to nobody %v", there, absent)
		}
	})
}
