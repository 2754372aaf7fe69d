package localapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/textconn"
)

const (
	// maxUnanswered is how many requests of one connection may be under way, or
	// have answers that it has not read, before it is read no further.
	maxUnanswered = 16384
	// lastAnswers is how long requests may go on after the end of input. It
	// outlasts a publish that waits for a first neighbor.
	lastAnswers = 3 * time.Second
)

// ServeStdio serves one window on in and out until in ends, out fails, ctx ends
// or the server closes. It returns once the window has released all that it
// held, and may leave a goroutine blocked in a read of in or a write to out.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	w, err := s.attach(maxUnanswered)
	if err != nil {
		return err
	}
	w.serve(ctx, textconn.Lines(in, out, s.limits().MessageBytes))
	return nil
}

// A connection is the JSON-RPC of one window.
type connection struct {
	*Window
	conn       textconn.Conn
	unanswered slots
}

// serve closes the window before it returns.
func (w *Window) serve(ctx context.Context, conn textconn.Conn) {
	defer w.Close()
	c := &connection{Window: w, conn: conn, unanswered: make(slots, maxUnanswered)}
	go c.write(Notification{"ready", w.server.Ready()})
	go c.read()
	select {
	case <-ctx.Done():
	case <-w.ctx.Done():
	}
}

func (c *connection) read() {
	defer c.cancel()
	for {
		message, err := c.conn.Read(c.ctx)
		req := request{id: null}
		switch {
		case err == nil:
			req, err = parseRequest(message)
		case errors.Is(err, ephemeral.ErrTooLarge):
			err = protocolError{codeInvalidRequest, err}
		case err == io.EOF: //nolint:errorlint // a broken WebSocket wraps it, and has nobody to answer
			c.finish()
			return
		default:
			return
		}
		if !c.unanswered.take(c.ctx) {
			return
		}
		c.handle(req, err)
	}
}

func (c *connection) handle(req request, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var result any
	if err == nil {
		result, err = c.start(req)
	}
	if req.id == nil && errors.Is(err, errMisaddressed) {
		c.warn(err.Error()) // no answer will say so
	}
	if wait, ok := result.(pending); ok {
		go func() {
			result, err := wait(c.ctx)
			c.answer(req, result, err)
		}()
		return
	}
	c.answer(req, result, err)
}

func (c *connection) answer(req request, result any, err error) {
	if req.id != nil {
		if weight := weightOf(result); weight > 0 && !c.unreadBytes.TryAcquire(weight) {
			result, err = nil, fmt.Errorf("%w: the reply was dropped, since this window has %d bytes unread", ephemeral.ErrBusy, c.server.largeBytes())
		}
		c.out <- newResponse(req.id, result, err)
		return
	}
	if err != nil {
		c.server.log.Debug("a request with no id failed", "method", req.method, "err", err)
	}
	c.unanswered.give()
}

// finish lets a script that pipes its requests in have its answers: it holds
// every slot once they are all written.
func (c *connection) finish() {
	ctx, cancel := context.WithTimeout(c.ctx, lastAnswers)
	defer cancel()
	for range maxUnanswered {
		if !c.unanswered.take(ctx) {
			return
		}
	}
}

func (c *connection) write(first Notification) {
	defer c.cancel()
	if !c.send(first) {
		return
	}
	for {
		select {
		case m := <-c.out:
			if !c.send(m) {
				return
			}
			if r, ok := m.(response); ok {
				c.unanswered.give()
				c.unreadBytes.Release(weightOf(r.Result))
			} else {
				c.noteRead(m.(Notification))
			}
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *connection) send(m any) bool {
	if n, ok := m.(Notification); ok {
		m = n.message()
	}
	message, err := encode(m)
	if err != nil {
		c.server.log.Error("encoding a message for a window", "err", err)
		return true
	}
	return c.conn.Write(c.ctx, message) == nil
}
