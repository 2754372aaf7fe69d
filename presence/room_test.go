package presence_test

import (
	"errors"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

func TestJoinerAndHostSeeEachOtherAtOnceAndALeaverIsDroppedAtOnce(t *testing.T) {
	onStage(t, func(s *stage) {
		ana := s.join(presence.Config{})
		for range 100 {
			bo := s.join(presence.Config{})
			s.wantNews(ana, "added online")
			s.wantNews(bo, "added online")
			bo.Close()
			s.wantNews(ana, "removed left")
		}
	})
}

func TestJoinerGetsTenIdlePeersWithoutWaitingForAHeartbeat(t *testing.T) {
	onStage(t, func(s *stage) {
		var room []*client
		for range 10 {
			room = append(room, s.join(presence.Config{}))
		}
		time.Sleep(time.Minute)
		w := s.wire()
		for _, c := range append(room, s.join(presence.Config{})) {
			wantEqual(s, "online", c.Roster().Online, 11)
		}
		time.Sleep(time.Minute)
		wantEqual(s, "beats with a state, so that no answer was itself a hello", len(w.states()), 11)
	})
}

func TestLeaverTakesNobodyWithIt(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, bo, cy := s.join(presence.Config{}), s.join(presence.Config{}), s.join(presence.Config{})
		check(s, bo.scope.Close())
		<-bo.Done()
		time.Sleep(10 * time.Minute)
		s.wantNews(ana, "added online", "added online", "removed left")
		wantEqual(s, "liveness", cy.sees(ana.id).Liveness, presence.Online)
	})
}

func TestRejoiningAtOnceIsOneEntryAndSeenEachTime(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, scope := s.join(presence.Config{}), s.open(nil, lobby)
		for range 20 {
			bo := s.joinOn(scope, presence.Config{})
			wantEqual(s, "peers", len(ana.Roster().Peers), 2)
			s.wantNews(bo, "added online")
			s.wantNews(ana, "added online")
			bo.Close()
			s.wantNews(ana, "removed left")
		}
	})
}

func TestChangingFocusIsOnlyAnUpdateAndAHeartbeatIsNothing(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, bo := s.join(presence.Config{}), s.join(presence.Config{})
		s.wantNews(ana, "added online")
		for _, path := range []string{"/a", "/b"} {
			check(s, bo.SetFocus(presence.Focus{Path: path}))
			s.wantNews(ana, "updated online"+path)
		}
		time.Sleep(time.Hour)
		s.wantNews(ana)
	})
}

func TestChangeGoesAtOnceAndPushesTheNextHeartbeatAway(t *testing.T) {
	onStage(t, func(s *stage) {
		w, ana := s.wire(), s.join(presence.Config{})
		time.Sleep(4 * time.Second)
		w.read()
		check(s, ana.SetAvailability(presence.Busy))
		wantEqual(s, "states", w.states(), []string{`{"availability":"busy","focus":{}}`})
		time.Sleep(5*time.Second - time.Millisecond)
		wantEqual(s, "broadcasts", len(w.read()), 0)
		time.Sleep(time.Millisecond)
		wantEqual(s, "broadcasts", len(w.read()), 1)
	})
}

func TestBusyLoopOfChangesIsMergedAndTheLastArrives(t *testing.T) {
	onStage(t, func(s *stage) {
		w, ana, bo := s.wire(), s.join(presence.Config{}), s.join(presence.Config{})
		w.read()
		for i := range 1000 {
			check(s, bo.SetFocus(presence.Focus{Path: fmt.Sprint("/", i)}))
		}
		settle()
		wantEqual(s, "path", ana.sees(bo.id).Focus.Path, "/999")
		if sent := len(w.read()); sent > 11 {
			s.Errorf("%d broadcasts, want at most 11", sent)
		}
	})
}

