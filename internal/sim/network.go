// Package sim is a network in memory that drives the machines of internal/proto
// from one heap of events, on one thread. It models what lies under them: paths with
// faults, connections that stall and time out, dials, and gossipsub's flooding. It
// decides nothing of the protocol, has no cryptography, and reads no clock, so the
// same seed and the same calls give the same run.
//
// Package explore runs whole histories on it as fast as it can, and simnet runs it
// behind a lock, in step with a clock.
package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// Config shapes a [Network].
type Config struct {
	Seed uint64
	// Quality is that of every path, at first.
	Quality Quality
	// Strict lets traffic pass only between a host and those that it was given.
	Strict bool
	// Clients is how many authors each member remembers.
	Clients int
	// SpareValues keeps Quality.Miss from the values of feeds.
	SpareValues bool
	// Faulted, unless nil, is told of a frame that would count against its sender.
	Faulted func(receiver, sender *Host)
	// Origin is what a true wall clock shows at time zero.
	Origin time.Time
	// Trace, unless nil, is given a line for everything that happens.
	Trace func(line string)
	// Describe puts a payload of presence into words, for the trace.
	Describe func(payload []byte, broadcast bool) string
}

// A Network is a set of hosts and the paths between them. It is not safe for
// concurrent use.
type Network struct {
	config Config
	queue

	hosts   []*Host
	byAddr  map[links.Addr]*Host
	authors atomic.Pointer[[]ephemeral.Sender] // only appended to
	seats   atomic.Pointer[[]*admission.Seat]  // the same
	changes int
	dials   []*dial // that wait for a path or a process

	quality   Quality
	qualities map[Path]*Quality
	cuts      map[Path]bool
	sides     int
}

// New returns a network with no hosts, at time zero.
func New(config Config) *Network {
	n := &Network{
		config: config, byAddr: map[links.Addr]*Host{},
		quality: config.Quality, qualities: map[Path]*Quality{}, cuts: map[Path]bool{},
	}
	n.authors.Store(new([]ephemeral.Sender))
	n.seats.Store(new([]*admission.Seat))
	return n
}

// Changes counts the times that a link has come, gone, stalled or resumed.
func (n *Network) Changes() int { return n.changes }

// A Host is one machine, with one address and one client.
type Host struct {
	Self ephemeral.Sender
	// Given is the hosts whose addresses its processes are configured with.
	Given    []*Host
	Counters Counters
	// Skew is how far its wall clock is ahead.
	Skew time.Duration

	net     *Network
	index   int
	addrs   []links.Addr
	dice    *rand.Rand
	process *Process // nil while none runs
	side    int      // of a partition

	halt     Halt
	haltedAt time.Duration
	lag      time.Duration // of its monotonic clock, which stops while it is suspended
	parked   []*event      // that came while it was not running
}

// Counters is a host's traffic, across restarts.
type Counters struct {
	MessagesSent, MessagesReceived int64
	BytesSent, BytesReceived       int64
}

// Sent counts one message of so many bytes.
func (c *Counters) Sent(size int) {
	c.MessagesSent++
	c.BytesSent += int64(size)
}

// Received counts one message of so many bytes.
func (c *Counters) Received(size int) {
	c.MessagesReceived++
	c.BytesReceived += int64(size)
}

// AddHost adds a machine on which nothing runs yet.
func (n *Network) AddHost(self ephemeral.Sender) *Host {
	index := len(n.hosts)
	h := &Host{
		Self: self, net: n, index: index, addrs: []links.Addr{links.Addr(fmt.Sprint(index))},
		dice: rand.New(rand.NewPCG(n.config.Seed, uint64(index)+1)),
	}
	n.authors.Store(new(append(*n.authors.Load(), self)))
	n.hosts, n.byAddr[h.addrs[0]] = append(n.hosts, h), h
	return h
}

// Index counts the hosts that were added before h.
func (h *Host) Index() int { return h.index }

func (h *Host) peer() links.Peer { return links.Peer{ID: h.Self.Client, Addrs: h.addrs} }

// Now reads the host's monotonic clock.
func (h *Host) Now() time.Duration { return h.net.now - h.lag }

// After calls f when d has passed on the host's own clock, and the host is running.
func (h *Host) After(d time.Duration, f func()) {
	due := h.Now() + d
	h.net.schedule(h.net.now+d, h).call = func() {
		if left := due - h.Now(); left > 0 {
			h.After(left, f)
		} else {
			f()
		}
	}
}

// A Halt is a way for a host to be silent and deaf with its sockets open.
type Halt uint8

const (
	// Running is no halt.
	Running Halt = iota
	// Muted lets its timers run on.
	Muted
	// Stopped holds its timers back, so that it finds them overdue.
	Stopped
	// Suspended stops its monotonic clock too.
	Suspended
)

// Halt returns how the host is halted.
func (h *Host) Halt() Halt { return h.halt }

// SetHalt halts the host, or with [Running] resumes it.
func (h *Host) SetHalt(halt Halt) {
	n, was := h.net, h.halt
	if was == Suspended {
		h.lag += n.now - h.haltedAt
	}
	h.halt, h.haltedAt = halt, n.now
	if was >= Stopped {
		for _, e := range h.parked {
			n.push(n.now, e)
		}
		h.parked = nil
		if h.process != nil {
			for _, m := range h.process.members {
				m.wakeSoon()
			}
		}
	}
	n.pathsChanged()
}

// pathsChanged follows the start or the end of a fault.
func (n *Network) pathsChanged() {
	for _, h := range n.hosts {
		if h.process != nil {
			for _, m := range h.process.members {
				for _, e := range m.ends {
					e.watch()
				}
			}
		}
	}
	n.retryDials()
}

// Tracef adds a line about a host to the trace. A caller on a busy path asks
// [Network.Tracing] first, to spare making the arguments.
func (h *Host) Tracef(format string, args ...any) {
	if n := h.net; n.Tracing() {
		n.Trace(string(h.Self.Client) + " " + fmt.Sprintf(format, args...))
	}
}

// Trace adds a line to the trace, which there must be.
func (n *Network) Trace(line string) { n.config.Trace(fmt.Sprintf("%10.6f %s", n.now.Seconds(), line)) }

// Tracing reports whether there is a trace.
func (n *Network) Tracing() bool { return n.config.Trace != nil }

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
