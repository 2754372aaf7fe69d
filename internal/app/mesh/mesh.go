// Package mesh fills a room with simulated users, each on a real peer of its own
// on loopback, so that a developer has somebody to look at.
package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

// Config describes a mesh.
type Config struct {
	// Ticket leads to the room, by way of a member that outlasts the mesh.
	Ticket p2p.Ticket
	Users  int
	// Churn has a user leave or crash about every other heartbeat, and come
	// back later.
	Churn   bool
	Timings presence.Timings
	Logger  *slog.Logger
}

// A Mesh is the running users.
type Mesh struct {
	config Config
	// pointers has a slot for each cursor that may be moving.
	pointers chan struct{}
	stop     context.CancelFunc
	users    sync.WaitGroup
}

// Start returns once every user has joined; ctx bounds only the call.
func Start(ctx context.Context, config Config) (*Mesh, error) {
	life, stop := context.WithCancel(context.Background())
	m := &Mesh{config: config, pointers: make(chan struct{}, maxPointers), stop: stop}
	for i := range config.Users {
		u := newUser(m, i)
		if err := u.join(ctx); err != nil {
			m.Close()
			return nil, fmt.Errorf("starting peer %d of %d: %w", i+1, config.Users, err)
		}
		m.users.Go(func() { u.live(life) })
	}
	return m, nil
}

// Close has every user say bye, and waits for their peers to stop.
func (m *Mesh) Close() {
	m.stop()
	m.users.Wait()
}

// A user is one simulated person. The fields from host on change with each visit.
type user struct {
	mesh *Mesh
	name string
	id   *identity.Identity

	host    host.Host
	node    *p2p.Node
	room    *presence.Room
	cursors *ephemeral.Channel
}

func newUser(m *Mesh, i int) *user {
	name := names[i%len(names)]
	if round := i / len(names); round > 0 {
		name = fmt.Sprint(name, " ", round+1)
	}
	return &user{mesh: m, name: name, id: identity.Guest()}
}

// join starts a peer on a host of our own, which a crash can take from under it.
func (u *user) join(ctx context.Context) (err error) {
	config := u.mesh.config
	u.id = u.id.RestartedAt(time.Now())
	u.host, err = hostopts.New(hostopts.Config{
		Key: u.id.DeviceKey(), Loopback: true,
		Listen: []string{"/ip4/127.0.0.1/udp/0/quic-v1", "/ip4/127.0.0.1/tcp/0"},
	})
	if err != nil {
		return err
	}
	if u.node, err = p2p.New(ctx, p2p.Config{Identity: u.id, Host: u.host, Loopback: true, Logger: config.Logger}); err != nil {
		return errors.Join(err, u.host.Close())
	}
	scope, err := u.node.OpenTicket(ctx, config.Ticket)
	if err == nil {
		u.cursors, err = scope.Channel(cursorTag, ephemeral.ChannelOptions{Coalesce: true})
	}
	if err == nil {
		u.room, err = presence.Join(scope, presence.Config{
			Focus: presence.Focus{Path: pick(paths)}, Via: "mesh", Custom: map[string]any{"name": u.name},
			Timings: config.Timings,
		})
	}
	if err != nil {
		return errors.Join(err, u.leave())
	}
	return nil
}

func (u *user) leave() error { return errors.Join(u.node.Close(), u.host.Close()) }

// crash stops the host first, so that the bye has no way out.
func (u *user) crash() error { return errors.Join(u.host.Close(), u.node.Close()) }

// live has a user who has joined come and go until ctx ends.
func (u *user) live(ctx context.Context) {
	config := u.mesh.config
	beat := cmp.Or(config.Timings.Heartbeat, 5*time.Second)
	for {
		visit, end := context.WithCancel(ctx)
		if config.Churn {
			time.AfterFunc(between(beat, 4*beat*time.Duration(max(config.Users, 6))), end)
		}
		u.act(visit)
		end()

		// Some who crash are back before they are offline, and some after.
		depart, absence := u.leave, between(2*beat, 4*beat)
		if ctx.Err() == nil && rand.N(2) == 0 {
			depart, absence = u.crash, between(5*beat, 15*beat)
		}
		if err := depart(); err != nil {
			config.Logger.Debug("a simulated user did not stop cleanly", "name", u.name, "err", err)
		}
		if !sleep(ctx, absence) {
			return
		}
		if err := u.join(context.WithoutCancel(ctx)); err != nil {
			config.Logger.Error("a simulated user cannot come back", "name", u.name, "err", err)
			return
		}
	}
}

func pick[T any](from []T) T { return from[rand.N(len(from))] }

func between(least, most time.Duration) time.Duration { return least + rand.N(most-least) }

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
