package presence_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// largeRooms switches on the rooms that take too long for every run.
var largeRooms = os.Getenv("PRESENCE_LARGE_ROOMS") != ""

// A crowd is a room on simnet's fast engine, in virtual time.
type crowd struct {
	*testing.T
	*simnet.Network
	link    simnet.Link
	dice    *rand.Rand
	members []*member
}

// A member is a node in the crowd, and the last time it saw each other client
// reach each step of the ladder.
type member struct {
	*simnet.Node
	room *presence.Room
	tap  *tap

	mu   sync.Mutex
	fell map[fall]time.Time
}

type fall struct {
	client identity.ClientID
	to     presence.Liveness
}

// inCrowd runs story in a settled room. PRESENCE_SEED picks another.
func inCrowd(t *testing.T, size int, config simnet.Config, story func(*crowd)) {
	config.Seed, _ = strconv.ParseUint(os.Getenv("PRESENCE_SEED"), 10, 64)
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{T: t, link: config.Link, Network: must(simnet.New(config)), dice: rand.New(rand.NewPCG(config.Seed, 1))}
		defer c.Close()
		for range size {
			c.join(presence.Config{})
			time.Sleep(5 * time.Second / time.Duration(size))
		}
		c.agreeWithin(10*time.Second, c.members)
		time.Sleep(30 * time.Second)
		story(c)
	})
}

func (c *crowd) join(config presence.Config, peers ...*simnet.Node) *member {
	m := &member{Node: must(c.Add(simnet.NodeConfig{Peers: peers})), fell: map[fall]time.Time{}}
	c.enter(m, config)
	c.members = append(c.members, m)
	return m
}

// enter gives a member a room, at first or after a restart.
func (c *crowd) enter(m *member, config presence.Config) {
	m.tap = &tap{pulsed: map[identity.ClientID]time.Time{}}
	scope := must(m.Open(c.Context(), ephemeral.Dataset{URI: lobby}))
	m.tap.Transport = scope.Transport().(overlay.Transport)
	m.room = must(presence.JoinOver(scope, config, m.tap))
	changes := m.room.Watch(c.Context())
	go func() {
		for change := range changes {
			m.mu.Lock()
			for _, p := range slices.Concat(change.Added, change.Updated, change.Removed) {
				if p.Liveness != presence.Online && p.Reason != presence.ReasonLeft {
					m.fell[fall{p.Client, p.Liveness}] = time.Now()
				}
			}
			m.mu.Unlock()
		}
	}()
}

// pick returns some members at random, and the rest.
func (c *crowd) pick(count int) (picked, rest []*member) {
	all := slices.Clone(c.members)
	c.dice.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:count:count], all[count:]
}

func nodesOf(members []*member) (nodes []*simnet.Node) {
	for _, m := range members {
		nodes = append(nodes, m.Node)
	}
	return nodes
}

// disagreement finds an observer whose roster is not exactly these members, all
// online and where they really are.
func disagreement(observers, members []*member) error {
	paths := map[identity.ClientID]string{}
	for _, m := range members {
		paths[m.Self().Client] = m.room.State().Focus.Path
	}
	for _, observer := range observers {
		peers := observer.room.Peers()
		if len(peers) != len(members) {
			return fmt.Errorf("%v has %d peers, want %d", observer, len(peers), len(members))
		}
		for _, p := range peers {
			if path, ok := paths[p.Client]; !ok || p.Liveness != presence.Online || p.Focus.Path != path {
				return fmt.Errorf("%v has %s %s at %q, want online at %q (member: %t)", observer, p.Client, p.Liveness, p.Focus.Path, path, ok)
			}
		}
	}
	return nil
}

func (c *crowd) agreeWithin(limit time.Duration, members []*member) {
	c.Helper()
	time.Sleep(limit)
	synctest.Wait()
	if err := disagreement(members, members); err != nil {
		c.Fatalf("after %v: %v", limit, err)
	}
}

