package p2p

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/presence"
)

const teamURI = "test://team"

// A team is an owned room, with its owner in it.
type team struct {
	*world
	ana *member
}

func inTeam(t *testing.T, story func(*team)) {
	inWorld(t, func(w *world) {
		node := w.start(Config{})
		must(node.Rooms().Create(RoomConfig{URI: teamURI, Name: "Ana"}))
		story(&team{w, w.open(node, ephemeral.Dataset{URI: teamURI})})
	})
}

func (w *team) invite(invitation Invitation) Ticket {
	w.Helper()
	ticket, _, err := w.ana.Rooms().Invite(teamURI, invitation)
	w.check(err)
	return must(ParseTicket(ticket.String()))
}

// arrive starts a guest that opens a ticket, and lets it settle.
func (w *team) arrive(ticket Ticket) *member {
	node := w.start(Config{})
	m := w.member(node, must(node.OpenTicket(w.Context(), ticket)))
	time.Sleep(time.Second)
	return m
}

func (w *team) invited(name string) *member { return w.arrive(w.invite(Invitation{Name: name})) }

func (w *team) remove(name string) (confirmed bool) {
	w.Helper()
	_, confirmed, err := w.ana.Rooms().Remove(w.Context(), teamURI, name)
	w.check(err)
	return confirmed
}

// post is say for a member whose only neighbor answers no ping.
func (m *member) post(text string) {
	must(m.channel.Post(m.w.Context(), ephemeral.Outgoing{Payload: []byte(text)}))
}

func (m *member) present() *presence.Room { return must(presence.Join(m.scope, presence.Config{})) }

