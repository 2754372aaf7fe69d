package meeting

import (
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// A Door decides whom a relay serves. Its errors are a [slots.Refusal], or mean that the
// connection has closed.
type Door interface {
	// Enter is for a node that asks for a slot, and Admit for one that asks for anything else.
	Enter(conn network.Conn, proofs [][]byte) error
	Admit(conn network.Conn) error
	// Refused is told of every refusal, those of the other two included.
	Refused(conn network.Conn, err error)
}

// Serve makes h the meeting point p, until it is closed. With a nil door it serves anyone and
// has no slots, as a relay of the first release does.
func (p *Point) Serve(h host.Host, door Door) {
	h.Network().Notify(&network.NotifyBundle{DisconnectedF: func(_ network.Network, c network.Conn) {
		p.forgetIfGone(h, c.RemotePeer())
	}})
	h.SetStreamHandler(meetProtocol, func(s network.Stream) {
		var request wirepb.Meet
		answer(s, door, &request, func() ([]*wirepb.Peer, error) {
			if door != nil {
				if err := door.Admit(s.Conn()); err != nil {
					return nil, err
				}
			}
			defer p.forgetIfGone(h, s.Conn().RemotePeer())
			return p.handle(s.Conn().RemotePeer(), &request)
		})
	})
	if door != nil {
		h.SetStreamHandler(enterProtocol, func(s network.Stream) {
			var request wirepb.Enter
			answer(s, door, &request, func() ([]*wirepb.Peer, error) { return nil, door.Enter(s.Conn(), request.GetProofs()) })
		})
	}
}

// answer reads a request, and sends what handle makes of it.
func answer(raw network.Stream, door Door, request proto.Message, handle func() ([]*wirepb.Peer, error)) {
	s := wire.Framed(raw)
	defer func() { _ = s.Close() }()
	_ = s.SetDeadline(time.Now().Add(timeout))
	reply, err := &wirepb.RelayAnswer{}, s.Receive(request, maxRequestBytes)
	switch {
	case wire.HungUp(err):
		return
	case err != nil:
		err = slots.Refusal{Reason: slots.BadRequest, Limit: maxRequestBytes}
	default:
		reply.Peers, err = handle()
	}
	if refusal, refused := errors.AsType[slots.Refusal](err); refused && refusal != errAddressBytes {
		reply.Refusal, reply.Limit = string(refusal.Reason), uint32(refusal.Limit)
	}
	if err != nil && door != nil {
		door.Refused(raw.Conn(), err)
	}
	_ = s.Send(reply) // the caller will ask again
}
