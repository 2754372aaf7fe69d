package gossip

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

// aliasHost is the host as gossipsub sees it: each connection is a peer of its
// own, named by an alias, which appears only once a link on it has been proved.
//
// Gossipsub keeps its state per peer, so when an old connection dies after a new
// one was made (a restart, a healed partition, a punched hole) it forgets the
// peer's subscriptions and goes deaf. With a peer per connection that cannot
// happen, relayed connections work, and strangers learn no topic names.
type aliasHost struct {
	host.Host
	router *Router
	bus    event.Bus
}

func (h *aliasHost) EventBus() event.Bus              { return h.bus }
func (h *aliasHost) ConnManager() connmgr.ConnManager { return connmgr.NullConnMgr{} }
func (h *aliasHost) Network() network.Network         { return aliasNetwork{h.Host.Network(), h.router} }
func (h *aliasHost) Peerstore() peerstore.Peerstore   { return aliasPeerstore{h.Host.Peerstore()} }

func (h *aliasHost) Connect(context.Context, peer.AddrInfo) error {
	return errors.New("rooms do their own dialling")
}

func (h *aliasHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) {
		handle(newStream(s, h.router.remoteOn(h.router.conns.Track(s.Conn()))))
	})
}

func (h *aliasHost) NewStream(ctx context.Context, alias peer.ID, _ ...protocol.ID) (network.Stream, error) {
	p := h.router.remoteNamed(alias)
	if p == nil {
		return nil, network.ErrNoConn
	}
	s, err := wire.Open(ctx, p.conn.Conn, Protocol)
	if err != nil {
		p.conn.Abort()
		return nil, err
	}
	p.update(func() { p.writing = true })
	h.router.conns.Go(func(context.Context) { p.write(wire.Framed(s)) })
	return newStream(s, p), nil
}

type aliasNetwork struct {
	network.Network
	router *Router
}

// Peers is read once, when gossipsub has begun to listen for announcements. It
// does that on a goroutine of its own, which a first link can outrun.
func (n aliasNetwork) Peers() (started []peer.ID) {
	for _, p := range n.router.remotes() {
		if p.started.Load() {
			started = append(started, p.alias)
		}
	}
	return started
}

func (aliasNetwork) ConnsToPeer(peer.ID) []network.Conn { return nil }

func (n aliasNetwork) Connectedness(alias peer.ID) network.Connectedness {
	if p := n.router.remoteNamed(alias); p != nil && !p.conn.IsClosed() {
		return network.Connected
	}
	return network.NotConnected
}

// aliasPeerstore keeps aliases out of the real peerstore.
type aliasPeerstore struct{ peerstore.Peerstore }

func (aliasPeerstore) AddAddrs(peer.ID, []ma.Multiaddr, time.Duration) {}

type aliasConn struct {
	network.Conn
	alias peer.ID
}

func (c aliasConn) RemotePeer() peer.ID { return c.alias }

// stream is either direction of gossipsub on one connection.
type stream struct {
	network.Stream
	remote *remote
}

func newStream(s network.Stream, p *remote) *stream {
	context.AfterFunc(p.conn.Life(), func() { _ = s.Reset() })
	return &stream{s, p}
}

func (s *stream) Conn() network.Conn { return aliasConn{s.remote.conn, s.remote.alias} }

// Read keeps a noisy peer out of the loop that all datasets share. When the stream
// ends so does our use of the connection, because gossipsub would carry on in one
// direction only. The links on it are then made anew.
func (s *stream) Read(p []byte) (int, error) {
	c := s.remote.conn
	c.AwaitQuiet() // after that the stream is reset
	n, err := s.Stream.Read(p)
	if err != nil {
		c.Abort()
		return n, err
	}
	c.Arrived()
	if !s.remote.carriesAny() {
		c.ChargeNoise(1, n)
	}
	return n, nil
}

var errNotOneRPC = errors.New("gossipsub wrote something other than one whole RPC")

// Write, which gossipsub calls once per RPC, queues its messages and never waits.
// Its subscriptions, which would name every topic to every peer, are left out.
func (s *stream) Write(p []byte) (int, error) {
	var rpc pubsubpb.RPC
	size, start := binary.Uvarint(p)
	if start <= 0 || size != uint64(len(p)-start) {
		return 0, errNotOneRPC
	}
	if err := proto.Unmarshal(p[start:], &rpc); err != nil {
		return 0, err
	}
	for _, m := range rpc.GetPublish() {
		s.remote.queue(m)
	}
	return len(p), nil
}

// SetWriteDeadline leaves that to remote.write.
func (*stream) SetWriteDeadline(time.Time) error { return nil }

// Close may not wait for a write that is under way.
func (s *stream) Close() error { return s.Reset() }
