package p2p

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/backlog"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// A room is the node's membership of one dataset: its ephemeral.Transport and
// its overlay.Transport.
type room struct {
	node    *Node
	dataset ephemeral.Dataset
	keys    roomKeys
	author  *author
	inbox   *ephemeral.Inbox
	topic   *pubsub.Topic
	// unsubscribe ends the gossipsub subscription.
	unsubscribe func()
	tasks       *tasks.Group
	replan      tasks.Signal // the links or the contacts changed
	opened      time.Time
	seq         atomic.Uint64 // of the latest broadcast
	suspendSeq  func(last uint64)
	pace        *rate.Limiter // keeps our broadcasts under the receivers' limit
	answers     *rate.Limiter // of $find questions
	answerDials *semaphore.Weighted
	outbound    *outbound
	ordering    *ordering
	relays      relaySet // of its tickets

	// mu is taken by gossipsub's loop, so gossipsub is never called with it held.
	mu       sync.Mutex
	leaving  bool
	links    map[peer.ID]*link
	byClient map[identity.ClientID]*link
	linkedAt time.Time // when it last got a link after having none
	book     book
	accounts *simplelru.LRU[peer.ID, *account]
	stamper  order.Stamper
	senders  senderTable
	listener overlay.Listener
	roster   map[identity.ClientID]bool
	// published is the latest broadcast from a channel, and confirmed the latest
	// of any kind that a neighbor has acknowledged.
	published, confirmed uint64
	// progress is closed and replaced when a ping is answered or a link ends.
	progress chan struct{}
	// membership rises whenever a new client shows up, which outdates directory.
	membership uint64
	directory  *simplelru.LRU[lookup, *listing]
	questions  map[uint64]*question
	outlets    map[peer.ID]*outlet
}

var _ overlay.Transport = (*room)(nil)

func (n *Node) attach(ctx context.Context, d ephemeral.Dataset, inbox *ephemeral.Inbox) (ephemeral.Transport, error) {
	keys, perSecond := deriveKeys(d), n.config.InboundRate
	r := &room{
		node: n, dataset: d, keys: keys, author: newAuthor(keys, n.id), inbox: inbox,
		tasks: tasks.NewGroup(), replan: tasks.NewSignal(), opened: time.Now(),
		pace:    rate.NewLimiter(rate.Limit(perSecond)*0.8, max(perSecond/2, 1)),
		answers: rate.NewLimiter(50, 500), answerDials: semaphore.NewWeighted(maxAnswerDials),
		ordering: newOrdering(inbox, n.limits), stamper: order.NewStamper(n.limits.Channels), relays: relaySet{},
		links: map[peer.ID]*link{}, byClient: map[identity.ClientID]*link{}, book: newBook(),
		accounts:  must(simplelru.NewLRU[peer.ID, *account](maxContacts+maxLinks, nil)),
		senders:   newSenderTable(n.limits.Clients),
		directory: must(simplelru.NewLRU[lookup, *listing](n.limits.Clients, nil)),
		progress:  make(chan struct{}),
		questions: map[uint64]*question{}, outlets: map[peer.ID]*outlet{},
	}
	r.outbound = &outbound{backlog: backlog.New[*pubsubpb.Message](string(r.author.device), func() { n.drop("slow-neighbor") })}
	var start uint64
	start, r.suspendSeq = n.id.Sequence(keys.topic)
	r.seq.Store(start)
	var err error
	if r.topic, r.unsubscribe, err = n.gossip.join(keys.topic); err != nil {
		return nil, err
	}

	var known []peer.AddrInfo
	n.mu.Lock()
	n.rooms[keys.topic] = r
	for id, addrs := range n.pinned {
		known = append(known, peer.AddrInfo{ID: id, Addrs: addrs})
	}
	n.mu.Unlock()
	if invited, ok := ctx.Value(invitationKey{}).(invitation); ok {
		r.accept(invited)
	}
	r.learn(configured, known...)
	r.learn(hearsay, n.acquaintances(keys.topic)...)
	n.wakeRelays()

	r.tasks.Go(r.maintain)
	if n.config.Discovery != nil {
		r.tasks.Go(r.advertise)
		r.tasks.Go(r.discover)
	}
	return r, nil
}

// Close implements ephemeral.Transport.
func (r *room) Close() error {
	n := r.node
	n.mu.Lock()
	delete(n.rooms, r.keys.topic)
	n.mu.Unlock()

	for _, l := range r.leave() {
		<-l.done
	}
	n.wakeRelays()
	r.tasks.Stop()
	r.closeOutlets()
	r.suspendSeq(r.seq.Load())
	for _, c := range n.conns.all() {
		c.gossip.announce(r.keys.topic, false)
	}
	r.unsubscribe()
	if err := r.topic.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// leave says goodbye on every link, and returns them. It deals out turns to the
// neighbors that will look for our return.
func (r *room) leave() []*link {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaving = true
	links := slices.Collect(maps.Values(r.links))
	waiting := slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return !l.waits })
	for _, l := range links {
		goodbye := &wirepb.Goodbye{Reason: wirepb.Goodbye_LEFT}
		if turn := slices.Index(waiting, l); turn >= 0 {
			goodbye.Turn, goodbye.Turns = uint32(turn), uint32(len(waiting))
		}
		r.dismiss(l, goodbye)
	}
	return links
}

func (r *room) currentLinks() []*link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.links))
}

func (r *room) neighbors() []Neighbor {
	r.mu.Lock()
	defer r.mu.Unlock()
	neighbors := make([]Neighbor, 0, len(r.links))
	for _, l := range r.links {
		if time.Since(l.pingedAt) > rttMaxAge {
			l.ping(0)
		}
		neighbors = append(neighbors, Neighbor{
			Client: l.client, Addr: l.conn.RemoteMultiaddr().String(), Relayed: l.conn.relayed, RTT: l.rtt,
		})
	}
	return neighbors
}

// progressed wakes whoever waits in Flush. It needs r.mu.
func (r *room) progressed() {
	close(r.progress)
	r.progress = make(chan struct{})
}
