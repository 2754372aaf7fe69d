package simnet_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// A peer is a node that is present in the lobby, and every change that it saw.
type peer struct {
	*simnet.Node
	w     *world
	scope *ephemeral.Scope
	room  *presence.Room

	mu  sync.Mutex
	log []change
}

// seen is what an observer shows of a client.
type seen struct {
	liveness   presence.Liveness
	path       string
	activities int
}

func seenOf(p presence.Peer) seen { return seen{p.Liveness, p.Focus.Path, len(p.Activities)} }

type change struct {
	seen
	at     time.Time
	kind   string
	client identity.ClientID
	reason presence.Reason
}

// String gives "added online", "updated idle" or "removed left".
func (c change) String() string {
	if c.kind == "removed" {
		return "removed " + string(c.reason)
	}
	return c.kind + " " + string(c.liveness)
}

func (w *world) join(node *simnet.Node) *peer { return w.attend(node, presence.Join) }

func (w *world) observe(node *simnet.Node) *peer { return w.attend(node, presence.Observe) }

func (w *world) attend(node *simnet.Node, open func(*ephemeral.Scope, presence.Config) (*presence.Room, error)) *peer {
	p := &peer{Node: node, w: w, scope: w.open(node)}
	p.room = must(open(p.scope, w.presence))
	go func() {
		for c := range p.room.Watch(w.Context()) {
			p.note("added", c.Added)
			p.note("updated", c.Updated)
			p.note("removed", c.Removed)
		}
	}()
	return p
}

// crowd returns size peers who all see each other.
func (w *world) crowd(size int) (room []*peer) {
	w.Helper()
	for range size {
		room = append(room, w.join(w.add()))
	}
	w.within(5*time.Second, agree(room...))
	return room
}

func nodesOf(peers []*peer) (nodes []*simnet.Node) {
	for _, p := range peers {
		nodes = append(nodes, p.Node)
	}
	return nodes
}

func (p *peer) note(kind string, peers []presence.Peer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range peers {
		p.log = append(p.log, change{seenOf(other), time.Now(), kind, other.Client, other.Reason})
	}
}

func (p *peer) events() []change {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.log)
}

func (p *peer) changes(subject *peer) []change {
	return slices.DeleteFunc(p.events(), func(c change) bool { return c.client != subject.Self().Client })
}

func (p *peer) roster() map[identity.ClientID]seen {
	roster := map[identity.ClientID]seen{}
	for _, other := range p.room.Roster().Peers {
		roster[other.Client] = seenOf(other)
	}
	return roster
}

func (p *peer) focus(path string) {
	p.w.Helper()
	p.w.check(p.room.SetFocus(presence.Focus{Path: path}))
}

// truth is how others ought to see p.
func (p *peer) truth() seen {
	state := p.room.State()
	return seen{presence.Online, state.Focus.Path, len(state.Activities)}
}

// seeEachOther finds no problem once every one of peers has all of them in its
// roster, online and as they really are.
func seeEachOther(peers ...*peer) func() error {
	return func() error {
		truths := map[*peer]seen{}
		for _, p := range peers {
			truths[p] = p.truth()
		}
		for _, observer := range peers {
			roster := observer.roster()
			for p, want := range truths {
				if got := roster[p.Self().Client]; got != want {
					return fmt.Errorf("%v sees %v as %+v, want %+v", observer, p, got, want)
				}
			}
		}
		return nil
	}
}

// agree is seeEachOther with nobody else in any roster.
func agree(peers ...*peer) func() error {
	return func() error {
		if err := seeEachOther(peers...)(); err != nil {
			return err
		}
		for _, observer := range peers {
			ghosts := observer.roster()
			for _, p := range peers {
				delete(ghosts, p.Self().Client)
			}
			for client := range maps.Keys(ghosts) {
				return fmt.Errorf("%v has %d ghosts, such as %s: %+v", observer, len(ghosts), observer.w.nameOf(client), ghosts[client])
			}
		}
		return nil
	}
}

func (w *world) nameOf(client identity.ClientID) string {
	for _, node := range w.Nodes() {
		if node.Self().Client == client {
			return node.String()
		}
	}
	return string(client)
}

// timeline prints changes with the times at which they came.
func timeline(changes []change) string {
	var parts []string
	for _, c := range changes {
		parts = append(parts, c.at.Format("04:05.000 ")+c.String())
	}
	return strings.Join(parts, ", ")
}

// wantStory checks all that observer has seen of subject.
func (w *world) wantStory(observer, subject *peer, story ...string) {
	w.Helper()
	changes := observer.changes(subject)
	if !slices.EqualFunc(changes, story, func(c change, want string) bool { return c.String() == want }) {
		w.Fatalf("%v saw of %v: %s; want %q", observer, subject, timeline(changes), story)
	}
}

// wantSteady checks that peers have had each other online since they first met.
func (w *world) wantSteady(peers ...*peer) {
	w.Helper()
	for _, observer := range peers {
		for _, subject := range peers {
			changes := observer.changes(subject)
			if len(changes) == 0 || slices.ContainsFunc(changes, func(c change) bool { return c.liveness != presence.Online }) {
				w.Fatalf("%v saw of %v: %s; want it online throughout", observer, subject, timeline(changes))
			}
		}
	}
}

func (w *world) wantOnline(count int, observers ...*peer) {
	w.Helper()
	for _, observer := range observers {
		if got := observer.room.Roster().Online; got != count {
			w.Fatalf("%v counts %d online, want %d", observer, got, count)
		}
	}
}
