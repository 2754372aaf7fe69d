// Package localapi lets applications in any language use a node, with JSON-RPC
// on stdio or a WebSocket. docs/local-api.md is its specification.
//
// A [Server] makes any number of windows into one client. What a [Window] holds
// in a dataset is a dataset value; what all the windows share there is a space.
// A request starts under its window's lock and finishes outside it if it has to
// wait for the network. Notifications are pulled by one goroutine per source, so
// a window that is not read holds up only its own feeds.
package localapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/textconn"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

// connectTimeout bounds node.connect.
const connectTimeout = 15 * time.Second

// Node is what the API needs of a [p2p.Node].
type Node interface {
	ephemeral.Port
	OpenTicket(ctx context.Context, t p2p.Ticket) (*ephemeral.Scope, error)
	Ticket(uri string) (p2p.Ticket, error)
	Connect(ctx context.Context, addr string) error
	Self() ephemeral.Sender
	Addrs() []string
	Capabilities() ephemeral.Capabilities
	Limits() ephemeral.Limits
	Neighbors(uri string) []p2p.Neighbor
	Stats() p2p.Stats
	Rooms() *p2p.Rooms
}

// Config describes a [Server]. Only Node is required.
type Config struct {
	// Node stays the caller's to close, after the server.
	Node Node
	// Presence gives the timings and limits of every room.
	Presence presence.Config
	// Secret makes private the datasets that are opened with none.
	Secret []byte
	// PageURL is the page for links to the rooms that remember none. It must have been checked.
	PageURL string
	// Settings are the client's to begin with.
	Settings Settings
	// Save is called with the settings whenever a window has written an
	// availability or a focus depth, and an error refuses the write, but for
	// the choices in it that disclose less.
	Save func(Settings) error
	// SaveName is called for each node.setName, and an error refuses it.
	SaveName func(name string) error
	// Profile is the name of the node's profile, and empty for a guest.
	Profile string
	Version string
	// Logger gets warnings, and failures that no window is told of. Nil discards them.
	Logger *slog.Logger
}

// A Server is the local API of one node. It is safe for concurrent use.
type Server struct {
	node     Node
	presence presence.Config
	secret   []byte
	pageURL  string
	save     func(Settings) error
	saveName func(string) error
	profile  string
	version  string
	log      *slog.Logger
	started  time.Time
	runID    string

	// siblings carries messages between the windows, with the same queues,
	// coalescing and lag reports as the network. On it, each is a client of sibling.
	siblings *ephemeral.Memory
	sibling  *identity.Identity
	// valueStamps orders the retained values that windows give each other.
	valueStamps atomic.Uint64

	mu        sync.Mutex
	closed    bool
	clock     uint64
	windows   []*Window
	watchers  map[*Window]*watcher
	spaces    map[string]*space
	teardowns map[string]chan struct{} // by URI: closed when the latest is over
	inquiries map[string]*inquiry      // by requestId
	settings  Settings
	away      autoAway
	pastDrops map[string]uint64 // of rooms that have closed
	http      *HTTPServer       // nil until there is one
}

// New returns a server with no windows.
func New(config Config) *Server {
	siblingLimits := config.Node.Limits()
	siblingLimits.PayloadBytes *= 2 // for the stamps; the network has checked a broadcast first
	return &Server{
		node: config.Node, presence: config.Presence, secret: config.Secret, pageURL: config.PageURL,
		save: config.Save, saveName: config.SaveName, profile: config.Profile,
		version: config.Version, started: time.Now(), runID: rand.Text(),
		log:      cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		siblings: ephemeral.NewMemory(ephemeral.MemoryConfig{Limits: siblingLimits}),
		sibling:  identity.Guest(),
		spaces:   map[string]*space{}, teardowns: map[string]chan struct{}{}, pastDrops: map[string]uint64{},
		inquiries: map[string]*inquiry{}, watchers: map[*Window]*watcher{},
		settings: config.Settings.withDefaults(), away: autoAway{after: defaultAwayAfter},
	}
}

// Close closes every window and refuses new ones. It can be called twice.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	windows := slices.Clone(s.windows)
	s.mu.Unlock()
	var wg sync.WaitGroup
	for _, w := range windows {
		wg.Go(w.Close)
	}
	wg.Wait()
}

