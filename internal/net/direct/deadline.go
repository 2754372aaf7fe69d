package direct

import (
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
)

// A deadline is that of a stream, for one that is put off with every message. The stream
// is told only once it has passed, since QUIC would start a timer for each read.
type deadline struct {
	stream network.Stream

	mu    sync.Mutex
	at    time.Time
	timer *time.Timer // nil unless it is running
}

// extend sets a time that is no earlier than the last.
func (d *deadline) extend(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = at
	if d.timer == nil {
		_ = d.stream.SetDeadline(time.Time{})
		d.timer = time.AfterFunc(time.Until(at), d.check)
	}
}

func (d *deadline) check() {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch left := time.Until(d.at); {
	case d.timer == nil:
	case left > 0:
		d.timer.Reset(left)
	default:
		d.timer = nil
		_ = d.stream.SetDeadline(d.at)
	}
}

// stop lets go of a stream that has ended.
func (d *deadline) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
}
