package relay

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/network"
)

const (
	// maxAhead is above what a node has under way in a circuit: 256 KiB for each stream.
	maxAhead = 1 << 20
	// maxAheadInAll bounds the memory. Past it, each circuit reads one chunk ahead.
	maxAheadInAll = 256 << 20
)

// A readAhead is half of a circuit, which is read as fast as it arrives once its node has been
// slowed. Left in the transport, that data would fill the window of the whole connection: the
// node's other rooms would stall with it, and its writes time out.
type readAhead struct {
	network.Stream
	slowed *atomic.Bool
	inAll  *atomic.Int64
	// filling is true once there is a goroutine for it. Only the reader uses it.
	filling bool

	mu      sync.Mutex
	changed sync.Cond
	queue   bytes.Buffer
	err     error // what follows the queue
}

func newReadAhead(s network.Stream, slowed *atomic.Bool, inAll *atomic.Int64) *readAhead {
	r := &readAhead{Stream: s, slowed: slowed, inAll: inAll}
	r.changed.L = &r.mu
	return r
}

func (r *readAhead) Read(p []byte) (int, error) {
	if !r.slowed.Load() {
		return r.Stream.Read(p)
	}
	if !r.filling {
		r.filling = true
		go r.fill()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.queue.Len() == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.changed.Wait()
	}
	n, _ := r.queue.Read(p) // it is not empty
	if r.inAll.Add(int64(-n)); r.queue.Len() == 0 {
		r.queue = bytes.Buffer{} // an idle circuit keeps no memory
	}
	r.changed.Broadcast()
	return n, nil
}

// fill ends with the stream.
func (r *readAhead) fill() {
	for chunk := make([]byte, chunkBytes); ; {
		n, err := r.Stream.Read(chunk)
		if !r.add(chunk[:n], err) {
			return
		}
	}
}

// add queues what was read, and waits until there is room for more or the stream has ended.
func (r *readAhead) add(data []byte, err error) (more bool) {
	if err != nil && !errors.Is(err, io.EOF) {
		r.abandon(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return false
	}
	r.queue.Write(data)
	r.inAll.Add(int64(len(data)))
	r.err = err
	r.changed.Broadcast()
	for r.err == nil && r.queue.Len() > 0 && (r.queue.Len() >= maxAhead || r.inAll.Load() >= maxAheadInAll) {
		r.changed.Wait()
	}
	return r.err == nil
}

// abandon drops the queue, as a reset drops what is under way.
func (r *readAhead) abandon(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inAll.Add(int64(-r.queue.Len()))
	r.queue, r.err = bytes.Buffer{}, err
	r.changed.Broadcast()
}

func (r *readAhead) Close() error {
	r.abandon(net.ErrClosed)
	return r.Stream.Close()
}

func (r *readAhead) Reset() error {
	r.abandon(network.ErrReset)
	return r.Stream.Reset()
}
