package simnet

import (
	"context"
	"fmt"
	"slices"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/internal/sim"
	"github.com/presencenode/presence-node/internal/tasks"
)

// fastEngine plays the part of package p2p with no goroutine of its own. Package sim
// runs the links and the broadcasts, and the engine joins those to the port.
type fastEngine struct {
	net   *Network
	rooms map[string][]*member // everyone who has each dataset open, for direct messages
}

func newFastEngine(n *Network) *fastEngine { return &fastEngine{net: n, rooms: map[string][]*member{}} }

func (e *fastEngine) start(node *Node, id *identity.Identity) (process, error) {
	p := &fastProcess{engine: e, node: node, members: map[string]*member{}}
	var err error
	p.Mux, err = ephemeral.NewMux(ephemeral.Backend{
		Self: node.Self(),
		Capabilities: ephemeral.Capabilities{
			Fanout: true, Unicast: ephemeral.UnicastNative, Reliability: ephemeral.BestEffort,
			HeartbeatRequired: true, AuthenticatedSender: true, Encrypted: true,
		},
		Limits: e.net.config.Limits, OwnedRooms: true,
		Logger: node.logger(),
		Attach: p.attach,
	})
	if err != nil {
		return nil, err
	}
	node.book.Serve(rooms.Node{Port: p, Log: node.logger()})
	e.net.lock()
	defer e.net.unlock()
	p.sim = node.host.Start(id.Epoch())
	return p, nil
}

// fastProcess is one run of a node on the fast engine.
type fastProcess struct {
	*ephemeral.Mux
	engine *fastEngine
	node   *Node
	sim    *sim.Process

	unplugged bool
	members   map[string]*member // by URI
}

func (p *fastProcess) Open(ctx context.Context, d ephemeral.Dataset) (*ephemeral.Scope, error) {
	return p.node.book.Open(ticket.Ticket{Dataset: d}, func(d ephemeral.Dataset, _ rooms.Way) (*ephemeral.Scope, error) {
		return p.Mux.Open(ctx, d)
	})
}

func (p *fastProcess) attach(_ context.Context, d ephemeral.Dataset, inbox *ephemeral.Inbox) (ephemeral.Transport, error) {
	seating, err := p.admissionTo(d)
	if err != nil {
		return nil, err
	}
	m, err := p.join(d, seating, inbox)
	if err != nil {
		return nil, err
	}
	if seating != nil {
		inbox.SetMember(seating.Seat.Member, m.permits)
	}
	m.stopKeeping = p.node.book.Attach(d, m, m.changed)
	return m, nil
}

func (p *fastProcess) join(d ephemeral.Dataset, seating *admission.Config, inbox *ephemeral.Inbox) (*member, error) {
	e := p.engine
	e.net.lock()
	defer e.net.unlock()
	if p.unplugged {
		return nil, errNetworkClosed
	}
	m := &member{
		net: e.net, node: p.node, process: p, uri: d.URI, room: fmt.Sprintf("%q %x%s", d.URI, d.Secret, d.Owner),
		inbox: inbox, left: make(chan struct{}), changed: tasks.NewSignal(),
	}
	m.sim = p.sim.Join(m.room, seating, user{m})
	p.members[m.uri], e.rooms[m.room] = m, append(e.rooms[m.room], m)
	m.sim.Turn()
	return m, nil
}

// detach takes m out of its room. It needs the lock.
func (p *fastProcess) detach(m *member) {
	m.gone, m.listener = true, nil
	close(m.left)
	delete(p.members, m.uri)
	open := p.engine.rooms
	open[m.room] = slices.DeleteFunc(open[m.room], func(other *member) bool { return other == m })
	if len(open[m.room]) == 0 {
		delete(open, m.room)
	}
}

func (p *fastProcess) unplug() {
	p.unplugged = true
	for _, m := range p.members {
		p.detach(m)
	}
	p.sim.Kill(false)
}

// resume has nothing to do, since connections send again what was not read.
func (p *fastProcess) resume() {}

func (p *fastProcess) neighbors(uri string) (clients []identity.ClientID) {
	p.engine.net.mu.Lock()
	defer p.engine.net.mu.Unlock()
	if m := p.members[uri]; m != nil {
		for _, l := range m.sim.Links().Neighbors() {
			clients = append(clients, l.Peer)
		}
	}
	return clients
}
