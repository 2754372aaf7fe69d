package presence_test

import (
	"encoding/hex"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// FuzzFrame has a member broadcast any frame, and tell its neighbors any note.
// Whatever they hold, the honest members stay as they were.
func FuzzFrame(f *testing.F) {
	v := readVectors(f)
	for i, frame := range v.Frames {
		f.Add(must(hex.DecodeString(frame.Hex)), must(hex.DecodeString(v.Notes[i%len(v.Notes)].Hex)))
	}
	for i, state := range v.States {
		f.Add(beatWith(state.State), must(hex.DecodeString(v.Notes[i%len(v.Notes)].Hex)))
	}
	f.Fuzz(func(t *testing.T, frame, note []byte) {
		inCrowd(t, 3, simnet.Config{}, func(c *crowd) {
			start, node := time.Now(), must(c.Add(simnet.NodeConfig{}))
			liar := must(node.Open(c.Context(), ephemeral.Dataset{URI: lobby})).Transport().(overlay.Transport)
			time.Sleep(time.Second)
			liar.Flood(liar.Sign(frame, false))
			for _, neighbor := range node.Neighbors(lobby) {
				liar.Tell(neighbor, note)
			}
			time.Sleep(20 * time.Second)
			synctest.Wait()

			c.wantSteady(c.members, c.members, start)
			for _, observer := range c.members {
				roster := observer.room.Roster()
				_, err := json.Marshal(roster)
				check(c, err)
				for _, m := range c.members {
					p, _ := roster.Peer(m.Self().Client)
					wantEqual(c, "an honest member's focus", p.Focus, presence.Focus{DatasetURI: lobby})
				}
			}
		})
	})
}
