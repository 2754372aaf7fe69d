package p2p

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	maxFrameBytes = overlay.MaxTell + 16
	// linkQueueBytes bounds the frames waiting for one neighbor, counting
	// frameOverhead for each.
	linkQueueBytes = 8 << 20
	frameOverhead  = 256
	// maxPings bounds the pings that wait for an answer, in each direction.
	maxPings = 64
	// goodbyeTimeout is how long a link stays open for its goodbye to arrive.
	goodbyeTimeout = 500 * time.Millisecond
	rttMaxAge      = 5 * time.Second
	// A frame counts as one more, in the pace of a link, for each paceBytes.
	paceBytes = 4 << 10
)

// A link is the stream between two neighbors in one dataset. It carries what is
// for that neighbor alone; broadcasts go by gossipsub on the same connection.
type link struct {
	room    *room
	conn    *conn
	account *account
	stream  *wire.Stream
	id      peer.ID
	client  identity.ClientID
	device  deviceKey
	epoch   uint64
	dialer  peer.ID
	waits   bool // the neighbor will redial us if we leave
	since   time.Time
	// contactTalk is spent by its requests for contacts, and by lists of them that
	// we did not ask for. Each costs a dial or a page of addresses.
	contactTalk *rate.Limiter
	wake        tasks.Signal  // there are frames to write
	done        chan struct{} // closed once the stream is

	// Guarded by room.mu.
	queue      []*wirepb.LinkFrame
	queueBytes int
	dismissed  bool // our goodbye is queued
	superseded bool // the neighbor has said that another link replaces it
	ended      bool
	peersOwed  int // lists of contacts that we expect
	resyncAt   time.Time
	// crowded is set when the neighbor asked us to go, and nudged when we asked it.
	crowded, nudged bool
	// published is the latest broadcast sent this way, and confirmed the latest
	// that the neighbor has acknowledged.
	published, confirmed uint64
	sentPings            []sentPing
	heldPings            []*wirepb.Ping
	lastPing             uint64
	pingedAt             time.Time
	rtt                  time.Duration
	probedAt             time.Time // zero once anything has arrived since
}

type sentPing struct {
	id, afterSeq uint64
	at           time.Time
}

func newLink(r *room, c *conn, a *account, s *wire.Stream, hello *wirepb.Hello, dialer peer.ID) *link {
	id := c.RemotePeer()
	device, _ := deviceOf(id) // its hello has been checked
	return &link{
		room: r, conn: c, account: a, stream: s, id: id, client: identity.ClientIDOf(device[:]), device: device,
		epoch: hello.GetEpoch(), dialer: dialer, since: time.Now(), wake: tasks.NewSignal(), done: make(chan struct{}),
		waits: hello.GetWaits(), contactTalk: rate.NewLimiter(rate.Every(5*time.Second), 8), peersOwed: 1,
	}
}

// send queues a frame. It needs room.mu.
func (l *link) send(frame *wirepb.LinkFrame) {
	cost := proto.Size(frame) + frameOverhead
	switch {
	case l.dismissed:
	case l.queueBytes+cost > linkQueueBytes || len(frame.GetTell()) > overlay.MaxTell:
		l.room.node.drop("slow-neighbor")
	default:
		l.queue = append(l.queue, frame)
		l.queueBytes += cost
		l.wake.Raise()
	}
}

// ping asks for an answer once our broadcast afterSeq has arrived. It needs room.mu.
func (l *link) ping(afterSeq uint64) {
	l.lastPing++
	l.pingedAt = time.Now()
	l.sentPings = appendBounded(l.sentPings, sentPing{l.lastPing, afterSeq, l.pingedAt})
	l.send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Ping{Ping: &wirepb.Ping{Id: l.lastPing, AfterSeq: afterSeq}}})
}

// appendBounded drops the oldest ping, which a later answer covers.
func appendBounded[T any](pings []T, ping T) []T {
	return append(pings[max(0, len(pings)-maxPings+1):], ping)
}

