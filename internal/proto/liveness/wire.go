package liveness

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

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
)

// A key is the short name of a client.
type key = uint64

func keyOf(client identity.ClientID) key { return hash([]byte(client)) }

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
	if err := proto.Unmarshal(payload, frame); err != nil {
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
	return note, proto.Unmarshal(payload, note)
}

// summaryField is the number of the field that holds a note's summary.
const summaryField = 2

// countParts counts the fields of a note and of its summary. Parsing a note takes
// memory for each, and one can be two bytes long.
func countParts(note []byte) (count int) {
	eachField(note, func(number protowire.Number, value []byte) {
		if count++; number == summaryField {
			summary, _ := protowire.ConsumeBytes(value)
			eachField(summary, func(protowire.Number, []byte) { count++ })
		}
	})
	return count
}

// eachField stops at a malformed field, as parsing does.
func eachField(message []byte, visit func(number protowire.Number, value []byte)) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		visit(number, message[tagSize:size])
		message = message[size:]
	}
}

func encode(message proto.Message) []byte {
	payload, _ := proto.Marshal(message) // only a string can be invalid, and ours have none
	return payload
}

// sign names the agent only while the client is visible.
func (m *Machine[S]) sign(frame *pb.Frame) overlay.Record {
	return m.config.Notary.Sign(encode(frame), m.state == nil)
}

func (m *Machine[S]) flood(frame *pb.Frame) overlay.Record {
	r := m.sign(frame)
	m.out.Floods = append(m.out.Floods, r)
	return r
}

func (m *Machine[S]) tell(n *neighbor, note *pb.Note) {
	m.out.Tells = append(m.out.Tells, Tell{n.id, encode(note)})
}
