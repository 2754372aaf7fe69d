package p2p

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/wirepb"
	"github.com/presencenode/presence-node/presence"
)

// An outsider has the room's secret and no seat that counts.
type outsider struct {
	// ticket returns what it holds.
	ticket func(*team) Ticket
	// refused is its answer from a member, and lured what a member that dials it sends.
	refused, lured []string
	// wasSeated is true if an honest member might still pass on what it has signed.
	wasSeated bool
}

var outsiders = map[string]outsider{
	"removed": {func(w *team) Ticket {
		ticket := w.invite(Invitation{Name: "Mal"})
		w.remove("Mal")
		return ticket
	}, []string{"refusal"}, []string{"hello", "removals", "goodbye"}, true},
	"expired": {func(w *team) Ticket {
		defer time.Sleep(time.Second)
		return w.invite(Invitation{Name: "Mal", ExpiresIn: time.Second})
	}, []string{"refusal"}, []string{"hello", "goodbye"}, true},
	"with no seat": {func(w *team) Ticket {
		return must(w.ana.Ticket(teamURI))
	}, nil, []string{"hello"}, false},
	"with the URI and secret, as the first release": {func(w *team) Ticket {
		return Ticket{Dataset: ephemeral.Dataset{URI: teamURI, Secret: must(w.ana.Ticket(teamURI)).Dataset.Secret}}
	}, nil, []string{"hello"}, false},
}

// forEachOutsider tells a story in a room of Ana and Bo.
func forEachOutsider(t *testing.T, story func(w *team, bo *member, mal *visitor, o outsider)) {
	for name, o := range outsiders {
		t.Run(name, func(t *testing.T) {
			inTeam(t, func(w *team) {
				bo := w.invited("Bo")
				story(w, bo, w.visitor(o.ticket(w)), o)
			})
		})
	}
}

func findFor(m *member, anonymous bool) ephemeral.Batch {
	return direct.FindBatch(&wirepb.Find{Id: 1, Agent: string(m.Self().Agent), Tag: "chat"}, anonymous)
}

// answers counts the answers to finds that reach m from now on.
func (m *member) answers() func() int {
	before := m.Stats().MessagesIn
	return func() int {
		time.Sleep(time.Second)
		return int(m.Stats().MessagesIn - before)
	}
}

func TestAnOutsiderGetsNoLinkAndItsBroadcastsAndFindsGoNowhere(t *testing.T) {
	forEachOutsider(t, func(w *team, bo *member, mal *visitor, o outsider) {
		mal.dial(bo)
		answers := w.ana.answers()
		mal.flood(bo, mal.signed(chat("boo")), mal.signed(findFor(bo, true)), mal.signed(findFor(bo, false)))
		if n := answers(); n != 0 {
			w.Errorf("Ana was sent %d messages", n)
		}
		bos, _ := bo.present(), w.ana.present()
		mal.flood(bo, mal.beat())
		w.ana.say("members only")
		bo.wantHeard("members only")
		w.wantRoster(bos, "Ana", "Bo")
		mal.wantSent(o.refused...)
	})
}

func TestAnOutsiderThatIsDialledGetsNoAddressRecordOrBroadcast(t *testing.T) {
	forEachOutsider(t, func(w *team, bo *member, mal *visitor, o outsider) {
		bo.present()
		mal.lure(bo)
		for range 20 {
			w.ana.say("members only")
			time.Sleep(100 * time.Millisecond)
		}
		mal.wantSent(o.lured...)
	})
}

func TestAnOutsiderNeitherSendsNorGetsADirectMessage(t *testing.T) {
	forEachOutsider(t, func(w *team, bo *member, mal *visitor, o outsider) {
		if mal.openDirect(bo, false)("boo") || mal.openDirect(bo, true)("boo") {
			w.Error("its message was acknowledged")
		}
		bo.wantHeard()
		mal.wantSent(o.refused...)
		if err := bo.sendTo(mal); !errors.Is(err, ephemeral.ErrUnreachable) {
			w.Errorf("sending to it gives %v", err)
		}
		mal.wantSent("badge", "reset")
	})
}

