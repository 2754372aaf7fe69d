package rooms

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/ticket"
)

func TestNothingIsWrittenUntilARoomIsRemembered(t *testing.T) {
	ana := start(t, "Ana")
	ana.listen("/ip4/127.0.0.1/tcp/4001")
	ana.visit(withSecret("ours"))
	wantEqual(t, ana.visit(byURI(design)).dataset, byURI(design).Dataset)
	wantEqual(t, must(ana.List()), nil)
	wantError(t, ana.Forget(design, true), ephemeral.ErrInvalid, "does not remember")
	wantError(t, ana.Remember(design), ephemeral.ErrClosed)
	wantError(t, errorOf(ana.Invite(design, Invitation{Name: "Bo"})), ephemeral.ErrInvalid, "does not remember")
	wantError(t, errorOf(os.Stat(ana.shelf.folder)), os.ErrNotExist)
}

func TestTheURILeadsToTheRememberedRoomUntilItIsForgotten(t *testing.T) {
	ana, ours := start(t, "Ana"), withSecret("ours")
	ours.Addrs = addrs(1, 2)
	ana.remember(ours)

	ana = ana.restart()
	room := ana.enter(byURI(" TEAM://acme/design\n"))
	wantEqual(t, room.dataset, ours.Dataset)
	wantEqual(t, room.way, Way{Members: addrs(1, 2)})
	wantEqual(t, ana.Remembers(design), true)
	wantEqual(t, ana.Differs(design), "")
	wantEqual(t, must(ana.List()), []Summary{{URI: design, Private: true}})
	wantEqual(t, ana.visit(byURI("team://acme/Design")).dataset.Secret, nil)

	check(t, ana.Forget(design, false))
	room.close()
	wantEqual(t, ana.files(), nil)
	wantEqual(t, ana.visit(byURI(design)).dataset.Secret, nil)
}

func TestATicketOrSecretWinsAndReplacesOnlyIfAsked(t *testing.T) {
	public := byURI(design)
	public.Addrs = addrs(9)
	other, _ := owner(t)
	for kind, given := range map[string]ticket.Ticket{"public": public, "private": withSecret("theirs"), "owned": other.ticketFor("Bo")} {
		t.Run(kind, func(t *testing.T) {
			bo, ours := start(t, "Bo"), withSecret("ours")
			ours.Addrs = addrs(1)
			bo.remember(ours).close()

			wantUnchanged := bo.unchanged()
			room := bo.enter(given)
			wantEqual(t, room.dataset, given.Dataset)
			wantEqual(t, room.way, Way{}) // the other room's members are not told of this one
			wantEqual(t, bo.Remembers(design), false)
			wantEqual(t, bo.Differs(design), "this "+kind+" room is not the private room that is remembered as "+design)
			room.close()
			wantUnchanged()

			bo.remember(given)
			room = bo.restart().visit(byURI(design))
			wantEqual(t, room.dataset, given.Dataset)
			wantEqual(t, room.way, Way{Members: given.Addrs})
		})
	}
}

func TestTheSecretOfAnOwnedRoomAloneIsAnotherRoom(t *testing.T) {
	ana, made := owner(t)
	defer ana.unchanged()()
	made.Dataset.Owner = ""
	wantEqual(t, ana.enter(made).dataset, made.Dataset)
	wantError(t, ana.Remember(design), ephemeral.ErrForbidden, "you own another room")
}

func TestAnInvitationIsRememberedUnasked(t *testing.T) {
	ana, seatless := owner(t)
	invitation, seat := ana.invite(Invitation{Name: "Bo", Role: ephemeral.RoleViewer})
	bo := start(t, "Bo")
	wantError(t, errorOf(bo.tryToEnter(seatless)), ephemeral.ErrForbidden, "no seat", "invitation")
	wantEqual(t, bo.files(), nil)

	bo.enter(invitation)
	bo = bo.restart()
	wantEqual(t, bo.visit(byURI(design)).dataset, invitation.Dataset)
	wantEqual(t, bo.visit(seatless).dataset, invitation.Dataset)
	wantEqual(t, must(bo.List()), []Summary{{URI: design, Private: true, Owner: ana.id.Agent(), Member: &seat.Member}})
}

