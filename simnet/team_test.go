package simnet_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// team makes the lobby an owned room. Its first peer is the owner, and the seats of the
// others are named by their places. Each node remembers its own.
func (w *world) team(size int) (room []*peer, tickets []p2p.Ticket) {
	w.Helper()
	owner := w.add()
	tickets = append(tickets, must(owner.Rooms().Create(p2p.RoomConfig{URI: lobby.URI, Name: "0"})))
	room = append(room, w.join(owner))
	for i := 1; i < size; i++ {
		tickets = append(tickets, room[0].invite(p2p.Invitation{Name: strconv.Itoa(i)}))
		room = append(room, w.seat(w.add(), tickets[i]))
	}
	w.within(5*time.Second, agree(room...))
	return room, tickets
}

func (w *world) seat(node *simnet.Node, ticket p2p.Ticket) *peer {
	defer must(node.Open(w.Context(), ticket.Dataset)).Close()
	return w.join(node)
}

func (p *peer) invite(invitation p2p.Invitation) p2p.Ticket {
	p.w.Helper()
	ticket, _, err := p.Rooms().Invite(lobby.URI, invitation)
	p.w.check(err)
	return ticket
}

func (p *peer) remove(name string) (confirmed bool) {
	p.w.Helper()
	_, confirmed, err := p.Rooms().Remove(p.w.Context(), lobby.URI, name)
	p.w.check(err)
	return confirmed
}

func toldRemoved(p *peer) func() error {
	return func() error {
		if status, roster := p.scope.Status(), p.roster(); !status.Removed || len(roster) > 0 {
			return fmt.Errorf("its status is %+v, and it shows %d peers", status, len(roster))
		}
		return nil
	}
}

func TestARemovalEmptiesASeatOnEveryDeviceWithinTwoSeconds(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room, tickets := w.team(12)
		last, twin := room[11], w.seat(w.add(), tickets[11])
		w.within(5*time.Second, agree(append(room, twin)...))
		for _, p := range []*peer{last, twin} {
			if shown, _ := room[1].room.Roster().Peer(p.Self().Client); shown.Member.Name != "11" {
				w.Errorf("it is shown as %+v", shown.Member)
			}
		}

		start := time.Now()
		if !room[0].remove("11") {
			w.Error("nobody confirmed it")
		}
		for _, problem := range []func() error{agree(room[:11]...), toldRemoved(last), toldRemoved(twin)} {
			w.within(2*time.Second-time.Since(start), problem)
		}
		time.Sleep(5 * time.Minute)
		for _, p := range room[:11] {
			if changes := p.changes(twin); changes[len(changes)-1].reason != presence.ReasonRemoved || len(changes) != 2 {
				w.Errorf("it saw %v", changes)
			}
		}
		w.check(last.Restart())
		if _, err := last.Open(w.Context(), lobby); !errors.Is(err, ephemeral.ErrForbidden) {
			w.Errorf("after a restart it gets %v", err)
		}
	})
}

func TestAMemberThatWasOfflineDuringARemovalNeverShowsTheRemoved(t *testing.T) {
	onBothEngines(t, simnet.Config{Topology: simnet.Full}, func(w *world) {
		room, _ := w.team(4)
		ana, bo, cy, mal := room[0], room[1], room[2], room[3]
		w.check(cy.Stop())
		w.Partition(mal.Node)
		ana.remove("3")
		w.check(ana.Stop())

		w.check(cy.Restart())
		cy = w.join(cy.Node)
		w.within(5*time.Second, agree(bo, cy))
		w.Heal()
		w.within(time.Minute, toldRemoved(mal))
		if changes := cy.changes(mal); len(changes) > 0 {
			w.Errorf("it saw %v", changes)
		}
	})
}

func TestANewInvitationBringsARemovedMemberBack(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room, _ := w.team(3)
		room[0].remove("2")
		w.within(2*time.Second, toldRemoved(room[2]))
		w.check(room[2].scope.Close())
		room[2] = w.seat(room[2].Node, room[0].invite(p2p.Invitation{Name: "again", ExpiresIn: time.Minute}))
		w.within(5*time.Second, agree(room...))
		time.Sleep(time.Minute)
		w.within(0, agree(room[:2]...))
		w.within(0, toldRemoved(room[2]))
	})
}

func TestTheSameURIAndSecretWithNoOwnerIsAnotherRoom(t *testing.T) {
	onBothEngines(t, simnet.Config{Topology: simnet.Full}, func(w *world) {
		room, tickets := w.team(2)
		scope := must(w.add().Open(w.Context(), ephemeral.Dataset{URI: lobby.URI, Secret: tickets[1].Dataset.Secret}))
		outsider := must(presence.Join(scope, presence.Config{}))
		time.Sleep(time.Minute)
		w.within(0, agree(room...))
		if online := outsider.Roster().Online; online != 1 {
			w.Errorf("the outsider sees %d online", online)
		}
	})
}

func TestAViewerIsPresentHearsAndCannotSpeak(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room, _ := w.team(2)
		viewer := w.seat(w.add(), room[0].invite(p2p.Invitation{Name: "Vi", Role: ephemeral.RoleViewer}))
		w.within(5*time.Second, agree(append(room, viewer)...))
		bo, vi := w.talker(room[1].Node), w.talker(viewer.Node)
		bo.say("to all")
		must(bo.channel.Send(w.Context(), ephemeral.Recipient{Client: vi.Self().Client}, []byte("to you")))
		time.Sleep(time.Second)
		if heard := slices.Sorted(slices.Values(vi.heard())); !slices.Equal(heard, []string{"to all", "to you"}) {
			w.Errorf("it heard %q", heard)
		}
		if err := vi.channel.Publish(w.Context(), nil); !errors.Is(err, ephemeral.ErrForbidden) {
			w.Errorf("publishing gives %v", err)
		}
	})
}
