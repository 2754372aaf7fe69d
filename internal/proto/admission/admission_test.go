package admission

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

var noon = time.Date(2030, time.May, 1, 12, 0, 0, 0, time.UTC)

func seat(id string, role ephemeral.Role, expires time.Time) *Seat {
	return &Seat{Member: ephemeral.Member{Seat: id, Name: id, Role: role}, Expires: expires}
}

func lasting(id string) *Seat { return seat(id, ephemeral.RoleMember, time.Time{}) }

func signed(seats ...string) (removals []Removal) {
	for _, id := range seats {
		removals = append(removals, Removal{id, "the owner's"})
	}
	return removals
}

// newMachine returns one whose clock shows noon at time zero, and what it goes on to drop.
func newMachine(own *Seat, remembered ...Removal) (m *Machine, dropped *[]string) {
	dropped = new([]string)
	m = New(Config{
		Seat: own, Removals: remembered,
		Authentic: func(r Removal) bool { return r.Signature == "the owner's" },
		Dropped:   func(reason string) { *dropped = append(*dropped, reason) },
	})
	m.SetClock(0, noon)
	return m, dropped
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s: got %+v, want %+v", what, got, wanted)
	}
}

func wantTaken(t *testing.T, m *Machine, removals, news []Removal, forged bool) {
	t.Helper()
	gotNews, gotForged := m.Take(removals)
	want(t, "news", gotNews, news)
	want(t, "forged", gotForged, forged)
}

func TestRemovalsMergeByUnion(t *testing.T) {
	m, _ := newMachine(lasting("ana"), signed("di", "bo")...)
	before := m.Roll()
	wantTaken(t, m, signed("ed", "bo", "cy", "ed"), signed("cy", "ed"), false)
	wantTaken(t, m, signed("di"), nil, false)
	want(t, "the roll", m.Roll().Removals(), signed("bo", "cy", "di", "ed"))
	want(t, "a roll that was handed out before", before.Removals(), signed("bo", "di"))
}

func TestDigestStandsForTheSetOfSeats(t *testing.T) {
	digest := func(removals ...Removal) Digest { return NewRoll(lasting("ana"), removals).Digest() }
	both := digest(signed("bo", "cy")...)
	want(t, "in another order, with a repeat", digest(signed("cy", "bo", "cy")...), both)
	want(t, "at another client", NewRoll(lasting("di"), signed("bo", "cy")).Digest(), both)
	for _, others := range [][]Removal{nil, signed("bo"), signed("bo", "di"), signed("bo", "cy", "di")} {
		want(t, fmt.Sprint("whether it is that of ", others), digest(others...) == both, false)
	}
}

func TestRollHoldsAtMost4096Removals(t *testing.T) {
	var many []Removal
	for i := range 4095 {
		many = append(many, signed(fmt.Sprintf("%016x", i+1))...)
	}
	m, dropped := newMachine(lasting("ana"), many...)
	wantTaken(t, m, signed("bo", "cy"), signed("bo"), false)
	wantTaken(t, m, many, nil, false)
	want(t, "removals", len(m.Roll().Removals()), 4096)
	want(t, "dropped", *dropped, []string{"removal-limit"})
}

func TestForgedRemovalEndsNoSeat(t *testing.T) {
	m, _ := newMachine(lasting("ana"))
	wantTaken(t, m, append(signed("bo"), Removal{"cy", "a guess"}), signed("bo"), true)
	want(t, "the answer to cy", m.Refuses(0, lasting("cy")), nil)
	wantTaken(t, m, []Removal{{"ana", "a guess"}}, nil, true)
	want(t, "its own ending", m.Ending(0), "")
}

func TestNotEvenTheOwnerCanRemoveTheOwner(t *testing.T) {
	m, _ := newMachine(lasting("ana"))
	wantTaken(t, m, signed(OwnerSeat), nil, true)
	want(t, "the answer to the owner", m.Refuses(0, seat(OwnerSeat, ephemeral.RoleOwner, time.Time{})), nil)
}

