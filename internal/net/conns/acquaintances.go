package conns

import (
	"context"
	"slices"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// Acquaintances returns the connected peers that may well be in a dataset that is
// being opened. Nodes are known by speaking the protocol nodesSpeak.
func (t *Table) Acquaintances(topic string, nodesSpeak protocol.ID) []peer.AddrInfo {
	var peers []peer.AddrInfo
	for _, raw := range t.Host.Network().Conns() {
		if t.Track(raw).worthAsking(topic, nodesSpeak) {
			peers = append(peers, peer.AddrInfo{ID: raw.RemotePeer()})
		}
	}
	return peers
}

// worthAsking reports whether to offer the peer of c a link in a dataset. It is
// so for a fellow member of any other, and for a node that an application's host
// is connected to. One that we dialled for a dataset that has closed is nobody.
func (c *Conn) worthAsking(topic string, nodesSpeak protocol.ID) bool {
	c.table.mu.Lock()
	ours, inUse, proved := c.ours, c.users > 0, c.proved
	c.table.mu.Unlock()
	switch {
	case ours:
		return proved == topic || proved != "" && inUse
	case proved != "":
		return true
	case c.table.OwnsHost:
		return false
	}
	spoken, _ := c.table.Host.Peerstore().SupportsProtocols(c.RemotePeer(), nodesSpeak)
	return len(spoken) > 0
}

// FollowHost reports the nodes that an application's host dials, and those that start
// on a host that it has dialled, until the table is closed.
func (t *Table) FollowHost(nodesSpeak protocol.ID, found func(peer.ID)) error {
	identified, err := t.Host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return err
	}
	t.tasks.Go(func(ctx context.Context) {
		defer identified.Close()
		for {
			select {
			case next := <-identified.Out():
				e := next.(event.EvtPeerIdentificationCompleted)
				if e.Conn.Stat().Direction == network.DirOutbound && slices.Contains(e.Protocols, nodesSpeak) && !t.dialledByUs(e.Conn) {
					found(e.Peer)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	return nil
}