// run carries frames until the link ends, and returns the neighbor's goodbye if
// it said one.
func (l *link) run(ctx context.Context) *wirepb.Goodbye {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.conn.life, cancel)()
	defer context.AfterFunc(ctx, func() { _ = l.stream.Reset() })()
	l.room.tasks.Go(func(context.Context) {
		if l.write(ctx) != nil {
			cancel()
		}
	})

	// Reading slowly pushes back on a neighbor that floods the link.
	perSecond := l.room.node.config.InboundRate
	pace := rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)
	for size := 0; pace.WaitN(ctx, min(1+size/paceBytes, pace.Burst())) == nil; {
		frame := &wirepb.LinkFrame{}
		if l.stream.Receive(frame, maxFrameBytes) != nil {
			break
		}
		size = proto.Size(frame)
		l.conn.arrivals.Add(1)
		l.room.node.counters.in.count(size)
		if goodbye := frame.GetGoodbye(); goodbye != nil {
			return goodbye
		}
		l.room.handleFrame(l, frame)
	}
	return nil
}

func (l *link) write(ctx context.Context) error {
	r := l.room
	for {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return nil
		}
		r.mu.Lock()
		frames := l.queue
		l.queue, l.queueBytes = nil, 0
		r.mu.Unlock()
		for _, frame := range frames {
			if err := l.stream.Send(frame); err != nil {
				return err
			}
			r.node.counters.out.count(proto.Size(frame))
		}
	}
}

func (r *room) handleFrame(l *link, frame *wirepb.LinkFrame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.answered()
	switch kind := frame.GetKind().(type) {
	case *wirepb.LinkFrame_Tell:
		if r.listener != nil && r.links[l.id] != nil {
			r.listener.Told(l.client, kind.Tell)
		}
	case *wirepb.LinkFrame_Ping:
		l.heldPings = appendBounded(l.heldPings, kind.Ping)
		r.answerPings(l)
	case *wirepb.LinkFrame_Pong:
		if i := slices.IndexFunc(l.sentPings, func(p sentPing) bool { return p.id == kind.Pong.GetId() }); i >= 0 {
			if ping := l.sentPings[i]; ping.afterSeq == 0 {
				l.rtt = time.Since(ping.at)
			} else {
				r.confirm(l, ping.afterSeq)
			}
			l.sentPings = slices.Delete(l.sentPings, i, i+1)
		}
	case *wirepb.LinkFrame_Peers:
		if l.peersOwed > 0 {
			l.peersOwed--
		} else if !l.mayTalkOfContacts() {
			return
		}
		r.learnFrom(l, kind.Peers.GetPeers())
	case *wirepb.LinkFrame_WantPeers:
		if l.mayTalkOfContacts() {
			l.send(peersFrame(r.book.sample(l.id)))
		}
	case *wirepb.LinkFrame_Crowded:
		if !l.crowded {
			l.crowded = true
			r.replan.Raise()
		}
	}
}

func (l *link) mayTalkOfContacts() bool {
	allowed := l.contactTalk.Allow()
	if !allowed {
		l.room.node.drop("request-rate")
	}
	return allowed
}

// learnFrom needs r.mu.
func (r *room) learnFrom(l *link, peers []*wirepb.Peer) {
	for _, p := range wire.DecodePeers(peers[:min(len(peers), sampleSize+1)]) {
		if p.ID == l.id {
			r.book.learn(firstHand, p)
		} else if p.ID != r.node.host.ID() {
			r.book.learn(hearsay, p)
		}
	}
	r.replan.Raise()
}

// seenSeq returns the latest of a neighbor's broadcasts that has arrived. It
// needs r.mu.
func (r *room) seenSeq(l *link) uint64 {
	if s, ok := r.senders.peek(l.device); ok && s.window.epoch == l.epoch {
		return s.window.top
	}
	return 0
}

// answerPings needs r.mu.
func (r *room) answerPings(l *link) {
	l.heldPings = slices.DeleteFunc(l.heldPings, func(ping *wirepb.Ping) bool {
		due := ping.GetAfterSeq() <= r.seenSeq(l)
		if due {
			l.send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Pong{Pong: &wirepb.Pong{Id: ping.GetId()}}})
		}
		return due
	})
}

// confirm records that a neighbor has our broadcast seq. It needs r.mu.
func (r *room) confirm(l *link, seq uint64) {
	l.confirmed = max(l.confirmed, min(seq, l.published))
	r.confirmed = max(r.confirmed, l.confirmed)
	r.progressed()
}