func TestRefusalHasProofOfARemovalAndNoneOfAnExpiry(t *testing.T) {
	m, _ := newMachine(lasting("ana"), signed("bo")...)
	want(t, "removed", m.Refuses(0, lasting("bo")), &Refusal{&signed("bo")[0]})
	cy := seat("cy", ephemeral.RoleMember, noon.Add(time.Minute))
	want(t, "just before its expiry", m.Refuses(time.Minute-1, cy), nil)
	want(t, "at its expiry", m.Refuses(time.Minute, cy), &Refusal{})
}

func TestDealingsEndWithEitherSeat(t *testing.T) {
	hour, minute := seat("ana", ephemeral.RoleMember, noon.Add(time.Hour)), seat("bo", ephemeral.RoleMember, noon.Add(time.Minute))
	want(t, "if neither expires", NewRoll(lasting("ana"), nil).Remaining(lasting("bo"), noon), timing.Never)
	want(t, "if the other's is first", NewRoll(hour, nil).Remaining(minute, noon), time.Minute)
	want(t, "if its own is first", NewRoll(minute, nil).Remaining(hour, noon), time.Minute)
	want(t, "if its own is removed", NewRoll(hour, signed("ana")).Remaining(minute, noon), 0)
}

func TestSettingTheClockBackDoesNotUndoAnExpiry(t *testing.T) {
	m, _ := newMachine(seat("ana", ephemeral.RoleMember, noon.Add(time.Minute)))
	want(t, "before", m.Ending(time.Minute-1), "")
	const ending = `the seat "ana" expired at 2030-05-01T12:01:00Z`
	want(t, "at its expiry", m.Ending(time.Minute), ending)

	want(t, "whether the clock jumps", m.SetClock(2*time.Minute, noon), true)
	want(t, "afterwards", m.Ending(2*time.Minute), ending)
	want(t, "time left with bo", m.Remaining(2*time.Minute, lasting("bo")), 0)
	wantTaken(t, m, signed("bo"), nil, false) // which would make a new roll
	if err := m.Roll().Admits("demo://team", noon); !errors.Is(err, ephemeral.ErrForbidden) || !strings.Contains(err.Error(), ending) {
		t.Fatalf("the error is %v, want one that forbids and says %s", err, ending)
	}
}

func TestDriftIsAJumpOnceItAddsUp(t *testing.T) {
	m, _ := newMachine(lasting("ana"))
	want(t, "at the limit", m.SetClock(time.Hour, noon.Add(time.Hour+MaxDrift)), false)
	want(t, "beyond it", m.SetClock(2*time.Hour, noon.Add(2*time.Hour+MaxDrift+1)), true)
}

func TestRoleDecidesWhatASeatMaySend(t *testing.T) {
	roll, viewer := NewRoll(lasting("ana"), signed("di")), seat("cy", ephemeral.RoleViewer, time.Time{})
	for name, c := range map[string]struct {
		seat           *Seat
		chat, protocol string
	}{
		"owner":     {seat(OwnerSeat, ephemeral.RoleOwner, time.Time{}), "", ""},
		"member":    {lasting("bo"), "", ""},
		"viewer":    {viewer, "beyond-role", ""},
		"anonymous": {nil, "beyond-role", ""},
		"removed":   {lasting("di"), "seat-ended", "seat-ended"},
		"expired":   {seat("ed", ephemeral.RoleMember, noon), "seat-ended", "seat-ended"},
	} {
		want(t, name+" in chat", roll.Skips(c.seat, "chat", noon), c.chat)
		want(t, name+" in presence", roll.Skips(c.seat, "$presence", noon), c.protocol)
		want(t, name+" in a find", roll.Skips(c.seat, "$find", noon), c.protocol)
	}
}

func TestViewerIsStoppedAtItsOwnNode(t *testing.T) {
	viewer := seat("cy", ephemeral.RoleViewer, time.Time{})
	roll := NewRoll(viewer, nil)
	want(t, "whether chat is forbidden", errors.Is(roll.Permits("demo://team", "chat", noon), ephemeral.ErrForbidden), true)
	want(t, "the error of presence", roll.Permits("demo://team", "$presence", noon), nil)
	want(t, "whether a viewer, a member and a client with no seat may claim",
		[]bool{viewer.MayClaim(), lasting("bo").MayClaim(), (*Seat)(nil).MayClaim()}, []bool{false, true, true})
}