func TestAgentOnTwoClientsCountsOnceAndFollowsItsLeader(t *testing.T) {
	onStage(t, func(s *stage) {
		id := identity.Guest()
		ana := s.join(presence.Config{Availability: presence.Invisible})
		laptop := s.joinOn(s.open(id, lobby), presence.Config{Via: "laptop"})
		phone := s.joinOn(s.open(id.WithDevice(identity.Guest().DeviceKey()), lobby), presence.Config{Via: "phone"})
		wantLeader := func(via string) {
			s.Helper()
			settle()
			roster := ana.Roster()
			wantEqual(s, "online", roster.Online, 1)
			wantEqual(s, "leader", roster.Agents[0].Via, via)
		}
		for range 2 {
			check(s, laptop.ReportFocused())
			wantLeader("laptop")
			check(s, phone.ReportFocused())
			wantLeader("phone")
		}
		check(s, laptop.Update(func(state *presence.State) { state.Pinned = true }))
		check(s, phone.ReportFocused())
		wantLeader("laptop")
		laptop.Close()
		wantLeader("phone")
	})
}

func TestSilentClientGoesDownTheLadderOnTimeAndTakesItsCalls(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, w := s.join(presence.Config{}), s.wire()
		w.write(beatWith(`{"activities":[{"type":"call","id":"standup"}]}`))
		s.wantNews(ana, "added online")
		for _, step := range []struct {
			after time.Duration
			news  string
		}{{15 * time.Second, "updated idle"}, {15 * time.Second, "updated stale"}, {30 * time.Second, "removed timeout"}} {
			time.Sleep(step.after - time.Millisecond)
			s.wantNews(ana)
			wantEqual(s, "calls", len(ana.Roster().Calls()), 1)
			time.Sleep(time.Millisecond)
			s.wantNews(ana, step.news)
		}
		wantEqual(s, "calls", len(ana.Roster().Calls()), 0)
	})
}

func TestClientsWithDifferentTimingsDoNotFlicker(t *testing.T) {
	onStage(t, func(s *stage) {
		slow := presence.Timings{Heartbeat: 15 * time.Second, IdleAfter: 20 * time.Second, StaleAfter: 25 * time.Second, OfflineAfter: 30 * time.Second}
		room := []*client{s.join(presence.Config{Timings: slow}), s.join(presence.Config{})}
		room = append(room, s.join(presence.Config{Timings: presence.Timings{Heartbeat: time.Second}}))
		time.Sleep(10 * time.Minute)
		for _, c := range room {
			s.wantNews(c, "added online", "added online")
		}
	})
}

func TestSlowReaderGetsOneMergedChange(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, bo, cy, di := s.join(presence.Config{}), s.join(presence.Config{}), s.join(presence.Config{}), s.join(presence.Config{})
		next, stop := iter.Pull(ana.Watch(s.Context()))
		defer stop()
		first, _ := next()
		wantEqual(s, "first change", first, presence.Change{Online: 4, Added: ana.Roster().Peers, Updated: []presence.Peer{}, Removed: []presence.Peer{}})

		s.join(presence.Config{}).Close()
		for _, path := range []string{"/a", "/b"} {
			check(s, bo.SetFocus(presence.Focus{Path: path}))
		}
		cy.Close()
		di.Leave()
		check(s, di.Enter())
		ed := s.join(presence.Config{})

		change, _ := next()
		wantEqual(s, "online", change.Online, 4)
		wantEqual(s, "added", change.Added, []presence.Peer{ana.sees(ed.id)})
		wantEqual(s, "updated", change.Updated, []presence.Peer{ana.sees(bo.id)})
		if len(change.Removed) != 1 || change.Removed[0].Client != cy.id || change.Removed[0].Tone != presence.ToneNeutral {
			s.Errorf("removed %+v, want only %s", change.Removed, cy.id)
		}
	})
}

func TestObserverEntersAndLeavesWithoutLosingTheRoster(t *testing.T) {
	onStage(t, func(s *stage) {
		ana := s.join(presence.Config{})
		sidebar := must(presence.Observe(s.open(nil, lobby), presence.Config{}))
		<-sidebar.Synced()
		wantEqual(s, "online", sidebar.Roster().Online, 1)
		s.wantNews(ana)

		check(s, sidebar.Enter())
		check(s, sidebar.SetActivity(presence.Activity{Type: "reading"}, 0))
		settle()
		wantEqual(s, "online", []int{ana.Roster().Online, sidebar.Roster().Online}, []int{2, 2})
		sidebar.Leave()
		settle()
		wantEqual(s, "online", []int{ana.Roster().Online, sidebar.Roster().Online}, []int{1, 1})
		wantEqual(s, "activities", len(sidebar.State().Activities), 0)
	})
}