func TestWhatAnOutsiderHasSignedCountsForNothingWhoeverBringsIt(t *testing.T) {
	forEachOutsider(t, func(w *team, bo *member, mal *visitor, o outsider) {
		anas, bos := w.ana.present(), bo.present()
		dan := w.visitor(w.invite(Invitation{Name: "Dan"}))
		dan.removals = bo.room.Roll().Removals()
		dan.dial(bo)
		dan.passOn(mal)
		time.Sleep(time.Second)
		dan.flood(bo, mal.beat(), mal.signed(ephemeral.Batch{Tag: "chat", Coalesce: true, Items: []ephemeral.Item{{}}}))
		for i := range 200 {
			dan.flood(bo, mal.signed(chat(strconv.Itoa(i))))
		}
		bo.wantHeard()
		w.ana.wantHeard()
		w.wantRoster(bos, "Ana", "Bo")
		w.wantRoster(anas, "Ana", "Bo")

		// Dan may not have heard that a seat has ended, but no honest member brings a forgery.
		if dan.flood(bo, dan.signed(chat("from Dan"))); !o.wasSeated {
			bo.wantHeard()
			return
		}
		bo.wantHeard("from Dan")
		bo.wantNoStrike()
		dan.passOn(dan)
		time.Sleep(time.Second)
		w.wantRoster(bos, "Ana", "Bo", "Dan")
	})
}

func TestTheFindsOfAnEndedSeatAreNeitherAnsweredNorBelieved(t *testing.T) {
	inTeam(t, func(w *team) {
		mal, dan := w.visitor(w.invite(Invitation{Name: "Mal"})), w.visitor(w.invite(Invitation{Name: "Dan"}))
		dan.dial(w.ana)
		dan.sent()
		dan.flood(w.ana, mal.signed(findFor(w.ana, false)))
		dan.wantSent("broadcast")

		w.remove("Mal")
		dan.sent()
		dan.flood(w.ana, mal.signed(findFor(w.ana, false)))
		dan.wantSent()

		// Ana knew where Mal's agent was.
		if _, err := w.ana.channel.Send(w.Context(), ephemeral.Recipient{Agent: mal.id.Agent()}, nil); !errors.Is(err, ephemeral.ErrUnreachable) {
			w.Errorf("sending to its agent gives %v", err)
		}
		if sent := mal.sent(); slices.Contains(sent, "direct message") {
			w.Errorf("it was sent %q", sent)
		}
	})
}

func TestARemovalCutsOffAMemberThatWillNotGo(t *testing.T) {
	for name, end := range map[string]func(*team){
		"removed": func(w *team) { w.remove("Mal") },
		"expired": func(w *team) { time.Sleep(time.Until(must(w.ana.Rooms().Members(teamURI))[1].Expires)) },
	} {
		t.Run(name, func(t *testing.T) {
			inTeam(t, func(w *team) {
				mal := w.visitor(w.invite(Invitation{Name: "Mal", ExpiresIn: 10 * time.Second}))
				bo := w.invited("Bo")
				bos := bo.present()
				// It keeps its connection, and its gossip stream, by way of another room.
				inLobby := w.join(bo.Node)
				lobbyist := &visitor{host: mal.host, keys: inLobby.room.keys, author: mal.author}
				w.check(w.stream(mal.host, bo, link.Protocol).Send(lobbyist.hello(bo.host.ID(), lobbyist.keys.Topic)))
				mal.dial(bo)
				w.check(mal.gossip.Send(subscription(inLobby.room.keys.Topic, true)))
				mal.flood(bo, mal.beat())
				send := mal.openDirect(bo, true)
				w.ana.say("before")
				if !send("direct") {
					w.Fatal("its direct message was refused")
				}
				w.check(bo.sendTo(mal))
				if sent := mal.sent(); !slices.Contains(sent, "broadcast before") {
					w.Fatalf("it was never in, and was sent %q", sent)
				}
				bo.heard()
				w.wantRoster(bos, "Bo", "Mal")

				end(w)
				time.Sleep(25 * time.Millisecond) // one hop
				w.wantRoster(bos, "Bo")
				w.ana.say("after")
				bo.say("after")
				mal.flood(bo, mal.beat(), mal.signed(chat("boo")), mal.signed(findFor(bo, true)))
				sent := mal.sent()
				if drops := bo.Stats().Drops; drops["no-link"] != 3 || !slices.Contains(sent, "reset") {
					w.Errorf("drops are %v, and it was sent %q", drops, sent)
				}
				if send("boo") || bo.sendTo(mal) == nil {
					w.Error("a direct stream still works")
				}
				bo.wantHeard("after")
				w.wantRoster(bos, "Bo")
				if sent = append(sent, mal.sent()...); slices.Contains(sent, "broadcast after") || slices.Contains(sent, "direct message") {
					w.Errorf("it was sent %q", sent)
				}
				inLobby.post("in the lobby")
				mal.wantSent("broadcast")
			})
		})
	}
}

