package ephemeral

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/calls"
)

// MemoryConfig shapes a [Memory]. The zero value has native unicast.
type MemoryConfig struct {
	// Unicast is the level that the backend plays, to test how a consumer
	// behaves on a weaker one.
	Unicast Unicast
	Limits  Limits
}

// Memory is a backend inside one process, for tests. Every member of a dataset
// is a neighbor of every other, and delivery is immediate. Package simnet adds
// latency, topology and faults.
type Memory struct {
	config MemoryConfig

	mu    sync.Mutex
	seq   uint64
	rooms map[memoryRoom][]*memoryMember
}

type memoryRoom struct{ uri, secret string }

// NewMemory returns a network with no members. It needs no closing.
func NewMemory(config MemoryConfig) *Memory {
	config.Unicast = cmp.Or(config.Unicast, UnicastNative)
	return &Memory{config: config, rooms: map[memoryRoom][]*memoryMember{}}
}

// NewPort adds a client to the network. A nil id means a new guest. It fails
// only if the network's limits are negative.
func (m *Memory) NewPort(id *identity.Identity) (*Mux, error) {
	if id == nil {
		id = identity.Guest()
	}
	self, epoch := Sender{Agent: id.Agent(), Client: id.Client()}, id.Epoch()
	return NewMux(Backend{
		Self: self,
		Capabilities: Capabilities{
			Fanout: true, Unicast: m.config.Unicast, Reliability: BestEffort,
			HeartbeatRequired: true, AuthenticatedSender: true,
			Encrypted: true, // nothing leaves the process
		},
		Limits: m.config.Limits,
		Attach: func(_ context.Context, d Dataset, inbox *Inbox) (Transport, error) {
			member := &memoryMember{network: m, room: memoryRoom{d.URI, string(d.Secret)}, self: self, epoch: epoch, inbox: inbox}
			m.mu.Lock()
			defer m.mu.Unlock()
			m.setMembers(member.room, append(m.rooms[member.room], member))
			return member, nil
		},
	})
}

// setMembers needs m.mu.
func (m *Memory) setMembers(room memoryRoom, members []*memoryMember) {
	if m.rooms[room] = members; len(members) == 0 {
		delete(m.rooms, room)
	}
	status := Status{State: Alone}
	if len(members) > 1 {
		status = Status{State: Connected, Neighbors: len(members) - 1}
	}
	for _, member := range members {
		member.inbox.SetStatus(status)
	}
}

// memoryMember is the Transport of one client in one dataset.
type memoryMember struct {
	network *Memory
	room    memoryRoom
	self    Sender
	epoch   uint64
	inbox   *Inbox
	server  calls.Server // guarded by Memory.mu
}

func (t *memoryMember) Broadcast(_ context.Context, b Batch) error {
	t.deliver(Recipient{}, b)
	return nil
}

func (t *memoryMember) Send(_ context.Context, to Recipient, b Batch) (int, error) {
	delivered := t.deliver(to, b)
	if delivered == 0 {
		return 0, fmt.Errorf("%w: %s is not here, or has no channel %q open", ErrUnreachable, to, b.Tag)
	}
	return delivered, nil
}

func (t *memoryMember) deliver(to Recipient, b Batch) (delivered int) {
	m := t.network
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seq++
	d := Delivery{From: t.self, Epoch: t.epoch, Seq: m.seq, Direct: to != Recipient{}, Batch: b}
	if b.Anonymous {
		d.From.Agent = ""
	}
	for _, member := range m.rooms[t.room] {
		addressed := !d.Direct || to.Matches(member.self) && (to.Agent == "" || member.inbox.Answers(b.Tag))
		if member != t && addressed && member.inbox.Deliver(d) {
			delivered++
		}
	}
	return delivered
}

func (t *memoryMember) Serve(server calls.Server) {
	t.network.mu.Lock()
	defer t.network.mu.Unlock()
	t.server = server
}

func (t *memoryMember) Call(ctx context.Context, c calls.Call) (calls.Outcome, error) {
	var callees []calls.Callee
	t.network.mu.Lock()
	for _, member := range t.network.rooms[t.room] {
		if member != t && (Recipient{c.Agent, c.Client}).Matches(member.self) {
			callees = append(callees, calls.Callee{Party: member.party(), Server: member.server})
		}
	}
	t.network.mu.Unlock()
	return calls.Local(ctx, t.party(), c, callees)
}

func (t *memoryMember) party() calls.Party {
	return calls.Party{Agent: t.self.Agent, Client: t.self.Client}
}

func (t *memoryMember) Flush(context.Context) error { return nil }

func (t *memoryMember) Close() error {
	m := t.network
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setMembers(t.room, slices.DeleteFunc(m.rooms[t.room], func(member *memoryMember) bool { return member == t }))
	return nil
}
