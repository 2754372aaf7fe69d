package presence_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// A crowd is a room on simnet's fast engine, in virtual time.
type crowd struct {
	*testing.T
	*simnet.Network
	members []*member
}

// A member is a node in the crowd, and the last time it saw each other client
// reach each step of the ladder.
type member struct {
	*simnet.Node
	room *presence.Room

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
		c := &crowd{T: t, Network: must(simnet.New(config))}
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
	scope := must(m.Open(c.Context(), ephemeral.Dataset{URI: lobby}))
	m.room = must(presence.Join(scope, config))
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
