package direct

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// FindTag carries questions about where a member is, and their answers.
const FindTag = admission.FindTag

const (
	// findTimeout is how long a question waits for a first answer, and
	// findRepeat how often it is asked meanwhile.
	findTimeout = 2 * time.Second
	findRepeat  = 500 * time.Millisecond
	// maxAgentClients is how many clients of one agent a message goes to.
	maxAgentClients = 64
	// maxAnswerDials is how many askers one sender dials at a time.
	maxAnswerDials = 8
	// connectionPoll is how often a search looks whether the other side has dialled.
	connectionPoll = 100 * time.Millisecond
)

// ErrNotFound is the cause of a failed send to a recipient that did not answer.
var ErrNotFound = errors.New("no such member answered, or it has no such channel open")

// A question is a search for the addresses of a client, or of an agent's clients.
type question struct {
	sender  *Sender
	find    *wirepb.Find
	answers chan peer.AddrInfo
}

// newQuestion prepares a search, which the caller must close.
func (s *Sender) newQuestion(find *wirepb.Find) *question {
	find.Id, find.Addrs, find.Direct = rand.Uint64(), wire.EncodeAddrs(s.config.Dialer.Self().Addrs), true
	q := &question{sender: s, find: find, answers: make(chan peer.AddrInfo, maxAgentClients)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.questions[find.GetId()] = q
	return q
}

func (q *question) ask() { q.sender.config.Room.Announce(FindBatch(q.find, true)) }

func (q *question) close() {
	q.sender.mu.Lock()
	defer q.sender.mu.Unlock()
	delete(q.sender.questions, q.find.GetId())
}

// FindBatch returns find as a message on [FindTag].
func FindBatch(find *wirepb.Find, anonymous bool) ephemeral.Batch {
	// Marshalling fails only for a name that is not UTF-8, and so is nobody's.
	payload, _ := proto.Marshal(find)
	return ephemeral.Batch{Tag: FindTag, Anonymous: anonymous, Items: []ephemeral.Item{{Payload: payload}}}
}

// ParseFind is the reverse of [FindBatch].
func ParseFind(b ephemeral.Batch) (find *wirepb.Find, ok bool) {
	find = &wirepb.Find{}
	return find, len(b.Items) == 1 && proto.Unmarshal(b.Items[0].Payload, find) == nil
}

// Seeks reports whether the question with that id is open, and about from.
func (s *Sender) Seeks(id uint64, from ephemeral.Sender) bool {
	return s.questionAbout(id, from) != nil
}

func (s *Sender) questionAbout(id uint64, from ephemeral.Sender) *question {
	s.mu.Lock()
	q := s.questions[id]
	s.mu.Unlock()
	if q == nil || q.find.GetClient() != string(from.Client) && (from.Agent == "" || q.find.GetAgent() != string(from.Agent)) {
		return nil
	}
	return q
}

// TakeAnswer passes on that from is at p, if the question with that id seeks it.
// Anyone can answer, so from must be proved.
func (s *Sender) TakeAnswer(id uint64, from ephemeral.Sender, p peer.AddrInfo) {
	q := s.questionAbout(id, from)
	if q == nil {
		return
	}
	s.config.Room.Located(p) // first, for the send that the answer starts
	select {
	case q.answers <- p:
	default:
		s.config.Conns.Meter.Drop("find-limit")
	}
}

// A Manner is how a question is answered.
type Manner int

const (
	// Anonymously is by a broadcast that names no agent, and needs no connection.
	Anonymously Manner = iota
	// Openly is by a broadcast with the grant.
	Openly
	// Privately is by a direct message with the grant.
	Privately
)

// Answer tells the asker of the question with that id where this client is. It does
// not wait.
func (s *Sender) Answer(id uint64, asker peer.AddrInfo, manner Manner) {
	s.tasks.Go(func(ctx context.Context) { s.answer(ctx, id, asker, manner) })
}

func (s *Sender) answer(ctx context.Context, id uint64, asker peer.AddrInfo, manner Manner) {
	answer := FindBatch(&wirepb.Find{Id: id, Addrs: wire.EncodeAddrs(s.config.Dialer.Self().Addrs)}, manner == Anonymously)
	if manner != Privately {
		s.config.Room.Announce(answer)
		// It may be that only one of the two can be dialled.
		if !tasks.Sleep(ctx, findRepeat, nil) {
			return
		}
	}
	if s.config.Conns.Best(asker.ID) == nil {
		if !s.answerDials.TryAcquire(1) {
			s.config.Conns.Meter.Drop("find-limit")
			return
		}
		defer s.answerDials.Release(1)
	}
	// The asker reports a failure.
	if manner == Privately {
		s.config.Room.Located(asker)
		ctx, cancel := context.WithTimeout(ctx, lateAnswers)
		defer cancel()
		_ = s.sendToClient(ctx, asker.ID, answer, false)
	} else {
		_, _ = s.config.Dialer.Dial(ctx, asker)
	}
}

// reach returns a connection to a member, asking the room where it is if the
// addresses at hand do not work at once.
func (s *Sender) reach(ctx context.Context, id peer.ID) (*conns.Conn, error) {
	if c := s.config.Conns.Best(id); c != nil {
		return c, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dialed := make(chan error)
	dial := func(p peer.AddrInfo) {
		s.tasks.Go(func(context.Context) {
			_, err := s.config.Dialer.Dial(ctx, p)
			select {
			case dialed <- err:
			case <-ctx.Done():
			}
		})
	}
	q := s.newQuestion(&wirepb.Find{Client: id.String()})
	defer q.close()
	if known := s.config.Room.AddrsOf(id); len(known.Addrs) > 0 {
		dial(known)
	} else {
		q.ask()
	}

	err, answered := ErrNotFound, false
	timeout, repeat, poll := time.After(findTimeout), time.Tick(findRepeat), time.Tick(connectionPoll)
	for {
		select {
		case p := <-q.answers:
			if !answered {
				answered, timeout, err = true, time.After(links.DialTimeout), errors.New("it is in the room, but neither side can dial the other")
				dial(p)
			}
		case <-dialed:
		case <-poll:
		case <-repeat:
			if !answered {
				q.ask()
			}
		case <-timeout:
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if c := s.config.Conns.Best(id); c != nil {
			return c, nil
		}
	}
}
