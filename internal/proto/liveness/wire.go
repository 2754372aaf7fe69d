package liveness

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

const (
	// MinHeartbeat is the shortest heartbeat that a client may have.
	MinHeartbeat = 10 * time.Millisecond
	// MaxHeartbeat is the longest.
	MaxHeartbeat = 10 * time.Minute
	// FrameOverhead is the most bytes that a beat adds to a state. The rest is
	// room for fields that later versions add: a beat is kept, so it may not be
	// padded further.
	FrameOverhead = 512
	// maxWatchers is how many partners a beat may name.
	maxWatchers = 8
	// maxNamed is how many clients one Ask or Doubt names. More means everyone.
	maxNamed = 256
)

// A key is the short name of a client.
type key = uint64

// KeyOf returns the short name of a client, as frames and notes have it.
func KeyOf(client identity.ClientID) uint64 { return hash([]byte(client)) }

func hash(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

// digestOf is one client's share of a roster's digest, which is the XOR of them all.
func digestOf(client key, stateHash uint64) uint64 { return (client | 1) * stateHash }

// A clock orders one client's records. The zero value is before them all.
type clock struct{ epoch, seq uint64 }

func clockOf(r overlay.Record) clock { return clock{r.Epoch, r.Seq} }

func itemClock(item *pb.Item) clock { return clock{item.GetEpoch(), item.GetSeq()} }

func (c clock) after(other clock) bool {
	return cmp.Or(cmp.Compare(c.epoch, other.epoch), cmp.Compare(c.seq, other.seq)) > 0
}

func (c clock) item(client key) *pb.Item { return &pb.Item{Client: client, Epoch: c.epoch, Seq: c.seq} }

func toMillis(d time.Duration) uint32 { return uint32(min(max(d.Milliseconds(), 0), math.MaxUint32)) }

func fromMillis(ms uint32) time.Duration { return time.Duration(ms) * time.Millisecond }

func parseFrame(payload []byte) (*pb.Frame, error) {
	frame := &pb.Frame{}
	if err := frame.UnmarshalVT(payload); err != nil {
		return nil, err
	}
	beat := frame.GetBeat()
	switch heartbeat, extra := fromMillis(beat.GetHeartbeatMs()), len(payload)-len(beat.GetState()); {
	case (beat != nil || frame.GetBye() != nil) && extra > FrameOverhead:
		return nil, fmt.Errorf("a record has %d bytes besides its state, limit %d", extra, FrameOverhead)
	case beat == nil:
	case beat.GetBody() == nil:
		return nil, errors.New("a beat has neither a state nor its hash")
	case heartbeat < MinHeartbeat || heartbeat > MaxHeartbeat:
		return nil, fmt.Errorf("a beat has a heartbeat of %v, want %v to %v", heartbeat, MinHeartbeat, MaxHeartbeat)
	case len(beat.GetWatchers()) > maxWatchers:
		return nil, fmt.Errorf("a beat names %d watchers, limit %d", len(beat.GetWatchers()), maxWatchers)
	}
	return frame, nil
}

func parseNote(payload []byte) (*pb.Note, error) {
	note := &pb.Note{}
	return note, note.UnmarshalVT(payload)
}

// A pulse is a [pb.Pulse] that needs no allocation.
type pulse struct {
	kind   pb.Pulse_Kind
	digest uint64
}

// The numbers of a note's fields, and of a pulse's.
const (
	pulseField, summaryField = 1, 2
	kindField, digestField   = 1, 2
)

// parseLonePulse reads a note that is only a pulse, in the form that [encode]
// gives it. Nearly every note is one. Any other is left to [parseNote].
func parseLonePulse(note []byte) (p pulse, ok bool) {
	const (
		pulseTag  = pulseField<<3 | byte(protowire.BytesType)
		kindTag   = kindField<<3 | byte(protowire.VarintType)
		digestTag = digestField<<3 | byte(protowire.Fixed64Type)
		oneByte   = 0x7f // the largest varint that fits in one
	)
	if len(note) < 2 || note[0] != pulseTag || int(note[1]) != len(note)-2 {
		return pulse{}, false
	}
	rest := note[2:]
	if len(rest) >= 2 && rest[0] == kindTag && rest[1] <= oneByte {
		p.kind = pb.Pulse_Kind(rest[1])
		rest = rest[2:]
	}
	if len(rest) == 9 && rest[0] == digestTag {
		p.digest = binary.LittleEndian.Uint64(rest[1:])
		rest = nil
	}
	return p, len(rest) == 0
}

// countParts counts the fields of a note and of its summary. Parsing a note takes
// memory for each, and one can be two bytes long.
func countParts(note []byte) (count int) {
	eachField(note, func(number protowire.Number, value []byte) {
		count++
		if number == summaryField {
			summary, _ := protowire.ConsumeBytes(value)
			eachField(summary, func(protowire.Number, []byte) { count++ })
		}
	})
	return count
}

// eachField stops at a malformed field, as parsing does.
func eachField(fields []byte, visit func(number protowire.Number, value []byte)) {
	for len(fields) > 0 {
		number, _, size := protowire.ConsumeField(fields)
		if size < 0 {
			return
		}
		_, _, tagSize := protowire.ConsumeTag(fields)
		visit(number, fields[tagSize:size])
		fields = fields[size:]
	}
}

// A message is a frame or a note.
type message interface{ MarshalVT() ([]byte, error) }

func encode(m message) []byte {
	payload, _ := m.MarshalVT() // it never fails
	return payload
}

// namesOf lists a set for an Ask or a Doubt, where none means everyone.
func namesOf(set map[key]bool) []key {
	if len(set) > maxNamed {
		return nil
	}
	return slices.Sorted(maps.Keys(set))
}
