package p2p

import (
	"context"
	"slices"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// acquaintances are nodes that may well be in a dataset that is being opened.
func (n *Node) acquaintances(topic string) []peer.AddrInfo {
	var peers []peer.AddrInfo
	for _, raw := range n.host.Network().Conns() {
		if n.conns.track(raw).worthAsking(topic) {
			peers = append(peers, peer.AddrInfo{ID: raw.RemotePeer()})
		}
	}
	if n.lan != nil {
		peers = append(peers, n.lan.peers()...)
	}
	return peers
}

// worthAsking reports whether to offer the peer of c a link in a dataset. It is
// so for a fellow member of any other, and for a node that an application's host
// is connected to. One that we dialled for a dataset that has closed is nobody.
func (c *conn) worthAsking(topic string) bool {
	n := c.table.node
	c.table.mu.Lock()
	ours, inUse, proved := c.ours, c.users > 0, c.proved
	c.table.mu.Unlock()
	switch {
	case ours:
		return proved == topic || proved != "" && inUse
	case proved != "":
		return true
	case n.ownsHost:
		return false
	}
	spoken, _ := n.host.Peerstore().SupportsProtocols(c.RemotePeer(), linkProtocol)
	return len(spoken) > 0
}

// followHost offers links to the nodes that an application's host dials, and to
// those that start on a host that it has dialled.
func (n *Node) followHost() error {
	identified, err := n.host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return err
	}
	n.tasks.Go(func(ctx context.Context) {
		defer identified.Close()
		for {
			select {
			case e := <-identified.Out():
				n.identified(e.(event.EvtPeerIdentificationCompleted))
			case <-ctx.Done():
				return
			}
		}
	})
	return nil
}

func (n *Node) identified(e event.EvtPeerIdentificationCompleted) {
	if e.Conn.Stat().Direction != network.DirOutbound || !slices.Contains(e.Protocols, linkProtocol) || n.conns.dialledByUs(e.Conn) {
		return
	}
	for _, r := range n.openRooms() {
		r.learn(discovered, peer.AddrInfo{ID: e.Peer})
	}
}
