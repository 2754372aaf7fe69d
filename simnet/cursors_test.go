package simnet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

func (p *peer) cursors() *presence.Cursors[int] {
	return must(presence.OpenCursors[int](p.room, presence.CursorsConfig{}))
}

func shows(cursors *presence.Cursors[int], want ...int) func() error {
	return func() error {
		var got []int
		for _, c := range cursors.All() {
			got = append(got, c.Position)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the cursors are at %v, want %v", got, want)
		}
		return nil
	}
}

func TestCursorAtRestIsSeenByWhoeverLooksLater(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		ana := w.join(w.add())
		w.check(ana.cursors().Move(7)) // while she is alone
		bo := w.join(w.add())
		w.within(5*time.Second, agree(ana, bo))
		for _, pause := range []time.Duration{50 * time.Millisecond, 10 * time.Second, time.Hour} {
			time.Sleep(pause)
			cursors := bo.cursors()
			w.within(200*time.Millisecond, shows(cursors, 7))
			cursors.Close()
		}
		w.within(2*time.Second, shows(w.observe(w.add()).cursors(), 7))
	})
}

func TestCursorIsWithdrawnWhenItsOwnerHidesAndReturnsWithThem(t *testing.T) {
	set := func(change func(*presence.State)) func(*peer) {
		return func(p *peer) { p.w.check(p.room.Update(change)) }
	}
	for name, steps := range map[string][2]func(*peer){
		"depth":     {set(func(s *presence.State) { s.FocusDepth = presence.DepthRoute }), set(func(s *presence.State) { s.FocusDepth = "" })},
		"invisible": {set(func(s *presence.State) { s.Availability = presence.Invisible }), set(func(s *presence.State) { s.Availability = "" })},
		"observing": {func(p *peer) { p.room.Leave() }, func(p *peer) { p.w.check(p.room.Enter()) }},
	} {
		run(t, name, simnet.Config{}, func(w *world) {
			room := w.crowd(2)
			mine, theirs := room[0].cursors(), room[1].cursors()
			w.check(mine.Move(1))
			w.within(time.Second, shows(theirs, 1))
			steps[0](room[0])
			w.within(time.Second, shows(theirs))

			w.check(mine.Move(2))
			spy := must(w.open(w.add()).Channel("cursors", ephemeral.ChannelOptions{})).Subscribe()
			spy.Recall()
			time.Sleep(10 * time.Minute)
			spy.Close()
			if m, err := spy.Next(w.Context()); err == nil {
				w.Errorf("a latecomer is given %+v", m)
			}
			steps[1](room[0])
			w.within(2*time.Second, shows(theirs, 2))
		})
	}
}

func TestValueGoesWithItsClient(t *testing.T) {
	for name, end := range map[string]struct {
		within time.Duration
		do     func(*peer)
	}{
		"room":  {200 * time.Millisecond, func(p *peer) { p.room.Close() }},
		"stop":  {200 * time.Millisecond, func(p *peer) { p.w.check(p.Stop()) }},
		"crash": {22 * time.Second, func(p *peer) { p.Crash() }},
		"restart": {5 * time.Second, func(p *peer) {
			p.Crash()
			p.w.check(p.Restart())
			p.w.join(p.Node)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothEngines(t, simnet.Config{}, func(w *world) {
				room := w.crowd(3)
				values := must(room[0].scope.Channel("cursors", ephemeral.ChannelOptions{})).Subscribe()
				values.Recall()
				w.check(room[2].cursors().Move(1))
				time.Sleep(time.Minute)
				start := time.Now()
				go end.do(room[2])
				for !must(values.Next(w.Context())).Cleared {
					continue
				}
				if took := time.Since(start); took > end.within {
					w.Errorf("it went after %v, want %v", took, end.within)
				}
				time.Sleep(10 * time.Second)
			})
		})
	}
}

func TestCursorsAreTrueAgainAfterAPartition(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(4)
		var cursors []*presence.Cursors[int]
		for _, p := range room {
			cursors = append(cursors, p.cursors())
		}
		w.check(cursors[1].Move(1))
		w.check(cursors[2].Move(2))
		w.within(time.Second, shows(cursors[0], 1, 2))
		w.Partition(room[2].Node, room[3].Node)
		time.Sleep(45 * time.Second)
		w.check(shows(cursors[0], 1)())
		cursors[2].Hide()
		w.check(cursors[3].Move(3))
		w.Heal()
		w.within(30*time.Second, shows(cursors[0], 1, 3))
	})
}

func TestViewerSeesCursorsAtRestAndHasNone(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room, _ := w.team(2)
		owner := room[0].cursors()
		w.check(owner.Move(1))
		viewer := w.seat(w.add(), room[0].invite(p2p.Invitation{Name: "Vi", Role: ephemeral.RoleViewer}))
		time.Sleep(10 * time.Second)
		cursors := viewer.cursors()
		w.check(cursors.Move(2))
		w.within(time.Second, shows(cursors, 1))
		w.check(shows(owner)())
	})
}

func TestRestingCursorsAddLittleToTheIdleCostOfARoomOfAnySize(t *testing.T) {
	for _, size := range []int{10, 40} {
		run(t, fmt.Sprint(size), simnet.Config{}, func(w *world) {
			room := w.crowd(size)
			rate := func() float64 {
				const while = 25 * time.Minute
				time.Sleep(time.Minute)
				before := room[0].Counters().BytesReceived
				time.Sleep(while)
				return float64(room[0].Counters().BytesReceived-before) / while.Seconds()
			}
			idle := rate()
			for i, p := range room {
				w.check(p.cursors().Move(i))
			}
			if added := rate() - idle; added > 80 {
				w.Errorf("they add %.0f B/s to %.0f", added, idle)
			}
		})
	}
}

func TestInvisibleClientGivesNoHiddenValueOnItsWayOut(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room := w.crowd(2)
		w.check(room[0].room.SetAvailability(presence.Invisible))
		time.Sleep(time.Second)
		spy := must(room[1].scope.Channel("sel", ephemeral.ChannelOptions{})).Subscribe()
		spy.Recall()
		values := must(room[0].scope.Channel("sel", ephemeral.ChannelOptions{Hidden: true})).Retain()
		w.check(values.Set(w.Context(), "", []byte("secret")))
		time.Sleep(5 * time.Second)
		room[0].room.Close()
		time.Sleep(time.Millisecond)
		w.check(room[0].scope.Close())
		time.Sleep(time.Second)
		spy.Close()
		for m := range spy.Messages(w.Context()) {
			w.Errorf("the spy gets %q cleared=%t, agent shown: %t", m.Payload, m.Cleared, m.From.Agent == room[0].Self().Agent)
		}
	})
}
