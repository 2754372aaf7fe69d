package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/net/wire"
)

// gossipHost is the host as gossipsub sees it: each connection is a peer of its
// own, named by an alias, which appears only once a link on it has been proved.
//
// Gossipsub keeps its state per peer, so when an old connection dies after a new
// one was made (a restart, a healed partition, a punched hole) it forgets the
// peer's subscriptions and goes deaf. With a peer per connection that cannot
// happen, relayed connections work, and strangers learn no topic names.
type gossipHost struct {
	host.Host
	node *Node
	bus  event.Bus
}

func (h *gossipHost) EventBus() event.Bus              { return h.bus }
func (h *gossipHost) ConnManager() connmgr.ConnManager { return connmgr.NullConnMgr{} }
func (h *gossipHost) Network() network.Network         { return aliasNetwork{h.Host.Network(), h.node.conns} }
func (h *gossipHost) Peerstore() peerstore.Peerstore   { return aliasPeerstore{h.Host.Peerstore()} }

func (h *gossipHost) Connect(context.Context, peer.AddrInfo) error {
	return errors.New("rooms do their own dialling")
}

func (h *gossipHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) { handle(newGossipStream(s, h.node.conns.track(s.Conn()))) })
}

func (h *gossipHost) NewStream(ctx context.Context, alias peer.ID, _ ...protocol.ID) (network.Stream, error) {
	c := h.node.conns.get(alias)
	if c == nil {
		return nil, network.ErrNoConn
	}
	s, err := wire.Open(ctx, c.Conn, gossipProtocol)
	if err != nil {
		c.abort()
		return nil, err
	}
	c.gossip.update(func() { c.gossip.writing = true })
	h.node.tasks.Go(func(context.Context) { c.writeGossip(wire.Framed(s)) })
	return newGossipStream(s, c), nil
}

type aliasNetwork struct {
	network.Network
	conns *connTable
}

// Peers is read once, when gossipsub has begun to listen for announcements. It
// does that on a goroutine of its own, which a first link can outrun.
func (n aliasNetwork) Peers() (started []peer.ID) {
	for _, c := range n.conns.all() {
		c.gossip.mu.Lock()
		if c.gossip.started {
			started = append(started, c.alias)
		}
		c.gossip.mu.Unlock()
	}
	return started
}

func (aliasNetwork) ConnsToPeer(peer.ID) []network.Conn { return nil }

func (n aliasNetwork) Connectedness(alias peer.ID) network.Connectedness {
	if c := n.conns.get(alias); c != nil && !c.IsClosed() {
		return network.Connected
	}
	return network.NotConnected
}

// aliasPeerstore keeps aliases out of the real peerstore.
type aliasPeerstore struct{ peerstore.Peerstore }

func (aliasPeerstore) AddAddrs(peer.ID, []ma.Multiaddr, time.Duration) {}

type aliasConn struct{ *conn }

func (c aliasConn) RemotePeer() peer.ID { return c.alias }

// gossipStream is either direction of gossipsub on one connection.
type gossipStream struct {
	network.Stream
	conn *conn
}

func newGossipStream(s network.Stream, c *conn) *gossipStream {
	context.AfterFunc(c.life, func() { _ = s.Reset() })
	return &gossipStream{s, c}
}

func (s *gossipStream) Conn() network.Conn { return aliasConn{s.conn} }

// Read keeps a noisy peer out of the loop that all datasets share. When the stream
// ends so does our use of the connection, because gossipsub would carry on in one
// direction only. The links on it are then made anew.
func (s *gossipStream) Read(p []byte) (int, error) {
	c := s.conn
	c.noise.await(c.life) // after that the stream is reset
	n, err := s.Stream.Read(p)
	if err != nil {
		c.abort()
		return n, err
	}
	c.arrivals.Add(1)
	if !c.gossip.carriesAny() {
		c.noise.charge(1, n)
	}
	return n, nil
}

// Write, which gossipsub calls once per RPC, queues its messages and never waits.
// Its subscriptions, which would name every topic to every peer, are left out.
func (s *gossipStream) Write(p []byte) (int, error) {
	var rpc pubsubpb.RPC
	_, start := binary.Uvarint(p)
	if err := proto.Unmarshal(p[start:], &rpc); err != nil {
		return 0, err
	}
	for _, m := range rpc.GetPublish() {
		s.conn.gossip.queue(m)
	}
	return len(p), nil
}

// SetWriteDeadline leaves that to writeGossip.
func (*gossipStream) SetWriteDeadline(time.Time) error { return nil }

// Close may not wait for a write that is under way.
func (s *gossipStream) Close() error { return s.Reset() }
