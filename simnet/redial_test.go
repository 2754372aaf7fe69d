package simnet_test

import (
	"errors"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/simnet"
)

func TestARoomIsBackAtIdleCostOnceItsInviterHasLeft(t *testing.T) {
	onFullStack(t, simnet.Config{Topology: simnet.Star}, func(w *world) {
		room := w.crowd(20)
		time.Sleep(time.Minute)
		w.check(room[0].Stop())
		total := func() (sent, received int64) {
			for _, p := range room[1:] {
				sent, received = sent+p.Counters().BytesSent, received+p.Counters().BytesReceived
			}
			return sent, received
		}
		time.Sleep(2 * time.Minute)
		sentBefore, receivedBefore := total()
		time.Sleep(10 * time.Minute)
		// What arrives is the room's idling, and the rest is dials to nobody.
		if sent, received := total(); sent-sentBefore > (received-receivedBefore)*5/4 {
			w.Errorf("the room sent %d bytes, of which %d arrived", sent-sentBefore, received-receivedBefore)
		}
	})
}

func TestMembersThatLostTheirLinkMeetAgainWhenTheGoBetweenQuits(t *testing.T) {
	for name, healsAfter := range map[string]time.Duration{"healed before": 0, "healed after": 3 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			onFullStack(t, simnet.Config{Topology: simnet.Star}, func(w *world) {
				room := w.crowd(3)
				ana, bo, cy := room[0], room[1], room[2]
				time.Sleep(time.Minute)
				w.Cut(bo.Node, cy.Node)
				w.Cut(cy.Node, bo.Node)
				for _, path := range []string{"/1", "/2", "/3", "/4", "/5"} {
					time.Sleep(time.Minute)
					bo.focus(path) // which shows each that the other is still in the room
					cy.focus(path)
				}
				time.Sleep(2 * time.Minute)
				time.AfterFunc(healsAfter, w.Heal)
				time.Sleep(30 * time.Second)
				w.check(ana.Stop())
				time.Sleep(healsAfter)
				w.within(10*time.Second, func() error {
					if bo.scope.Status().State != ephemeral.Connected {
						return errors.New("they are apart")
					}
					return agree(bo, cy)()
				})
			})
		})
	}
}
