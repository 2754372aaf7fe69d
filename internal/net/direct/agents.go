package direct

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// listingAge is how long the room is not asked again for an agent's clients,
	// unless a new client shows up.
	listingAge = 5 * time.Second
	// answerSpread is how much longer than the first the other answers may take,
	// beyond the time that the first took.
	answerSpread = 100 * time.Millisecond
	// laggardGrace is how long a send to an agent waits for its other clients
	// once one has acknowledged. They still get the message, uncounted.
	laggardGrace = 500 * time.Millisecond
	// lateAnswers is how long further clients may answer, and get it uncounted too.
	// One that answers directly has to connect first.
	lateAnswers = links.DialTimeout
)

type lookup struct {
	agent identity.AgentID
	tag   string
}

// A listing is the clients that an agent was last found to have.
type listing struct {
	clients    map[peer.ID]bool
	asked      time.Time
	membership uint64
}

// clientsOf returns the agent's known clients, and whether to ask for others.
func (s *Sender) clientsOf(key lookup) (found *listing, clients []peer.ID, ask bool) {
	membership := s.config.Room.Membership()
	s.mu.Lock()
	found, ok := s.directory.Get(key)
	if ok && found.membership == membership && time.Since(found.asked) <= listingAge {
		clients = slices.Collect(maps.Keys(found.clients))
	}
	s.mu.Unlock()
	if len(clients) > 0 {
		return found, clients, false
	}

	clients = s.config.Room.ClientsOf(key.agent, maxAgentClients)
	found = &listing{clients: map[peer.ID]bool{}, asked: time.Now(), membership: membership}
	for _, id := range clients {
		found.clients[id] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.directory.Add(key, found)
	return found, clients, true
}

// noteOutcome keeps a client that could not be reached from delaying later sends.
func (s *Sender) noteOutcome(found *listing, id peer.ID, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	reached := errors.Is(err, errNoChannel) || errors.Is(err, errTooOld) || isAnswer(err)
	if !reached {
		s.config.Room.Unreachable(id)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if reached {
		found.clients[id] = true
	} else {
		delete(found.clients, id)
	}
}

// toAgent calls try for the clients already known at once, and for others as they answer.
// It counts those for which that has succeeded, within grace of the first.
func (s *Sender) toAgent(
	ctx context.Context, agent identity.AgentID, tag string, grace time.Duration, try func(context.Context, peer.ID) error,
) (delivered int, err error) {
	found, clients, asking := s.clientsOf(lookup{agent, tag})
	results := make(chan error, maxAgentClients)
	tried, pending := map[peer.ID]bool{}, 0
	send := func(id peer.ID) {
		if tried[id] || len(tried) == maxAgentClients {
			return
		}
		tried[id] = true
		pending++
		s.tasks.Go(func(ctx context.Context) {
			err := try(ctx, id)
			s.noteOutcome(found, id, err)
			results <- err
		})
	}
	for _, id := range clients {
		send(id)
	}

	var (
		q                     *question
		answers               <-chan peer.AddrInfo
		settled, repeat, late <-chan time.Time
	)
	if asking {
		q = s.newQuestion(&wirepb.Find{Agent: string(agent), Tag: tag})
		defer func() {
			if delivered == 0 || !s.tasks.Go(func(ctx context.Context) { q.linger(ctx, send) }) {
				q.close()
			}
		}()
		q.ask()
		answers, settled, repeat = q.answers, time.After(findTimeout), time.Tick(findRepeat)
	}
	started := time.Now()
	responded := func() {
		if repeat != nil {
			repeat, settled = nil, time.After(time.Since(started)+answerSpread)
		}
	}
	for err = ErrNotFound; pending > 0 || settled != nil; {
		select {
		case p := <-answers:
			responded()
			send(p.ID)
		case <-repeat:
			q.ask()
		case <-settled:
			settled, repeat = nil, nil
		case failure := <-results:
			if pending--; failure != nil {
				err = failure
			} else if delivered++; late == nil {
				responded()
				late = time.After(grace)
			}
		case <-late:
			return delivered, nil
		case <-ctx.Done():
			if delivered > 0 {
				return delivered, nil
			}
			return 0, ctx.Err()
		}
	}
	if delivered > 0 {
		return delivered, nil
	}
	return 0, err
}

// linger hands late answers to send, and then closes the question.
func (q *question) linger(ctx context.Context, send func(peer.ID)) {
	defer q.close()
	for over := time.After(lateAnswers); ; {
		select {
		case p := <-q.answers:
			send(p.ID)
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}
