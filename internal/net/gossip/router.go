// Package gossip carries each dataset's broadcasts on a gossipsub topic, and is the
// only package that knows go-libp2p-pubsub. Its user joins a [Topic], says which
// connections carry it, publishes bytes, and judges what arrives in a [Receiver].
//
// Every neighbor is an explicit ("direct") gossipsub peer and there is no other
// mesh. The links already are a small random graph, and forwarding on all of them
// leaves no graft to wait for, no backoff after a rejoin and no hub that prunes its
// leaves.
//
// The package relies on four things that pubsub does not promise. Each has a test in
// contract_test.go, which is the first to look at after an upgrade:
//
//   - An inspector may edit the RPC that it is shown (inspect.go).
//   - One Write on a stream is one whole RPC (host.go).
//   - Any string passes as a peer id, so a connection can be a peer (host.go).
//   - An event on the host's bus starts a peer (router.go).
package gossip

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pubsubpb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"

	"github.com/presencenode/presence-node/internal/net/conns"
)

// Protocol is gossipsub 1.1 under a name of our own, so that a host can run another
// gossipsub beside it.
const Protocol protocol.ID = "/presence-node/meshsub/1.1.0"

// outboundQueue is how many messages gossipsub holds for one connection. They move on
// to the lanes without waiting for the network.
const outboundQueue = 1024

// Config shapes a [Router].
type Config struct {
	Conns *conns.Table
	// MaxMessage is the size in bytes of the largest RPC that is read or sent.
	MaxMessage int
	Logger     *slog.Logger
}

// A Router runs one gossipsub for all of a node's datasets. It is safe for
// concurrent use.
type Router struct {
	conns  *conns.Table
	pubsub *pubsub.PubSub
	// announce tells gossipsub of a new peer.
	announce event.Emitter
	cancel   context.CancelFunc

	mu      sync.Mutex
	topics  map[string]*Topic
	byConn  map[*conns.Conn]*remote
	byAlias map[peer.ID]*remote
	aliases int
}

// New starts a router, which takes the streams of [Protocol] on the table's host.
func New(config Config) (*Router, error) {
	bus := eventbus.NewBus()
	announce, err := bus.Emitter(new(event.EvtPeerProtocolsUpdated))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Router{
		conns: config.Conns, announce: announce, cancel: cancel,
		topics: map[string]*Topic{}, byConn: map[*conns.Conn]*remote{}, byAlias: map[peer.ID]*remote{},
	}

	params := pubsub.DefaultGossipSubParams()
	params.D, params.Dlo, params.Dhi, params.Dout, params.Dscore, params.Dlazy, params.GossipFactor = 0, 0, 0, 0, 0, 0, 0
	params.HistoryLength, params.HistoryGossip = 1, 0
	params.Connectors = 1
	params.SlowHeartbeatWarning = 0

	// Given a router, gossipsub leaves out its tagging of connections.
	h := &aliasHost{Host: config.Conns.Host, router: r, bus: bus}
	r.pubsub, err = pubsub.NewGossipSubWithRouter(ctx, h, pubsub.DefaultGossipSubRouter(h),
		pubsub.WithLogger(config.Logger),
		pubsub.WithGossipSubParams(params),
		pubsub.WithGossipSubProtocols([]protocol.ID{Protocol}, func(f pubsub.GossipSubFeature, _ protocol.ID) bool {
			return f == pubsub.GossipSubFeatureMesh
		}),
		pubsub.WithPeerFilter(func(peer.ID, string) bool { return false }), // nobody may graft
		// Envelopes carry their own signature, so that they can be passed on
		// outside gossipsub too.
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		pubsub.WithMessageIdFn(func(m *pubsubpb.Message) string {
			digest := sha256.Sum256(m.GetData())
			return string(digest[:16])
		}),
		pubsub.WithSeenMessagesTTL(30*time.Second), // replay windows do the rest
		pubsub.WithMaxMessageSize(config.MaxMessage),
		pubsub.WithPeerOutboundQueueSize(outboundQueue),
		pubsub.WithValidateWorkers(1),
		pubsub.WithAppSpecificRpcInspector(r.inspect),
	)
	if err != nil {
		cancel()
		return nil, errors.Join(err, announce.Close())
	}
	return r, nil
}

// Close stops gossipsub.
func (r *Router) Close() {
	r.conns.Host.RemoveStreamHandler(Protocol)
	r.cancel()
	_ = r.announce.Close()
}

func (r *Router) topic(name string) *Topic {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.topics[name]
}

// remoteOn returns the peer that c is to gossipsub, for as long as the node uses c.
func (r *Router) remoteOn(c *conns.Conn) *remote {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.byConn[c]
	if p == nil {
		r.aliases++
		p = newRemote(c, peer.ID(fmt.Sprint(c.ID(), "/", r.aliases)))
		r.byConn[c], r.byAlias[p.alias] = p, p
		context.AfterFunc(c.Life(), func() { r.forget(p) })
	}
	return p
}

// remoteNamed returns nil once the node has stopped using the connection.
func (r *Router) remoteNamed(alias peer.ID) *remote {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.byAlias[alias]; p != nil && p.conn.Life().Err() == nil {
		return p
	}
	return nil
}

func (r *Router) remotes() []*remote {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.byAlias))
}

// start has gossipsub open its stream to p, unless it has been asked to before.
func (r *Router) start(p *remote) error {
	if p.started.Swap(true) {
		return nil
	}
	err := errors.Join(
		r.pubsub.AddDirectPeer(peer.AddrInfo{ID: p.alias}),
		r.announce.Emit(event.EvtPeerProtocolsUpdated{Peer: p.alias, Added: []protocol.ID{Protocol}}))
	if p.conn.Life().Err() != nil {
		r.forget(p) // it may have been forgotten before it was added
	}
	return err
}

func (r *Router) forget(p *remote) {
	r.mu.Lock()
	if r.byConn[p.conn] == p {
		delete(r.byConn, p.conn)
	}
	delete(r.byAlias, p.alias)
	r.mu.Unlock()
	_ = r.pubsub.RemoveDirectPeer(p.alias) // fails only once gossipsub has stopped
}
