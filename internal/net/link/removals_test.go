package link

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
)

func TestTheRemovalsOfTheVectorsAreWrittenAndRead(t *testing.T) {
	var v struct {
		Removals      []hexBytes
		RemovalsFrame hexBytes
	}
	must(0, json.Unmarshal(must(os.ReadFile("../../../p2p/testdata/vectors-seats.json")), &v))
	frame := must(read(v.RemovalsFrame, envelope.Keys{}))
	if frame.Kind != links.RemovalsFrame || len(frame.Removals) != 2 || frame.Removals[1] != envelope.DecodeRemoval(v.Removals[1]) {
		t.Errorf("got %+v", frame)
	}
	if got := must(proto.Marshal(encode(frame))); !bytes.Equal(got, v.RemovalsFrame) {
		t.Errorf("got %x, want %x", got, v.RemovalsFrame)
	}
}

func TestAllTheRemovalsOfARoomFitInOneFrameAndNoMoreAreRead(t *testing.T) {
	frame := links.Frame{Kind: links.RemovalsFrame}
	for range admission.MaxRemovals + 1 {
		frame.Removals = append(frame.Removals, envelope.DecodeRemoval(make([]byte, envelope.SeatIDBytes+64)))
	}
	raw := must(proto.Marshal(encode(frame)))
	if got := len(must(read(raw, envelope.Keys{})).Removals); len(raw) > maxFrameBytes || got != admission.MaxRemovals {
		t.Errorf("%d bytes give %d removals", len(raw), got)
	}
}
