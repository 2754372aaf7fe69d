package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	logging "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A Node is one client on the network, and an [ephemeral.Port]. Its methods are
// safe for concurrent use.
type Node struct {
	config   Config
	id       *identity.Identity
	host     host.Host
	log      *slog.Logger
	mux      *ephemeral.Mux
	limits   ephemeral.Limits
	gossip   *gossip
	conns    *connTable
	notifiee network.Notifiee
	tasks    *tasks.Group
	counters counters
	ranker   hostopts.Ranker
	// ownsHost is false on an application's host.
	ownsHost bool
	lan      *lan // nil without mDNS
	close    func() error

	mu           sync.Mutex
	rooms        map[string]*room // by topic
	pinned       map[peer.ID][]ma.Multiaddr
	relays       relaySet // of the Config
	relayClients map[peer.ID]*relayClient
}

var _ ephemeral.Port = (*Node)(nil)

// New starts a node. It does not wait for any peer, and ctx bounds only the call.
func New(ctx context.Context, config Config) (*Node, error) {
	return newNode(ctx, config, config.Host == nil)
}

// newNode lets a test hand over a simulated host as the node's own.
func newNode(ctx context.Context, config Config, ownsHost bool) (*Node, error) {
	config.InboundRate = cmp.Or(config.InboundRate, defaultInboundRate)
	peers, peersErr := parsePeers("peer", config.Peers, config.Loopback)
	relays, relaysErr := parsePeers("relay", config.Relays, config.Loopback)
	id, idErr := config.speaker()
	if err := cmp.Or(ctx.Err(), config.check(), peersErr, relaysErr, idErr); err != nil {
		return nil, err
	}
	n := &Node{
		config: config, id: id, host: config.Host, ownsHost: ownsHost, log: config.Logger, tasks: tasks.NewGroup(),
		rooms: map[string]*room{}, pinned: map[peer.ID][]ma.Multiaddr{},
		relays: relaySet{}, relayClients: map[peer.ID]*relayClient{},
	}
	if n.log == nil {
		n.log = slog.New(logging.SlogHandler()).With("logger", "p2p")
	}
	n.close = sync.OnceValue(n.shutDown)
	if err := n.start(); err != nil {
		return nil, err
	}
	for _, p := range peers {
		n.pin(p)
	}
	n.addRelays(nil, relays)
	return n, nil
}

func (n *Node) start() (err error) {
	n.mux, err = ephemeral.NewMux(ephemeral.Backend{
		Self: ephemeral.Sender{Agent: n.id.Agent(), Client: n.id.Client()},
		Capabilities: ephemeral.Capabilities{
			Fanout: true, Unicast: ephemeral.UnicastNative, Reliability: ephemeral.BestEffort,
			HeartbeatRequired: true, AuthenticatedSender: true, Encrypted: true,
		},
		Limits: n.config.Limits, Logger: n.log, Attach: n.attach,
	})
	if err != nil {
		return err
	}
	n.limits = n.mux.Limits()
	if n.host == nil {
		if n.host, err = n.config.newHost(n.id); err != nil {
			return err
		}
	}
	n.conns = newConnTable(n)
	if n.gossip, err = newGossip(n); err != nil {
		return errors.Join(err, n.closeHost())
	}
	switch {
	case !n.ownsHost:
		err = n.followHost()
	case n.config.Host == nil && !n.config.Loopback:
		if err = n.startPunching(); err == nil {
			n.lan = startLAN(n)
		}
	}
	if err != nil {
		n.gossip.close()
		return errors.Join(err, n.closeHost())
	}
	n.notifiee = &network.NotifyBundle{ConnectedF: n.connected, DisconnectedF: n.disconnected}
	n.host.Network().Notify(n.notifiee)
	for _, c := range n.host.Network().Conns() {
		n.connected(n.host.Network(), c)
	}
	for id, handle := range n.handlers() {
		n.host.SetStreamHandler(id, func(s network.Stream) { n.serve(s, handle) })
	}
	return nil
}

func (n *Node) connected(_ network.Network, c network.Conn) {
	if n.ownsHost {
		n.conns.track(c) // so that it is closed if it goes unused
	}
	if !hostopts.IsRelayed(c.RemoteMultiaddr()) {
		for _, r := range n.openRooms() {
			r.directPathOpened(c.RemotePeer())
		}
	}
}

