package session_test

import (
	"testing"
	"time"

	"github.com/presencenode/presence-node/internal/proto/session"
)

func TestUnseenClientIsConcealedAndOwesOneBye(t *testing.T) {
	r := &room{TB: t}
	ana, bo := r.join("a", "ana"), r.join("b", "bo")
	r.act(bo, func() { bo.Write(state{Availability: session.Invisible}) })
	r.wantNews(bo, "conceal", "bye")
	wantEqual(t, "roster sizes", []int{len(ana.roster), len(bo.roster)}, []int{1, 1})

	r.act(bo, bo.Leave)
	r.act(bo, func() { bo.Write(state{Availability: session.Available}) })
	r.wantNews(bo)

	r.act(bo, bo.Enter)
	r.wantNews(bo, "reveal")
	wantEqual(t, "roster sizes", []int{len(ana.roster), len(bo.roster)}, []int{2, 2})
}

func TestActivityEndsUnlessItIsRenewedOrWrittenAnew(t *testing.T) {
	r := &room{TB: t}
	ana, bo := r.join("a", "ana"), r.join("b", "bo")
	typing, edit := session.ActivityKey{Type: "typing"}, session.ActivityKey{Type: "edit"}
	write := func(activities ...session.ActivityKey) { bo.Write(state{session.Available, activities}) }
	r.act(bo, func() {
		write(typing, edit)
		bo.ExpireActivity(r.now, typing, 0)
		bo.ExpireActivity(r.now, edit, 6*time.Second)
	})
	r.wait(4 * time.Second)
	r.act(bo, func() { bo.ExpireActivity(r.now, typing, 0) })
	r.act(bo, func() { write(typing) })
	r.act(bo, func() { write(typing, edit) })
	r.wait(5*time.Second - 1)
	wantEqual(t, "just before", ana.roster["bo"].State.Activities, []session.ActivityKey{typing, edit})
	r.wait(1)
	wantEqual(t, "on time", ana.roster["bo"].State.Activities, []session.ActivityKey{edit})
}

func TestAutoAwayOverridesOnlyAvailable(t *testing.T) {
	r := &room{TB: t}
	ana := r.join("a", "ana")
	wantAway := func(when string, want bool) {
		t.Helper()
		wantEqual(t, when, ana.roster["ana"].Away, want)
	}
	r.act(ana, func() { ana.ReportInput(r.now, time.Minute) })
	r.wait(time.Minute)
	wantAway("after a minute", true)
	r.act(ana, func() { ana.Write(state{Availability: "busy"}) })
	wantAway("while busy", false)
	r.act(ana, func() { ana.Write(state{Availability: session.Available}) })
	wantAway("available again", true)
	r.act(ana, func() { ana.ReportInput(r.now, 0) })
	r.wait(time.Hour)
	wantAway("turned off", false)
}

func TestFocusedClientRanksAboveItsOwnAgentsOthers(t *testing.T) {
	r := &room{TB: t}
	laptop, phone, bo := r.join("a", "laptop"), r.join("a", "phone"), r.join("b", "bo")
	for _, c := range []*client{laptop, phone, laptop, bo} {
		r.act(c, c.ReportFocused)
	}
	wantEqual(t, "ranks", []uint64{bo.roster["laptop"].Rank, bo.roster["phone"].Rank, bo.roster["bo"].Rank}, []uint64{3, 2, 1})
}

func TestKeyPassesInOrderOfArrivalAndASleeperYields(t *testing.T) {
	r := &room{TB: t}
	ana, cy, bo := r.join("a", "ana"), r.join("c", "cy"), r.join("b", "bo")
	for _, c := range r.clients {
		r.act(c, func() { c.Claim("job") })
	}
	r.wait(10 * time.Second)
	r.wantNews(ana, "job true")

	r.act(ana, func() { ana.Release("job") })
	r.wantNews(cy, "job true")
	r.wantNews(bo)

	cy.asleep = true
	r.wait(2 * time.Minute)
	r.wantNews(bo, "job true")
	cy.asleep = false
	r.wait(time.Minute)
	r.wantNews(cy, "job false")
	r.wantNews(bo)
}

// idleTurn returns a turn in which nothing is due, for a holder that has a rival.
func idleTurn(t testing.TB) func() {
	r := &room{TB: t}
	ana, bo := r.join("a", "ana"), r.join("b", "bo")
	r.act(ana, func() { ana.Claim("job") })
	r.act(bo, func() { bo.Claim("job") })
	r.wait(time.Minute)
	r.wantNews(ana, "job true")
	return func() {
		ana.Resume(r.now, r.now)
		ana.Advance(r.now)
		ana.WakeAt()
	}
}

func TestIdleTurnAllocatesNothing(t *testing.T) {
	wantEqual(t, "allocations", testing.AllocsPerRun(100, idleTurn(t)), 0)
}

func BenchmarkIdleTurn(b *testing.B) {
	turn := idleTurn(b)
	for b.Loop() {
		turn()
	}
}
