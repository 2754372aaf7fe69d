package presence_test

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/presence"
)

const lobby = "demo://lobby"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func hashOf(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

func keyOf(client identity.ClientID) uint64 { return hashOf(string(client)) }

// A stage is the in-memory backend, which has only fan-out, in virtual time.
type stage struct {
	*testing.T
	network *ephemeral.Memory
}

func onStage(t *testing.T, story func(*stage)) {
	synctest.Test(t, func(t *testing.T) { story(&stage{t, ephemeral.NewMemory(ephemeral.MemoryConfig{})}) })
}

// open opens a dataset as id, or as a new guest.
func (s *stage) open(id *identity.Identity, uri string) *ephemeral.Scope {
	port := must(s.network.NewPort(id))
	s.Cleanup(func() { check(s, port.Close()) })
	return must(port.Open(s.Context(), ephemeral.Dataset{URI: uri}))
}

// A client is a room and the changes that it has reported about others.
type client struct {
	*presence.Room
	scope *ephemeral.Scope
	id    identity.ClientID

	mu   sync.Mutex
	seen []string
}

func (s *stage) join(config presence.Config) *client { return s.joinOn(s.open(nil, lobby), config) }

func (s *stage) joinOn(scope *ephemeral.Scope, config presence.Config) *client {
	c := &client{Room: must(presence.Join(scope, config)), scope: scope, id: scope.Self().Client}
	go func() {
		for change := range c.Watch(context.Background()) {
			c.note("added", change.Added)
			c.note("updated", change.Updated)
			c.note("removed", change.Removed)
		}
	}()
	settle()
	return c
}

func (c *client) note(kind string, peers []presence.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range peers {
		switch {
		case p.Self:
		case p.Reason != "":
			c.seen = append(c.seen, fmt.Sprint(kind, " ", p.Reason))
		default:
			c.seen = append(c.seen, fmt.Sprint(kind, " ", p.Liveness, p.Focus.Path))
		}
	}
}

// news returns what the client has reported since it was last asked.
func (c *client) news() []string {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.seen
	c.seen = nil
	return seen
}

func (s *stage) wantNews(c *client, want ...string) {
	s.Helper()
	wantEqual(s, "changes", c.news(), want)
}

// sees returns how the client shows another, or the zero Peer.
func (c *client) sees(other identity.ClientID) presence.Peer {
	synctest.Wait()
	p, _ := c.Roster().Peer(other)
	return p
}

// A wire is a member that runs no presence, and reads and writes its frames.
type wire struct {
	t       testing.TB
	id      identity.ClientID
	channel *ephemeral.Channel

	mu    sync.Mutex
	heard []ephemeral.Message
}

func (s *stage) wire() *wire {
	scope := s.open(nil, lobby)
	w := &wire{t: s, id: scope.Self().Client, channel: must(scope.Channel(overlay.Tag, ephemeral.ChannelOptions{}))}
	subscription := w.channel.Subscribe()
	go func() {
		for m := range subscription.Messages(context.Background()) {
			w.mu.Lock()
			w.heard = append(w.heard, m)
			w.mu.Unlock()
		}
	}()
	return w
}

func (w *wire) write(payload []byte) {
	check(w.t, w.channel.Publish(context.Background(), payload))
	synctest.Wait()
}

func beatWith(state string) []byte {
	beat := &pb.Beat{HeartbeatMs: 5000, Body: &pb.Beat_State{State: []byte(state)}}
	return must(proto.Marshal(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}}))
}

// read returns what has been broadcast since it was last called.
func (w *wire) read() []ephemeral.Message {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	heard := slices.Clone(w.heard)
	w.heard = nil
	return heard
}

// states is read, keeping only the states that were sent in full.
func (w *wire) states() (states []string) {
	for _, m := range w.read() {
		if state := frameOf(m).GetBeat().GetState(); state != nil {
			states = append(states, string(state))
		}
	}
	return states
}

func frameOf(m ephemeral.Message) *pb.Frame {
	frame := &pb.Frame{}
	if err := proto.Unmarshal(m.Payload, frame); err != nil {
		panic(err)
	}
	return frame
}

// settle waits for answers, which are spread over a few milliseconds.
func settle() {
	time.Sleep(100 * time.Millisecond)
	synctest.Wait()
}
