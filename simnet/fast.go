package simnet

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// fastEngine plays the part of package p2p with no goroutine of its own: all
// that happens between members is an event on the network's queue.
type fastEngine struct {
	net     *Network
	seal    maphash.Seed
	rooms   map[roomKey]*room
	authors []ephemeral.Sender
	indexOf map[ephemeral.Sender]int // into authors
}

type roomKey struct{ uri, secret string }

// A room is everyone who has one dataset open.
type room struct {
	key     roomKey
	members []*member
}

func newFastEngine(n *Network) *fastEngine {
	return &fastEngine{net: n, seal: maphash.MakeSeed(), rooms: map[roomKey]*room{}, indexOf: map[ephemeral.Sender]int{}}
}

func (e *fastEngine) start(node *Node, id *identity.Identity) (process, error) {
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	author, known := e.indexOf[node.self]
	if !known {
		author = len(e.authors)
		e.indexOf[node.self], e.authors = author, append(e.authors, node.self)
	}
	p := &fastProcess{engine: e, node: node, author: author, epoch: id.Epoch(), members: map[string]*member{}}
	var err error
	p.Mux, err = ephemeral.NewMux(ephemeral.Backend{
		Self: node.self,
		Capabilities: ephemeral.Capabilities{
			Fanout: true, Unicast: ephemeral.UnicastNative, Reliability: ephemeral.BestEffort,
			HeartbeatRequired: true, AuthenticatedSender: true, Encrypted: true,
		},
		Limits: e.net.config.Limits,
		Logger: node.logger(),
		Attach: p.attach,
	})
	return p, err
}

func (e *fastEngine) pathsChanged() {
	for _, node := range e.net.nodes {
		if p, running := node.process.(*fastProcess); running {
			for _, m := range p.members {
				for _, end := range m.links {
					end.watch()
				}
			}
		}
	}
}

// fastProcess is one run of a node on the fast engine.
type fastProcess struct {
	*ephemeral.Mux
	engine *fastEngine
	node   *Node
	author int
	epoch  uint64

	seq       uint64
	unplugged bool
	members   map[string]*member // by URI
}

func (p *fastProcess) attach(_ context.Context, d ephemeral.Dataset, inbox *ephemeral.Inbox) (ephemeral.Transport, error) {
	e := p.engine
	e.net.mu.Lock()
	defer e.net.mu.Unlock()
	if p.unplugged {
		return nil, errNetworkClosed
	}
	key := roomKey{d.URI, string(d.Secret)}
	if e.rooms[key] == nil {
		e.rooms[key] = &room{key: key}
	}
	m := &member{net: e.net, node: p.node, process: p, room: e.rooms[key], inbox: inbox, left: make(chan struct{})}
	p.members[d.URI] = m
	m.room.members = append(m.room.members, m)
	m.join()
	return m, nil
}

// detach takes m out of its room.
func (p *fastProcess) detach(m *member) {
	m.gone, m.listener, m.newest = true, nil, nil
	close(m.left)
	delete(p.members, m.room.key.uri)
	m.room.members = slices.DeleteFunc(m.room.members, func(other *member) bool { return other == m })
	if len(m.room.members) == 0 {
		delete(p.engine.rooms, m.room.key)
	}
}

func (p *fastProcess) unplug() {
	p.unplugged = true
	for _, m := range p.members {
		p.detach(m)
		for _, end := range slices.Clone(m.links) {
			end.close()
		}
	}
}

func (p *fastProcess) neighbors(uri string) (clients []identity.ClientID) {
	p.engine.net.mu.Lock()
	defer p.engine.net.mu.Unlock()
	if m := p.members[uri]; m != nil {
		for _, end := range m.links {
			clients = append(clients, end.peer())
		}
	}
	return clients
}
