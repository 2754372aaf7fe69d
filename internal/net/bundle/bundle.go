// Package bundle carries any number of streams inside one libp2p stream, by yamux.
//
// Two nodes need a stream or two for each dataset that they share. QUIC allows 256
// on a connection, a host with libp2p's default limits as few as 64 of one protocol,
// and neither is ours to raise on a peer's host.
package bundle

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	p2pyamux "github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-yamux/v5"
	"github.com/multiformats/go-multistream"

	"github.com/presencenode/presence-node/internal/net/hostopts"
)

// Protocol is that of the stream that carries a bundle.
const Protocol protocol.ID = "/presence-node/bundle/1"

// A Bundle is one end of such a stream. The end that opened it opens the streams
// inside, and the other accepts them.
type Bundle struct {
	network.Conn
	carrier network.Stream
	session network.MuxedConn
}

// Open starts a bundle on conn. Its error wraps [multistream.ErrNotSupported] if
// the peer does not take one. The memory of its streams is charged to resources.
func Open(ctx context.Context, conn network.Conn, resources network.ResourceManager) (*Bundle, error) {
	s, err := conn.NewStream(network.WithAllowLimitedConn(ctx, string(Protocol)))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = s.Reset() })
	if err = s.SetProtocol(Protocol); err == nil {
		err = multistream.SelectProtoOrFail(Protocol, s)
	}
	if stop(); err != nil {
		_ = s.Reset()
		return nil, err
	}
	return start(s, yamux.Client, resources, 0)
}

// Accept takes a stream of [Protocol], in which the peer may have that many open.
func Accept(s network.Stream, resources network.ResourceManager, streams int) (*Bundle, error) {
	return start(s, yamux.Server, resources, streams)
}

type role func(net.Conn, *yamux.Config, func() (yamux.MemoryManager, error)) (*yamux.Session, error)

func start(s network.Stream, as role, resources network.ResourceManager, incoming int) (*Bundle, error) {
	config := yamux.DefaultConfig()
	config.LogOutput, config.MaxIncomingStreams = io.Discard, uint32(incoming)
	// The connection has keep-alives of its own, and an idle bundle should be silent.
	config.EnableKeepAlive, config.MeasureRTTInterval = false, 24*time.Hour
	if hostopts.IsRelayed(s.Conn().RemoteMultiaddr()) { // the relay may be what is slow
		config.ConnectionWriteTimeout = 24 * time.Hour
	}
	session, err := as(carrier{s}, config, func() (span yamux.MemoryManager, err error) {
		err = resources.ViewPeer(s.Conn().RemotePeer(), func(scope network.PeerScope) (err error) {
			span, err = scope.BeginSpan()
			return err
		})
		return span, err
	})
	if err != nil {
		_ = s.Reset()
		return nil, err
	}
	return &Bundle{Conn: s.Conn(), carrier: s, session: p2pyamux.NewMuxedConn(session)}, nil
}

// NewStream opens a stream inside the bundle, whose protocol is then negotiated
// as on any connection.
func (b *Bundle) NewStream(ctx context.Context) (network.Stream, error) {
	s, err := b.session.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	return &stream{MuxedStream: s, carrier: b.carrier}, nil
}

// AcceptStream waits for the peer to open a stream, and fails once the bundle has ended.
func (b *Bundle) AcceptStream() (network.Stream, error) {
	s, err := b.session.AcceptStream()
	if err != nil {
		return nil, err
	}
	return &stream{MuxedStream: s, carrier: b.carrier}, nil
}

// IsClosed reports whether the bundle has ended.
func (b *Bundle) IsClosed() bool { return b.session.IsClosed() }

// Close ends the bundle and its streams, and leaves the connection open.
func (b *Bundle) Close() error {
	_ = b.carrier.Reset() // first, so that nothing waits to be written
	return b.session.Close()
}

// carrier is a stream as yamux wants it.
type carrier struct{ network.Stream }

func (c carrier) Close() error       { return c.Reset() }
func (carrier) LocalAddr() net.Addr  { return nil }
func (carrier) RemoteAddr() net.Addr { return nil }

// stream is one inside a bundle.
type stream struct {
	network.MuxedStream
	carrier  network.Stream
	protocol atomic.Value
}

func (s *stream) ID() string                 { return s.carrier.ID() }
func (s *stream) Stat() network.Stats        { return s.carrier.Stat() }
func (s *stream) Conn() network.Conn         { return s.carrier.Conn() }
func (s *stream) Scope() network.StreamScope { return s.carrier.Scope() }

func (s *stream) Protocol() protocol.ID {
	id, _ := s.protocol.Load().(protocol.ID)
	return id
}

func (s *stream) SetProtocol(id protocol.ID) error {
	s.protocol.Store(id)
	return nil
}
