package rooms

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
)

func TestCreateMakesAFreshSecretAndReplacesNothing(t *testing.T) {
	ana, first := owner(t)
	wantUnchanged := ana.unchanged()
	wantError(t, errorOf(ana.Create(NewRoom{URI: design})), ephemeral.ErrInvalid, "already")
	wantError(t, ana.Forget(design, false), ephemeral.ErrForbidden, "you own")
	wantUnchanged()

	check(t, ana.Forget(first.String(), true))
	second := must(ana.Create(NewRoom{URI: first.String(), Name: " Ana Lima ", Relays: addrs(7)}))
	if d := second.Dataset; len(d.Secret) != 32 || bytes.Equal(d.Secret, first.Dataset.Secret) || d.Owner != ana.id.Agent() || d.Seat != nil {
		t.Errorf("the second room is %#v", d)
	}
	wantEqual(t, must(ana.Members(design))[0].Name, "Ana Lima")
	wantEqual(t, ana.ticketFor("Bo").Relays, addrs(7))
}

func TestCreateRefusesARoomThatCouldNotBeOpened(t *testing.T) {
	ana := start(t, "Ana")
	wantError(t, errorOf(ana.Create(NewRoom{URI: "design"})), ephemeral.ErrInvalid, "local id")
	wantError(t, errorOf(ana.Create(NewRoom{URI: design, Name: "A\nna"})), ephemeral.ErrInvalid, "control character")
	wantError(t, errorOf(ana.Create(NewRoom{URI: design, Relays: []string{"relay.example.org"}})), ephemeral.ErrInvalid, "relay")

	port := must(ephemeral.NewMemory(ephemeral.MemoryConfig{}).NewPort(nil))
	defer port.Close()
	longest := design + strings.Repeat("x", port.Limits().URIBytes-len(design))
	wantError(t, errorOf(ana.Create(NewRoom{URI: longest + "x"})), ephemeral.ErrTooLarge, "2049", "2048")
	wantEqual(t, ana.files(), nil)
	check(t, errorOf(ana.Create(NewRoom{URI: longest})))
}

func TestTheTicketHoldsTheSeatThatIsListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana, _ := owner(t)
		cy := start(t, "Cy")
		invitation, seat := ana.invite(Invitation{Name: " Ce\u0301 ", Role: ephemeral.RoleViewer, For: cy.id.Agent(), ExpiresIn: time.Hour})
		want := Seat{Member: ephemeral.Member{Seat: seat.Seat, Name: "Cé", Role: ephemeral.RoleViewer}, For: cy.id.Agent(), Expires: time.Now().Add(time.Hour)}
		wantEqual(t, seat, want)
		wantEqual(t, *cy.visit(must(ticket.Parse(invitation.String()))).Roll().Own(), admission.Seat{Member: want.Member, Expires: want.Expires})

		ana = ana.restart()
		time.Sleep(time.Hour - time.Millisecond)
		wantEqual(t, must(ana.Members(design))[1:], []Seat{want})
		time.Sleep(time.Millisecond)
		want.Expired = true
		wantEqual(t, must(ana.Members(design))[1:], []Seat{want})
	})
}

func TestABadInvitationMakesNoSeat(t *testing.T) {
	ana, _ := owner(t)
	_, bo := ana.invite(Invitation{Name: "Bo"})
	defer ana.unchanged()()
	for words, invitation := range map[string]Invitation{
		"empty":                 {Name: " "},
		"65 bytes, limit 64":    {Name: strings.Repeat("x", 65)},
		"control character":     {Name: "B\x1bo"},
		"not UTF-8":             {Name: "B\xffo"},
		"form of a seat's id":   {Name: strings.ToUpper(bo.Seat)},
		"want member or viewer": {Name: "Cy", Role: ephemeral.RoleOwner},
		"agent":                 {Name: "Cy", For: "cy"},
		"negative":              {Name: "Cy", ExpiresIn: -time.Second},
	} {
		wantError(t, errorOf(ana.Invite(design, invitation)), ephemeral.ErrInvalid, words)
	}
}

func TestOnlyTheOwnerHasTheSeats(t *testing.T) {
	ana, _ := owner(t)
	member, plain := start(t, "Bo"), start(t, "Cy")
	member.visit(ana.ticketFor("Bo"))
	plain.remember(withSecret("ours"))
	for words, p := range map[string]*process{"you do not own": member, "has no owner": plain} {
		wantUnchanged := p.unchanged()
		wantError(t, errorOf(p.Invite(design, Invitation{Name: "Di"})), ephemeral.ErrForbidden, words)
		wantError(t, errorOf(p.Members(design)), ephemeral.ErrForbidden, words)
		wantError(t, errorOf(p.Remove(design, "Bo")), ephemeral.ErrForbidden, words)
		wantUnchanged()
		check(t, p.Forget(design, false))
	}
}

