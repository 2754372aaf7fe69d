// Package lync carries the presence frames of the lync protocol between nodes,
// as a lync relay does between the clients of one machine. It keeps no roster
// and stores nothing.
package lync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/textconn"
	"github.com/presencenode/presence-node/internal/roomname"
	"github.com/presencenode/presence-node/internal/tally"
	"github.com/presencenode/presence-node/p2p"
)

// queueLength is how many frames wait for a socket before the oldest is dropped.
const queueLength = 4096

// An Endpoint serves the lync clients of one node.
type Endpoint struct {
	port   ephemeral.Port
	secret []byte
	log    *slog.Logger
	drops  tally.Counts

	mu    sync.Mutex
	roots map[string]*root
}

// New returns an endpoint whose roots are datasets on port, private if there is
// a secret. It holds nothing once every Serve has returned.
func New(port ephemeral.Port, secret []byte, log *slog.Logger) *Endpoint {
	return &Endpoint{port: port, secret: secret, log: log, roots: map[string]*root{}}
}

// Drops counts the frames that were discarded since the start, by reason.
func (e *Endpoint) Drops() map[string]uint64 { return e.drops.Snapshot() }

// Serve speaks lync on conn until it fails or ctx ends.
func (e *Endpoint) Serve(ctx context.Context, conn textconn.Conn) {
	s := &socket{endpoint: e, queue: make(chan []byte, queueLength), roots: map[string]*root{}}
	defer s.release()
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	writer.Go(func() {
		defer cancel()
		s.write(ctx, conn)
	})
	for {
		text, err := conn.Read(ctx)
		why := malformedFrame
		if err == nil {
			why = s.handle(ctx, text)
		} else if !errors.Is(err, ephemeral.ErrTooLarge) {
			return
		}
		if why != "" {
			s.send(errFrame(why))
		}
	}
}

// uriOf returns the dataset of a root. A root is a name that all its clients must
// spell alike, so a ticket cannot stand for one, and must not name a public room.
func uriOf(root string) (string, error) {
	uri := "lync:" + root
	ticket, err := p2p.ParseTicket(uri)
	if err == nil && !roomname.Spells(uri, ticket.Dataset.URI) {
		err = fmt.Errorf("%w root: it holds a ticket; give a name, and make it private with --secret-file", ephemeral.ErrInvalid)
	}
	return ticket.Dataset.URI, err
}

func (e *Endpoint) acquire(ctx context.Context, name string) (*root, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.roots[name]
	if r == nil {
		uri, err := uriOf(name)
		if err != nil {
			return nil, err
		}
		if warning := roomname.Warning(uri); warning != "" {
			e.log.Warn(warning)
		}
		scope, err := e.port.Open(ctx, ephemeral.Dataset{URI: uri, Secret: e.secret})
		if err != nil {
			return nil, err
		}
		channel, err := scope.Channel(tag, ephemeral.ChannelOptions{})
		if err != nil {
			return nil, errors.Join(err, scope.Close())
		}
		r = newRoot(name, scope, channel, &e.drops)
		e.roots[name] = r
		go r.listen(channel.Subscribe())
	}
	r.users++
	return r, nil
}

func (e *Endpoint) release(r *root) {
	e.mu.Lock()
	r.users--
	last := r.users == 0
	if last {
		delete(e.roots, r.name)
		r.sayBye() // before the root can be opened anew, whose frames it must not follow
	}
	e.mu.Unlock()
	if last {
		_ = r.scope.Close() // the client has gone, so there is nobody to tell
	}
}

// A socket is one connection, which may speak for several lync clients.
type socket struct {
	endpoint *Endpoint
	queue    chan []byte
	roots    map[string]*root // those it has subscribed or published to
	warned   bool             // whether the log has said why a root was refused
}

func (s *socket) handle(ctx context.Context, text []byte) reason {
	f, why := parse(text)
	if why != "" {
		return why
	}
	r := s.roots[f.root]
	var err error
	if r == nil {
		if r, err = s.endpoint.acquire(ctx, f.root); err == nil {
			s.roots[f.root] = r
		}
	}
	if errors.Is(err, ephemeral.ErrInvalid) && !s.warned {
		s.warned = true // a client repeats its frames
		s.endpoint.log.Warn("refusing a lync root", "err", err)
	}
	isSub := f.client == ""
	if err == nil && isSub {
		r.subscribe(s)
	} else if err == nil {
		err = r.publish(f, s)
	}
	switch {
	case err == nil:
		return ""
	case errors.Is(err, ephemeral.ErrBusy), errors.Is(err, ephemeral.ErrClosed):
		return busy
	case isSub:
		return malformedSub
	default:
		return malformedPresence
	}
}

// send never waits: a socket that is not read loses its oldest frames.
func (s *socket) send(text []byte) {
	for {
		select {
		case s.queue <- text:
			return
		default:
		}
		select {
		case <-s.queue:
			s.endpoint.drops.Add("lync-slow-reader", 1)
		default:
		}
	}
}

func (s *socket) write(ctx context.Context, conn textconn.Conn) {
	for {
		select {
		case text := <-s.queue:
			if conn.Write(ctx, text) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (s *socket) release() {
	var wg sync.WaitGroup
	for _, r := range s.roots {
		r.unsubscribe(s)
		wg.Go(func() { s.endpoint.release(r) })
	}
	wg.Wait()
}
