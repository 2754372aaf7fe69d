package simnet

import (
	"context"
	"fmt"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/sim"
)

var _ calls.Transport = (*member)(nil)

func (m *member) Serve(server calls.Server) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	m.server = server
}

// Call takes one trip each way, whatever the size of a payload.
func (m *member) Call(ctx context.Context, c calls.Call) (calls.Outcome, error) {
	var callees []calls.Callee
	for _, other := range m.othersMatching(ephemeral.Recipient{Agent: c.Agent, Client: c.Client}) {
		m.net.mu.Lock()
		callee := calls.Callee{Party: other.party(), Server: other.server}
		if other.sim.Skips(m.Seat(), c.Tag) {
			callee.Server = nil
		}
		m.net.mu.Unlock()
		callee.Carry = func(ctx context.Context, bytes int, back bool) error {
			if back {
				return other.carry(ctx, m, bytes)
			}
			return m.carry(ctx, other, bytes)
		}
		callees = append(callees, callee)
	}
	return calls.Local(ctx, m.party(), c, callees)
}

func (m *member) party() calls.Party {
	self := m.node.Self()
	return m.Seat().Party(self.Agent, self.Client)
}

// carry waits while a frame of a call travels to another member.
func (m *member) carry(ctx context.Context, to *member, bytes int) error {
	arrived := make(chan bool, 1)
	m.net.lock()
	if path := m.node.pathTo(to.node); m.gone || !path.IsClear() {
		m.net.sim.After(sendTimeout, func() { arrived <- false })
	} else {
		path.From.Counters.Sent(bytes + sim.FrameOverhead)
		m.net.sim.After(path.Transit(), func() {
			path.To.Counters.Received(bytes + sim.FrameOverhead)
			arrived <- !to.gone && m.dealsWith(to) && to.dealsWith(m)
		})
	}
	m.net.unlock()
	select {
	case ok := <-arrived:
		if !ok {
			return fmt.Errorf("%w: %s and %s cannot reach each other", ephemeral.ErrUnreachable, m.node.Self().Client, to.node.Self().Client)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
