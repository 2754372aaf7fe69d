package rooms

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLatestMembersAndAllRelaysAreRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana := start(t, "Ana")
		room := ana.remember(withSecret("ours"))
		room.moves(Whereabouts{Relays: addrs(20), Members: contacts(1, 2, 3, 4, 5, 6)})
		moved := Contact{Addrs: []string{strings.Replace(addr(2), "4002", "5002", 1)}}
		room.moves(Whereabouts{Relays: addrs(21), Members: append(contacts(7, 8, 9), moved)})
		room.moves(Whereabouts{Own: addrs(0)})

		want := Way{Members: append(append(addrs(0, 7, 8, 9), moved.Addrs...), addrs(1, 3, 4, 5)...), Relays: addrs(21, 20)}
		wantEqual(t, ana.restart().enter(byURI(design)).way, want)
	})
}

func TestAnInvitationNamesTheOwnersNodeAndThreeMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana, _ := owner(t)
		_, bo := ana.invite(Invitation{Name: "Bo"})
		members := contacts(1, 2, 3, 4, 5)
		members[1].Seat = bo.Seat
		ana.enter(byURI(design)).moves(Whereabouts{Own: addrs(0), Relays: addrs(20), Members: members})
		command := ana.beside()
		for _, p := range []*process{ana, command} {
			invitation := p.ticketFor("Cy")
			wantEqual(t, Way{Members: invitation.Addrs, Relays: invitation.Relays}, Way{Members: addrs(0, 1, 2, 3), Relays: addrs(20)})
		}

		ana.stop()
		command.remove("Bo")
		wantEqual(t, command.ticketFor("Cy").Addrs, addrs(0, 1, 3, 4))
	})
}

func TestAMemberThatLetsBrowsersInIsKeptHoweverLongAgoItWasMet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana, _ := owner(t)
		door := Contact{Addrs: []string{"/dns/a.example/tcp/443/wss/p2p/" + contacts(1)[0].client()}}
		room := ana.enter(byURI(design))
		room.moves(Whereabouts{Members: []Contact{door}})
		room.moves(Whereabouts{Members: contacts(2, 3, 4, 5, 6, 7, 8, 9, 10)})
		wantEqual(t, ana.restart().ticketFor("Bo").Addrs, append(addrs(2, 3), door.Addrs...))
	})
}

func TestASecondProcessLeavesTheLastingAddressAsItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana, _ := owner(t)
		ana.enter(byURI(design)).moves(Whereabouts{Own: addrs(0)})
		second := ana.beside()
		room := second.enter(byURI(design))
		room.moves(Whereabouts{Own: addrs(9), Members: contacts(0, 1, 2, 3)})
		wantEqual(t, ana.ticketFor("Bo").Addrs[:1], addrs(0))
		wantEqual(t, ana.beside().ticketFor("Bo").Addrs, addrs(0, 1, 2, 3))

		room.moves(Whereabouts{Own: addrs(9)})
		wantEqual(t, second.ticketFor("Bo").Addrs, addrs(9, 0, 1, 2))
	})
}

func TestTheOwnersNodeNoticesARemovalStoredBesideIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana, _ := owner(t)
		room, command := ana.enter(byURI(design)), ana.beside()
		for _, name := range []string{"Bo", "Cy"} {
			command.ticketFor(name)
			seat := command.remove(name)
			time.Sleep(watchEvery)
			synctest.Wait()
			if _, removed := room.Roll().RemovalOf(seat.Seat); !removed {
				t.Errorf("the room has not heard that %s is removed", name)
			}
		}
	})
}

func TestAddressesAreWrittenSparinglyAndRemovalsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana, _ := owner(t)
		bo := start(t, "Bo")
		room := bo.enter(ana.ticketFor("Bo"))
		for n := range writesAtOnce + 5 {
			room.moves(Whereabouts{Own: addrs(n)})
		}
		wantEqual(t, bo.record().own, addrs(writesAtOnce-1))
		time.Sleep(writeEvery + refreshEvery)
		synctest.Wait()
		wantEqual(t, bo.record().own, addrs(writesAtOnce+4))

		ana.ticketFor("Cy")
		cy := ana.remove("Cy")
		room.hears(ana.record().removals)
		wantEqual(t, bo.record().removed(cy.Seat), true)

		room.moves(Whereabouts{Own: addrs(99)})
		room.close()
		wantEqual(t, bo.record().own, addrs(99))
	})
}

func TestAnOpenRoomDoesNotUndoWhatAnotherProcessDid(t *testing.T) {
	for name, change := range map[string]func(command *process){
		"forgotten": func(command *process) { check(command.t, command.Forget(design, false)) },
		"replaced":  func(command *process) { command.remember(withSecret("theirs")).close() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ana := start(t, "Ana")
				room := ana.remember(withSecret("ours"))
				change(ana.beside())
				defer ana.unchanged()()
				room.moves(Whereabouts{Members: contacts(1)})
				wantEqual(t, ana.Remembers(design), false)
				room.close()
			})
		})
	}
}

func TestAFileDamagedUnderAnOpenRoomIsReportedOnceAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ana, _ := owner(t)
		room, whole := ana.enter(byURI(design)), ana.record()
		check(t, os.Truncate(ana.file(), 100))
		wantUnchanged := ana.unchanged()
		room.moves(Whereabouts{Members: contacts(1)})
		time.Sleep(time.Minute)
		synctest.Wait()
		wantUnchanged()
		wantEqual(t, strings.Count(ana.logged(), "cut short or damaged"), 1)

		ana.overwrite(whole)
		time.Sleep(refreshEvery)
		synctest.Wait()
		wantEqual(t, ana.record().members, contacts(1))
	})
}
