package conns

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/presencenode/presence-node/internal/net/bundle"
	"github.com/presencenode/presence-node/internal/net/wire"
)

// HandshakeTimeout bounds the first exchange on a stream.
const HandshakeTimeout = 5 * time.Second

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

// Open starts a stream on c, for a protocol that the peer takes with [Table.Handle].
func (c *Conn) Open(ctx context.Context, id protocol.ID) (*wire.Stream, error) {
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
func (c *Conn) carrier(ctx context.Context) (network.Conn, error) {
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
		opened, err := bundle.Open(ctx, c.Conn, c.table.Host.Network().ResourceManager())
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

// A Handler takes a stream that a peer has opened. If the node stops using the
// connection before it returns, its context ends and the stream is reset.
type Handler func(ctx context.Context, c *Conn, s network.Stream)

// Handle takes the streams of a protocol, in bundles and outside them.
func (t *Table) Handle(id protocol.ID, handle Handler) {
	t.mu.Lock()
	t.handlers[id] = handle
	t.mu.Unlock()
	t.Host.SetStreamHandler(id, func(s network.Stream) { t.serve(s, handle) })
}

func (t *Table) currentHandlers() map[protocol.ID]Handler {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.handlers)
}

// serve runs handle in a goroutine that Close waits for.
func (t *Table) serve(s network.Stream, handle Handler) {
	c := t.Track(s.Conn())
	c.Arrived()
	if !t.tasks.Go(func(context.Context) {
		defer context.AfterFunc(c.life, func() { _ = s.Reset() })()
		if c.AwaitQuiet() {
			c.ChargeNoise(1, 0)
			handle(c.life, c, s)
		}
	}) {
		_ = s.Reset()
	}
}

// acceptBundle serves the streams of a bundle, which replaces any earlier one.
func (t *Table) acceptBundle(_ context.Context, c *Conn, carrier network.Stream) {
	// For each dataset a link and a direct stream, and one of each that is ending.
	b, err := bundle.Accept(carrier, t.Host.Network().ResourceManager(), 4*t.Datasets)
	if err != nil {
		return
	}
	defer b.Close()
	if earlier := c.bundles.accepted.Swap(b); earlier != nil {
		_ = earlier.Close()
	}
	protocols := multistream.NewMultistreamMuxer[protocol.ID]()
	handlers := t.currentHandlers()
	for id := range handlers {
		protocols.AddHandler(id, nil)
	}
	for s, err := b.AcceptStream(); err == nil; s, err = b.AcceptStream() {
		t.serve(s, func(ctx context.Context, c *Conn, s network.Stream) {
			_ = s.SetDeadline(time.Now().Add(HandshakeTimeout))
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
