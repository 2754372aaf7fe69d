package p2p

import (
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/gossip"
)

func TestTheNodesOwnHostClosesConnectionsThatNoDatasetUses(t *testing.T) {
	for ownsHost, want := range map[bool]network.Connectedness{true: network.NotConnected, false: network.Connected} {
		inWorld(t, func(w *world) {
			id := identity.Guest()
			node := must(newNode(w.Context(), Config{Identity: id, Host: w.host(id)}, ownsHost))
			defer node.Close()
			ana, bo := w.join(node), w.join(w.start(Config{}, node))
			idler, talker := w.host(identity.Guest()), w.host(identity.Guest())
			w.check(idler.Connect(w.Context(), ana.reach.Self()))
			w.check(w.stream(talker, ana, gossip.Protocol).Send(subscription("anything", true)))
			time.Sleep(time.Second)
			before := ana.currentLinks()[0]
			time.Sleep(time.Minute)
			for _, stranger := range []host.Host{idler, talker} {
				if got := stranger.Network().Connectedness(node.host.ID()); got != want {
					w.Errorf("a stranger is %v, want %v", got, want)
				}
			}
			if bo.wantState(ephemeral.Connected); ana.currentLinks()[0] != before {
				w.Error("a member's link was closed too")
			}
		})
	}
}
