package session_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/session"
)

type state struct {
	Availability session.Availability
	Activities   []session.ActivityKey
}

type peer struct {
	State state
	session.Extras
}

type codec struct{}

func (codec) Encode(s state, extras session.Extras) []byte {
	document, _ := json.Marshal(peer{s, extras})
	return document
}

func (codec) Decode(document []byte) (p peer, err error) {
	err = json.Unmarshal(document, &p)
	return p, err
}

func (codec) Availability(s state) session.Availability { return s.Availability }
func (codec) Activities(s state) []session.ActivityKey  { return s.Activities }
func (codec) Bids(p *peer) []session.Bid                { return p.Bids }
func (codec) Rank(p *peer) uint64                       { return p.Rank }

func (codec) Without(s state, gone session.ActivityKey) state {
	s.Activities = slices.DeleteFunc(slices.Clone(s.Activities), func(a session.ActivityKey) bool { return a == gone })
	return s
}

// A room is clients that hear each other's broadcasts at once.
type room struct {
	testing.TB
	now     time.Duration
	clients []*client
}

type client struct {
	*session.Machine[state, peer]
	id     ephemeral.Sender
	signed uint64
	asleep bool
	inbox  []overlay.Record
	roster map[identity.ClientID]peer
	news   []string
}

func (c *client) Sign(payload []byte, _ bool) overlay.Record {
	c.signed++
	return overlay.Record{From: c.id, Epoch: 1, Seq: c.signed, Payload: payload}
}

func (c *client) Verify([]byte) (overlay.Record, error) {
	return overlay.Record{}, errors.ErrUnsupported
}

func (r *room) join(agent identity.AgentID, name identity.ClientID) *client {
	c := &client{id: ephemeral.Sender{Agent: agent, Client: name}, roster: map[identity.ClientID]peer{}}
	const beat = 5 * time.Second
	c.Machine = session.New(session.Config[state, peer]{
		Self: c.id, Codec: codec{}, State: state{Availability: session.Available}, Entered: true, Status: ephemeral.Connected,
		Timings: liveness.Timings{Heartbeat: beat, IdleAfter: 3 * beat, StaleAfter: 6 * beat, OfflineAfter: 12 * beat, EvictAfter: 60 * beat},
		Clients: 16, Notary: c, Dropped: func(reason string, cause error) { r.Errorf("dropped %s: %v", reason, cause) },
	})
	r.clients = append(r.clients, c)
	r.turn(c, func() {})
	r.turn(c, func() { c.Linked(r.now, "hub") })
	r.wait(3 * time.Second)
	c.news = nil
	return c
}

func (r *room) turn(c *client, input func()) {
	c.Resume(r.now, r.now)
	input()
	effects := c.Advance(r.now)
	c.note(effects.Conceal, "conceal")
	c.note(effects.Reveal, "reveal")
	for _, flood := range effects.Floods {
		c.note(flood.Farewell, "bye")
		for _, other := range r.clients {
			if other != c && !other.asleep {
				other.inbox = append(other.inbox, flood.Record)
			}
		}
	}
	for _, event := range effects.Events {
		if event.Rung == liveness.Offline {
			delete(c.roster, event.From.Client)
		} else if event.State != nil {
			c.roster[event.From.Client] = *event.State
		}
	}
	for _, change := range effects.Keys {
		c.note(true, fmt.Sprint(change.Key, " ", change.Held))
	}
}

func (c *client) note(happened bool, what string) {
	if happened {
		c.news = append(c.news, what)
	}
}

// act gives a client a turn, and lets the others hear of it.
func (r *room) act(c *client, act func()) {
	r.turn(c, act)
	r.wait(0)
}

func (r *room) wait(d time.Duration) {
	for end := r.now + d; ; {
		var next *client
		nextAt := end + 1
		for _, c := range r.clients {
			at := max(c.WakeAt(), r.now)
			if len(c.inbox) > 0 {
				at = r.now
			}
			if !c.asleep && at < nextAt {
				next, nextAt = c, at
			}
		}
		if next == nil {
			r.now = end
			return
		}
		r.now = nextAt
		r.turn(next, func() {
			for _, record := range next.inbox {
				next.Heard(r.now, record, "hub")
			}
			next.inbox = nil
		})
	}
}

func (r *room) wantNews(c *client, want ...string) {
	r.Helper()
	wantEqual(r, string(c.id.Client)+"'s news", c.news, want)
	c.news = nil
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