func TestOneNodeInManySpacesLeavesOnlyTheOneThatItCloses(t *testing.T) {
	onStage(t, func(s *stage) {
		port := must(s.network.NewPort(nil))
		defer port.Close()
		var hosts, visits []*client
		for i := range 20 {
			uri := fmt.Sprint("demo://space/", i)
			hosts = append(hosts, s.joinOn(s.open(nil, uri), presence.Config{Focus: presence.Focus{Path: "/kanban"}}))
			visits = append(visits, s.joinOn(must(port.Open(s.Context(), ephemeral.Dataset{URI: uri})), presence.Config{}))
		}
		var everywhere []presence.Peer
		for _, visit := range visits {
			everywhere = append(everywhere, visit.Roster().Peers...)
		}
		at := presence.NewRoster(everywhere).At(presence.Focus{DatasetURI: "DEMO://space/7", Path: "/kanban"})
		wantEqual(s, "at /kanban in one space", at, []presence.Peer{visits[7].sees(hosts[7].id)})

		check(s, visits[0].scope.Close())
		time.Sleep(2 * time.Minute)
		s.wantNews(hosts[0], "added online", "removed left")
		s.wantNews(hosts[1], "added online")
	})
}

func TestClosedRoomRefusesWritesAndASecondRoomIsRefused(t *testing.T) {
	onStage(t, func(s *stage) {
		ana := s.join(presence.Config{})
		if _, err := presence.Observe(ana.scope, presence.Config{}); !errors.Is(err, ephemeral.ErrBusy) {
			s.Errorf("a second room: %v, want ErrBusy", err)
		}
		ana.Close()
		ana.Close()
		ana.Leave()
		_, claimErr := ana.Claim("job")
		check(s, ana.scope.Close())
		_, joinErr := presence.Join(ana.scope, presence.Config{})
		for _, err := range []error{ana.Enter(), ana.SetAvailability(presence.Busy), ana.ReportFocused(), claimErr, joinErr} {
			if !errors.Is(err, ephemeral.ErrClosed) {
				s.Errorf("got %v, want ErrClosed", err)
			}
		}
	})
}

func TestSyncedRosterHasAHostThatWasAlone(t *testing.T) {
	// The host's first beat is lost, so only what it says directly can count.
	inCrowd(t, 1, simnet.Config{Link: simnet.Link{Miss: 1}}, func(c *crowd) {
		scope := must(must(c.Add(simnet.NodeConfig{})).Open(c.Context(), ephemeral.Dataset{URI: lobby}))
		room := must(presence.Observe(scope, presence.Config{}))
		<-room.Synced()
		wantEqual(c, "online", room.Roster().Online, 1)
	})
}

func TestOneIdentityIsPresentOnceOnEachOfTwoNetworks(t *testing.T) {
	onStage(t, func(s *stage) {
		id, dataset := identity.Guest(), ephemeral.Dataset{URI: lobby}
		for range 2 {
			port := must(ephemeral.NewMemory(ephemeral.MemoryConfig{}).NewPort(id))
			defer port.Close()
			_, err := presence.Join(must(port.Open(s.Context(), dataset)), presence.Config{})
			check(s, err)
			if _, err := presence.Join(must(port.Open(s.Context(), dataset)), presence.Config{}); !errors.Is(err, ephemeral.ErrBusy) {
				s.Errorf("a second room through another scope: %v, want ErrBusy", err)
			}
		}
	})
}

func TestTypingShowsOnlyWhileItsOwnerIsOnline(t *testing.T) {
	onStage(t, func(s *stage) {
		ana, w := s.join(presence.Config{}), s.wire()
		wantActivities := func(when string, want ...presence.Activity) {
			s.Helper()
			wantEqual(s, when, ana.sees(w.id).Activities, want)
		}
		typing, edit := presence.Activity{Type: presence.ActivityTyping}, presence.Activity{Type: presence.ActivityEdit}
		beat := beatWith(`{"activities":[{"type":"typing"},{"type":"edit"}]}`)
		w.write(beat)
		time.Sleep(15*time.Second - time.Millisecond)
		wantActivities("online", typing, edit)
		time.Sleep(time.Millisecond)
		wantActivities("idle", edit)
		time.Sleep(15 * time.Second)
		wantActivities("stale", edit)
		w.write(beat)
		wantActivities("back, and still typing", typing, edit)
	})
}
