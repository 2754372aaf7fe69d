package presence_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/presence"
)

// BenchmarkChange times one client's change of focus, from its verified record
// to the roster and the room's next timer. Clients change in a random order.
func BenchmarkChange(b *testing.B) {
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint("clients=", size), func(b *testing.B) {
			port := must(ephemeral.NewMemory(ephemeral.MemoryConfig{}).NewPort(nil))
			defer port.Close()
			room := must(presence.Join(must(port.Open(b.Context(), ephemeral.Dataset{URI: lobby})), presence.Config{}))
			dice, paths := rand.New(rand.NewPCG(1, 1)), [2]string{"/kanban", "/calendar"}

			senders, records := make([]ephemeral.Sender, size), make([]overlay.Record, size)
			payloads := make([][2][]byte, size)
			for i := range senders {
				id := identity.Guest()
				senders[i] = ephemeral.Sender{Agent: id.Agent(), Client: id.Client()}
			}
			for i := range payloads {
				for j, path := range paths {
					beat := &pb.Beat{
						HeartbeatMs: 5000, Pulses: true, PromiseMs: uint32(time.Hour.Milliseconds()) + dice.Uint32N(1e6),
						Body: &pb.Beat_State{State: fmt.Appendf(nil, `{"focus":{"path":%q},"custom":{"name":"peer %04d"}}`, path, i)},
					}
					for next := range 3 {
						beat.Watchers = append(beat.Watchers, keyOf(senders[(i+next+1)%size].Client))
					}
					payloads[i][j] = must(proto.Marshal(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}}))
				}
			}
			change := func(i int) {
				seq := records[i].Seq + 1
				records[i] = overlay.Record{From: senders[i], Epoch: 1, Seq: seq, Payload: payloads[i][seq%2]}
				room.Hear(records[i])
			}
			for i := range size {
				change(i)
			}

			b.ReportAllocs()
			for b.Loop() {
				change(dice.IntN(size))
			}

			for _, r := range records[:10] {
				p, _ := room.Roster().Peer(r.From.Client)
				wantEqual(b, "path", p.Focus.Path, paths[r.Seq%2])
			}
		})
	}
}
