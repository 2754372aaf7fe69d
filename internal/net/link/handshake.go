// Package link is the stream between two neighbors in one dataset: the hellos in
// which each proves the dataset's key, and then the frames of the link machine. It
// carries them and decides nothing, which is the business of internal/proto/links.
package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// Protocol is that of a link's stream. Every node speaks it.
const Protocol protocol.ID = "/presence-node/link/1"

const maxHelloBytes = 512

// Open says hello to the peer of c, and checks its answer. It fails with
// [links.ErrDeclined] if that shows no member.
func Open(ctx context.Context, c *conns.Conn, keys envelope.Keys, hello links.Hello) (*Stream, error) {
	unanswered := c.WatchSilence()
	s, err := greet(ctx, c, keys, hello)
	switch {
	case err == nil:
		return s, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		unanswered()
		return nil, links.ErrNoAnswer
	case errors.Is(err, io.EOF), errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}):
		return nil, links.ErrDeclined
	default:
		return nil, conns.BriefCause(err)
	}
}

func greet(ctx context.Context, c *conns.Conn, keys envelope.Keys, hello links.Hello) (*Stream, error) {
	framed, err := c.Open(ctx, Protocol)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = framed.Reset() })
	started := time.Now()
	var answer *wirepb.Hello
	if err = framed.Send(helloFrame(c, keys, hello)); err == nil {
		answer, err = readHello(framed)
	}
	if err == nil && !proves(c, keys, answer) {
		err = links.ErrDeclined
	}
	if !stop() || err != nil {
		_ = framed.Reset()
		return nil, cmp.Or(err, ctx.Err())
	}
	s := newStream(c, framed, keys, answer)
	s.Handshake.Dialled, s.Handshake.RTT = true, time.Since(started)
	return s, nil
}

// An Offer is a hello that has yet to be accepted or declined.
type Offer struct {
	Conn   *conns.Conn
	framed *wire.Stream
	hello  *wirepb.Hello
}

// Serve reads the hello on each stream that a peer opens, and hands it to take.
func Serve(table *conns.Table, take func(*Offer)) {
	table.Handle(Protocol, func(ctx context.Context, c *conns.Conn, raw network.Stream) {
		o := &Offer{Conn: c, framed: wire.Framed(raw)}
		ctx, cancel := context.WithTimeout(ctx, conns.HandshakeTimeout)
		defer cancel()
		stop := context.AfterFunc(ctx, func() { _ = raw.Reset() })
		var err error
		if o.hello, err = readHello(o.framed); !stop() || err != nil {
			o.Decline()
			return
		}
		take(o)
	})
}

// Topic names the dataset that the peer says it is in.
func (o *Offer) Topic() string { return o.hello.GetTopic() }

// Proves reports whether the peer holds keys.
func (o *Offer) Proves(keys envelope.Keys) bool { return proves(o.Conn, keys, o.hello) }

// Decline closes the stream without a word, so that a peer with no proof does not
// even learn whether the topic is one of ours.
func (o *Offer) Decline() { _ = o.framed.Close() }

// Reset fails the stream, which tells a member to try again.
func (o *Offer) Reset() { _ = o.framed.Reset() }

// Accept answers a peer that has proved keys.
func (o *Offer) Accept(ctx context.Context, keys envelope.Keys, hello links.Hello) (*Stream, error) {
	stop := context.AfterFunc(ctx, o.Reset)
	if err := o.framed.Send(helloFrame(o.Conn, keys, hello)); !stop() || err != nil {
		o.Reset()
		return nil, cmp.Or(err, ctx.Err())
	}
	return newStream(o.Conn, o.framed, keys, o.hello), nil
}

func helloFrame(c *conns.Conn, keys envelope.Keys, hello links.Hello) *wirepb.LinkFrame {
	return &wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{
		Topic: keys.Topic, Proof: keys.Proof(string(c.LocalPeer()), string(c.RemotePeer())),
		Epoch: hello.Epoch, WantPeers: hello.WantPeers, Waits: hello.Waits, Features: uint64(hello.Features),
	}}}
}

func readHello(framed *wire.Stream) (*wirepb.Hello, error) {
	var frame wirepb.LinkFrame
	if err := framed.Receive(&frame, maxHelloBytes); err != nil {
		return nil, err
	}
	return frame.GetHello(), nil
}

func proves(c *conns.Conn, keys envelope.Keys, hello *wirepb.Hello) bool {
	if _, ok := wire.DeviceOf(c.RemotePeer()); !ok || !keys.Proves(hello.GetProof(), string(c.RemotePeer()), string(c.LocalPeer())) {
		c.Meter().Drop("bad-proof")
		return false
	}
	return true
}

func handshakeOf(c *conns.Conn, hello *wirepb.Hello) links.Handshake {
	return links.Handshake{
		Peer: c.Client, Addr: links.Addr(c.RemoteMultiaddr().Bytes()), Relayed: c.Relayed,
		// Only QUIC connects in one round trip.
		QuickDial: c.ConnState().Transport == "quic-v1",
		Hello: links.Hello{
			Epoch: hello.GetEpoch(), WantPeers: hello.GetWantPeers(), Waits: hello.GetWaits(),
			Features: links.Features(hello.GetFeatures()),
		},
	}
}