func (w *team) wantRoster(room *presence.Room, want ...string) {
	w.Helper()
	var got []string
	for _, p := range room.Roster().Peers {
		got = append(got, p.Member.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.Errorf("the roster has %q, want %q", got, want)
	}
}

func (m *member) wantRemoved(why string) {
	m.w.Helper()
	if s := m.scope.Status(); !s.Removed || s.State != ephemeral.Disconnected || !strings.Contains(s.Reason, why) {
		m.w.Errorf("status is %+v, want it to say %q", s, why)
	}
}

func (m *member) wantNoStrike() {
	m.w.Helper()
	if drops := m.Stats().Drops; drops["invalid"] > 0 {
		m.w.Errorf("drops are %v", drops)
	}
}

func TestEveryMessageShowsItsSendersSeat(t *testing.T) {
	inTeam(t, func(w *team) {
		bo := w.invited("Bo")
		anas, bos := w.ana.screen(), bo.screen()
		bo.say("to all")
		must(bo.channel.Send(w.Context(), ephemeral.Recipient{Agent: w.ana.Self().Agent}, []byte("to you")))
		bos.stroke(3)
		messages := w.ana.heard()
		for _, move := range anas.arrived() {
			messages = append(messages, move.Message)
		}
		want, _ := bo.scope.Member()
		if len(messages) != 5 || want.Name != "Bo" || want.Role != ephemeral.RoleMember {
			w.Fatalf("%d messages came from %+v", len(messages), want)
		}
		for _, message := range messages {
			if message.Member == nil || *message.Member != want {
				w.Errorf("%q is from %+v", message.Payload, message.Member)
			}
		}
	})
}

func TestSomeoneInvitedWhileTheOwnerIsOfflineGetsIn(t *testing.T) {
	inTeam(t, func(w *team) {
		bo := w.invited("Bo")
		bos := bo.present()
		w.ana.present()
		time.Sleep(time.Second)
		w.check(w.ana.Close())
		w.check(w.ana.host.Close())

		cy := w.invited("Cy")
		cys := cy.present()
		time.Sleep(time.Second)
		w.wantRoster(bos, "Bo", "Cy")
		w.wantRoster(cys, "Bo", "Cy")
	})
}

func TestATicketOutlivesItsIssuerByItsVisibleNeighbors(t *testing.T) {
	inWorld(t, func(w *world) {
		room := w.room(7)
		issuer, unseen := room[0], room[1]
		for _, m := range room {
			if m != unseen {
				m.present()
			}
		}
		time.Sleep(5 * time.Second)
		ticket := must(issuer.Ticket(lobby.URI))
		named := slices.DeleteFunc(slices.Clone(room), func(m *member) bool {
			return !strings.Contains(strings.Join(ticket.Addrs, " "), string(m.Self().Client))
		})
		if len(named) != 4 || slices.Contains(named, unseen) || !strings.HasPrefix(ticket.String(), "presence1x") {
			w.Fatalf("it names %q", ticket.Addrs)
		}
		w.check(issuer.Close())
		w.check(issuer.host.Close())

		node := w.start(Config{})
		late := w.member(node, must(node.OpenTicket(w.Context(), ticket)))
		time.Sleep(time.Second)
		late.wantState(ephemeral.Connected)
	})
}

func TestARemovedMemberIsDroppedToldWhyAndStopsDialling(t *testing.T) {
	inTeam(t, func(w *team) {
		ticket := w.invite(Invitation{Name: "Cy"})
		bo, cy := w.invited("Bo"), w.arrive(ticket)
		anas, bos, cys := w.ana.present(), bo.present(), cy.present()
		time.Sleep(5 * time.Second)
		w.wantRoster(bos, "Ana", "Bo", "Cy")

		if !w.remove("Cy") {
			w.Error("nobody confirmed it")
		}
		time.Sleep(100 * time.Millisecond)
		w.wantRoster(anas, "Ana", "Bo")
		w.wantRoster(bos, "Ana", "Bo")
		w.wantRoster(cys)
		cy.wantRemoved("the owner has removed")
		if err := cy.channel.Publish(w.Context(), nil); !errors.Is(err, ephemeral.ErrForbidden) {
			w.Errorf("publishing gives %v", err)
		}

		time.Sleep(time.Minute)
		before := cy.Stats()
		bo.say("after")
		time.Sleep(time.Hour)
		if after := cy.Stats(); after.BytesOut != before.BytesOut || after.BytesIn != before.BytesIn {
			w.Errorf("its traffic went from %+v to %+v", before, after)
		}

		again := w.arrive(ticket)
		again.wantRemoved("the owner has removed")
		bo.say("later")
		again.wantHeard()
		cy.wantHeard()
		w.ana.wantHeard("after", "later")
	})
}

func TestASeatEndsWhenItExpires(t *testing.T) {
	inTeam(t, func(w *team) {
		ticket := w.invite(Invitation{Name: "Bo", ExpiresIn: time.Minute})
		bo := w.arrive(ticket)
		anas, _ := w.ana.present(), bo.present()
		time.Sleep(58 * time.Second)
		w.wantRoster(anas, "Ana", "Bo")
		time.Sleep(1100 * time.Millisecond)
		w.wantRoster(anas, "Ana")
		bo.wantRemoved("expired")
		if _, err := w.start(Config{}).OpenTicket(w.Context(), ticket); !errors.Is(err, ephemeral.ErrForbidden) || !strings.Contains(err.Error(), "expired") {
			w.Errorf("its ticket gives %v", err)
		}
	})
}

func TestAMemberThatMissedARemovalLearnsOfItBeforeItSendsAnything(t *testing.T) {
	inTeam(t, func(w *team) {
		ticket, removed := w.invite(Invitation{Name: "Bo"}), w.invite(Invitation{Name: "Mal"})
		dan := w.visitor(w.invite(Invitation{Name: "Dan"}))
		dan.removals = []admission.Removal{w.ana.room.keys.Remove(w.ana.id, w.visitor(removed).seat)}
		ticket.Addrs = nil
		bo := w.arrive(ticket)
		bo.present()

		// Dan's hello shows that he knows more, and he takes his time to say what.
		dan.dial(bo)
		bo.post("early")
		dan.wantSent("hello", "removals")
		dan.tellRemovals()
		time.Sleep(time.Second)
		bo.post("now")
		if sent := dan.sent(); !slices.Contains(sent, "peers") || !slices.Contains(sent, "broadcast now") {
			w.Errorf("he was sent %q", sent)
		}

		mal := w.visitor(removed)
		mal.dial(bo)
		mal.wantSent("refusal")
	})
}

func TestARemovalThatNobodyConfirmedSpreadsAtTheNextLink(t *testing.T) {
	inTeam(t, func(w *team) {
		bosTicket, cysTicket := w.invite(Invitation{Name: "Bo"}), w.invite(Invitation{Name: "Cy"})
		if w.remove("Cy") {
			w.Error("it was confirmed in an empty room")
		}
		bo := w.arrive(bosTicket)
		w.check(w.ana.Close())
		cysTicket.Addrs = bo.Addrs()
		w.arrive(cysTicket).wantRemoved("the owner has removed")
	})
}

func TestASeatForAnAgentAdmitsItsDevicesAndNobodyElse(t *testing.T) {
	inTeam(t, func(w *team) {
		bo := identity.Guest()
		ticket := w.invite(Invitation{Name: "Bo", For: bo.Agent()})
		if _, err := w.start(Config{}).OpenTicket(w.Context(), ticket); !errors.Is(err, ephemeral.ErrForbidden) {
			w.Errorf("another agent gets %v", err)
		}
		thief := w.visitor(ticket)
		thief.dial(w.ana)
		thief.wantSent()

		anas := w.ana.present()
		for _, id := range []*identity.Identity{bo, bo.WithDevice(nil)} {
			node := w.start(Config{Identity: id})
			w.member(node, must(node.OpenTicket(w.Context(), ticket))).present()
		}
		time.Sleep(time.Second)
		w.wantRoster(anas, "Ana", "Bo", "Bo")
	})
}

func TestTheTicketThatANodeShowsAdmitsOnlyTheOwner(t *testing.T) {
	inTeam(t, func(w *team) {
		ticket := must(ParseTicket(must(w.invited("Bo").Ticket(teamURI)).String()))
		if _, err := w.start(Config{}).OpenTicket(w.Context(), ticket); !errors.Is(err, ephemeral.ErrForbidden) {
			w.Errorf("a stranger gets %v", err)
		}
		laptop := w.start(Config{Identity: w.ana.id.WithDevice(nil)})
		scope := must(laptop.OpenTicket(w.Context(), ticket))
		time.Sleep(time.Second)
		if self, _ := scope.Member(); self.Role != ephemeral.RoleOwner || scope.Status().State != ephemeral.Connected {
			w.Errorf("her other device is %+v, and %+v", self, scope.Status())
		}
	})
}