// tick returns a number above all earlier ones. It needs s.mu.
func (s *Server) tick() uint64 {
	s.clock++
	return s.clock
}

// oldestSpaces returns the spaces in the order that they were opened. It needs s.mu.
func (s *Server) oldestSpaces() []*space {
	return slices.SortedFunc(maps.Values(s.spaces), func(a, b *space) int { return cmp.Compare(a.opened, b.opened) })
}

// Limits are the sizes in bytes that a window must keep to.
type Limits struct {
	PayloadBytes int `json:"payloadBytes"`
	DirectBytes  int `json:"directBytes"`
	MessageBytes int `json:"messageBytes"`
}

func (s *Server) limits() Limits {
	l := s.node.Limits()
	// Base64 adds a third.
	return Limits{l.PayloadBytes, l.DirectBytes, max(l.DirectBytes+l.DirectBytes/2, textconn.MaxMessage)}
}

// largeBytes bounds a window's requests under way, and the large payloads that wait for it.
func (s *Server) largeBytes() int64 { return int64(4 * s.node.Limits().DirectBytes) }

// Ready is the parameters of the first notification.
type Ready struct {
	ephemeral.Sender
	Addrs    []string        `json:"addrs"`
	Version  string          `json:"version"`
	Settings SettingsChanged `json:"settings"`
	Limits   Limits          `json:"limits,omitzero"`
	Datasets []Opened        `json:"datasets"`
	// Profile is empty for a guest.
	Profile string `json:"profile,omitempty"`
	// RunID is new at each start, while the ids and the URLs may all be kept.
	RunID string `json:"runId"`
	// URL and RPCURL are set once there is an [HTTPServer].
	URL    string `json:"url,omitempty"`
	RPCURL string `json:"rpcUrl,omitempty"`

	// The rest is for the commands that print it to fill in.
	Dataset string `json:"dataset,omitempty"`
	Ticket  string `json:"ticket,omitempty"`
	*Access
}

// Ready describes the node as it is now.
func (s *Server) Ready() Ready {
	s.mu.Lock()
	defer s.mu.Unlock()
	ready := Ready{
		Sender: s.node.Self(), Addrs: append([]string{}, s.node.Addrs()...), Version: s.version,
		Settings: s.shownSettings(), Datasets: []Opened{}, Limits: s.limits(), Profile: s.profile, RunID: s.runID,
	}
	if s.http != nil {
		ready.URL, ready.RPCURL = s.http.URL, s.http.RPCURL
	}
	for _, sp := range s.oldestSpaces() {
		if opened, err := s.describe(sp.scope); err == nil { // it fails once the node has closed
			ready.Datasets = append(ready.Datasets, opened)
		}
	}
	return ready
}

func (w *Window) info(noParams) (any, error) {
	return struct {
		Ready
		Capabilities ephemeral.Capabilities `json:"capabilities"`
	}{w.server.Ready(), w.server.node.Capabilities()}, nil
}

func (w *Window) connect(p struct{ Addr string }) (any, error) {
	if p.Addr == "" {
		return nil, missing("addr")
	}
	return pending(func(ctx context.Context) (any, error) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		return nil, w.server.node.Connect(ctx, p.Addr)
	}), nil
}

// tearDown runs f, which may wait for the network, after the earlier teardowns
// of a dataset and outside all locks. It needs s.mu.
func (s *Server) tearDown(uri string, f func()) pending {
	earlier, done := s.teardowns[uri], make(chan struct{})
	s.teardowns[uri] = done
	go func() {
		if earlier != nil {
			<-earlier
		}
		f()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.teardowns[uri] == done {
			delete(s.teardowns, uri)
		}
		close(done)
	}()
	return func(context.Context) (any, error) {
		<-done // closing is bounded
		return nil, nil
	}
}

// lockSettled takes s.mu at a moment when nothing of a dataset is being torn
// down, so that a hello cannot overtake the bye before it.
func (s *Server) lockSettled(uri string) {
	for {
		s.mu.Lock()
		done := s.teardowns[uri]
		if done == nil {
			return
		}
		s.mu.Unlock()
		<-done
	}
}
