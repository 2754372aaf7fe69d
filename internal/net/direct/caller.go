package direct

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/proto/transfer"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const lateMessage = lateAnswers + calls.StallTimeout

var (
	errTooOld = errors.New("it is of a release that takes no requests, and no messages in pieces")
	// errStale says that a line had ended before the call began, which can go on another.
	errStale = errors.New("it has left the room")
)

// Calls is one client's [calls.Transport] in one dataset. It finds recipients as its
// [Sender] does, and must be closed after that.
type Calls struct {
	sender   *Sender
	pacers   *Pacers
	maxFrame int
	server   atomic.Pointer[calls.Server]

	mu     sync.Mutex
	routes map[identity.ClientID]*route
}

// NewCalls returns the calls of a sender, whose dataset has tags and keys of up to tagBytes.
func NewCalls(sender *Sender, pacers *Pacers, tagBytes int) *Calls {
	maxFrame := transfer.WholeBytes + 2*tagBytes + envelope.Overhead
	return &Calls{sender: sender, pacers: pacers, maxFrame: maxFrame, routes: map[identity.ClientID]*route{}}
}

// Call implements [calls.Transport].
func (c *Calls) Call(ctx context.Context, call calls.Call) (outcome calls.Outcome, err error) {
	switch {
	case call.Agent == "":
		outcome, _, err = c.callClient(ctx, call.Client, call, nil)
	case call.OneWay:
		outcome.Delivered, err = c.tellAgent(ctx, call)
	default:
		outcome, err = c.askAgent(ctx, call)
	}
	return outcome, err
}

// tellAgent waits for every client that it knows of. Those that turn up later get the message
// too, uncounted, if it takes them no longer than lateMessage.
func (c *Calls) tellAgent(ctx context.Context, call calls.Call) (delivered int, err error) {
	tries, cancel := context.WithCancel(c.sender.tasks.Context())
	stop := context.AfterFunc(ctx, cancel)
	delivered, err = c.sender.toAgent(ctx, call.Agent, call.Tag, timing.Never, func(_ context.Context, id peer.ID) error {
		_, _, err := c.callClient(tries, wire.ClientOf(id), call, nil)
		return err
	})
	if stop() && err == nil {
		time.AfterFunc(lateMessage, cancel)
	} else {
		cancel()
	}
	return delivered, err
}

// askAgent tries all of an agent's clients at once, but gives the request to one at a time.
func (c *Calls) askAgent(callers context.Context, call calls.Call) (calls.Outcome, error) {
	ctx, cancel := context.WithCancel(callers)
	// Each try holds trying to read, so that none has the payload once this returns.
	var trying sync.RWMutex
	defer func() {
		cancel()
		trying.Lock()
		defer trying.Unlock()
	}()
	type answer struct {
		calls.Outcome
		err error
	}
	turn, answered := make(chan struct{}, 1), make(chan answer, 1)
	_, err := c.sender.toAgent(ctx, call.Agent, call.Tag, timing.Never, func(_ context.Context, id peer.ID) error {
		trying.RLock()
		defer trying.RUnlock()
		outcome, taken, err := c.callClient(ctx, wire.ClientOf(id), call, turn)
		if !taken {
			return err
		}
		answered <- answer{outcome, err}
		cancel()
		return nil
	})
	select {
	case a := <-answered:
		return a.Outcome, a.err
	default:
		return calls.Outcome{}, cmp.Or(callers.Err(), err)
	}
}

// callClient reports whether the client may have acted on the call. Unless turn is nil, it makes
// the call only with a place in that, which it keeps if so.
func (c *Calls) callClient(
	ctx context.Context, client identity.ClientID, call calls.Call, turn chan struct{},
) (outcome calls.Outcome, taken bool, err error) {
	r, err := c.useRoute(client)
	if err != nil {
		return outcome, false, err
	}
	defer c.leaveRoute(r)
	if call.OneWay {
		// A send to an agent returns before its slower clients have the message.
		o, err := c.sender.takeOutlet(ctx, r.peer)
		if err != nil {
			return outcome, false, err
		}
		c.sender.releaseOutlet(o)
	}
	if !await(ctx, r.turns) {
		return outcome, false, ctx.Err()
	}
	defer func() { <-r.turns }()
	for {
		l := c.takeSpare(r)
		isNew := l == nil
		if isNew {
			if l, err = c.open(ctx, r.peer); err != nil {
				return outcome, false, err
			}
		}
		if turn != nil && !await(ctx, turn) {
			c.putSpare(r, l)
			return outcome, false, ctx.Err()
		}
		stop := context.AfterFunc(ctx, l.reset)
		outcome, err = l.call(ctx, call)
		if intact := stop(); intact && isAnswer(err) {
			c.putSpare(r, l)
		} else {
			l.hangUp()
		}
		stale := errors.Is(err, errStale)
		if taken = !stale && !calls.IsNotTaken(err); !taken && turn != nil {
			<-turn
		}
		if err != nil && ctx.Err() != nil {
			return outcome, taken, ctx.Err()
		}
		if !stale || isNew {
			return outcome, taken, err
		}
	}
}

