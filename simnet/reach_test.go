package simnet_test

import (
	"testing"
	"time"

	"github.com/presencenode/presence-node/simnet"
)

func TestLeavesThatReachOnlyTheHubSeeAndHearEachOther(t *testing.T) {
	onBothEngines(t, simnet.Config{Topology: simnet.Star, Strict: true}, func(w *world) {
		room := w.crowd(20)
		var talkers []*talker
		for _, p := range room {
			talkers = append(talkers, w.talker(p.Node))
		}
		time.Sleep(time.Minute) // long enough for a hub to prune its mesh
		for _, k := range talkers {
			k.say(k.String())
		}
		time.Sleep(time.Second)
		for _, k := range talkers {
			if heard := k.heard(); len(heard) != len(talkers)-1 {
				w.Errorf("%v heard %d broadcasts, want %d", k, len(heard), len(talkers)-1)
			}
		}
		w.wantSteady(room...)
	})
}

func TestDeadFirstAddressDoesNotStopAConnection(t *testing.T) {
	onFullStack(t, simnet.Config{}, func(w *world) {
		b := must(w.Add(simnet.NodeConfig{DeadAddress: true}))
		host := w.join(b)
		a := w.join(w.add(b))
		w.within(2*time.Second, agree(a, host))

		// c learns b's addresses from a, and is left with only b.
		c := w.join(w.add(a.Node))
		time.Sleep(3 * time.Second)
		w.check(a.Stop())
		w.wantTraffic(time.Second, host, c)
	})
}

func TestOfficeBehindOneAddressAllGetsIn(t *testing.T) {
	onFullStack(t, simnet.Config{Strict: true}, func(w *world) {
		outside := w.join(w.add())
		room := []*peer{outside, w.join(w.add(outside.Node))}
		// Strict leaves them no way in but the one node, and so its limits.
		for range 29 {
			config := simnet.NodeConfig{SameIP: room[1].Node, Peers: []*simnet.Node{outside.Node}}
			room = append(room, w.join(must(w.Add(config))))
		}
		w.within(10*time.Second, agree(room...))
	})
}
