// Package direct carries messages to one client, or to the clients of one agent, on
// streams of their own that no third node reads. A [Sender] finds the recipients in a
// dataset and waits for their acknowledgements, and [Serve] is the receiving end.
// Requests and large messages are [Calls], each on a stream to itself, and [ServeCalls] takes those.
package direct

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"golang.org/x/sync/semaphore"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/tasks"
)

// Protocol is that of a direct stream.
const Protocol protocol.ID = "/presence-node/direct/1"

// A Room is what a [Sender] needs of its dataset. Its methods are called from any
// goroutine with no lock held.
type Room interface {
	// Announce broadcasts b, best effort.
	Announce(b ephemeral.Batch)
	// Located takes the addresses that a member has given for itself, and AddrsOf
	// returns where one was last known to be.
	Located(p peer.AddrInfo)
	AddrsOf(id peer.ID) peer.AddrInfo
	// ClientsOf returns up to limit of an agent's clients that have been heard, but for
	// those that were Unreachable since.
	ClientsOf(agent identity.AgentID, limit int) []peer.ID
	Unreachable(id peer.ID)
	// Membership rises whenever a new client shows up.
	Membership() uint64
	// PaceDirect charges a peer for a call, and returns how long to wait before taking it.
	PaceDirect(id peer.ID) time.Duration
}

// A Dialer connects to the members of one dataset.
type Dialer interface {
	Dial(ctx context.Context, p peer.AddrInfo) (*conns.Conn, error)
	// Self returns where they can connect to this client.
	Self() peer.AddrInfo
}

// Config is all that a [Sender] depends on.
type Config struct {
	Conns    *conns.Table
	Dialer   Dialer
	Room     Room
	Identity *identity.Identity
	Topic    string
	Author   *envelope.Author
	// Door is nil unless the room has an owner.
	Door Doorkeeper
	// Listings is for how many pairs of agent and tag the clients are remembered.
	Listings int
}

// A Sender sends one client's direct messages in one dataset. It is safe for
// concurrent use.
type Sender struct {
	config      Config
	tasks       *tasks.Group
	answerDials *semaphore.Weighted

	mu        sync.Mutex
	directory *simplelru.LRU[lookup, *listing]
	questions map[uint64]*question
	outlets   map[peer.ID]*outlet
	byClient  map[identity.ClientID]*outlet // the same, with no id to decode
}

// NewSender returns a sender, which must be closed.
func NewSender(config Config) *Sender {
	directory, _ := simplelru.NewLRU[lookup, *listing](max(config.Listings, 1), nil) // fails only for a size below 1
	return &Sender{
		config: config, tasks: tasks.NewGroup(), answerDials: semaphore.NewWeighted(maxAnswerDials),
		directory: directory, questions: map[uint64]*question{}, outlets: map[peer.ID]*outlet{},
		byClient: map[identity.ClientID]*outlet{},
	}
}

// Send is that of [ephemeral.Transport].
func (s *Sender) Send(ctx context.Context, to ephemeral.Recipient, b ephemeral.Batch) (delivered int, err error) {
	if to.Agent != "" {
		delivered, err = s.toAgent(ctx, to.Agent, b.Tag, laggardGrace, func(ctx context.Context, id peer.ID) error {
			return s.sendToClient(ctx, id, b, true)
		})
	} else {
		var id peer.ID
		if id, err = peer.Decode(string(to.Client)); err == nil {
			delivered, err = 1, s.sendToClient(ctx, id, b, false)
		}
	}
	return outcome(to, b, delivered, err)
}

func outcome(to ephemeral.Recipient, b ephemeral.Batch, delivered int, err error) (int, error) {
	if err != nil {
		return 0, fmt.Errorf("%w: %s on %q: %w", ephemeral.ErrUnreachable, to, b.Tag, err)
	}
	return delivered, nil
}

// BeginSend is Send for a caller that waits only while patience lasts. It makes one try,
// if a stream to the client is open and free. Unless that settles the matter it returns
// rest, which must be called, and has the outcome.
func (s *Sender) BeginSend(
	ctx, patience context.Context, to ephemeral.Recipient, b ephemeral.Batch,
) (delivered int, rest func() (int, error), err error) {
	o := s.takeOpenOutlet(to.Client)
	if o == nil {
		return 0, func() (int, error) { return s.Send(ctx, to, b) }, nil
	}
	body, stream, unanswered := s.nextBody(o, b), o.stream, o.conn.WatchSilence()
	raw := envelope.Marshal(s.config.Author.Seal(body, string(o.peer)))
	stop := context.AfterFunc(patience, func() { _ = stream.Reset() })
	err = s.deliver(ctx, o, raw, false, time.Now().Add(ackTimeout))
	interrupted := !stop()
	if interrupted {
		o.hangUp()
	}
	if settled(err) {
		s.releaseOutlet(o)
		delivered, failure := outcome(to, b, 1, err)
		return delivered, nil, failure
	}
	return 0, func() (int, error) {
		defer s.releaseOutlet(o)
		triesLeft := tries - 1
		if errors.Is(err, links.ErrNoAnswer) {
			unanswered()
		} else if interrupted {
			triesLeft = tries
		}
		o.hangUp()
		return outcome(to, b, 1, s.try(ctx, o, body, false, triesLeft))
	}, nil
}

// Close ends the sender's streams and searches, once no Send is under way.
func (s *Sender) Close() {
	s.tasks.Stop()
	s.mu.Lock()
	outlets := maps.Clone(s.outlets)
	s.mu.Unlock()
	for _, o := range outlets {
		s.retireOutlet(o)
	}
}
