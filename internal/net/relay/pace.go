package relay

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// sparseBytes is the most that passes as a pulse, an acknowledgement or part of a handshake.
// A circuit that is backed up always has more.
const sparseBytes = 1 << 10

// A pacer holds traffic to a rate by making it wait. Rooms take turns, a chunk at a time, so each
// that wants more gets an equal share, however many circuits it has. It is safe for concurrent
// use, and a nil one allows everything.
type pacer struct {
	limiter *rate.Limiter

	mu    sync.Mutex
	rooms map[string]*queue
}

// A queue is the chunks of one room that are waiting.
type queue struct {
	turn    chan struct{} // full while one of them waits for the limiter
	waiting int
}

func newPacer(limit Rate) *pacer {
	if limit == 0 {
		return nil
	}
	// A tenth of a second's worth makes up for timers that fire late.
	return &pacer{limiter: rate.NewLimiter(rate.Limit(limit), int(limit/10)+chunkBytes), rooms: map[string]*queue{}}
}

// allows takes so many bytes if there is no need to wait.
func (p *pacer) allows(size int) bool {
	return p == nil || size == 0 || p.limiter.AllowN(time.Now(), size)
}

// wait takes up to chunkBytes, and fails only if ctx ends.
func (p *pacer) wait(ctx context.Context, room string, size int) error {
	if size > sparseBytes {
		q := p.count(room, +1)
		defer p.count(room, -1)
		select {
		case q.turn <- struct{}{}:
			defer func() { <-q.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return p.limiter.WaitN(ctx, size)
}

func (p *pacer) count(room string, change int) *queue {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.rooms[room]
	if q == nil {
		q = &queue{turn: make(chan struct{}, 1)}
		p.rooms[room] = q
	}
	if q.waiting += change; q.waiting == 0 {
		delete(p.rooms, room)
	}
	return q
}