func (n *Node) disconnected(_ network.Network, c network.Conn) {
	n.conns.closed(c)
	n.mu.Lock()
	defer n.mu.Unlock()
	if relay := n.relayClients[c.RemotePeer()]; relay != nil {
		relay.wake.Raise()
	}
}

// Close leaves every dataset, saying goodbye within a few seconds at most, and
// stops the node. It can be called twice.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	err := n.mux.Close()
	for id := range n.handlers() {
		n.host.RemoveStreamHandler(id)
	}
	n.host.Network().StopNotify(n.notifiee)
	n.tasks.Stop()
	n.gossip.close()
	n.conns.closeAll()
	return errors.Join(err, n.closeHost())
}

func (n *Node) closeHost() error {
	if !n.ownsHost {
		return nil
	}
	return n.host.Close()
}

// Open implements [ephemeral.Port].
func (n *Node) Open(ctx context.Context, d ephemeral.Dataset) (*ephemeral.Scope, error) {
	return n.mux.Open(ctx, d)
}

// Connect adds addr to the node's [Config] Peers, and waits for a connection to
// it. If that fails with [ephemeral.ErrUnreachable], redialling still goes on.
func (n *Node) Connect(ctx context.Context, addr string) error {
	peers, err := parsePeers("peer", []string{addr}, n.config.Loopback)
	if err != nil {
		return err
	}
	p := peers[0]
	switch {
	case n.tasks.Context().Err() != nil:
		return fmt.Errorf("node is %w", ephemeral.ErrClosed)
	case p.ID == n.host.ID():
		return fmt.Errorf("%w peer address %q: it is this node's own", ephemeral.ErrInvalid, addr)
	}
	n.pin(p)
	if _, err := n.dial(ctx, nil, p); err != nil {
		return fmt.Errorf("%w: %s: %w", ephemeral.ErrUnreachable, addr, err)
	}
	return nil
}

func (n *Node) pin(p peer.AddrInfo) {
	n.mu.Lock()
	n.pinned[p.ID] = mergeAddrs(p.Addrs, n.pinned[p.ID])
	n.mu.Unlock()
	for _, r := range n.openRooms() {
		r.learn(configured, p)
	}
}

// Self returns this client and its agent.
func (n *Node) Self() ephemeral.Sender { return n.mux.Self() }

// Capabilities returns what this backend can do, for [ephemeral.Plan].
func (n *Node) Capabilities() ephemeral.Capabilities { return n.mux.Capabilities() }

// Limits returns the limits in force, with defaults filled in.
func (n *Node) Limits() ephemeral.Limits { return n.limits }

// A Neighbor is a member that the node is directly linked to in a dataset.
type Neighbor struct {
	Client identity.ClientID
	// Addr is the multiaddr of the link's far end.
	Addr string
	// Relayed is true if the link runs through a relay.
	Relayed bool
	// RTT is the latest round trip that was measured, or zero if none was yet.
	RTT time.Duration
}

// Neighbors returns the node's neighbors in an open dataset, ordered by client.
// It does not wait, but has round trips over 5 s old measured again.
func (n *Node) Neighbors(uri string) []Neighbor {
	r, err := n.roomOf(uri)
	if err != nil {
		return nil
	}
	neighbors := r.neighbors()
	slices.SortFunc(neighbors, func(a, b Neighbor) int { return cmp.Compare(a.Client, b.Client) })
	return neighbors
}

func (n *Node) roomOf(uri string) (*room, error) {
	uri, err := ephemeral.ParseURI(uri)
	if err != nil {
		return nil, err
	}
	for _, r := range n.openRooms() {
		if r.dataset.URI == uri {
			return r, nil
		}
	}
	return nil, fmt.Errorf("dataset %s is %w", uri, ephemeral.ErrClosed)
}

func (n *Node) room(topic string) *room {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rooms[topic]
}

func (n *Node) openRooms() []*room {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.rooms))
}

// replanAll has every room look at its links and status again.
func (n *Node) replanAll() {
	for _, r := range n.openRooms() {
		r.replan.Raise()
	}
}
