package relay

import (
	"context"
	"crypto/hmac"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/meeting"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/internal/tasks"
)

// proofPatience is how long a closed relay holds a request whose node has no slot. A node may
// dial a member through it in the same moment as it enters.
const proofPatience = 2 * time.Second

// A door gives nodes their slots, and ends the connections of one that loses its own. It is safe
// for concurrent use, and its lock comes before those of the lobby and the meeting point.
type door struct {
	lobby         *lobby
	point         *meeting.Point
	report        *report
	tasks         *tasks.Group
	nodeBandwidth Rate
	started       time.Time
	host          host.Host // set before any connection

	mu sync.Mutex
	// tokens is replaced, never written to. It is empty if the relay is open.
	tokens   []string
	table    *slots.Table
	nodes    map[peer.ID]*node
	entered  chan struct{} // closed and replaced when a node gets a slot
	circuits slots.Circuits
	granted  map[*slots.Circuit]chan struct{} // each is closed when it is that circuit's turn
}

// A node is one that has a slot.
type node struct {
	id   peer.ID
	slot *slots.Slot
	pace *pacer // nil if it has no limit of its own
	// slowed is true once a limit has held back anything that it sent.
	slowed atomic.Bool

	// Guarded by door.mu. The slot lasts as long as one of the connections on which it was
	// asked for, and one of the tokens that were last proved.
	conns  []network.Conn
	tokens []string
}

func newDoor(maxNodes int, nodeBandwidth Rate, point *meeting.Point, report *report, group *tasks.Group) *door {
	inRoom := func(id string) bool { return point.SharedRoom(peer.ID(id), peer.ID(id)) != "" }
	return &door{
		lobby: newLobby(report), point: point, report: report, tasks: group, nodeBandwidth: nodeBandwidth, started: time.Now(),
		table: slots.NewTable(maxNodes, inRoom), nodes: map[peer.ID]*node{}, entered: make(chan struct{}),
		granted: map[*slots.Circuit]chan struct{}{},
	}
}

func (d *door) guard(h host.Host) {
	d.host = h
	h.Network().Notify(&network.NotifyBundle{ConnectedF: d.connected, DisconnectedF: d.disconnected})
}

// connected takes a node's second connection for a sign that it has restarted or moved. Circuits
// would go on being offered to the first until that timed out.
func (d *door) connected(_ network.Network, conn network.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.nodes[conn.RemotePeer()]
	if n == nil {
		// Over webrtc-direct, libp2p gives nothing to close until the handshake is over.
		if hostopts.IsWebRTC(conn.LocalMultiaddr()) {
			d.lobby.add(conn)
		}
		return
	}
	d.lobby.remove(conn)
	for _, older := range n.conns {
		d.tasks.Go(func(ctx context.Context) {
			if older != conn && conns.IsDead(ctx, older) {
				_ = older.Close()
			}
		})
	}
}

func (d *door) disconnected(_ network.Network, conn network.Conn) {
	d.lobby.remove(conn)
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.nodes[conn.RemotePeer()]; n != nil {
		if n.conns = slices.DeleteFunc(n.conns, network.Conn.IsClosed); len(n.conns) == 0 {
			d.drop(n)
		}
	}
}

// Enter implements [meeting.Door].
func (d *door) Enter(conn network.Conn, proofs [][]byte) error {
	d.mu.Lock()
	tokens := d.tokens
	d.mu.Unlock()
	proved := slices.DeleteFunc(slices.Clone(tokens), func(token string) bool {
		want := envelope.RelayProof(token, string(conn.RemotePeer()), string(conn.LocalPeer()))
		return !slices.ContainsFunc(proofs, func(proof []byte) bool { return hmac.Equal(proof, want) })
	})

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.accepts(proved) {
		return d.seat(conn, proved)
	}
	if n := d.nodes[conn.RemotePeer()]; n != nil {
		d.drop(n)
	}
	if len(proofs) == 0 {
		return slots.Refusal{Reason: slots.NoToken}
	}
	return slots.Refusal{Reason: slots.WrongToken}
}

// accepts needs the lock.
func (d *door) accepts(proved []string) bool {
	return len(d.tokens) == 0 || slices.ContainsFunc(proved, func(token string) bool { return slices.Contains(d.tokens, token) })
}

// Admit implements [meeting.Door]. An open relay gives a slot unasked, as the first release expects.
func (d *door) Admit(conn network.Conn) error {
	for giveUp := time.After(proofPatience); ; {
		entered, err := d.tryAdmit(conn)
		if entered == nil {
			return err
		}
		select {
		case <-entered:
		case <-giveUp:
			return slots.Refusal{Reason: slots.NoToken}
		case <-d.tasks.Context().Done():
			return net.ErrClosed
		}
	}
}

// tryAdmit returns what to wait for, unless it has decided.
func (d *door) tryAdmit(conn network.Conn) (entered <-chan struct{}, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case len(d.tokens) == 0:
		return nil, d.seat(conn, nil)
	case d.nodes[conn.RemotePeer()] == nil:
		return d.entered, nil
	}
	return nil, nil
}

// Refused implements [meeting.Door].
func (d *door) Refused(conn network.Conn, err error) {
	d.report.refused(err, "node", conn.RemotePeer(), "from", conn.RemoteMultiaddr())
}

// seat needs the lock.
func (d *door) seat(conn network.Conn, proved []string) error {
	if conn.IsClosed() { // nothing would free the slot
		return net.ErrClosed
	}
	id := conn.RemotePeer()
	n := d.nodes[id]
	if n == nil {
		from := originOf(conn.RemoteMultiaddr())
		from.Trusted = from.Trusted || len(proved) > 0
		slot, displaced, err := d.table.Take(time.Since(d.started), string(id), from)
		if err != nil {
			return err
		}
		if displaced != "" {
			d.expel(d.nodes[peer.ID(displaced)], slots.Displaced)
		}
		n = &node{id: id, slot: slot, pace: newPacer(d.nodeBandwidth)}
		d.nodes[id] = n
		for _, waiting := range d.host.Network().ConnsToPeer(id) {
			d.lobby.remove(waiting)
		}
		close(d.entered)
		d.entered = make(chan struct{})
	}
	if n.tokens = proved; !slices.Contains(n.conns, conn) {
		n.conns = append(n.conns, conn)
	}
	return nil
}

// setTokens ends the slot of every node that has proved none of them.
func (d *door) setTokens(tokens []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tokens = tokens
	for _, n := range d.nodes {
		if !d.accepts(n.tokens) {
			d.expel(n, slots.RetiredToken)
		}
	}
}

// expel needs the lock.
func (d *door) expel(n *node, reason slots.Reason) {
	d.Refused(n.conns[0], slots.Refusal{Reason: reason})
	d.drop(n)
}

// drop needs the lock. A node's reservation, registrations and circuits go with its connections.
func (d *door) drop(n *node) {
	delete(d.nodes, n.id)
	d.table.Free(string(n.id))
	for _, conn := range d.host.Network().ConnsToPeer(n.id) {
		d.tasks.Go(func(context.Context) { _ = conn.Close() })
	}
}

// node returns nil for a peer that has no slot.
func (d *door) node(id peer.ID) *node {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.nodes[id]
}

// mayServe keeps AutoNAT, which dials a peer back, for those that the relay would serve.
func (d *door) mayServe(id peer.ID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.tokens) == 0 || d.nodes[id] != nil
}

func (d *door) countNodes() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.nodes)
}
