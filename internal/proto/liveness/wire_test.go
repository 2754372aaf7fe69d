package liveness

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

func FuzzLonePulseIsReadAsProtobufReadsIt(f *testing.F) {
	for kind := range pb.Pulse_ANSWER + 2 {
		for _, digest := range []uint64{0, 0x0102030405060708} {
			payload := encode(&pb.Note{Pulse: &pb.Pulse{Kind: kind, Digest: digest}})
			if _, ok := parseLonePulse(payload); !ok {
				f.Errorf("%x was not taken for a lone pulse", payload)
			}
			f.Add(payload)
			f.Add(payload[:len(payload)-1])
			f.Add(append(payload, encode(&pb.Note{Summary: &pb.Summary{}})...))
		}
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		p, ok := parseLonePulse(payload)
		if !ok {
			return
		}
		want, err := parseNote(payload)
		if got := (&pb.Note{Pulse: &pb.Pulse{Kind: p.kind, Digest: p.digest}}); err != nil || !proto.Equal(got, want) {
			t.Errorf("%x was read as %v, but is %v with the error %v", payload, got, want, err)
		}
	})
}