func TestASecondSeatReplacesAGoodOneOnlyIfAsked(t *testing.T) {
	ana, _ := owner(t)
	first, second := ana.ticketFor("Bo"), ana.ticketFor("Bo's bot")
	bo := start(t, "Bo")
	bo.visit(first)

	room := bo.enter(second)
	wantEqual(t, room.dataset, second.Dataset)
	wantEqual(t, bo.Remembers(design), false)
	wantEqual(t, strings.Contains(bo.Differs(design), "this seat is not"), true)
	room.close()
	wantEqual(t, bo.visit(byURI(design)).dataset, first.Dataset)

	bo.remember(second).close()
	wantEqual(t, bo.visit(byURI(design)).dataset, second.Dataset)
}

func TestAnEndedSeatIsRefusedUntilANewInvitation(t *testing.T) {
	for why, end := range map[string]func(ana *process, room *openRoom){
		"expired": func(*process, *openRoom) { time.Sleep(time.Hour) },
		"removed": func(ana *process, room *openRoom) {
			ana.remove("Bo")
			room.hears(ana.record().removals)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ana, seatless := owner(t)
			old, _ := ana.invite(Invitation{Name: "Bo", ExpiresIn: time.Hour})
			bo := start(t, "Bo")
			end(ana, bo.enter(old))
			wantError(t, errorOf(bo.tryToEnter(byURI(design))), ephemeral.ErrForbidden, why)

			bo = bo.restart()
			for _, way := range []ticket.Ticket{byURI(design), seatless, old} {
				wantError(t, errorOf(bo.tryToEnter(way)), ephemeral.ErrForbidden, `"Bo"`, why, "new invitation")
			}
			wantEqual(t, must(bo.List())[0].Removed, true)

			fresh := ana.ticketFor("Bo")
			bo.enter(fresh)
			bo = bo.restart()
			wantEqual(t, bo.visit(byURI(design)).dataset, fresh.Dataset)
			wantError(t, errorOf(bo.tryToEnter(old)), ephemeral.ErrForbidden, why)
		})
	}
}

func TestASeatForOneAgentAdmitsNoOther(t *testing.T) {
	ana, _ := owner(t)
	bo, cy := start(t, "Bo"), start(t, "Cy")
	invitation, _ := ana.invite(Invitation{Name: "Bo", For: bo.id.Agent()})
	wantError(t, errorOf(cy.tryToEnter(invitation)), ephemeral.ErrForbidden, string(bo.id.Agent()), string(cy.id.Agent()))
	wantEqual(t, cy.files(), nil)
	wantEqual(t, bo.enter(invitation).Roll().Own().Name, "Bo")
}

func TestASeatOfAnotherRoomIsInvalid(t *testing.T) {
	_, seatless := owner(t)
	other, _ := owner(t)
	seatless.Dataset.Seat = other.ticketFor("Bo").Dataset.Seat
	wantError(t, errorOf(start(t, "Bo").tryToEnter(seatless)), ephemeral.ErrInvalid, "seat")
}

func TestTheOwnerIsTheOwnerByAnyTicketAndOnAnyDevice(t *testing.T) {
	ana, seatless := owner(t)
	invitation := ana.ticketFor("Bo")
	for _, device := range []*process{ana, ana.otherDevice(), ana.otherDevice()} {
		for _, way := range []ticket.Ticket{invitation, seatless, byURI(design)} {
			wantEqual(t, device.visit(way).Roll().Own().Member, ephemeral.Member{Seat: "0000000000000000", Name: "Ana", Role: ephemeral.RoleOwner})
		}
	}
}

func (p *process) otherDevice() *process {
	home, name := identity.Home(p.t.TempDir()), p.profile.Name()
	must(home.Import(name, strings.NewReader(string(must(p.home.Export(name))))))
	return startIn(p.t, home, name)
}

func TestAGuestKeepsItsRoomsForOneRun(t *testing.T) {
	guest := &process{Book: InMemory(identity.Guest(), time.Now), t: t, log: &strings.Builder{}}
	guest.listen("/ip4/127.0.0.1/tcp/4001")
	made := must(guest.Create(NewRoom{URI: design}))
	room := guest.enter(byURI(design))
	defer room.close()
	wantEqual(t, room.dataset.SameRoom(made.Dataset), true)
	wantEqual(t, room.Roll().Own().Name, "Owner")
	wantEqual(t, guest.Remembers(design), false)
	wantEqual(t, must(guest.LastPorts()), nil)
	wantError(t, guest.Remember(design), ephemeral.ErrInvalid, "guest")
}
