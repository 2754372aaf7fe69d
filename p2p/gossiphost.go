package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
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

	"github.com/presencenode/presence-node/internal/wire"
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
	ctx  context.Context // ends when gossipsub stops
}

func (h *gossipHost) EventBus() event.Bus              { return h.bus }
func (h *gossipHost) ConnManager() connmgr.ConnManager { return connmgr.NullConnMgr{} }
func (h *gossipHost) Network() network.Network         { return aliasNetwork{h.Host.Network(), h.node.conns} }
func (h *gossipHost) Peerstore() peerstore.Peerstore   { return aliasPeerstore{h.Host.Peerstore()} }

func (h *gossipHost) Connect(context.Context, peer.AddrInfo) error {
	return errors.New("rooms do their own dialling")
}

func (h *gossipHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) { handle(h.wrap(s, h.node.conns.track(s.Conn()))) })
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
	return h.wrap(s, c), nil
}

func (h *gossipHost) wrap(s network.Stream, c *conn) network.Stream {
	return &gossipStream{Stream: s, host: h, conn: c, stop: context.AfterFunc(h.ctx, func() { _ = s.Reset() })}
}

type aliasNetwork struct {
	network.Network
	conns *connTable
}

// Peers is read once, when gossipsub has begun to listen for announcements. It
// does that on a goroutine of its own, which a first link can outrun.
func (n aliasNetwork) Peers() (started []peer.ID) {
	n.conns.mu.Lock()
	conns := maps.Clone(n.conns.byAlias)
	n.conns.mu.Unlock()
	for alias, c := range conns {
		c.gossip.mu.Lock()
		if c.gossip.started {
			started = append(started, alias)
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
	host *gossipHost
	conn *conn
	stop func() bool
}

func (s *gossipStream) Conn() network.Conn { return aliasConn{s.conn} }

// Read takes the connection down with the stream, because gossipsub would carry
// on in one direction only. The links on it are then redialled.
func (s *gossipStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if err != nil {
		s.stop()
		s.conn.abort()
	}
	return n, err
}

// Write, which gossipsub calls once per RPC, skips messages of datasets in which
// this connection has no link. Explicit peers get every topic that they
// subscribe to, but being a neighbor in one dataset proves nothing in another.
func (s *gossipStream) Write(p []byte) (int, error) {
	var rpc pubsubpb.RPC
	_, start := binary.Uvarint(p)
	if err := proto.Unmarshal(p[start:], &rpc); err != nil {
		return 0, err
	}
	for _, m := range rpc.GetPublish() {
		if !s.conn.gossip.carries(m.GetTopic()) {
			return len(p), nil
		}
		s.host.node.counters.out.count(len(m.GetData()))
	}
	return s.Stream.Write(p)
}
