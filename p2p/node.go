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
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/net/carrier"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/gossip"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/net/reach"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A Node is one client on the network, and an [ephemeral.Port]. Its methods are
// safe for concurrent use.
type Node struct {
	config Config
	id     *identity.Identity
	host   host.Host
	log    *slog.Logger
	book   *rooms.Book
	mux    *ephemeral.Mux
	limits ephemeral.Limits
	pacers direct.Pacers
	conns  *conns.Table
	gossip *gossip.Router
	reach  *reach.Service
	// announcer is nil on an application's host, and carrier unless the node lets browsers in.
	announcer *announce.Announcer
	carrier   *carrier.Service
	tasks     *tasks.Group
	close     func() error
	closed    atomic.Bool

	mu    sync.Mutex
	rooms map[string]*room // by topic
}

var _ ephemeral.Port = (*Node)(nil)

// New starts a node. It does not wait for any peer, and ctx bounds only the call.
func New(ctx context.Context, config Config) (*Node, error) {
	return newNode(ctx, config, config.Host == nil)
}

// newNode lets a test hand over a simulated host as the node's own.
func newNode(ctx context.Context, config Config, ownsHost bool) (*Node, error) {
	config.InboundRate = cmp.Or(config.InboundRate, envelope.DefaultRate)
	peers, peersErr := wire.ParsePeers("peer", config.Peers, config.Loopback)
	relays, relaysErr := wire.ParsePeers("relay", config.Relays, config.Loopback)
	id, idErr := config.speaker()
	if err := cmp.Or(ctx.Err(), config.check(), peersErr, relaysErr, idErr); err != nil {
		return nil, err
	}
	n := &Node{config: config, id: id, host: config.Host, log: config.Logger, tasks: tasks.NewGroup(), rooms: map[string]*room{}}
	if n.log == nil {
		n.log = slog.New(logging.SlogHandler()).With("logger", "p2p")
	}
	if n.book = config.Rooms.book(); n.book == nil {
		n.book = rooms.InMemory(id, time.Now)
	}
	n.close = sync.OnceValue(n.shutDown)
	var err error
	n.mux, err = ephemeral.NewMux(ephemeral.Backend{
		Self: ephemeral.Sender{Agent: n.id.Agent(), Client: n.id.Client()},
		Capabilities: ephemeral.Capabilities{
			Fanout: true, Unicast: ephemeral.UnicastNative, Reliability: ephemeral.BestEffort,
			HeartbeatRequired: true, AuthenticatedSender: true, Encrypted: true,
		},
		Limits: n.config.Limits, OwnedRooms: true, Logger: n.log, Attach: n.attach,
	})
	if err != nil {
		return nil, err
	}
	n.limits = n.mux.Limits()
	served := rooms.Node{Port: n, Log: n.log}
	if n.host == nil {
		if served.Listening, err = n.startHost(); err != nil {
			n.tasks.Stop()
			return nil, err
		}
	}
	if err := n.start(ownsHost, peers, relays); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.book.Serve(served)
	return n, nil
}

// start puts the layers on the host, the lowest first.
func (n *Node) start(ownsHost bool, peers, relays []peer.AddrInfo) (err error) {
	n.conns = conns.NewTable(conns.Config{
		Host: n.host, OwnsHost: ownsHost, Loopback: n.config.Loopback, Datasets: n.limits.Datasets,
		DirectPath: n.directPathOpened,
	})
	maxMessage := envelope.MaxBytes(n.limits) + envelope.Overhead
	if n.gossip, err = gossip.New(gossip.Config{Conns: n.conns, MaxMessage: maxMessage, Logger: n.log}); err != nil {
		return err
	}
	n.reach, err = reach.Start(reach.Config{
		Conns: n.conns, Peers: peers, Relays: relays, RelayTokens: n.config.RelayTokens, Discovery: n.config.Discovery,
		Announcer: n.announcer, Roams: n.config.Host == nil && !n.config.Loopback, Logger: n.log,
	})
	if err != nil {
		return err
	}
	// Behind a TLS proxy, only what is announced shows that tabs can come.
	own := func() []ma.Multiaddr { return slices.DeleteFunc(n.reach.Self().Addrs, hostopts.IsRelayed) }
	if n.config.Browsers || n.config.Host == nil && slices.ContainsFunc(slices.Concat(n.host.Network().ListenAddresses(), own()), hostopts.ForBrowsers) {
		if n.carrier, err = carrier.Start(n.conns, own); err != nil {
			return err
		}
	}
	direct.Serve(n.conns, maxMessage, n.receiveDirect)
	direct.ServeCalls(n.conns, n.callsOf)
	link.Serve(n.conns, n.linkOffered)
	return nil
}

// Close leaves every dataset, saying goodbye within a few seconds at most, and
// stops the node. It can be called twice.
func (n *Node) Close() error { return n.close() }

// shutDown also undoes a start that has failed.
func (n *Node) shutDown() error {
	err := n.mux.Close()
	n.closed.Store(true)
	n.tasks.Stop()
	if n.carrier != nil {
		err = errors.Join(err, n.carrier.Close())
	}
	if n.reach != nil {
		n.reach.Close()
	}
	n.conns.Close()
	if n.gossip != nil {
		n.gossip.Close()
	}
	if n.conns.OwnsHost {
		err = errors.Join(err, n.host.Close())
	}
	return err
}

// Open implements [ephemeral.Port]. A dataset that is only a URI opens the room that
// [Node.Rooms] remembers under it, if any.
func (n *Node) Open(ctx context.Context, d ephemeral.Dataset) (*ephemeral.Scope, error) {
	return n.OpenTicket(ctx, Ticket{Dataset: d})
}

// Addrs returns the multiaddrs at which the node can be dialled now, each ending
// in /p2p/ and its client id. The likeliest to be reached come first, and those
// through a relay of the [Config] last.
func (n *Node) Addrs() []string { return wire.Strings(n.reach.Self()) }

// Connect adds addr to the node's [Config] Peers, and waits for a connection to
// it. If that fails with [ephemeral.ErrUnreachable], redialling still goes on.
func (n *Node) Connect(ctx context.Context, addr string) error {
	peers, err := wire.ParsePeers("peer", []string{addr}, n.config.Loopback)
	if err != nil {
		return err
	}
	p := peers[0]
	switch {
	case n.closed.Load():
		return fmt.Errorf("node is %w", ephemeral.ErrClosed)
	case p.ID == n.host.ID():
		return fmt.Errorf("%w peer address %q: it is this node's own", ephemeral.ErrInvalid, addr)
	}
	if err := n.reach.Connect(ctx, p); err != nil {
		return fmt.Errorf("%w: %s: %w", ephemeral.ErrUnreachable, addr, err)
	}
	return nil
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
	r.lock()
	r.links.MeasureRoundTrips(r.now)
	neighbors := make([]Neighbor, 0, len(r.links.Neighbors()))
	for _, l := range r.links.Neighbors() {
		addr := streamOf(l).Conn.RemoteMultiaddr().String()
		neighbors = append(neighbors, Neighbor{Client: l.Peer, Addr: addr, Relayed: l.Relayed, RTT: l.RTT})
	}
	r.unlock()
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
