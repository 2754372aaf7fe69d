package simnet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
)

var _ overlay.Transport = (*member)(nil)

// A raw record is a seal, the author's index, the epoch, the sequence number,
// whether it is anonymous, and the payload. The seal is a hash whose seed only
// the engine has: it stops any forgery that a test can write, at a thousandth
// of the cost of a signature.
const (
	authorAt    = 8
	epochAt     = 12
	seqAt       = 20
	anonymousAt = 28
	payloadAt   = 29
)

var errForged = errors.New("the record was not signed by its author in this dataset")

func (m *member) sealOf(raw []byte) uint64 {
	seed := m.process.engine.seal
	return maphash.Bytes(seed, raw[authorAt:]) ^ maphash.Comparable(seed, m.room.key)
}

// next numbers a message. It needs the network's lock.
func (m *member) next(anonymous bool) overlay.Record {
	m.process.seq++
	r := overlay.Record{From: m.node.self, Epoch: m.process.epoch, Seq: m.process.seq}
	if anonymous {
		r.From.Agent = ""
	}
	return r
}

func (m *member) Sign(payload []byte, anonymous bool) overlay.Record {
	m.net.mu.Lock()
	r := m.next(anonymous)
	m.net.mu.Unlock()

	raw := append(make([]byte, payloadAt, payloadAt+len(payload)), payload...)
	binary.BigEndian.PutUint32(raw[authorAt:], uint32(m.process.author))
	binary.BigEndian.PutUint64(raw[epochAt:], r.Epoch)
	binary.BigEndian.PutUint64(raw[seqAt:], r.Seq)
	if anonymous {
		raw[anonymousAt] = 1
	}
	binary.BigEndian.PutUint64(raw, m.sealOf(raw))
	r.Raw, r.Payload = raw, raw[payloadAt:]
	return r
}

func (m *member) Verify(raw []byte) (overlay.Record, error) {
	r, _, err := m.open(raw)
	return r, err
}

func (m *member) open(raw []byte) (r overlay.Record, author int, err error) {
	if len(raw) < payloadAt || binary.BigEndian.Uint64(raw) != m.sealOf(raw) {
		return r, 0, errForged
	}
	author = int(binary.BigEndian.Uint32(raw[authorAt:]))
	r = overlay.Record{
		Epoch: binary.BigEndian.Uint64(raw[epochAt:]), Seq: binary.BigEndian.Uint64(raw[seqAt:]),
		Payload: raw[payloadAt:], Raw: raw,
	}
	m.net.mu.Lock()
	r.From = m.process.engine.authors[author]
	m.net.mu.Unlock()
	if raw[anonymousAt] == 1 {
		r.From.Agent = ""
	}
	return r, author, nil
}

func (m *member) Listen(l overlay.Listener) (stop func(), err error) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	if m.listener != nil {
		return nil, fmt.Errorf("%w: %s already has a listener", ephemeral.ErrBusy, m.room.key.uri)
	}
	m.listener = l
	for _, end := range m.links {
		l.Linked(end.peer())
	}
	stopped := false
	return func() {
		m.net.mu.Lock()
		defer m.net.mu.Unlock()
		if !stopped {
			m.listener, stopped = nil, true
		}
	}, nil
}

// Flood sends only what r.Raw proves, as a real receiver would believe no more.
func (m *member) Flood(r overlay.Record) {
	r, author, err := m.open(r.Raw)
	if err != nil {
		return
	}
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	fresh := author == m.process.author && r.Epoch == m.process.epoch && r.Seq > m.flooded
	if fresh {
		m.flooded = r.Seq
	}
	m.originate(&flood{author: author, Record: r, replay: !fresh}, len(r.Payload))
}

func (m *member) Tell(neighbor identity.ClientID, payload []byte) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	end := m.linkTo(neighbor)
	if end == nil || len(payload) > overlay.MaxTell {
		return
	}
	payload = bytes.Clone(payload)
	end.post(len(payload), func(at *linkEnd) {
		if l := at.owner.listener; l != nil {
			l.Told(at.peer(), payload)
		}
	})
}

func (m *member) Show(identity.ClientID, bool) {}

func (m *member) Seed() uint64 {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	return m.node.dice.Uint64()
}

func (m *member) Probe() {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	for _, end := range m.links {
		end.post(0, func(at *linkEnd) { at.post(0, func(*linkEnd) {}) })
	}
	m.net.queue.after(patience, func() {
		for _, end := range m.links {
			end.probed = end.stalled || end.far.stalled
		}
		m.fill()
	})
}

func (m *member) Farewell(ctx context.Context, r overlay.Record) {
	m.Flood(r)
	m.net.mu.Lock()
	waiting := len(m.links)
	acks := make(chan struct{}, waiting)
	for _, end := range m.links {
		end.post(0, func(at *linkEnd) { at.post(0, func(*linkEnd) { acks <- struct{}{} }) })
	}
	m.net.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for range waiting {
		select {
		case <-acks:
		case <-m.left:
		case <-ctx.Done():
		}
	}
}
