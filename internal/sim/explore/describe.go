package explore

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// A pulse is the first field of a note, and a beat that of a frame.
func isPulse(note []byte) bool { return startsWithFirstField(note) }
func isBeat(frame []byte) bool { return startsWithFirstField(frame) }

func startsWithFirstField(message []byte) bool { return len(message) > 0 && message[0]>>3 == 1 }

// describe puts a frame or a note into words.
func (r *Room) describe(payload []byte, broadcast bool) string {
	var frame pb.Frame
	var note pb.Note
	switch {
	case broadcast && proto.Unmarshal(payload, &frame) == nil:
		return r.describeFrame(&frame)
	case !broadcast && proto.Unmarshal(payload, &note) == nil:
		return r.describeNote(&note)
	default:
		return fmt.Sprintf("malformed %x", payload)
	}
}

func (r *Room) describeFrame(frame *pb.Frame) string {
	switch beat := frame.GetBeat(); {
	case frame.GetAsk() != nil:
		return "ask " + r.names(frame.GetAsk().GetClients()...)
	case frame.GetDoubt() != nil:
		return "doubt " + r.names(frame.GetDoubt().GetClients()...)
	case beat == nil:
		return "bye"
	default:
		text := "beat"
		if beat.GetState() != nil {
			d, _ := codec{}.Decode(beat.GetState())
			text += " " + d.String()
		}
		if beat.GetPromiseMs() > 0 {
			text += fmt.Sprintf(", watched by %s for %ds", r.names(beat.GetWatchers()...), beat.GetPromiseMs()/1000)
		}
		return text
	}
}

func (r *Room) describeNote(note *pb.Note) string {
	var words []string
	if pulse := note.GetPulse(); pulse != nil {
		words = append(words, fmt.Sprintf("pulse %v %04x", pulse.GetKind(), uint16(pulse.GetDigest()>>48)))
	}
	if summary := note.GetSummary(); summary != nil {
		words = append(words, "summary "+summary.GetKind().String())
		for _, item := range summary.GetItems() {
			words = append(words, r.describeItem(item))
		}
	}
	for _, record := range note.GetRecords() {
		words = append(words, fmt.Sprintf("record %s aged %dms", r.describeItem(record.GetItem()), record.GetAgeMs()))
	}
	return strings.Join(words, " ")
}

func (r *Room) describeItem(item *pb.Item) string {
	text := fmt.Sprintf("%s:%d.%d", r.names(item.GetClient()), item.GetEpoch(), item.GetSeq())
	if item.GetSilenceMs() > 0 {
		text += fmt.Sprintf("(silent %dms)", item.GetSilenceMs())
	}
	return text
}

func (r *Room) names(keys ...uint64) string {
	if len(keys) == 0 {
		return "everyone"
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		for c := range r.machines {
			if id := r.machines[c].host.Self.Client; liveness.KeyOf(id) == key {
				names[i] = string(id)
			}
		}
	}
	return strings.Join(names, ",")
}
