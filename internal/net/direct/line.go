package direct

import (
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/transfer"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// CallProtocol is that of a call stream.
const CallProtocol protocol.ID = "/presence-node/call/1"

const (
	maxHelloBytes = envelope.MaxBadgeBytes + 128
)

var (
	errBadFrame   = errors.New("it broke the protocol of calls")
	errUnanswered = errors.New("it went away before it answered")
)

// A line is one end of a call stream, which carries one call at a time. Both ends have
// proved that they are members, so its frames need only the connection's own encryption.
type line struct {
	owner  *Calls
	conn   *conns.Conn
	stream *wire.Stream
	// far has no agent until that end has shown its grant, or its badge.
	far  calls.Party
	seat *admission.Seat // far's, in an owned room
	// named is true once this end has shown its grant.
	named   bool
	release func()
	usedAt  time.Time // while it is a spare
}

func (c *Calls) newLine(conn *conns.Conn, stream *wire.Stream) *line {
	return &line{owner: c, conn: conn, stream: stream, far: calls.Party{Client: conn.Client}, release: conn.Hold()}
}

// admit takes the far end's badge, and ends the line when its seat does.
func (l *line) admit(badge envelope.Badge) {
	l.seat, l.far = badge.Seat, badge.Seat.Party(badge.Agent, l.far.Client)
	stopWatching, release := l.owner.sender.config.Door.WhileSeated(l.seat, l.reset), l.release
	l.release = func() {
		stopWatching()
		release()
	}
}

func (l *line) reset() { _ = l.stream.Reset() }

func (l *line) hangUp() {
	l.reset()
	l.release()
}

func (l *line) send(frame *wirepb.Call) error {
	l.conn.Meter().Out.Count(len(frame.GetPayload()))
	return l.stream.SendCompiled(frame)
}

func (l *line) receive() (*wirepb.Call, error) {
	frame := &wirepb.Call{}
	if err := l.stream.ReceiveCompiled(frame, l.owner.maxFrame); err != nil {
		return nil, err
	}
	l.conn.Arrived()
	l.conn.Meter().In.Count(len(frame.GetPayload()))
	return frame, nil
}

// sign adds the grant to the first frame in which this end speaks for its agent.
func (l *line) sign(frame *wirepb.Call) *wirepb.Call {
	if !l.named && l.seat == nil {
		l.named, frame.Grant = true, l.owner.sender.config.Identity.Grant()
	}
	return frame
}

// identify is the other end of sign.
func (l *line) identify(frame *wirepb.Call) (err error) {
	if l.far.Agent == "" {
		device, _ := wire.DeviceOf(l.conn.RemotePeer()) // with none, no grant holds
		l.far.Agent, err = identity.VerifyGrant(frame.GetGrant(), []byte(device))
	}
	return err
}

// begin sends the frame of a request, a message or a reply. It reports whether its payload
// must follow in pieces.
func (l *line) begin(frame *wirepb.Call, payload []byte) (inPieces bool, err error) {
	frame.Size = uint64(len(payload))
	if inPieces = len(payload) > transfer.WholeBytes; !inPieces {
		frame.Payload = payload
	}
	return inPieces, l.send(l.sign(frame))
}

// body is the other end of begin.
func (l *line) body(frame *wirepb.Call) (calls.Body, error) {
	if err := l.identify(frame); err != nil {
		return calls.Body{}, fmt.Errorf("%w: %w", errBadFrame, err)
	}
	size, err := transfer.SizeOf(frame.GetSize(), len(frame.GetPayload()))
	switch {
	case err != nil:
		return calls.Body{}, fmt.Errorf("%w: %w", errBadFrame, err)
	case size <= transfer.WholeBytes:
		return calls.Whole(frame.GetPayload()), nil
	}
	return calls.Body{Size: size, Read: func(progress func(int)) ([]byte, error) { return l.receivePieces(size, progress) }}, nil
}
