package p2p

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	directProtocol protocol.ID = "/presence-node/direct/1"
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
	waiting int // guarded by room.mu
	idle    *time.Timer

	// seq is that of the latest message. Each outlet counts for itself, so that
	// a recipient learns nothing of what others are sent.
	seq        uint64
	suspendSeq func(last uint64)

	conn    *conn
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

// Send implements ephemeral.Transport.
func (r *room) Send(ctx context.Context, to ephemeral.Recipient, b ephemeral.Batch) (delivered int, err error) {
	if to.Agent != "" {
		delivered, err = r.sendToAgent(ctx, to.Agent, b)
	} else {
		var id peer.ID
		if id, err = peer.Decode(string(to.Client)); err == nil {
			delivered, err = 1, r.sendToClient(ctx, id, b, false)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %s on %q: %w", ephemeral.ErrUnreachable, to, b.Tag, err)
	}
	return delivered, nil
}

// sendToClient sends to one client, in its own name or with toAgent in its agent's.
func (r *room) sendToClient(ctx context.Context, id peer.ID, b ephemeral.Batch, toAgent bool) error {
	if id == r.node.host.ID() {
		return errors.New("that is this client, which never hears itself")
	}
	o, done, err := r.takeOutlet(ctx, id)
	if err != nil {
		return err
	}
	defer done()
	o.seq++
	body := r.author.body(o.seq, b)
	// A connection can die unnoticed, so a failure on one earns a second try. The
	// receiver knows a repeat by its sequence number.
	for range 2 {
		var c *conn
		if c, err = r.reach(ctx, id); err != nil {
			break
		}
		if err = r.exchange(ctx, o, c, body, toAgent); err == nil || errors.Is(err, errNoChannel) {
			break
		}
		o.hangUp()
	}
	return err
}

func (r *room) takeOutlet(ctx context.Context, id peer.ID) (o *outlet, done func(), err error) {
	r.mu.Lock()
	if o = r.outlets[id]; o == nil {
		o = &outlet{turn: make(chan struct{}, 1)}
		o.seq, o.suspendSeq = r.node.id.Sequence(r.keys.topic + string(id))
		o.idle = time.AfterFunc(outletIdle, func() { r.retireOutlet(id, o) })
		r.outlets[id] = o
	}
	o.waiting++
	r.mu.Unlock()
	leave := func() {
		r.mu.Lock()
		defer r.mu.Unlock()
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

func (r *room) retireOutlet(id peer.ID, o *outlet) {
	r.mu.Lock()
	unused := o.waiting == 0 && r.outlets[id] == o
	if unused {
		o.idle.Stop()
		o.suspendSeq(o.seq)
		delete(r.outlets, id)
	}
	r.mu.Unlock()
	if unused {
		o.hangUp()
	}
}

// closeOutlets runs once nothing is being sent any more.
func (r *room) closeOutlets() {
	r.mu.Lock()
	outlets := maps.Clone(r.outlets)
	r.mu.Unlock()
	for id, o := range outlets {
		r.retireOutlet(id, o)
	}
}

// exchange sends one message on o, over c, and waits for its acknowledgement.
// Only the first on a stream is signed: the connection vouches for the rest.
func (r *room) exchange(ctx context.Context, o *outlet, c *conn, body *wirepb.Body, toAgent bool) error {
	envelope := r.author.seal(body, c.RemotePeer())
	deadline, unanswered := time.Now().Add(sendTimeout), c.watchSilence()
	var raw []byte
	if o.stream != nil && o.conn == c {
		raw = must(proto.Marshal(envelope))
	} else {
		o.hangUp()
		opening, cancel := context.WithDeadline(ctx, deadline)
		s, err := c.open(opening, directProtocol)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			unanswered()
			return errors.New("it takes no more streams")
		} else if err != nil {
			return err
		}
		o.conn, o.stream, o.release = c, s, c.hold()
		raw = r.author.sign(envelope, c.RemotePeer())
	}
	s := o.stream
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	_ = s.SetDeadline(deadline)
	var ack wirepb.Ack
	err := s.Send(&wirepb.Direct{Topic: r.keys.topic, Envelope: raw, ToAgent: toAgent})
	if err == nil {
		r.node.counters.out.count(len(raw))
		err = s.Receive(&ack, maxAckBytes)
	}
	switch {
	case err != nil && !time.Now().Before(deadline):
		unanswered()
		return errNoAnswer
	case err != nil:
		return err
	case !ack.GetDelivered():
		o.hangUp() // the receiver may not have checked this stream's signature
		return errNoChannel
	}
	c.arrivals.Add(1)
	c.sawEpoch(ack.GetEpoch())
	return nil
}
