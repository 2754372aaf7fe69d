package direct

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// ackTimeout bounds one attempt at a message.
	ackTimeout = 5 * time.Second
	// outletIdle is how long a direct stream stays open unused. The receiving end
	// waits twice as long.
	outletIdle  = time.Minute
	maxAckBytes = 64
	// A connection can die unnoticed, so a failure on one earns a second try. The
	// receiver knows a repeat by its sequence number.
	tries = 2
)

var (
	errNoChannel = errors.New("it has no such channel open")
	errSelf      = errors.New("that is this client, which never hears itself")
	errNoStream  = errors.New("it takes no more streams")
)

// An outlet is the direct stream to one client in one dataset. Holding its turn
// guards the rest, and keeps the messages in order.
type outlet struct {
	peer    peer.ID
	turn    chan struct{}
	waiting int // guarded by Sender.mu
	idle    *time.Timer

	// seq is that of the latest message. Each outlet counts for itself, so that
	// a recipient learns nothing of what others are sent.
	seq        uint64
	suspendSeq func(last uint64)

	conn    *conns.Conn
	stream  *wire.Stream
	timeout *deadline
	release func()
	seat    *admission.Seat // that the receiver has shown on the stream, in an owned room
}

func (o *outlet) hangUp() {
	if o.stream != nil {
		_ = o.stream.Reset()
		o.timeout.stop()
		o.release()
		o.stream, o.seat = nil, nil
	}
}

// sendToClient sends to one client, in its own name or with toAgent in its agent's.
func (s *Sender) sendToClient(ctx context.Context, id peer.ID, b ephemeral.Batch, toAgent bool) error {
	if id == s.config.Conns.Host.ID() {
		return errSelf
	}
	o, err := s.takeOutlet(ctx, id)
	if err != nil {
		return err
	}
	defer s.releaseOutlet(o)
	return s.try(ctx, o, s.nextBody(o, b), toAgent, tries)
}

func (s *Sender) nextBody(o *outlet, b ephemeral.Batch) *wirepb.Body {
	o.seq++
	return s.config.Author.Body(o.seq, b)
}

// settled reports whether an exchange had an answer, so that another would not help.
func settled(err error) bool { return err == nil || errors.Is(err, errNoChannel) || isRefused(err) }

// try sends body until it is answered, at most so many times.
func (s *Sender) try(ctx context.Context, o *outlet, body *wirepb.Body, toAgent bool, times int) (err error) {
	for range times {
		var c *conns.Conn
		if c, err = s.reach(ctx, o.peer); err != nil {
			break
		}
		if err = s.exchange(ctx, o, c, body, toAgent); settled(err) {
			break
		}
		o.hangUp()
	}
	return err
}

// takeOutlet waits for the turn of a client's outlet, which must then be released.
func (s *Sender) takeOutlet(ctx context.Context, id peer.ID) (*outlet, error) {
	s.mu.Lock()
	o := s.outlets[id]
	if o == nil {
		o = &outlet{peer: id, turn: make(chan struct{}, 1)}
		o.seq, o.suspendSeq = s.config.Identity.Sequence(s.config.Topic + string(id))
		o.idle = time.AfterFunc(outletIdle, func() { s.retireOutlet(o) })
		s.outlets[id], s.byClient[wire.ClientOf(id)] = o, o
	}
	o.waiting++
	s.mu.Unlock()
	select {
	case o.turn <- struct{}{}:
		return o, nil
	case <-ctx.Done():
		s.leaveOutlet(o)
		return nil, ctx.Err()
	}
}

// takeOpenOutlet is takeOutlet if nobody else wants the outlet, and it has a stream on
// the best connection. Otherwise it returns nil.
func (s *Sender) takeOpenOutlet(client identity.ClientID) *outlet {
	s.mu.Lock()
	o := s.byClient[client]
	if o == nil || o.waiting > 0 {
		s.mu.Unlock()
		return nil
	}
	o.waiting++
	o.turn <- struct{}{} // free, since its holder counts as waiting
	s.mu.Unlock()
	if o.stream == nil || o.conn != s.config.Conns.Best(o.peer) || s.unseated(o) {
		s.releaseOutlet(o)
		return nil
	}
	return o
}

func (s *Sender) releaseOutlet(o *outlet) {
	<-o.turn
	s.leaveOutlet(o)
}

func (s *Sender) leaveOutlet(o *outlet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o.waiting--
	o.idle.Reset(outletIdle)
}

func (s *Sender) retireOutlet(o *outlet) {
	s.mu.Lock()
	unused := o.waiting == 0 && s.outlets[o.peer] == o
	if unused {
		o.idle.Stop()
		o.suspendSeq(o.seq)
		delete(s.outlets, o.peer)
		delete(s.byClient, wire.ClientOf(o.peer))
	}
	s.mu.Unlock()
	if unused {
		o.hangUp()
	}
}

// exchange sends one message on o, over c, and waits for its acknowledgement.
// Only the first on a stream is signed: the connection vouches for the rest.
func (s *Sender) exchange(ctx context.Context, o *outlet, c *conns.Conn, body *wirepb.Body, toAgent bool) error {
	author, to := s.config.Author, string(c.RemotePeer())
	sealed := author.Seal(body, to)
	due, unanswered := time.Now().Add(ackTimeout), c.WatchSilence()
	var raw []byte
	var err error
	if o.stream != nil && o.conn == c && !s.unseated(o) {
		raw = envelope.Marshal(sealed)
	} else {
		o.hangUp()
		raw, err = author.Sign(sealed, to), s.open(ctx, o, c, due)
	}
	if err == nil {
		err = s.deliver(ctx, o, raw, toAgent, due)
	}
	if errors.Is(err, links.ErrNoAnswer) || errors.Is(err, errNoStream) {
		unanswered()
	}
	return err
}

// open gives o a stream on c.
func (s *Sender) open(ctx context.Context, o *outlet, c *conns.Conn, due time.Time) error {
	opening, cancel := context.WithDeadline(ctx, due)
	stream, err := c.Open(opening, Protocol)
	cancel()
	if errors.Is(err, context.DeadlineExceeded) {
		return errNoStream
	} else if err != nil {
		return err
	}
	o.conn, o.stream, o.release = c, stream, c.Hold()
	o.timeout = &deadline{stream: stream}
	if s.config.Door != nil {
		if err = s.showBadges(ctx, o, due); err != nil {
			o.hangUp()
		}
	}
	return err
}

// unseated reports whether the seat at the far end of o's stream has ended.
func (s *Sender) unseated(o *outlet) bool {
	return o.seat != nil && s.config.Door.Remaining(o.seat) == 0
}

// deliver writes an envelope on o's stream, and reads the acknowledgement.
func (s *Sender) deliver(ctx context.Context, o *outlet, raw []byte, toAgent bool, due time.Time) error {
	if s.unseated(o) {
		o.hangUp()
		return refused{links.ErrUnseated}
	}
	c, stream := o.conn, o.stream
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	o.timeout.extend(due)
	var ack wirepb.Ack
	err := stream.SendCompiled(&wirepb.Direct{Topic: s.config.Topic, Envelope: raw, ToAgent: toAgent})
	if err == nil {
		c.Meter().Out.Count(len(raw))
		err = stream.ReceiveCompiled(&ack, maxAckBytes)
	}
	switch {
	case err != nil && !time.Now().Before(due):
		return links.ErrNoAnswer
	case err != nil:
		return err
	case !ack.GetDelivered():
		o.hangUp() // the receiver may not have checked this stream's signature
		return errNoChannel
	}
	c.Arrived()
	c.SawEpoch(ack.GetEpoch())
	return nil
}
