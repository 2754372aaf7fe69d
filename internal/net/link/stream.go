package link

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	maxFrameBytes = overlay.MaxTell + 16
	// maxQueueBytes bounds the frames waiting for one neighbor, counting
	// frameOverhead for each.
	maxQueueBytes = 8 << 20
	frameOverhead = 256
)

// A Stream is a link whose far end has proved the dataset's key. Its owner runs
// Write and Read, each in a goroutine, and must Close it.
type Stream struct {
	Conn      *conns.Conn
	Handshake links.Handshake

	framed   *wire.Stream
	keys     envelope.Keys
	life     context.Context
	end      context.CancelFunc
	wake     tasks.Signal // there are frames to write
	lastSize int          // of the frame that was read last

	mu         sync.Mutex
	queue      []proto.Message // of LinkFrames
	queueBytes int
}

func newStream(c *conns.Conn, framed *wire.Stream, keys envelope.Keys, handshake links.Handshake) *Stream {
	s := &Stream{Conn: c, Handshake: handshake, framed: framed, keys: keys, wake: tasks.NewSignal()}
	s.life, s.end = context.WithCancel(c.Life())
	context.AfterFunc(s.life, func() { _ = framed.Reset() })
	return s
}

// Close resets the stream. It does not wait, and can be called twice.
func (s *Stream) Close() { s.end() }

// Done is closed by Close, and when the node stops using the connection.
func (s *Stream) Done() <-chan struct{} { return s.life.Done() }

// Send queues a frame, and never waits. It drops one for which there is no room, except
// for a frame of feeds or of removals: nothing would make up for it, and the machine sends few.
func (s *Stream) Send(f links.Frame) {
	frame := encode(f)
	cost := proto.Size(frame) + frameOverhead
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queueBytes+cost > maxQueueBytes && f.Feeds == nil && f.Kind != links.RemovalsFrame || len(f.Tell) > overlay.MaxTell {
		s.Conn.Meter().Drop("slow-neighbor")
		return
	}
	s.queue = append(s.queue, frame)
	s.queueBytes += cost
	s.wake.Raise()
}

// Write writes what is queued until the stream is closed. If that fails, so does Read.
// It calls wroteFeeds when the frames of feeds that were queued have been written.
func (s *Stream) Write(wroteFeeds func()) {
	for {
		select {
		case <-s.wake:
		case <-s.Done():
			return
		}
		s.mu.Lock()
		frames := s.queue
		s.queue, s.queueBytes = nil, 0
		s.mu.Unlock()
		if s.write(frames) != nil {
			_ = s.framed.Reset()
			return
		}
		if slices.ContainsFunc(frames, func(m proto.Message) bool { return m.(*wirepb.LinkFrame).GetFeeds() != nil }) {
			wroteFeeds()
		}
	}
}

// write lets frames that were queued together share packets.
func (s *Stream) write(frames []proto.Message) error {
	if len(frames) == 0 {
		return nil
	}
	err := s.framed.Send(frames...)
	if err == nil {
		for _, frame := range frames {
			s.Conn.Meter().Out.Count(proto.Size(frame))
		}
	}
	return err
}

// Read hands frames to take, until the stream fails or a goodbye has come. It reads
// perSecond of them after a burst of twice as many, which pushes back on a flood.
func (s *Stream) Read(perSecond int, take func(links.Frame)) {
	pace := rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)
	for pace.WaitN(s.life, min(1+s.lastSize/links.PaceBytes, pace.Burst())) == nil {
		frame, ok := s.Next()
		if !ok {
			return
		}
		take(frame)
		if frame.Kind == links.GoodbyeFrame {
			return
		}
	}
}

// Next waits for one frame, and reports false if the stream has failed. It is for the
// goroutine that later calls Read.
func (s *Stream) Next() (links.Frame, bool) {
	frame := &wirepb.LinkFrame{}
	if s.framed.Receive(frame, maxFrameBytes) != nil {
		return links.Frame{}, false
	}
	s.lastSize = proto.Size(frame)
	s.Conn.Arrived()
	s.Conn.Meter().In.Count(s.lastSize)
	return decode(frame, s.keys), true
}
