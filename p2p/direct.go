package p2p

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	directProtocol protocol.ID = "/presence-node/direct/1"
	// outletIdle is how long a direct stream stays open unused. The receiving end
	// waits twice as long.
	outletIdle  = time.Minute
	maxAckBytes = 64
	// directRateFactor, times the inbound rate, is how fast one direct stream is
	// read. Its messages cost no signature check and are not forwarded.
	directRateFactor = 20
)

var errNoChannel = errors.New("it has no such channel open")

// An outlet is the direct stream to one client in one dataset. Holding its turn
// guards the rest, and keeps the messages in order.
type outlet struct {
	turn    chan struct{}
	waiting int // guarded by room.mu
	idle    *time.Timer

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
			delivered, err = 1, r.sendToClient(ctx, id, b)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %s on %q: %w", ephemeral.ErrUnreachable, to, b.Tag, err)
	}
	return delivered, nil
}

func (r *room) sendToClient(ctx context.Context, id peer.ID, b ephemeral.Batch) error {
	if id == r.node.host.ID() {
		return errors.New("that is this client, which never hears itself")
	}
	o, done, err := r.takeOutlet(ctx, id)
	if err != nil {
		return err
	}
	defer done()
	body := r.author.body(r.node.signed.Add(1), b)
	// A connection can die unnoticed, so a failure on one earns a second try. The
	// receiver knows a repeat by its sequence number.
	for range 2 {
		var c *conn
		if c, err = r.reach(ctx, id); err != nil {
			break
		}
		if err = r.exchange(ctx, o, c, body); err == nil || errors.Is(err, errNoChannel) {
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
func (r *room) exchange(ctx context.Context, o *outlet, c *conn, body *wirepb.Body) error {
	envelope := r.author.seal(body, c.RemotePeer())
	var raw []byte
	if o.stream != nil && o.conn == c {
		raw = must(proto.Marshal(envelope))
	} else {
		o.hangUp()
		s, err := wire.Open(ctx, c.Conn, directProtocol)
		if err != nil {
			return err
		}
		o.conn, o.stream, o.release = c, wire.Framed(s), c.hold()
		raw = r.author.sign(envelope, c.RemotePeer())
	}
	s := o.stream
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	deadline := time.Now().Add(sendTimeout)
	_ = s.SetDeadline(deadline)
	var ack wirepb.Ack
	err := s.Send(&wirepb.Direct{Topic: r.keys.topic, Envelope: raw})
	if err == nil {
		r.node.counters.out.count(len(raw))
		err = s.Receive(&ack, maxAckBytes)
	}
	switch {
	case err != nil && !time.Now().Before(deadline):
		_ = c.Close()
		return errors.New("no answer")
	case err != nil:
		return err
	case !ack.GetDelivered():
		o.hangUp() // the receiver may not have checked this stream's signature
		return errNoChannel
	}
	c.sawEpoch(ack.GetEpoch())
	return nil
}

// acceptDirect delivers and acknowledges the messages of one direct stream.
func (n *Node) acceptDirect(ctx context.Context, s *wire.Stream) {
	defer func() { _ = s.Close() }()
	c := n.conns.track(s.Conn())
	defer c.hold()()
	device, ok := deviceOf(c.RemotePeer())
	pace := rate.NewLimiter(rate.Limit(directRateFactor*n.config.InboundRate), n.config.InboundRate)
	for first, patience := true, handshakeTimeout; ok && pace.Wait(ctx) == nil; first, patience = false, 2*outletIdle {
		_ = s.SetDeadline(time.Now().Add(patience))
		var m wirepb.Direct
		if s.Receive(&m, n.maxEnvelope()+envelopeOverhead) != nil {
			return
		}
		n.counters.in.count(len(m.GetEnvelope()))
		// A stranger gets the same answer whether or not the topic is ours.
		ack := &wirepb.Ack{}
		if r := n.room(m.GetTopic()); r != nil && r.receiveDirect(m.GetEnvelope(), c, device, first) {
			ack = &wirepb.Ack{Delivered: true, Epoch: r.author.epoch}
		}
		ok = s.Send(ack) == nil && ack.GetDelivered()
	}
}

// receiveDirect reports whether a message from the peer of c, whose key is
// device, has been delivered.
func (r *room) receiveDirect(raw []byte, c *conn, device deviceKey, first bool) bool {
	self := r.node.host.ID()
	var agent identity.AgentID
	l, err := r.keys.unseal(raw, self)
	switch {
	case err != nil:
	case l.device() != device:
		err = errSignature
	case first:
		agent, err = r.authenticate(l, self)
	default:
		agent, err = r.agentOf(l)
	}
	if err != nil || agent == "" {
		r.node.drop("invalid")
		return false
	}
	c.sawEpoch(l.envelope.GetEpoch())

	r.mu.Lock()
	defer r.mu.Unlock()
	s, from := r.attribute(l, agent)
	d := l.delivery(from, true)
	if d.Epoch < s.directEpoch || d.Epoch == s.directEpoch && d.Seq <= s.directSeq {
		r.node.drop("duplicate")
		return d.Epoch == s.directEpoch && d.Seq == s.directSeq
	}
	if !r.inbox.Deliver(d) {
		return false
	}
	s.directEpoch, s.directSeq = d.Epoch, d.Seq
	return true
}
