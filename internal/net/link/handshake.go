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
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// Protocol is that of a link's stream. Every node speaks it.
const Protocol protocol.ID = "/presence-node/link/1"

const maxHelloBytes = 512 + envelope.MaxBadgeBytes

// Open says hello to the peer of c, and checks its answer. It fails with
// [links.ErrDeclined] if that shows no member, and in an owned room may with [Refused].
func Open(ctx context.Context, c *conns.Conn, author *envelope.Author, hello links.Hello) (*Stream, error) {
	unanswered := c.WatchSilence()
	s, err := greet(ctx, c, author, hello)
	switch _, refused := errors.AsType[Refused](err); {
	case err == nil, refused:
		return s, err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		unanswered()
		return nil, links.ErrNoAnswer
	case errors.Is(err, io.EOF), errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}):
		return nil, links.ErrDeclined
	default:
		return nil, conns.BriefCause(err)
	}
}

func greet(ctx context.Context, c *conns.Conn, author *envelope.Author, hello links.Hello) (*Stream, error) {
	framed, err := c.Open(ctx, Protocol)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = framed.Reset() })
	started := time.Now()
	var answer *wirepb.Hello
	if err = framed.Send(helloFrame(c, author, hello)); err == nil {
		answer, err = readHello(framed)
	}
	rtt := time.Since(started)
	var handshake links.Handshake
	if err == nil {
		handshake, err = check(c, author.Keys(), answer)
	}
	if !stop() || err != nil {
		_ = framed.Reset()
		return nil, cmp.Or(err, ctx.Err())
	}
	handshake.Dialled, handshake.RTT, handshake.OwnRemovals = true, rtt, hello.Removals
	return newStream(c, framed, author.Keys(), handshake), nil
}

// An Offer is a hello that has yet to be accepted or declined.
type Offer struct {
	Conn *conns.Conn
	// Handshake is set by Proves.
	Handshake links.Handshake
	framed    *wire.Stream
	hello     *wirepb.Hello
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

// Proves reports whether the peer holds keys, and in an owned room a seat.
func (o *Offer) Proves(keys envelope.Keys) bool {
	var err error
	o.Handshake, err = check(o.Conn, keys, o.hello)
	return err == nil
}

// Decline closes the stream without a word, so that a peer with no proof does not
// even learn whether the topic is one of ours.
func (o *Offer) Decline() { _ = o.framed.Close() }

// Reset fails the stream, which tells a member to try again.
func (o *Offer) Reset() { _ = o.framed.Reset() }

// Refuse answers a peer whose seat has ended, and closes the stream.
func (o *Offer) Refuse(author *envelope.Author, refusal admission.Refusal) {
	frame := proofFrame(o.Conn, author.Keys())
	frame.GetHello().Badge = RefusalFor(o.Conn, author, refusal)
	_ = o.framed.SetWriteDeadline(time.Now().Add(conns.HandshakeTimeout))
	_ = o.framed.Send(frame) // if it is lost, the peer dials again
	o.Decline()
}

// Accept answers a peer that has proved the author's keys.
func (o *Offer) Accept(ctx context.Context, author *envelope.Author, hello links.Hello) (*Stream, error) {
	stop := context.AfterFunc(ctx, o.Reset)
	if err := o.framed.Send(helloFrame(o.Conn, author, hello)); !stop() || err != nil {
		o.Reset()
		return nil, cmp.Or(err, ctx.Err())
	}
	o.Handshake.OwnRemovals = hello.Removals
	return newStream(o.Conn, o.framed, author.Keys(), o.Handshake), nil
}

func proofFrame(c *conns.Conn, keys envelope.Keys) *wirepb.LinkFrame {
	return &wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{
		Topic: keys.Topic, Proof: keys.Proof(string(c.LocalPeer()), string(c.RemotePeer())),
	}}}
}

func helloFrame(c *conns.Conn, author *envelope.Author, hello links.Hello) *wirepb.LinkFrame {
	frame := proofFrame(c, author.Keys())
	h := frame.GetHello()
	h.Epoch, h.WantPeers, h.Waits, h.Features = hello.Epoch, hello.WantPeers, hello.Waits, uint64(hello.Features)
	if author.Keys().Owned() {
		h.Badge = BadgeFor(c, author, hello.Removals)
	}
	return frame
}

func readHello(framed *wire.Stream) (*wirepb.Hello, error) {
	var frame wirepb.LinkFrame
	if err := framed.Receive(&frame, maxHelloBytes); err != nil {
		return nil, err
	}
	return frame.GetHello(), nil
}

// check fails with [links.ErrDeclined] or [Refused] unless a hello is a member's.
func check(c *conns.Conn, keys envelope.Keys, hello *wirepb.Hello) (h links.Handshake, err error) {
	if _, ok := wire.DeviceOf(c.RemotePeer()); !ok || !keys.Proves(hello.GetProof(), string(c.RemotePeer()), string(c.LocalPeer())) {
		c.Meter().Drop("bad-proof")
		return h, links.ErrDeclined
	}
	if h = handshakeOf(c, hello); !keys.Owned() {
		return h, nil
	}
	badge, err := ReadBadge(c, keys, hello.GetBadge())
	switch {
	case err != nil:
		return h, links.ErrDeclined
	case badge.Seat == nil:
		return h, Refused{badge.Refusal}
	}
	h.Seat, h.Hello.Removals = badge.Seat, badge.Removals
	return h, nil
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
