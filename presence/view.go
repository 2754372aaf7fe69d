package presence

import (
	"reflect"
	"slices"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A Change is how a roster differs from the last one that its reader saw. It
// belongs to that reader. The lists are never nil, are in the order of
// [Compare], and name a client at most once between them.
type Change struct {
	// Online is [Roster.Online] after the change.
	Online  int    `json:"online"`
	Added   []Peer `json:"added"`
	Updated []Peer `json:"updated"`
	// Removed has each client as it was last seen, but [Offline] and with a Reason.
	Removed []Peer `json:"removed"`
}

// Roster returns who is here now. After [Room.Close] it no longer changes.
func (r *Room) Roster() Roster {
	r.mu.Lock()
	peers := make([]Peer, 0, len(r.view.peers))
	for _, p := range r.view.peers {
		peers = append(peers, *p)
	}
	r.mu.Unlock()
	for i, p := range peers {
		peers[i] = p.clone()
	}
	return NewRoster(peers)
}

// A view is the roster as it is now, and what each reader has yet to see of it.
// Its peers are never written to, only replaced.
type view struct {
	peers    map[identity.ClientID]*Peer
	agents   map[identity.AgentID]int // how many clients each has
	watchers map[*watcher]bool
}

type watcher struct {
	unseen map[identity.ClientID]transition
	wake   tasks.Signal
}

// A transition leads from what a reader last saw of a client, or nil, to the
// latest, which is offline if the client was removed.
type transition struct{ from, to *Peer }

func newView() *view {
	return &view{peers: map[identity.ClientID]*Peer{}, agents: map[identity.AgentID]int{}, watchers: map[*watcher]bool{}}
}

func (v *view) watch() *watcher {
	w := &watcher{unseen: make(map[identity.ClientID]transition, len(v.peers)), wake: tasks.NewSignal()}
	for client, p := range v.peers {
		w.unseen[client] = transition{to: p}
	}
	v.watchers[w] = true
	return w
}

// put adds or updates a client, or removes one that is offline, and returns
// what it replaced.
func (v *view) put(p Peer) (old *Peer) {
	old = v.peers[p.Client]
	if old != nil {
		if v.agents[old.Agent]--; v.agents[old.Agent] == 0 {
			delete(v.agents, old.Agent)
		}
	}
	if p.Liveness == Offline {
		delete(v.peers, p.Client)
	} else {
		v.peers[p.Client] = &p
		v.agents[p.Agent]++
	}
	for w := range v.watchers {
		t, pending := w.unseen[p.Client]
		if !pending {
			t.from = old
		}
		if t.from == nil && p.Liveness == Offline {
			delete(w.unseen, p.Client)
			continue
		}
		w.unseen[p.Client] = transition{t.from, &p}
		w.wake.Raise()
	}
	return old
}

func changeOf(unseen map[identity.ClientID]transition, online int) (c Change, changed bool) {
	c = Change{Online: online, Added: []Peer{}, Updated: []Peer{}, Removed: []Peer{}}
	for _, t := range unseen {
		switch {
		case t.from == nil:
			c.Added = append(c.Added, t.to.clone())
		case t.to.Liveness == Offline:
			c.Removed = append(c.Removed, t.to.clone())
		case !reflect.DeepEqual(t.from, t.to):
			c.Updated = append(c.Updated, t.to.clone())
		}
	}
	for _, list := range [][]Peer{c.Added, c.Updated, c.Removed} {
		slices.SortFunc(list, Compare)
		changed = changed || len(list) > 0
	}
	return c, changed
}
