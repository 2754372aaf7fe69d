// Package textconn gives lines on a byte stream and WebSocket messages one
// shape, so that a protocol is written once for both.
package textconn

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/coder/websocket"

	"github.com/presencenode/presence-node/ephemeral"
)

// MaxMessage is the limit in bytes for a protocol whose messages hold no large payload.
const MaxMessage = 1 << 20

// A Conn carries whole messages, for one reader and one writer at a time.
type Conn interface {
	// Read returns the next message. It skips one that is past its limit and
	// fails with [ephemeral.ErrTooLarge], after which reading can go on.
	Read(ctx context.Context) ([]byte, error)
	// Write sends a message that holds no line break.
	Write(ctx context.Context, message []byte) error
}

func tooLarge(size, limit int64) error {
	return fmt.Errorf("%w: the message is %d bytes, limit %d", ephemeral.ErrTooLarge, size, limit)
}

// Lines returns a Conn with one message a line. Blank lines, carriage returns
// and byte order marks are skipped. Its methods cannot be interrupted: they
// return only when r or w does.
func Lines(r io.Reader, w io.Writer, limit int) Conn {
	return lines{bufio.NewReaderSize(r, 64<<10), w, int64(limit)}
}

type lines struct {
	r     *bufio.Reader
	w     io.Writer
	limit int64
}

func (l lines) Read(context.Context) ([]byte, error) {
	for {
		line, err := l.readLine()
		// The last line need not end in a line break.
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			return line, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l lines) readLine() ([]byte, error) {
	var line []byte
	var size int64
	for {
		part, err := l.r.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		if size += int64(len(part)); size <= l.limit {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case size > l.limit:
			return nil, tooLarge(size, l.limit)
		default:
			return line, err
		}
	}
}

func (l lines) Write(_ context.Context, message []byte) error {
	_, err := l.w.Write(append(message[:len(message):len(message)], '\n'))
	return err
}

// WebSocket returns a Conn on ws. A context that ends during a call closes ws.
func WebSocket(ws *websocket.Conn, limit int) Conn {
	// The library's own limit would close the connection.
	ws.SetReadLimit(-1)
	return webSocket{ws, int64(limit)}
}

type webSocket struct {
	ws    *websocket.Conn
	limit int64
}

func (s webSocket) Read(ctx context.Context) ([]byte, error) {
	_, r, err := s.ws.Reader(ctx)
	if err != nil {
		return nil, err
	}
	message, err := io.ReadAll(io.LimitReader(r, s.limit+1))
	if err != nil || int64(len(message)) <= s.limit {
		return message, err
	}
	rest, err := io.Copy(io.Discard, r)
	if err != nil {
		return nil, err
	}
	return nil, tooLarge(int64(len(message))+rest, s.limit)
}

func (s webSocket) Write(ctx context.Context, message []byte) error {
	return s.ws.Write(ctx, websocket.MessageText, message)
}
