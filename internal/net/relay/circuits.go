package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	pb "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	stock "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/util"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/slots"
)

const (
	// chunkBytes is the most that a circuit copies at once. Each has two buffers of this size.
	chunkBytes = 4 << 10
	// maxHopBytes is libp2p's limit for the request that starts a stream.
	maxHopBytes = 4 << 10
)

// circuits is the host as libp2p's relay sees it: that gets only the requests which the door
// allows, and its streams are counted and paced.
type circuits struct {
	host.Host
	door *door
	pace *pacer // nil if there is no limit for all
	// queued is the bytes that have been read ahead.
	queued atomic.Int64
}

func serveCircuits(h host.Host, d *door, bandwidth Rate) (io.Closer, error) {
	// Circuits carry gossipsub for hours, so they have no limit in time or bytes. Their number
	// and that of reservations are the door's business, which can say what was refused.
	limits := stock.DefaultResources()
	limits.Limit, limits.BufferSize, limits.MaxCircuits = nil, chunkBytes, math.MaxInt
	limits.MaxReservations, limits.MaxReservationsPerIP, limits.MaxReservationsPerASN = math.MaxInt, math.MaxInt, math.MaxInt
	return stock.New(&circuits{Host: h, door: d, pace: newPacer(bandwidth)},
		stock.WithResources(limits), stock.WithReservationAddressFilter(func(ma.Multiaddr) bool { return true }))
}

// SetStreamHandler is called for the streams on which nodes ask for a reservation or a circuit.
func (c *circuits) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	c.Host.SetStreamHandler(id, func(s network.Stream) {
		allowed, err := c.allow(s)
		if err == nil {
			handle(allowed) // which returns once the far end has answered
			if opening, ok := allowed.(*circuit); ok {
				opening.opened()
			}
			return
		}
		c.door.Refused(s.Conn(), err)
		_ = util.NewDelimitedWriter(s).WriteMsg(&pb.HopMessage{Type: pb.HopMessage_STATUS.Enum(), Status: statusOf(err).Enum()})
		_ = s.Close()
	})
}

// NewStream is called for the second half of a circuit.
func (c *circuits) NewStream(ctx context.Context, id peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	to := c.door.node(id)
	if to == nil {
		return nil, errAway
	}
	s, err := c.Host.NewStream(ctx, id, protocols...)
	if err != nil {
		return nil, err
	}
	return newReadAhead(s, &to.slowed, &c.queued), nil
}

var errAway = errors.New("the node has no slot")

func statusOf(err error) pb.Status {
	refusal, _ := errors.AsType[slots.Refusal](err)
	switch refusal.Reason {
	case slots.NoToken:
		return pb.Status_PERMISSION_DENIED
	case slots.Nodes, slots.NodesPerAddress:
		return pb.Status_RESERVATION_REFUSED
	case slots.TooManyCircuits, slots.Busy:
		return pb.Status_RESOURCE_LIMIT_EXCEEDED
	case slots.BadRequest:
		return pb.Status_MALFORMED_MESSAGE
	}
	return pb.Status_NO_RESERVATION
}

// allow reads a request, and returns a stream from which it can be read again.
func (c *circuits) allow(s network.Stream) (network.Stream, error) {
	var request pb.HopMessage
	var read bytes.Buffer
	_ = s.SetDeadline(time.Now().Add(conns.HandshakeTimeout))
	reader := util.NewDelimitedReader(io.TeeReader(s, &read), maxHopBytes)
	err := reader.ReadMsg(&request)
	if reader.Close(); wire.HungUp(err) {
		return nil, err
	} else if err != nil {
		return nil, slots.Refusal{Reason: slots.BadRequest, Limit: maxHopBytes}
	}
	if err := c.door.Admit(s.Conn()); err != nil {
		return nil, err
	}
	_ = s.SetDeadline(time.Time{})
	if request.GetType() != pb.HopMessage_CONNECT {
		return replay{s, &read}, nil
	}

	from, to := c.door.node(s.Conn().RemotePeer()), c.door.node(peer.ID(request.GetPeer().GetId()))
	if from == nil || to == nil {
		return nil, errAway
	}
	turn, err := c.door.awaitTurn(from, to)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.door.report.circuits.Inc()
	end := sync.OnceFunc(func() {
		cancel()
		turn.end()
		c.door.report.circuits.Dec()
	})
	return &circuit{Stream: replay{newReadAhead(s, &from.slowed, &c.queued), &read}, all: c, from: from, to: to, life: ctx, opened: turn.opened, end: end}, nil
}

// A replay is a stream that starts with what was read from it before.
type replay struct {
	network.Stream
	read *bytes.Buffer
}

func (r replay) Read(p []byte) (int, error) {
	if r.read.Len() > 0 {
		return r.read.Read(p)
	}
	return r.Stream.Read(p)
}

// A circuit is the stream of the node that asked for one. All its bytes pass here, either way.
type circuit struct {
	network.Stream
	all         *circuits
	from, to    *node
	life        context.Context
	opened, end func()
}

func (c *circuit) Read(p []byte) (int, error) {
	n, err := c.Stream.Read(p)
	if !c.carry(c.from, n) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *circuit) Write(p []byte) (int, error) {
	if !c.carry(c.to, len(p)) {
		return 0, net.ErrClosed
	}
	return c.Stream.Write(p)
}

// carry waits until the limits allow so many bytes from sender, or the circuit has ended.
func (c *circuit) carry(sender *node, size int) (ok bool) {
	door := c.all.door
	for _, limit := range [...]*pacer{sender.pace, c.all.pace} {
		if limit.allows(size) {
			continue
		}
		sender.slowed.Store(true)
		began := time.Now()
		if limit.wait(c.life, door.point.SharedRoom(c.from.id, c.to.id), size) != nil {
			return false
		}
		door.report.slowed.Add(time.Since(began).Seconds())
	}
	door.report.bytes.Add(float64(size))
	return true
}

func (c *circuit) Close() error {
	c.end()
	return c.Stream.Close()
}

func (c *circuit) Reset() error {
	c.end()
	return c.Stream.Reset()
}
