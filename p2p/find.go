package p2p

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// findTag carries questions about where a member is, and their answers.
	findTag = "$find"
	// findTimeout is how long a question waits for a first answer, and
	// findRepeat how often it is asked meanwhile.
	findTimeout = 2 * time.Second
	findRepeat  = 500 * time.Millisecond
	// maxAgentClients is how many clients of one agent a message goes to.
	maxAgentClients = 64
	// maxAnswerDials is how many askers one room dials at a time.
	maxAnswerDials = 8
	// connectionPoll is how often a search looks whether the other side has dialled.
	connectionPoll = 100 * time.Millisecond
)

var errNotFound = errors.New("no such member answered, or it has no such channel open")

// A question is a search for the addresses of a client, or of an agent's clients.
type question struct {
	room    *room
	find    *wirepb.Find
	answers chan peer.AddrInfo
}

// newQuestion prepares a search, which the caller must close.
func (r *room) newQuestion(find *wirepb.Find) *question {
	find.Id, find.Addrs, find.Direct = rand.Uint64(), wire.EncodeAddrs(r.node.selfIn(r).Addrs), true
	q := &question{room: r, find: find, answers: make(chan peer.AddrInfo, maxAgentClients)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.questions[find.GetId()] = q
	return q
}

func (q *question) ask() { q.room.publishFind(q.find, true) }

func (q *question) close() {
	q.room.mu.Lock()
	defer q.room.mu.Unlock()
	delete(q.room.questions, q.find.GetId())
}

func findBatch(find *wirepb.Find, anonymous bool) ephemeral.Batch {
	return ephemeral.Batch{Tag: findTag, Anonymous: anonymous, Items: []ephemeral.Item{{Payload: must(proto.Marshal(find))}}}
}

func (r *room) publishFind(find *wirepb.Find, anonymous bool) {
	_ = r.publish(r.envelope(findBatch(find, anonymous))) // the asker repeats, and then reports
}

func (r *room) parseFind(d ephemeral.Delivery) (find *wirepb.Find, ok bool) {
	find = &wirepb.Find{}
	if ok = len(d.Batch.Items) == 1 && proto.Unmarshal(d.Batch.Items[0].Payload, find) == nil; !ok {
		r.node.drop("invalid")
	}
	return find, ok
}

// handleFind answers a question about us, or passes on the answer to one of ours.
func (r *room) handleFind(author *sender, d ephemeral.Delivery) {
	find, ok := r.parseFind(d)
	switch self := r.node.Self(); {
	case !ok:
	case find.GetClient() == "" && find.GetAgent() == "":
		r.mu.Lock()
		defer r.mu.Unlock()
		r.takeAnswer(author, d.From, find)
	case find.GetClient() != string(self.Client) && (find.GetAgent() != string(self.Agent) || !r.inbox.Answers(find.GetTag())):
	case !author.askRate.Allow() || !r.answers.Allow():
		r.node.drop("find-limit")
	default:
		asker := peer.AddrInfo{ID: author.id, Addrs: wire.DecodeAddrs(find.GetAddrs())}
		r.tasks.Go(func(ctx context.Context) { r.answer(ctx, asker, find) })
	}
}

// takeAnswer needs r.mu.
func (r *room) takeAnswer(author *sender, from ephemeral.Sender, find *wirepb.Find) {
	// Anyone can answer, so the signature and grant must show who was sought.
	q := r.questions[find.GetId()]
	if q == nil || q.find.GetClient() != string(from.Client) && (from.Agent == "" || q.find.GetAgent() != string(from.Agent)) {
		return
	}
	p := peer.AddrInfo{ID: author.id, Addrs: wire.DecodeAddrs(find.GetAddrs())}
	r.book.learn(firstHand, p)
	select {
	case q.answers <- p:
	default:
		r.node.drop("find-limit")
	}
}

// answer tells an asker where we are. An answer that names an agent which the
// roster does not show goes to the asker alone, if it can take it so. Any other is
// broadcast, which needs no connection.
func (r *room) answer(ctx context.Context, asker peer.AddrInfo, question *wirepb.Find) {
	answer := &wirepb.Find{Id: question.GetId(), Addrs: wire.EncodeAddrs(r.node.selfIn(r).Addrs)}
	anonymous := question.GetClient() == string(r.node.Self().Client)
	direct := !anonymous && question.GetDirect() && !r.shown()
	if !direct {
		r.publishFind(answer, anonymous)
		// It may be that only one of the two can be dialled.
		if !tasks.Sleep(ctx, findRepeat, nil) {
			return
		}
	}
	if r.node.conns.best(asker.ID) == nil {
		if !r.answerDials.TryAcquire(1) {
			r.node.drop("find-limit")
			return
		}
		defer r.answerDials.Release(1)
	}
	// The asker reports a failure.
	if direct {
		r.learn(firstHand, asker)
		ctx, cancel := context.WithTimeout(ctx, lateAnswers)
		defer cancel()
		_ = r.sendToClient(ctx, asker.ID, findBatch(answer, false), false)
	} else {
		_, _ = r.node.dial(ctx, r, asker)
	}
}

// shown reports whether this client is in the roster.
func (r *room) shown() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.roster[r.node.Self().Client]
}

// reach returns a connection to a member, asking the room where it is if the
// addresses at hand do not work at once.
func (r *room) reach(ctx context.Context, id peer.ID) (*conn, error) {
	if c := r.node.conns.best(id); c != nil {
		return c, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dialed := make(chan error)
	dial := func(p peer.AddrInfo) {
		r.tasks.Go(func(context.Context) {
			_, err := r.node.dial(ctx, r, p)
			select {
			case dialed <- err:
			case <-ctx.Done():
			}
		})
	}
	q := r.newQuestion(&wirepb.Find{Client: id.String()})
	defer q.close()
	r.mu.Lock()
	var known peer.AddrInfo
	if c := r.book.contacts[id]; c != nil {
		known = c.AddrInfo
	}
	r.mu.Unlock()
	if len(known.Addrs) > 0 {
		dial(known)
	} else {
		q.ask()
	}

	err, answered := errNotFound, false
	timeout, repeat, poll := time.After(findTimeout), time.Tick(findRepeat), time.Tick(connectionPoll)
	for {
		select {
		case p := <-q.answers:
			if !answered {
				answered, timeout, err = true, time.After(dialTimeout), errors.New("it is in the room, but neither side can dial the other")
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
		if c := r.node.conns.best(id); c != nil {
			return c, nil
		}
	}
}
