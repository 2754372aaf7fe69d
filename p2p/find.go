package p2p

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wire"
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
	find.Id, find.Addrs = rand.Uint64(), wire.EncodeAddrs(r.node.self().Addrs)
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

func (r *room) publishFind(find *wirepb.Find, anonymous bool) {
	batch := ephemeral.Batch{Tag: findTag, Anonymous: anonymous, Items: []ephemeral.Item{{Payload: must(proto.Marshal(find))}}}
	_ = r.publish(r.envelope(batch)) // the asker repeats, and then reports
}

// handleFind answers a question about us, or passes on the answer to one of ours.
func (r *room) handleFind(author peer.ID, d ephemeral.Delivery) {
	var find wirepb.Find
	if len(d.Batch.Items) != 1 || proto.Unmarshal(d.Batch.Items[0].Payload, &find) != nil {
		r.node.drop("invalid")
		return
	}
	p, self := peer.AddrInfo{ID: author, Addrs: wire.DecodeAddrs(find.GetAddrs())}, r.node.Self()
	switch {
	case find.GetClient() == string(self.Client):
		r.answer(p, find.GetId(), true)
	case find.GetAgent() == string(self.Agent) && r.inbox.IsOpen(find.GetTag()):
		r.answer(p, find.GetId(), false)
	case find.GetClient() == "" && find.GetAgent() == "":
		r.mu.Lock()
		defer r.mu.Unlock()
		// Anyone can answer, so the signature and grant must show who was sought.
		q := r.questions[find.GetId()]
		if q == nil || q.find.GetClient() != string(d.From.Client) && (d.From.Agent == "" || q.find.GetAgent() != string(d.From.Agent)) {
			return
		}
		r.book.learn(firstHand, p)
		select {
		case q.answers <- p:
		default:
			r.node.drop("find-limit")
		}
	}
}

// answer also dials an asker that has not connected after a while: it may be
// that only one of the two can be dialled.
func (r *room) answer(asker peer.AddrInfo, id uint64, anonymous bool) {
	if !r.answers.Allow() {
		r.node.drop("find-limit")
		return
	}
	r.tasks.Go(func(ctx context.Context) {
		r.publishFind(&wirepb.Find{Id: id, Addrs: wire.EncodeAddrs(r.node.self().Addrs)}, anonymous)
		if tasks.Sleep(ctx, findRepeat, nil) {
			_, _ = r.node.conns.dial(ctx, asker) // the asker reports a failure
		}
	})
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
			_, err := r.node.conns.dial(ctx, p)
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
	timeout, repeat := time.After(findTimeout), time.Tick(findRepeat)
	for {
		select {
		case p := <-q.answers:
			if !answered {
				answered, timeout, err = true, time.After(dialTimeout), errors.New("it is in the room, but neither side can dial the other")
				dial(p)
			}
		case <-dialed:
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