// await takes a place in a semaphore, and reports false if ctx ends first.
func await(ctx context.Context, places chan<- struct{}) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// isAnswer reports whether a call has ended with a frame, which leaves its line ready.
func isAnswer(err error) bool {
	_, failed := errors.AsType[*calls.Failure](err)
	_, refused := errors.AsType[*calls.Refusal](err)
	return err == nil || failed || refused
}

func (l *line) call(ctx context.Context, call calls.Call) (outcome calls.Outcome, err error) {
	frame := &wirepb.Call{Kind: wirepb.Call_REQUEST, Tag: call.Tag, ToAgent: call.Agent != ""}
	if call.OneWay {
		frame.Kind, frame.Key = wirepb.Call_MESSAGE, []byte(call.Key)
	}
	inPieces, err := l.begin(frame, call.Payload)
	if err != nil {
		return outcome, errStale // less than a frame is never acted on
	}
	// Silence may be a slow handler's, or that of a client that has crashed.
	check := time.AfterFunc(ackTimeout, func() {
		if !l.conn.Relayed && conns.IsSilentFor(ctx, l.conn.Conn, ackTimeout) && ctx.Err() == nil {
			l.reset()
		}
	})
	frame, err = l.receive()
	check.Stop()
	if err == nil && inPieces && frame.GetKind() == wirepb.Call_GOT {
		if err = l.sendPieces(call.Payload, call.Sent); err == nil {
			frame, err = l.receive()
		}
	}
	switch text := frame.GetPayload(); {
	case err != nil:
		return outcome, fmt.Errorf("%w: %w", errUnanswered, err)
	case frame.GetKind() == wirepb.Call_REFUSAL && frame.GetRefusal() == wirepb.Call_STALE:
		return outcome, errStale
	case frame.GetKind() == wirepb.Call_REFUSAL:
		return outcome, &calls.Refusal{Reason: calls.Reason(frame.GetRefusal()), Text: string(text)}
	case frame.GetKind() == wirepb.Call_REPLY && call.OneWay:
		return calls.Outcome{Delivered: 1}, nil
	case frame.GetKind() == wirepb.Call_FAILURE && len(text) <= calls.MaxText && len(frame.GetKey()) <= calls.MaxCode && l.identify(frame) == nil:
		return outcome, &calls.Failure{From: l.far, Text: string(text), Code: string(frame.GetKey())}
	case frame.GetKind() != wirepb.Call_REPLY:
		return outcome, errBadFrame
	}
	reply, err := l.body(frame)
	if err == nil {
		outcome.From = l.far
		outcome.Payload, err = call.Admit(ctx, l.far, reply)
	}
	return outcome, err
}

// open makes a line on which both ends have proved that they are members.
func (c *Calls) open(ctx context.Context, id peer.ID) (*line, error) {
	conn, err := c.sender.reach(ctx, id)
	if err != nil {
		return nil, err
	}
	unanswered := conn.WatchSilence()
	opening, cancel := context.WithTimeout(ctx, conns.HandshakeTimeout)
	defer cancel()
	stream, err := conn.Open(opening, CallProtocol)
	if err == nil {
		l := c.newLine(conn, stream)
		stop := context.AfterFunc(opening, l.reset)
		if err = l.greet(); stop() && err == nil {
			return l, nil
		}
		l.hangUp()
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case opening.Err() != nil:
		unanswered()
		return nil, links.ErrNoAnswer
	case c.isTooOld(id):
		return nil, errTooOld
	}
	return nil, err
}

// isTooOld goes by what a peer has said of itself, since its refusal of a protocol can be lost
// in the reset that follows.
func (c *Calls) isTooOld(id peer.ID) bool {
	spoken, _ := c.sender.config.Conns.Host.Peerstore().SupportsProtocols(id, Protocol, CallProtocol)
	return len(spoken) == 1 && spoken[0] == Protocol
}

func (l *line) greet() error {
	door, hello := l.owner.sender.config.Door, l.owner.hello(l.conn)
	if door != nil {
		hello.Badge = door.Badge(l.conn)
	}
	if err := l.stream.Send(hello); err != nil {
		return err
	}
	var answer wirepb.CallHello
	switch err := l.stream.Receive(&answer, maxHelloBytes); {
	case err != nil || !l.owner.proves(l.conn, &answer):
		return errStale
	case door == nil:
		return nil
	}
	badge, err := readAnswer(door, l.conn, answer.GetBadge())
	if err == nil {
		l.admit(badge)
	}
	return err
}

func (c *Calls) hello(conn *conns.Conn) *wirepb.CallHello {
	config := c.sender.config
	return &wirepb.CallHello{Topic: config.Topic, Proof: config.Author.Keys().Proof(string(conn.LocalPeer()), string(conn.RemotePeer()))}
}

func (c *Calls) proves(conn *conns.Conn, hello *wirepb.CallHello) bool {
	return c.sender.config.Author.Keys().Proves(hello.GetProof(), string(conn.RemotePeer()), string(conn.LocalPeer()))
}
