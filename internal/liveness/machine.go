// Package liveness is the presence protocol as a pure state machine: it has no
// goroutine, clock, random source or I/O of its own.
package liveness

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// Bounds of the protocol.
const (
	Never         = time.Duration(math.MaxInt64)
	MinHeartbeat  = 10 * time.Millisecond
	MaxHeartbeat  = 10 * time.Minute
	FrameOverhead = 64
)

// A Rung is a step of the ladder.
type Rung uint8

// The rungs, most alive first.
const (
	Online Rung = iota
	Idle
	Stale
	Offline
)

// Timings is the ladder.
type Timings struct{ Heartbeat, IdleAfter, StaleAfter, OfflineAfter, EvictAfter time.Duration }

// Rung returns where so long a silence leads.
func (t Timings) Rung(silence time.Duration) Rung {
	switch {
	case silence < t.IdleAfter:
		return Online
	case silence < t.StaleAfter:
		return Idle
	case silence < t.OfflineAfter:
		return Stale
	default:
		return Offline
	}
}

// A Notary signs and checks records.
type Notary interface {
	Sign(payload []byte, anonymous bool) overlay.Record
	Verify(raw []byte) (overlay.Record, error)
}

// Config is all that a machine depends on.
type Config[S any] struct {
	Self             identity.ClientID
	Timings          Timings
	Clients          int
	Neighbors, Plain bool
	Seed             uint64
	Notary           Notary
	Decode           func(state []byte) (S, error)
	Dropped          func(reason string, cause error)
}

// Effects is what the driver must do.
type Effects[S any] struct {
	Floods []overlay.Record
	Tells  []Tell
	Events []Event[S]
}

// A Tell is a payload for one neighbor.
type Tell struct {
	To      identity.ClientID
	Payload []byte
}

// An Event is a client's new entry in the roster.
type Event[S any] struct {
	From  ephemeral.Sender
	State S
	Rung  Rung
	Left  bool
}

type entry[S any] struct {
	Event[S]
	epoch, seq, hash uint64
	heard            time.Duration
}

// A Machine is one client's part in one room.
type Machine[S any] struct {
	Config[S]
	entries          map[identity.ClientID]*entry[S]
	out              Effects[S]
	state            []byte
	full, hello      bool
	beatAt, syncedAt time.Duration
	now              time.Duration
}

// New returns a machine that is silent until Publish.
func New[S any](c Config[S]) *Machine[S] {
	return &Machine[S]{Config: c, entries: map[identity.ClientID]*entry[S]{}, beatAt: Never, syncedAt: Never}
}

func hash(b []byte) uint64 { sum := sha256.Sum256(b); return binary.BigEndian.Uint64(sum[:]) }

func (m *Machine[S]) sign(f *pb.Frame) overlay.Record {
	payload, _ := proto.Marshal(f)
	return m.Notary.Sign(payload, m.state == nil)
}

// Publish sets the client's state. Nil makes it silent.
func (m *Machine[S]) Publish(now time.Duration, state []byte) {
	m.state, m.full, m.beatAt = state, true, now
}

// Bye returns the goodbye to send, if one is owed.
func (m *Machine[S]) Bye(time.Duration) (r overlay.Record, owed bool) {
	if owed = m.state != nil; owed {
		r = m.sign(&pb.Frame{Kind: &pb.Frame_Bye{Bye: &pb.Bye{}}})
	}
	m.state = nil
	return r, owed
}

// Linked takes a new neighbor.
func (m *Machine[S]) Linked(now time.Duration, _ identity.ClientID) {
	m.hello, m.full, m.beatAt, m.syncedAt = true, true, now, min(m.syncedAt, now+time.Second)
}

// Unlinked takes a lost neighbor.
func (m *Machine[S]) Unlinked(time.Duration, identity.ClientID) {}

// Told takes a direct message.
func (m *Machine[S]) Told(time.Duration, identity.ClientID, []byte) {}

// Heard takes a broadcast.
func (m *Machine[S]) Heard(now time.Duration, r overlay.Record, _ identity.ClientID) {
	var f pb.Frame
	if err := proto.Unmarshal(r.Payload, &f); err != nil {
		m.Dropped("malformed", err)
		return
	}
	if f.GetAsk() != nil || f.GetBeat().GetHello() {
		m.full, m.beatAt = true, min(m.beatAt, now+20*time.Millisecond)
	}
	e := m.entries[r.From.Client]
	if e == nil {
		e = &entry[S]{Event: Event[S]{From: r.From, Rung: Offline}}
	}
	if r.From.Agent == "" || r.Epoch < e.epoch || r.Epoch == e.epoch && r.Seq <= e.seq {
		return
	}
	was := *e
	switch beat := f.GetBeat(); {
	case f.GetBye() != nil:
		e.Rung, e.Left = Offline, true
	case beat == nil:
		return
	case beat.GetState() != nil:
		state, err := m.Decode(beat.GetState())
		if err != nil {
			m.Dropped("invalid-state", err)
			return
		}
		e.State, e.hash, e.Rung, e.Left = state, hash(beat.GetState()), Online, false
	case beat.GetStateHash() != e.hash:
		m.out.Floods = append(m.out.Floods, m.sign(&pb.Frame{Kind: &pb.Frame_Ask{Ask: &pb.Ask{}}}))
		return
	default:
		e.Rung, e.Left = Online, false
	}
	e.epoch, e.seq, e.heard, m.entries[r.From.Client] = r.Epoch, r.Seq, now, e
	if e.Rung != was.Rung || e.hash != was.hash {
		m.out.Events = append(m.out.Events, e.Event)
	}
}

// Advance runs the timers, and returns all that is to be done.
func (m *Machine[S]) Advance(now time.Duration) Effects[S] {
	m.now = now
	for id, e := range m.entries {
		if rung := m.Timings.Rung(now - e.heard); rung > e.Rung {
			e.Rung = rung
			m.out.Events = append(m.out.Events, e.Event)
		}
		if now-e.heard >= m.Timings.EvictAfter {
			delete(m.entries, id)
		}
	}
	if now >= m.beatAt {
		beat := &pb.Beat{HeartbeatMs: uint32(m.Timings.Heartbeat.Milliseconds()), Hello: m.hello, Body: &pb.Beat_StateHash{StateHash: hash(m.state)}}
		if m.full {
			beat.Body = &pb.Beat_State{State: m.state}
		}
		if m.state != nil {
			m.out.Floods = append(m.out.Floods, m.sign(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}}))
		} else if m.hello {
			m.out.Floods = append(m.out.Floods, m.sign(&pb.Frame{Kind: &pb.Frame_Ask{Ask: &pb.Ask{}}}))
		}
		m.hello, m.full, m.beatAt = false, false, now+m.Timings.Heartbeat
	}
	out := m.out
	m.out = Effects[S]{}
	return out
}

// Synced reports whether the roster has been complete.
func (m *Machine[S]) Synced() bool { return m.now >= m.syncedAt }

// WakeAt returns when Advance must next be called.
func (m *Machine[S]) WakeAt() time.Duration {
	at := m.beatAt
	if !m.Synced() {
		at = min(at, m.syncedAt)
	}
	t := m.Timings
	for _, e := range m.entries {
		at = min(at, e.heard+[]time.Duration{t.IdleAfter, t.StaleAfter, t.OfflineAfter, t.EvictAfter}[e.Rung])
	}
	return at
}
