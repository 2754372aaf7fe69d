package p2p

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/presencenode/presence-node/internal/net/bundle"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// looseStreams is how many streams a connection has before further ones are
// bundled. It is half of what a host with libp2p's default limits accepts.
const looseStreams = 32

// bundles is the bundle in each direction of one connection.
type bundles struct {
	turn    chan struct{} // guards opened and refused, across a round trip
	opened  *bundle.Bundle
	refused bool

	accepted *atomic.Pointer[bundle.Bundle]
}

func newBundles() bundles {
	return bundles{turn: make(chan struct{}, 1), accepted: &atomic.Pointer[bundle.Bundle]{}}
}

// open starts a link or direct stream on c.
func (c *conn) open(ctx context.Context, id protocol.ID) (*wire.Stream, error) {
	carrier, err := c.carrier(ctx)
	if err != nil {
		return nil, err
	}
	s, err := wire.Open(ctx, carrier, id)
	if err != nil {
		return nil, err
	}
	return wire.Framed(s), nil
}

// carrier returns c's connection, or its bundle once that has streams enough.
func (c *conn) carrier(ctx context.Context) (network.Conn, error) {
	if len(c.GetStreams()) < looseStreams {
		return c.Conn, nil
	}
	b := &c.bundles
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !b.refused && (b.opened == nil || b.opened.IsClosed()) {
		opened, err := bundle.Open(ctx, c.Conn, c.table.node.host.Network().ResourceManager())
		switch {
		case errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}):
			b.refused = true
		case err != nil:
			return nil, err
		default:
			b.opened = opened
			context.AfterFunc(c.life, func() { _ = opened.Close() })
		}
	}
	if b.refused {
		return c.Conn, nil
	}
	return b.opened, nil
}

// A handler takes a stream that a peer has opened. Its context ends, and the
// stream is reset, when the node stops using the connection.
type handler func(ctx context.Context, c *conn, s network.Stream)

func (n *Node) handlers() map[protocol.ID]handler {
	return map[protocol.ID]handler{linkProtocol: n.acceptLink, directProtocol: n.acceptDirect, bundle.Protocol: n.acceptBundle}
}

// serve runs handle in a goroutine that the node's Close waits for.
func (n *Node) serve(s network.Stream, handle handler) {
	c := n.conns.track(s.Conn())
	c.arrivals.Add(1)
	if !n.tasks.Go(func(context.Context) {
		defer context.AfterFunc(c.life, func() { _ = s.Reset() })()
		if c.noise.await(c.life) {
			c.noise.charge(1, 0)
			handle(c.life, c, s)
		}
	}) {
		_ = s.Reset()
	}
}

// acceptBundle serves the streams of a bundle, which replaces any earlier one.
func (n *Node) acceptBundle(_ context.Context, c *conn, carrier network.Stream) {
	// For each dataset a link and a direct stream, and one of each that is ending.
	b, err := bundle.Accept(carrier, n.host.Network().ResourceManager(), 4*n.limits.Datasets)
	if err != nil {
		return
	}
	defer b.Close()
	if earlier := c.bundles.accepted.Swap(b); earlier != nil {
		_ = earlier.Close()
	}
	protocols := multistream.NewMultistreamMuxer[protocol.ID]()
	protocols.AddHandler(linkProtocol, nil)
	protocols.AddHandler(directProtocol, nil)
	handlers := n.handlers()
	for s, err := b.AcceptStream(); err == nil; s, err = b.AcceptStream() {
		n.serve(s, func(ctx context.Context, c *conn, s network.Stream) {
			_ = s.SetDeadline(time.Now().Add(handshakeTimeout))
			id, _, err := protocols.Negotiate(s)
			if err != nil {
				_ = s.Reset()
				return
			}
			_ = s.SetDeadline(time.Time{})
			handlers[id](ctx, c, s)
		})
	}
}
