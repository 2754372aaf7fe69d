package simnet

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
)

var _ overlay.Transport = (*member)(nil)

func (m *member) Sign(payload []byte, anonymous bool) overlay.Record {
	return m.sim.Sign(payload, anonymous)
}

func (m *member) Verify(raw []byte) (overlay.Record, error) { return m.sim.Verify(raw) }

func (m *member) Listen(l overlay.Listener) (stop func(), err error) {
	m.net.mu.Lock()
	defer m.net.mu.UnlockAndWait()
	if m.listener != nil {
		return nil, fmt.Errorf("%w: %s already has a listener", ephemeral.ErrBusy, m.uri)
	}
	m.listener = l
	if !m.gone {
		for _, link := range m.sim.Links().Neighbors() {
			user{m}.Linked(link.Peer)
		}
	}
	return sync.OnceFunc(m.stopListening), nil
}

// stopListening returns after the listener's last call.
func (m *member) stopListening() {
	m.net.mu.Lock()
	defer m.net.mu.UnlockAndWait()
	m.listener = nil
	m.sim.Links().ShowNobody()
}

func (m *member) Show(client identity.ClientID, shown bool) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	if m.listener != nil {
		m.sim.Links().Show(client, shown)
	}
}

func (m *member) Keep(neighbor identity.ClientID, kept bool) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	m.sim.Links().Keep(neighbor, kept)
}

func (m *member) Seed() uint64 {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	return m.sim.Seed()
}

// Flood sends only what r.Raw proves, as a real receiver would believe no more.
func (m *member) Flood(r overlay.Record) {
	if r, err := m.Verify(r.Raw); err == nil {
		m.act(func() { m.sim.Flood(r) })
	}
}

func (m *member) Tell(neighbor identity.ClientID, payload []byte) {
	if len(payload) <= overlay.MaxTell {
		m.act(func() { m.sim.Links().Tell(neighbor, bytes.Clone(payload)) })
	}
}

func (m *member) Probe() { m.act(func() { m.sim.Links().Probe(m.node.host.Now()) }) }

func (m *member) Farewell(ctx context.Context, r overlay.Record) {
	r, err := m.Verify(r.Raw)
	if err != nil {
		return
	}
	done := make(chan struct{})
	m.act(func() { m.sim.Farewell(r, func() { close(done) }) })
	select {
	case <-done:
	case <-m.left:
	case <-ctx.Done():
	}
}
