package direct

import (
	"context"
	"errors"
	"time"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// A Doorkeeper says who may be at the other end of a direct stream in an owned room. Its
// methods are called from any goroutine with no lock held.
type Doorkeeper interface {
	// Badge returns this client's, for the peer of c, and ReadBadge checks that peer's.
	Badge(c *conns.Conn) []byte
	ReadBadge(c *conns.Conn, raw []byte) (envelope.Badge, error)
	// AnswerBadge takes that of a peer that opens a stream, and returns what to send it. The
	// badge has no seat unless the peer may go on.
	AnswerBadge(c *conns.Conn, raw []byte) (theirs envelope.Badge, answer []byte)
	// Skips reports whether a seat may not send on a tag, or has ended.
	Skips(seat *admission.Seat, tag string) bool
	// Refused takes a peer's answer that this client's seat has ended, and returns the error.
	Refused(refusal admission.Refusal) error
	// Remaining is zero once a seat has ended, or this client's own has.
	Remaining(seat *admission.Seat) time.Duration
	// WhileSeated calls end when that happens, unless stop is called first.
	WhileSeated(seat *admission.Seat, end func()) (stop func())
}

// showBadges opens o's new stream in an owned room. No payload goes until the receiver has
// shown its seat.
func (s *Sender) showBadges(ctx context.Context, o *outlet, due time.Time) error {
	door, stream := s.config.Door, o.stream
	reset := func() { _ = stream.Reset() }
	defer context.AfterFunc(ctx, reset)()
	o.timeout.extend(due)
	var ack wirepb.Ack
	err := stream.SendCompiled(&wirepb.Direct{Topic: s.config.Topic, Badge: door.Badge(o.conn)})
	if err == nil {
		err = stream.ReceiveCompiled(&ack, maxAckBytes+envelope.MaxBadgeBytes)
	}
	switch {
	case err != nil && !time.Now().Before(due):
		return links.ErrNoAnswer
	case err != nil:
		return err
	}
	o.conn.Arrived()
	badge, err := readAnswer(door, o.conn, ack.GetBadge())
	if err != nil {
		return err
	}
	stopWatching, release := door.WhileSeated(badge.Seat, reset), o.release
	o.seat, o.release = badge.Seat, func() {
		stopWatching()
		release()
	}
	return nil
}

// readAnswer returns the badge with which the peer of c has answered this client's, unless it refuses.
func readAnswer(door Doorkeeper, c *conns.Conn, raw []byte) (envelope.Badge, error) {
	badge, err := door.ReadBadge(c, raw)
	switch {
	case err != nil:
		return badge, refused{links.ErrDeclined}
	case badge.Seat == nil:
		return badge, refused{door.Refused(badge.Refusal)}
	}
	return badge, nil
}

// refused is the failure of a send that the seats do not allow.
type refused struct{ error }

func (r refused) Unwrap() error { return r.error }

func isRefused(err error) bool {
	_, ok := errors.AsType[refused](err)
	return ok
}

// Admit notes that the inlet's peer has shown a seat in a room, and ends the stream when
// that seat ends.
func (in *Inlet) Admit(door Doorkeeper, seat *admission.Seat) {
	in.Door, in.Seat = door, seat
	in.stopWatching = door.WhileSeated(seat, func() { _ = in.stream.Reset() })
}

func newInlet(c *conns.Conn, s *wire.Stream) *Inlet {
	return &Inlet{Conn: c, First: true, stream: s, stopWatching: func() {}}
}
