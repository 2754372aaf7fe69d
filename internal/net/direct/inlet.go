package direct

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// A Receipt is what has become of a direct message.
type Receipt struct {
	Delivered bool
	// If it was delivered, Epoch is the receiver's, and Pause how long to wait before
	// reading the peer's next.
	Epoch uint64
	Pause time.Duration
	// Badge answers the peer's, in an owned room. Delivered then says whether it may go on.
	Badge []byte
}

// An Inlet is the receiving end of one direct stream.
type Inlet struct {
	Conn *conns.Conn
	// First is true until a message has been delivered. Only the first is signed: the
	// connection vouches for the rest.
	First  bool
	Opener envelope.Opener
	// Door is that of the owned room in which the peer has shown Seat, if it has.
	Door Doorkeeper
	Seat *admission.Seat

	stream       *wire.Stream
	stopWatching func()
}

// A Receiver checks and delivers a message that has come in.
type Receiver func(in *Inlet, m *wirepb.Direct) Receipt

// Serve hands receive the messages, of up to maxBytes, on each stream that a peer
// opens, and acknowledges them.
func Serve(table *conns.Table, maxBytes int, receive Receiver) {
	table.Handle(Protocol, func(ctx context.Context, c *conns.Conn, raw network.Stream) {
		s := wire.Framed(raw)
		timeout := deadline{stream: s}
		defer timeout.stop()
		defer func() { _ = s.Close() }()
		in := newInlet(c, s)
		defer func() { in.stopWatching() }()
		for patience := conns.HandshakeTimeout; ; {
			timeout.extend(time.Now().Add(patience))
			var m wirepb.Direct
			if s.ReceiveCompiled(&m, maxBytes) != nil {
				return
			}
			c.Arrived()
			c.Meter().In.Count(len(m.GetEnvelope()))
			receipt := receive(in, &m)
			if !receipt.Delivered {
				// A stranger gets the same answer whether or not the topic is ours.
				c.ChargeNoise(1, len(m.GetEnvelope()))
				_ = s.SendCompiled(&wirepb.Ack{Badge: receipt.Badge})
				return
			}
			if in.First && receipt.Badge == nil {
				in.First, patience = false, 2*outletIdle
				defer c.Hold()()
			}
			if s.SendCompiled(&wirepb.Ack{Delivered: true, Epoch: receipt.Epoch, Badge: receipt.Badge}) != nil {
				return
			}
			if receipt.Pause > 0 && !tasks.Sleep(ctx, receipt.Pause, nil) {
				return
			}
		}
	})
}
