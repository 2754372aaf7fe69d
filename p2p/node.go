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
	"sync/atomic"
	"time"

	logging "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/hostopts"
	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wire"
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
	// signed counts every sequence number ever taken. A dataset's sequence starts
	// there, so that it keeps rising when the dataset is closed and reopened.
	signed atomic.Uint64
	// hasRelays can be read under a room's lock.
	hasRelays atomic.Bool
	close     func() error

	mu     sync.Mutex
	rooms  map[string]*room // by topic
	pinned map[peer.ID][]ma.Multiaddr
	relays map[peer.ID]*relayClient
	lan    *lan // nil without mDNS
}

var _ ephemeral.Port = (*Node)(nil)

// New starts a node. It does not wait for any peer, and ctx bounds only the call.
func New(ctx context.Context, config Config) (*Node, error) {
	config.InboundRate = cmp.Or(config.InboundRate, defaultInboundRate)
	peers, peersErr := parsePeers("peer", config.Peers, config.Loopback)
	relays, relaysErr := parsePeers("relay", config.Relays, config.Loopback)
	id, idErr := config.speaker()
	if err := cmp.Or(ctx.Err(), config.check(), peersErr, relaysErr, idErr); err != nil {
		return nil, err
	}
	n := &Node{
		config: config, id: id, host: config.Host, log: config.Logger, tasks: tasks.NewGroup(),
		rooms: map[string]*room{}, pinned: map[peer.ID][]ma.Multiaddr{}, relays: map[peer.ID]*relayClient{},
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
	for _, relay := range relays {
		n.addRelay(relay)
	}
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
	if n.config.Host == nil && !n.config.Loopback {
		if err := n.startPunching(); err != nil {
			n.gossip.close()
			return errors.Join(err, n.closeHost())
		}
		n.lan = startLAN(n)
	}
	n.notifiee = &network.NotifyBundle{ConnectedF: n.connected, DisconnectedF: n.disconnected}
	n.host.Network().Notify(n.notifiee)
	n.host.SetStreamHandler(linkProtocol, n.serve(n.acceptLink))
	n.host.SetStreamHandler(directProtocol, n.serve(n.acceptDirect))
	return nil
}

// serve makes a stream handler that the node's Close interrupts and waits for.
func (n *Node) serve(handle func(context.Context, *wire.Stream)) network.StreamHandler {
	return func(s network.Stream) {
		if !n.tasks.Go(func(ctx context.Context) {
			defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
			handle(ctx, wire.Framed(s))
		}) {
			_ = s.Reset()
		}
	}
}

func (n *Node) connected(_ network.Network, c network.Conn) {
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
	if relay := n.relays[c.RemotePeer()]; relay != nil {
		relay.wake.Raise()
	}
}

// Close leaves every dataset, saying goodbye within a few seconds at most, and
// stops the node. It can be called twice.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	err := n.mux.Close()
	n.host.RemoveStreamHandler(linkProtocol)
	n.host.RemoveStreamHandler(directProtocol)
	n.host.Network().StopNotify(n.notifiee)
	n.tasks.Stop()
	n.gossip.close()
	n.conns.closeAll()
	return errors.Join(err, n.closeHost())
}

func (n *Node) closeHost() error {
	if n.config.Host != nil {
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
	if _, err := n.conns.dial(ctx, p); err != nil {
		return fmt.Errorf("%w: %s: %w", ephemeral.ErrUnreachable, addr, err)
	}
	return nil
}

func (n *Node) pin(p peer.AddrInfo) {
	n.mu.Lock()
	n.pinned[p.ID] = mergeAddrs(p.Addrs, n.pinned[p.ID])
	n.mu.Unlock()
	for _, r := range n.openRooms() {
		r.learn(pinned, p)
	}
}

// Self returns this client and its agent.
func (n *Node) Self() ephemeral.Sender { return n.mux.Self() }

// Capabilities returns what this backend can do, for [ephemeral.Plan].
func (n *Node) Capabilities() ephemeral.Capabilities { return n.mux.Capabilities() }

// Limits returns the limits in force, with defaults filled in.
func (n *Node) Limits() ephemeral.Limits { return n.limits }

// Addrs returns the multiaddrs at which the node can be dialled now, each ending
// in /p2p/ and its client id. Those through a relay come last.
func (n *Node) Addrs() []string { return wire.Strings(n.self()) }

func (n *Node) self() peer.AddrInfo {
	direct, relayed := hostopts.DirectAddrs(n.host), n.circuitAddrs()
	relayed = relayed[:min(len(relayed), wire.MaxAddrs/2)]
	direct = direct[:min(len(direct), wire.MaxAddrs-len(relayed))]
	return peer.AddrInfo{ID: n.host.ID(), Addrs: append(direct, relayed...)}
}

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
