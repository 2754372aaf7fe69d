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
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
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
	pace        *rate.Limiter // keeps our broadcasts under the receivers' limit
	answers     *rate.Limiter // of $find questions

	// mu is taken by gossipsub's loop, so gossipsub is never called with it held.
	mu       sync.Mutex
	leaving  bool
	links    map[peer.ID]*link
	byClient map[identity.ClientID]*link
	book     book
	banned   *simplelru.LRU[peer.ID, time.Time]
	senders  senderTable
	listener overlay.Listener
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
		answers: rate.NewLimiter(50, 500),
		links:   map[peer.ID]*link{}, byClient: map[identity.ClientID]*link{}, book: newBook(),
		banned:    must(simplelru.NewLRU[peer.ID, time.Time](maxContacts, nil)),
		senders:   newSenderTable(n.limits.Clients),
		directory: must(simplelru.NewLRU[lookup, *listing](n.limits.Clients, nil)),
		progress:  make(chan struct{}),
		questions: map[uint64]*question{}, outlets: map[peer.ID]*outlet{},
	}
	r.seq.Store(n.signed.Load())
	var err error
	if r.topic, r.unsubscribe, err = n.gossip.join(keys.topic); err != nil {
		return nil, err
	}

	known, _ := ctx.Value(invitersKey{}).([]peer.AddrInfo)
	n.mu.Lock()
	n.rooms[keys.topic] = r
	for id, addrs := range n.pinned {
		known = append(known, peer.AddrInfo{ID: id, Addrs: addrs})
	}
	n.mu.Unlock()
	r.learn(pinned, known...)
	r.learn(hearsay, n.acquaintances()...)
	n.wakeRelays()

	r.tasks.Go(r.maintain)
	if n.config.Discovery != nil {
		r.tasks.Go(r.advertise)
		r.tasks.Go(r.discover)
	}
	return r, nil
}

// acquaintances are nodes that may well be in a dataset that is being opened.
func (n *Node) acquaintances() []peer.AddrInfo {
	peers := n.conns.peers()
	if n.lan != nil {
		peers = append(peers, n.lan.peers()...)
	}
	return peers
}

// Close implements ephemeral.Transport.
func (r *room) Close() error {
	n := r.node
	n.mu.Lock()
	delete(n.rooms, r.keys.topic)
	n.mu.Unlock()
	n.wakeRelays()

	r.mu.Lock()
	r.leaving = true
	links := slices.Collect(maps.Values(r.links))
	for _, l := range links {
		r.dismiss(l, wirepb.Goodbye_LEFT)
	}
	r.mu.Unlock()
	for _, l := range links {
		<-l.done
	}
	r.tasks.Stop()
	r.closeOutlets()
	r.unsubscribe()
	if err := r.topic.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (r *room) nextSeq() uint64 {
	r.node.signed.Add(1)
	return r.seq.Add(1)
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
