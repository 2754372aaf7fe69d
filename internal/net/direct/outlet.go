package direct

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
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
)

var errNoChannel = errors.New("it has no such channel open")

// An outlet is the direct stream to one client in one dataset. Holding its turn
// guards the rest, and keeps the messages in order.
type outlet struct {
	turn    chan struct{}
	waiting int // guarded by Sender.mu
	idle    *time.Timer

	// seq is that of the latest message. Each outlet counts for itself, so that
	// a recipient learns nothing of what others are sent.
	seq        uint64
	suspendSeq func(last uint64)

	conn    *conns.Conn
	stream  *wire.Stream
	release func()
}

func (o *outlet) hangUp() {
	if o.stream != nil {
		_ = o.stream.Reset()
		o.release()
		o.stream = nil
	}
}

// sendToClient sends to one client, in its own name or with toAgent in its agent's.
func (s *Sender) sendToClient(ctx context.Context, id peer.ID, b ephemeral.Batch, toAgent bool) error {
	if id == s.config.Conns.Host.ID() {
		return errors.New("that is this client, which never hears itself")
	}
	o, done, err := s.takeOutlet(ctx, id)
	if err != nil {
		return err
	}
	defer done()
	o.seq++
	body := s.config.Author.Body(o.seq, b)
	// A connection can die unnoticed, so a failure on one earns a second try. The
	// receiver knows a repeat by its sequence number.
	for range 2 {
		var c *conns.Conn
		if c, err = s.reach(ctx, id); err != nil {
			break
		}
		if err = s.exchange(ctx, o, c, body, toAgent); err == nil || errors.Is(err, errNoChannel) {
			break
		}
		o.hangUp()
	}
	return err
}

func (s *Sender) takeOutlet(ctx context.Context, id peer.ID) (o *outlet, done func(), err error) {
	s.mu.Lock()
	if o = s.outlets[id]; o == nil {
		o = &outlet{turn: make(chan struct{}, 1)}
		o.seq, o.suspendSeq = s.config.Identity.Sequence(s.config.Topic + string(id))
		o.idle = time.AfterFunc(outletIdle, func() { s.retireOutlet(id, o) })
		s.outlets[id] = o
		s.peers[wire.ClientOf(id)] = id
	}
	o.waiting++
	s.mu.Unlock()
	leave := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		o.waiting--
		o.idle.Reset(outletIdle)
	}
	select {
	case o.turn <- struct{}{}:
		return o, func() { <-o.turn; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, nil, ctx.Err()
	}
}

func (s *Sender) retireOutlet(id peer.ID, o *outlet) {
	s.mu.Lock()
	unused := o.waiting == 0 && s.outlets[id] == o
	if unused {
		o.idle.Stop()
		o.suspendSeq(o.seq)
		delete(s.outlets, id)
		delete(s.peers, wire.ClientOf(id))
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
	deadline, unanswered := time.Now().Add(ackTimeout), c.WatchSilence()
	var raw []byte
	if o.stream != nil && o.conn == c {
		raw = envelope.Marshal(sealed)
	} else {
		o.hangUp()
		opening, cancel := context.WithDeadline(ctx, deadline)
		stream, err := c.Open(opening, Protocol)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			unanswered()
			return errors.New("it takes no more streams")
		} else if err != nil {
			return err
		}
		o.conn, o.stream, o.release = c, stream, c.Hold()
		raw = author.Sign(sealed, to)
	}
	stream := o.stream
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	_ = stream.SetDeadline(deadline)
	var ack wirepb.Ack
	err := stream.SendCompiled(&wirepb.Direct{Topic: s.config.Topic, Envelope: raw, ToAgent: toAgent})
	if err == nil {
		c.Meter().Out.Count(len(raw))
		err = stream.ReceiveCompiled(&ack, maxAckBytes)
	}
	switch {
	case err != nil && !time.Now().Before(deadline):
		unanswered()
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
