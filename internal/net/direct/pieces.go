package direct

import (
	"sync"
	"time"

	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/proto/transfer"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// Pacers has the window of each connection on which a node is sending pieces, whatever their
// datasets. Its zero value is ready.
type Pacers struct {
	mu     sync.Mutex
	byConn map[*conns.Conn]*pacer
}

type pacer struct {
	payloads int // guarded by Pacers.mu

	mu     sync.Mutex
	moved  sync.Cond // when a piece is acknowledged or given up
	window transfer.Window
}

func (ps *Pacers) join(c *conns.Conn) (p *pacer, leave func()) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p = ps.byConn[c]; p == nil {
		p = &pacer{}
		p.moved.L = &p.mu
		if ps.byConn == nil {
			ps.byConn = map[*conns.Conn]*pacer{}
		}
		ps.byConn[c] = p
	}
	p.payloads++
	return p, func() {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		if p.payloads--; p.payloads == 0 {
			delete(ps.byConn, c)
		}
	}
}

// A shipment is one payload on its way in pieces. Its pacer's lock guards it.
type shipment struct {
	*pacer
	flight  transfer.Flight
	started time.Time
	ended   bool
}

// next waits for the window, and returns the size of a piece, or zero if the shipment has ended.
func (s *shipment) next() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.ended {
		if piece := s.flight.Take(&s.window, time.Since(s.started)); piece > 0 {
			return piece
		}
		s.moved.Wait()
	}
	return 0
}

func (s *shipment) acknowledged(done uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.moved.Broadcast()
	return s.flight.Arrived(&s.window, time.Since(s.started), done)
}

func (s *shipment) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.flight.Abandon(&s.window)
	s.moved.Broadcast()
}

// sendPieces sends a payload for which the far end has said that it has room, and returns once
// all has arrived. After a failure the line is of no use.
func (l *line) sendPieces(payload []byte, progress func(done int)) error {
	p, leave := l.owner.pacers.join(l.conn)
	defer leave()
	s := &shipment{pacer: p, flight: transfer.NewFlight(len(payload)), started: time.Now()}
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for rest := payload; len(rest) > 0; {
			piece := s.next()
			if piece == 0 || l.send(&wirepb.Call{Kind: wirepb.Call_PIECE, Size: uint64(piece)}) != nil {
				return // the reader fails too
			}
			if _, err := l.stream.Write(rest[:piece]); err != nil {
				return
			}
			l.conn.Meter().Out.Count(piece)
			rest = rest[piece:]
		}
	})
	defer s.end()
	for done := 0; done < len(payload); {
		frame, err := l.receiveSoon()
		if err == nil && (frame.GetKind() != wirepb.Call_GOT || !s.acknowledged(frame.GetSize())) {
			err = errBadFrame
		}
		if err != nil {
			l.reset()
			return err
		}
		done = int(frame.GetSize())
		progress(done)
	}
	return l.stream.SetReadDeadline(time.Time{})
}

// receivePieces is the other end of sendPieces.
func (l *line) receivePieces(size int, progress func(done int)) ([]byte, error) {
	payload := make([]byte, size)
	for done := 0; ; {
		_ = l.stream.SetWriteDeadline(time.Now().Add(calls.StallTimeout))
		if err := l.send(&wirepb.Call{Kind: wirepb.Call_GOT, Size: uint64(done)}); err != nil {
			return nil, err
		}
		if done == size {
			return payload, l.stream.SetDeadline(time.Time{})
		}
		frame, err := l.receiveSoon()
		if err != nil {
			return nil, err
		}
		if frame.GetKind() != wirepb.Call_PIECE || !transfer.IsPiece(frame.GetSize(), size-done) {
			return nil, errBadFrame
		}
		piece := payload[done:][:frame.GetSize()]
		if err := l.stream.ReceiveBytes(piece); err != nil {
			return nil, err
		}
		l.conn.Meter().In.Count(len(piece))
		done += len(piece)
		progress(done)
	}
}

// receiveSoon leaves a deadline on the stream.
func (l *line) receiveSoon() (*wirepb.Call, error) {
	_ = l.stream.SetReadDeadline(time.Now().Add(calls.StallTimeout))
	return l.receive()
}