// wantFalls checks that every observer saw every subject reach each rung no more
// than early before and late after its time, counted from since.
func (c *crowd) wantFalls(observers, subjects []*member, since time.Time, early, late time.Duration) {
	c.Helper()
	synctest.Wait()
	rungs := map[presence.Liveness]time.Duration{presence.Idle: 15 * time.Second, presence.Stale: 30 * time.Second, presence.Offline: time.Minute}
	for _, observer := range observers {
		observer.mu.Lock()
		defer observer.mu.Unlock()
		for _, subject := range subjects {
			for rung, due := range rungs {
				at, ok := observer.fell[fall{subject.Self().Client, rung}]
				if took := at.Sub(since); !ok || took < due-early || took > due+late {
					c.Fatalf("%v saw %v %s after %v (at all: %t), want %v to %v", observer, subject, rung, took, ok, due-early, due+late)
				}
			}
		}
	}
}

// wantSteady checks that no observer has seen any subject go idle since then.
func (c *crowd) wantSteady(observers, subjects []*member, since time.Time) {
	c.Helper()
	synctest.Wait()
	for _, observer := range observers {
		observer.mu.Lock()
		defer observer.mu.Unlock()
		for _, subject := range subjects {
			if at := observer.fell[fall{subject.Self().Client, presence.Idle}]; at.After(since) {
				c.Fatalf("%v saw %v go idle after %v", observer, subject, at.Sub(since))
			}
		}
	}
}

// received returns what a node receives in a second, on average over a while.
func (c *crowd) received(while time.Duration) (messages, bytes float64) {
	add := func(sign float64) {
		for _, m := range c.members {
			counters := m.Counters()
			messages += sign * float64(counters.MessagesReceived)
			bytes += sign * float64(counters.BytesReceived)
		}
	}
	add(-1)
	time.Sleep(while)
	add(1)
	per := while.Seconds() * float64(len(c.members))
	return messages / per, bytes / per
}

// A tap notes what a member sends.
type tap struct {
	overlay.Transport
	floods atomic.Int64
	// muted keeps back its broadcasts, and the doubts that it would pass on.
	muted atomic.Bool

	mu     sync.Mutex
	pulsed map[identity.ClientID]time.Time
	beaten time.Time
}

// fallSilent turns a member invisible with no goodbye, as the first release does.
func (c *crowd) fallSilent(m *member) {
	m.tap.muted.Store(true)
	check(c, m.room.SetAvailability(presence.Invisible))
}

func (t *tap) Farewell(ctx context.Context, r overlay.Record) {
	if !t.muted.Load() {
		t.Transport.Farewell(ctx, r)
	}
}

func (t *tap) Flood(r overlay.Record) {
	if t.muted.Load() {
		return
	}
	t.floods.Add(1)
	var frame pb.Frame
	if proto.Unmarshal(r.Payload, &frame) == nil && frame.GetBeat() != nil {
		t.mu.Lock()
		t.beaten = time.Now()
		t.mu.Unlock()
	}
	t.Transport.Flood(r)
}

func (t *tap) Tell(neighbor identity.ClientID, payload []byte) {
	const longestPulse = 16
	var note pb.Note
	if len(payload) <= longestPulse && proto.Unmarshal(payload, &note) == nil && note.Pulse != nil && note.Pulse.GetKind() <= pb.Pulse_SPARE {
		t.mu.Lock()
		t.pulsed[neighbor] = time.Now()
		t.mu.Unlock()
	}
	if t.muted.Load() && proto.Unmarshal(payload, &note) == nil {
		for _, item := range note.GetSummary().GetItems() {
			item.SilenceMs = 0
		}
		payload = must(proto.Marshal(&note))
	}
	t.Transport.Tell(neighbor, payload)
}

// lastSigns returns the member's partners, and the earliest and the latest of the
// last signs of life that they have had. Those differ only if it has taken a
// partner since its last round of pulses.
func (t *tap) lastSigns() (first, last time.Time, partners []identity.ClientID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var signs []time.Time
	for neighbor, at := range t.pulsed {
		if time.Since(at) > 5*time.Second {
			continue
		}
		if t.beaten.After(at) {
			at = t.beaten
		}
		signs, partners = append(signs, at), append(partners, neighbor)
	}
	return slices.MinFunc(signs, time.Time.Compare), slices.MaxFunc(signs, time.Time.Compare), partners
}