func TestRemoveTakesANameThatOneSeatHas(t *testing.T) {
	ana, _ := owner(t)
	_, laptop := ana.invite(Invitation{Name: "Bo Öst"})
	_, phone := ana.invite(Invitation{Name: "bo öst", Role: ephemeral.RoleViewer})
	_, namesake := ana.invite(Invitation{Name: "Ana"})

	wantUnchanged := ana.unchanged()
	wantError(t, errorOf(ana.Remove(design, "Bo Öst")), ephemeral.ErrInvalid, "2 seats", laptop.Seat+" (member)", phone.Seat+" (viewer)")
	for _, unknown := range []string{"Bo", "", laptop.Seat[:15]} {
		wantError(t, errorOf(ana.Remove(design, unknown)), ephemeral.ErrInvalid, `it has "Bo Öst", "bo öst", "Ana"`)
	}
	wantError(t, errorOf(ana.Remove(design, admission.OwnerSeat)), ephemeral.ErrForbidden, "cannot be removed")
	wantUnchanged()

	laptop.Removed, phone.Removed, namesake.Removed = true, true, true
	wantEqual(t, ana.remove(" "+strings.ToUpper(laptop.Seat)), laptop)
	wantEqual(t, ana.remove("BO  O\u0308ST"), phone)
	wantEqual(t, ana.remove("Ana"), namesake)

	wantUnchanged = ana.unchanged()
	wantEqual(t, ana.remove("Bo Öst"), phone) // to hand it over again
	wantUnchanged()
	wantEqual(t, must(ana.restart().Members(design))[1:], []Seat{laptop, phone, namesake})
}

func TestAnotherDeviceRemovesASeatByItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana, seatless := owner(t)
		_, bo := ana.invite(Invitation{Name: "Bo"})
		_, cy := ana.invite(Invitation{Name: "Cy"})
		phone := ana.otherDevice()
		phone.visit(seatless)
		wantError(t, errorOf(phone.Remove(design, "Ana")), ephemeral.ErrForbidden, "cannot be removed")
		wantError(t, errorOf(phone.Remove(design, "Bo")), ephemeral.ErrInvalid, "this device issued", "it has none")
		wantEqual(t, phone.remove(bo.Seat), Seat{Member: ephemeral.Member{Seat: bo.Seat}, Removed: true})

		ana.remove("Cy")
		ana.enter(byURI(design)).hears(phone.record().removals)
		bo.Removed, cy.Removed = true, true
		wantEqual(t, must(ana.beside().Members(design))[1:], []Seat{bo, cy})
	})
}

func seatID(n int) string { return fmt.Sprintf("%016x", n+1) }

func TestTheLimitOfRemovals(t *testing.T) {
	t.Parallel()
	ana, _ := owner(t)
	ana.ticketFor("Bo")
	ana.ticketFor("Cy")
	check(t, ana.shelf.update(design, func(r *record) (*record, error) {
		keys := envelope.DeriveKeys(r.dataset)
		for n := range admission.MaxRemovals - 1 {
			r.removals = append(r.removals, keys.Remove(ana.id, seatID(n)))
		}
		return r, nil
	}))
	ana.remove("Bo")
	defer ana.unchanged()()
	wantError(t, errorOf(ana.Remove(design, "Cy")), ephemeral.ErrTooLarge, "4096", "new room")
	ana.remove("Bo")
}

func TestTheOldestEndedSeatGivesWayInAFullList(t *testing.T) {
	t.Parallel()
	ana, _ := owner(t)
	r := ana.record()
	for n := range maxIssued {
		// JSON spells each of these characters with six, which makes the largest file.
		name := strings.Repeat("<", envelope.MaxNameBytes)
		r.issued = append(r.issued, issued{Member: ephemeral.Member{Seat: seatID(n), Name: name, Role: ephemeral.RoleMember}})
	}
	ana.overwrite(r)
	wantError(t, errorOf(ana.Invite(design, Invitation{Name: "Bo"})), ephemeral.ErrTooLarge, "16385", "16384")

	ana.remove(seatID(1))
	_, bo := ana.invite(Invitation{Name: "Bo"})
	seats := must(ana.Members(design))[1:]
	wantEqual(t, []string{seats[0].Seat, seats[1].Seat, seats[maxIssued-1].Seat}, []string{seatID(0), seatID(2), bo.Seat})
	wantEqual(t, ana.record().removed(seatID(1)), true)
}