func TestAViewerHearsEverythingAndMayOnlyBePresentAndFind(t *testing.T) {
	inTeam(t, func(w *team) {
		vi := w.arrive(w.invite(Invitation{Name: "Vi", Role: ephemeral.RoleViewer}))
		anas, vis := w.ana.present(), vi.present()
		w.ana.say("to all")
		must(w.ana.channel.Send(w.Context(), ephemeral.Recipient{Agent: vi.Self().Agent}, []byte("to you")))
		vi.wantHeard("to all", "to you")
		w.wantRoster(anas, "Ana", "Vi")
		w.wantRoster(vis, "Ana", "Vi")

		_, sendErr := vi.channel.Send(w.Context(), ephemeral.Recipient{Agent: w.ana.Self().Agent}, nil)
		_, claimErr := vis.Claim("pen")
		for _, err := range []error{vi.channel.Publish(w.Context(), nil), sendErr, claimErr} {
			if !errors.Is(err, ephemeral.ErrForbidden) || !strings.Contains(err.Error(), "viewer") {
				w.Errorf("got %v", err)
			}
		}
	})
}

func TestAViewerThatSendsAllTheSameIsSkippedAndItsForwarderKept(t *testing.T) {
	inTeam(t, func(w *team) {
		vi, dan := w.visitor(w.invite(Invitation{Name: "Vi", Role: ephemeral.RoleViewer})), w.visitor(w.invite(Invitation{Name: "Dan"}))
		anas, screen := w.ana.present(), w.ana.screen()
		vi.dial(w.ana)
		dan.dial(w.ana)
		for _, by := range []*visitor{vi, dan} {
			for range 100 {
				anonymous := chat("unsigned")
				anonymous.Anonymous = true
				by.flood(w.ana, vi.signed(chat("boo")), vi.signed(anonymous))
			}
			by.flood(w.ana, vi.signed(ephemeral.Batch{Tag: "cursor", Coalesce: true, Items: []ephemeral.Item{{Key: "mouse"}}}))
		}
		if vi.openDirect(w.ana, true)("boo") {
			w.Error("its direct message was acknowledged")
		}
		w.ana.wantHeard()
		if sent := dan.sent(); len(screen.arrived()) > 0 || slices.Contains(sent, "broadcast boo") || slices.Contains(sent, "broadcast unsigned") {
			w.Errorf("%d moves arrived, and Dan was sent %q", len(screen.arrived()), sent)
		}

		vi.flood(w.ana, vi.beatWith(`{"activities":[{"type":"claim","id":"pen","held":true,"number":9}]}`))
		dan.flood(w.ana, dan.signed(chat("from Dan")))
		w.ana.wantHeard("from Dan")
		w.ana.wantNoStrike()
		w.wantRoster(anas, "Ana", "Vi")
		claim := must(anas.Claim("pen"))
		if time.Sleep(5 * time.Second); !claim.Held() {
			w.Error("the viewer's claim stands in Ana's way")
		}
		for _, p := range anas.Roster().Peers {
			if !p.Self && slices.ContainsFunc(p.Activities, func(a presence.Activity) bool { return a.Type == presence.ActivityClaim }) {
				w.Errorf("%s is shown to claim", p.Member.Name)
			}
		}
	})
}

func TestOnlyTheOwnersSignatureEndsASeat(t *testing.T) {
	inTeam(t, func(w *team) {
		bo := w.invited("Bo")
		self, _ := bo.scope.Member()
		ticket := w.invite(Invitation{Name: "Mal"})
		for _, refusal := range []admission.Refusal{{}, {Removal: new(w.ana.room.keys.Remove(bo.id, self.Seat))}} {
			mal := w.visitor(ticket)
			mal.refusal = &refusal
			mal.lure(bo)
			if err := bo.sendTo(mal); err == nil || !slices.Contains(mal.sent(), "hello") {
				w.Errorf("it was not dialled, or sending gives %v", err)
			}
		}
		mal := w.visitor(ticket)
		mal.dial(bo)
		mal.removals = []admission.Removal{mal.keys.Remove(mal.id, self.Seat)}
		mal.tellRemovals()
		time.Sleep(time.Second)

		bo.say("still here")
		w.ana.wantHeard("still here")
		if status, drops := bo.scope.Status(), bo.Stats().Drops; status.Removed || drops["invalid"] != 1 {
			w.Errorf("status is %+v, and drops are %v", status, drops)
		}
	})
}
