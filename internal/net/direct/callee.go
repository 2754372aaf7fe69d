package direct

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// watchAfter is how long a handler runs before its line is watched for the caller's giving
// up. Most have answered by then, and are spared a goroutine.
const watchAfter = 5 * time.Millisecond

// Serve implements [calls.Transport].
func (c *Calls) Serve(server calls.Server) { c.server.Store(&server) }

// ServeCalls takes the call streams that peers open, for the datasets that find knows by topic.
func ServeCalls(table *conns.Table, find func(topic string) *Calls) {
	table.Handle(CallProtocol, func(ctx context.Context, conn *conns.Conn, raw network.Stream) {
		s := wire.Framed(raw)
		defer func() { _ = s.Close() }()
		_ = s.SetDeadline(time.Now().Add(conns.HandshakeTimeout))
		var hello wirepb.CallHello
		if s.Receive(&hello, maxHelloBytes) != nil {
			return
		}
		// A stranger gets the same answer whether or not the topic is ours.
		c := find(hello.GetTopic())
		if c == nil || !c.proves(conn, &hello) {
			conn.ChargeNoise(1, 0)
			return
		}
		l := c.newLine(conn, s)
		defer func() { l.release() }()
		if l.answerHello(hello.GetBadge()) && s.SetDeadline(time.Time{}) == nil {
			l.serve(ctx)
		}
	})
}

func (l *line) answerHello(badge []byte) (admitted bool) {
	door, answer := l.owner.sender.config.Door, l.owner.hello(l.conn)
	if admitted = door == nil; !admitted {
		var theirs envelope.Badge
		theirs, answer.Badge = door.AnswerBadge(l.conn, badge)
		if admitted = theirs.Seat != nil; admitted {
			l.admit(theirs)
		}
	}
	return l.stream.Send(answer) == nil && admitted
}

// serve takes one call after another.
func (l *line) serve(ctx context.Context) {
	sender := l.owner.sender
	unused := time.AfterFunc(2*outletIdle, l.reset)
	defer unused.Stop()
	for {
		frame, err := l.receive()
		if err != nil {
			return
		}
		if sender.tasks.Context().Err() != nil { // the dataset may be open again, but not on this line
			_ = l.send(&wirepb.Call{Kind: wirepb.Call_REFUSAL, Refusal: wirepb.Call_STALE})
			return
		}
		unused.Stop()
		if pause := sender.config.Room.PaceDirect(l.conn.RemotePeer()); pause > 0 && !tasks.Sleep(ctx, pause, nil) {
			return
		}
		if err := l.take(ctx, frame, unused); err != nil {
			if errors.Is(err, errBadFrame) {
				l.conn.Meter().Drop("invalid")
			}
			l.reset()
			return
		}
	}
}

// take serves one call. It restarts unused before its last frame, which a caller that reads
// nothing could hold up.
func (l *line) take(ctx context.Context, frame *wirepb.Call, unused *time.Timer) error {
	oneWay := frame.GetKind() == wirepb.Call_MESSAGE
	if !oneWay && frame.GetKind() != wirepb.Call_REQUEST {
		return errBadFrame
	}
	body, err := l.body(frame)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &watch{line: l, gaveUp: cancel}
	defer w.stop()
	read, replied := body.Read, false
	body.Read = func(progress func(int)) ([]byte, error) {
		defer w.start()
		return read(progress)
	}

	err = &calls.Refusal{}
	server, door := l.owner.server.Load(), l.owner.sender.config.Door
	if server != nil && (door == nil || !door.Skips(l.seat, frame.GetTag())) {
		err = (*server)(ctx, calls.Arrival{
			Head: calls.Head{Tag: frame.GetTag(), OneWay: oneWay, Key: string(frame.GetKey())},
			From: l.far, ToAgent: frame.GetToAgent(), Body: body,
			Reply: func(payload []byte) error {
				replied = true
				return l.reply(payload, w, unused)
			},
		})
	}
	unused.Reset(2 * outletIdle)
	failure, failed := errors.AsType[*calls.Failure](err)
	refusal, refused := errors.AsType[*calls.Refusal](err)
	switch {
	case failed:
		err = l.send(l.sign(&wirepb.Call{Kind: wirepb.Call_FAILURE, Payload: []byte(failure.Text), Key: []byte(failure.Code)}))
	case refused:
		err = l.send(&wirepb.Call{Kind: wirepb.Call_REFUSAL, Refusal: wirepb.Call_Refusal(refusal.Reason), Payload: []byte(refusal.Text)})
	case err == nil && !replied:
		err = l.send(&wirepb.Call{Kind: wirepb.Call_REPLY}) // which names no agent
	}
	if err != nil {
		l.reset() // or the watch would wait for the caller
	}
	return err
}

func (l *line) reply(payload []byte, w *watch, unused *time.Timer) error {
	unused.Reset(calls.StallTimeout)
	inPieces, err := l.begin(&wirepb.Call{Kind: wirepb.Call_REPLY}, payload)
	if err != nil || !inPieces {
		return err
	}
	w.stop()
	frame, err := l.receive()
	unused.Stop()
	if err == nil && frame.GetKind() != wirepb.Call_GOT {
		err = errBadFrame
	}
	if err != nil {
		return err
	}
	return l.sendPieces(payload, func(int) {})
}

// A watch notices that a caller has given up, while its line is not being read.
type watch struct {
	line   *line
	gaveUp func()
	timer  *time.Timer // nil unless it has been started
	ended  chan struct{}
}

func (w *watch) start() {
	ended := make(chan struct{})
	w.ended, w.timer = ended, time.AfterFunc(watchAfter, func() {
		defer close(ended)
		if w.line.stream.AwaitMore() != nil {
			w.gaveUp()
		}
	})
}

// stop returns once the line can be read, which may take until the caller sends something.
func (w *watch) stop() {
	if w.timer != nil && !w.timer.Stop() {
		<-w.ended
	}
	w.timer = nil
}
