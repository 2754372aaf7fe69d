package presence_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

func held(claims ...*presence.Claim) (list []bool) {
	synctest.Wait()
	for _, c := range claims {
		list = append(list, c.Held())
	}
	return list
}

func TestClaimPassesOnInOrderOfArrivalOnReleaseLeaveAndInvisibility(t *testing.T) {
	onStage(t, func(s *stage) {
		var room []*client
		var claims []*presence.Claim
		for range 4 {
			room = append(room, s.join(presence.Config{}))
			claims = append(claims, must(room[len(room)-1].Claim("job")))
			time.Sleep(3 * time.Second)
		}
		wantEqual(s, "at first", held(claims...), []bool{true, false, false, false})
		claims[0].Release()
		wantEqual(s, "after a release", held(claims...), []bool{false, true, false, false})
		room[1].Close()
		wantEqual(s, "after a leave", held(claims...), []bool{false, false, true, false})
		synctest.Wait()
		holder, _ := room[0].Roster().Holder("job")
		wantEqual(s, "holder", holder.Client, room[2].id)

		check(s, room[2].SetAvailability(presence.Invisible))
		wantEqual(s, "after a turn to invisible", held(claims...), []bool{false, false, false, true})
	})
}

func TestClaimsMadeAtOnceNeverOverlap(t *testing.T) {
	onStage(t, func(s *stage) {
		var claims []*presence.Claim
		gains := make(chan int, 100)
		for i := range 10 {
			claim := must(must(presence.Join(s.open(nil, lobby), presence.Config{})).Claim("job"))
			claims = append(claims, claim)
			go func() {
				for range claim.Watch(s.Context()) {
					gains <- i
				}
			}()
		}
		time.Sleep(time.Minute)
		wantEqual(s, "gains and losses", len(gains), 1)
		wantEqual(s, "holder", slices.Index(held(claims...), true), <-gains)
	})
}

func TestClaimsInOneRoomHoldInTurnAndASlowReaderLearnsOfALoss(t *testing.T) {
	onStage(t, func(s *stage) {
		ana := s.join(presence.Config{})
		first, second := must(ana.Claim("job")), must(ana.Claim("job"))
		next, stop := iter.Pull(first.Watch(s.Context()))
		defer stop()
		read := func() string { return fmt.Sprint(next()) }
		wantEqual(s, "gained", read(), "true true")
		wantEqual(s, "held", held(first, second), []bool{true, false})

		check(s, ana.SetAvailability(presence.Invisible))
		check(s, ana.SetAvailability(presence.Available))
		time.Sleep(2 * time.Second)
		wantEqual(s, "lost and regained", []string{read(), read()}, []string{"false true", "true true"})

		first.Release()
		first.Release()
		wantEqual(s, "released and ended", []string{read(), read()}, []string{"false true", "false false"})
		wantEqual(s, "held", held(first, second), []bool{false, true})
	})
}

func TestClaimIsRefusedWhereSendersCanBeForged(t *testing.T) {
	onStage(t, func(s *stage) {
		inner := s.open(nil, lobby)
		port := must(ephemeral.NewMux(ephemeral.Backend{
			Self: inner.Self(), Capabilities: ephemeral.Capabilities{Fanout: true, Unicast: ephemeral.UnicastNone},
			Attach: func(context.Context, ephemeral.Dataset, *ephemeral.Inbox) (ephemeral.Transport, error) {
				return inner.Transport(), nil
			},
		}))
		defer port.Close()
		room := must(presence.Join(must(port.Open(s.Context(), ephemeral.Dataset{URI: lobby})), presence.Config{}))
		if _, err := room.Claim("job"); !errors.Is(err, ephemeral.ErrUnsupported) {
			s.Errorf("got %v, want ErrUnsupported", err)
		}
	})
}

// A newcomer that finds the room late has taken the key in good faith.
func TestNewcomerThatWasAloneYieldsToASettledHolder(t *testing.T) {
	inCrowd(t, 3, simnet.Config{}, func(c *crowd) {
		settled := must(c.members[0].room.Claim("job"))
		time.Sleep(10 * time.Second)
		for range 8 {
			node := must(c.Add(simnet.NodeConfig{}))
			c.Partition(node)
			time.Sleep(time.Second)
			room := must(presence.Join(must(node.Open(c.Context(), ephemeral.Dataset{URI: lobby})), presence.Config{}))
			late := must(room.Claim("job"))
			for range late.Watch(c.Context()) {
				break
			}
			c.Heal()
			time.Sleep(10 * time.Second)
			wantEqual(c, "held", held(settled, late), []bool{true, false})
		}
	})
}

// The same histories are drawn on every run, unless -rapid.seed asks for others.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

func TestAnyHistoryOfClaimsEndsWithExactlyOneHolder(t *testing.T) {
	type worker struct {
		*simnet.Node
		room  *presence.Room
		claim *presence.Claim
	}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			network := must(simnet.New(simnet.Config{Topology: simnet.Full, Seed: rapid.Uint64().Draw(t, "seed")}))
			defer network.Close()
			var workers []*worker
			for range rapid.IntRange(5, 25).Draw(t, "steps") {
				action := rapid.SampledFrom([]string{"join", "join", "claim", "claim", "release", "leave", "crash", "partition", "heal"}).Draw(t, "action")
				if action == "join" || len(workers) == 0 {
					w := &worker{Node: must(network.Add(simnet.NodeConfig{}))}
					w.room = must(presence.Join(must(w.Open(t.Context(), ephemeral.Dataset{URI: lobby})), presence.Config{}))
					w.claim, workers = must(w.room.Claim("job")), append(workers, w)
					continue
				}
				i := rapid.IntRange(0, len(workers)-1).Draw(t, "who")
				switch w := workers[i]; {
				case action == "claim" && w.claim == nil:
					w.claim = must(w.room.Claim("job"))
				case action == "release" && w.claim != nil:
					w.claim.Release()
					w.claim = nil
				case action == "leave":
					_ = w.Stop() // its goodbye may not get through
					workers = slices.Delete(workers, i, i+1)
				case action == "crash":
					w.Crash()
					workers = slices.Delete(workers, i, i+1)
				case action == "partition":
					network.Partition(w.Node, workers[i/2].Node)
				case action == "heal":
					network.Heal()
				}
				time.Sleep(rapid.SampledFrom([]time.Duration{0, time.Second, 20 * time.Second, 70 * time.Second}).Draw(t, "pause"))
			}
			network.Heal()
			time.Sleep(3 * time.Minute)

			wanted, holders := 0, []*worker{}
			for _, w := range workers {
				if w.claim != nil {
					wanted = 1
				}
				if w.claim != nil && w.claim.Held() {
					holders = append(holders, w)
				}
			}
			if len(holders) != wanted {
				t.Fatalf("%d holders, want %d", len(holders), wanted)
			}
			for _, w := range workers {
				if p, ok := w.room.Roster().Holder("job"); ok != (wanted == 1) || ok && p.Client != holders[0].Self().Client {
					t.Fatalf("%v takes %q for the holder, not %v", w, p.Client, holders)
				}
			}
		})
	})
}
