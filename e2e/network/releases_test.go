//go:build linux

package network

import (
	"slices"
	"strconv"
	"testing"
	"time"
)

// brisk makes a silent peer idle after 3 s, and offline after 8 s.
var brisk = []string{"--heartbeat", "1s", "--offline-after", "8s"}

// eachWayRound runs test for every release, once with the current binary in the
// named role and the release as the other, and once the other way round.
func eachWayRound(t *testing.T, role string, test func(t *testing.T, inRole, other string)) {
	for commit, release := range releaseBinaries {
		t.Run("current "+role+" "+commit, func(t *testing.T) {
			t.Parallel()
			test(t, currentBinary, release)
		})
		t.Run(commit+" "+role+" current", func(t *testing.T) {
			t.Parallel()
			test(t, release, currentBinary)
		})
	}
}

func TestReleasesShareARoom(t *testing.T) {
	for name, open := range map[string]params{
		"public":  {"dataset": room},
		"private": {"dataset": room, "secret": secret},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachWayRound(t, "invites", func(t *testing.T, inviter, guest string) {
				lan := newSegment(t)
				ana := lan.newHost("10.1.0.2/24").withoutMulticast().running(inviter).serve(brisk...).enter(open)
				guests := lan.newHost("10.1.0.3/24").withoutMulticast().running(guest)
				bo := guests.join(ana.status().Ticket, brisk...)
				within(t, patience, "meeting by ticket", together(ana, bo))
				wantChangeSeen(ana, bo)
				wantChangeSeen(bo, ana)
				exchange(ana, bo, "hello")
				deliver(ana, bo, params{"agentId": bo.agent}, "for Bo")
				deliver(bo, ana, params{"agentId": ana.agent}, "for Ana")
				throughout(t, 5*time.Second, "online on heartbeats alone", together(ana, bo))
				bo.quit()
				wantDeparture(ana, bo, "left")

				cy := guests.join(ana.status().Ticket, brisk...)
				within(t, patience, "meeting another guest", together(ana, cy))
				cy.kill()
				wantDeparture(ana, cy, "timeout")
			})
		})
	}
}

func TestReleasesMeetOnALAN(t *testing.T) {
	eachWayRound(t, "waits for", func(t *testing.T, first, second string) {
		lan := newSegment(t)
		ana := lan.newHost("10.1.0.2/24").running(first).join(room)
		bo := lan.newHost("10.1.0.3/24").running(second).join(room)
		within(t, patience, "meeting by mDNS", together(ana, bo))
		exchange(ana, bo, "hello")
	})
}

func TestReleasesForwardForEachOther(t *testing.T) {
	eachWayRound(t, "forwards for", func(t *testing.T, middle, ends string) {
		// The host between the two LANs routes nothing.
		left, right := newSegment(t), newSegment(t)
		between := left.newHost("10.1.0.2/24").running(middle)
		right.plug(between, "eth1", "10.2.0.2/24")
		bo := between.join(room, brisk...)
		ana := left.newHost("10.1.0.3/24").running(ends).join(room, brisk...)
		farHost := right.newHost("10.2.0.3/24").running(ends)
		cy := farHost.join(room, brisk...)
		within(t, patience, "meeting through the middle", together(ana, cy))
		wantChangeSeen(ana, cy)
		wantChangeSeen(cy, ana)
		deliver(ana, cy, nil, "hello")
		deliver(cy, ana, nil, "hello back")
		throughout(t, 5*time.Second, "online with no link between the ends", func() bool {
			return ana.sees(cy) && cy.sees(ana) && ana.linkTo(cy) == link{} && ana.linkTo(bo) != link{}
		})
		cy.quit()
		wantDeparture(ana, cy, "left")

		di := farHost.join(room, brisk...)
		within(t, patience, "meeting another through the middle", together(ana, di))
		di.kill()
		wantDeparture(ana, di, "timeout")
	})
}

func TestReleasesGetEveryLastValue(t *testing.T) {
	eachWayRound(t, "stands between", func(t *testing.T, middle, ends string) {
		// Each LAN has a pair, and only the host between them is on both.
		left, right := newSegment(t), newSegment(t)
		between := left.newHost("10.1.0.2/24").running(middle)
		right.plug(between, "eth1", "10.2.0.2/24")
		all := []*node{between.join(room)}
		for _, h := range []*host{left.newHost("10.1.0.3/24"), left.newHost("10.1.0.4/24"), right.newHost("10.2.0.3/24"), right.newHost("10.2.0.4/24")} {
			all = append(all, h.running(ends).join(room))
			within(t, patience, "meeting", together(all[0], all[len(all)-1]))
		}
		for _, n := range all {
			n.call("channel.open", params{"dataset": n.dataset, "tag": "cursor", "coalesce": true}, nil)
		}
		const moves = 20
		for i := range 2 * moves {
			for _, n := range all {
				n.call("channel.publish", params{"dataset": n.dataset, "tag": "cursor", "key": strconv.Itoa(i % 2), "payload": strconv.Itoa(i)}, nil)
			}
			time.Sleep(15 * time.Millisecond)
		}
		for _, n := range all {
			wantLastMoves(n, 2*(len(all)-1), 2*moves-2)
		}
	})
}

// wantLastMoves reads until that many cursors have come to a last move. Moves rise, and
// are even for one of a client's two cursors and odd for the other.
func wantLastMoves(n *node, cursors, last int) {
	n.t.Helper()
	newest := map[string]int{}
	for cursors > 0 {
		got := n.receive(n.inbox, "a last move").Params
		move, err := strconv.Atoi(got.Payload)
		cursor := got.From.ClientID + strconv.Itoa(move%2)
		if before, ok := newest[cursor]; err != nil || ok && move <= before {
			n.t.Fatalf("the move %q came after %d", got.Payload, before)
		}
		if newest[cursor] = move; move >= last {
			cursors--
		}
	}
}

func TestReleasesMeetThroughEachOthersRelay(t *testing.T) {
	eachWayRound(t, "relays for", func(t *testing.T, relayBinary, other string) {
		internet := newSegment(t)
		addr := newRelayOf(relayBinary, internet).addr("/quic-v1")
		ana := internet.behindNAT(2, symmetric).running(other).join(room, "--relay", addr)
		// Bo finds Ana at the meeting point, and Cy learns of the relay from her ticket.
		bo := internet.behindNAT(3, symmetric).running(other).join(room, "--relay", addr)
		within(t, patience, "meeting at the relay", together(ana, bo))
		exchange(ana, bo, "hello")
		cy := internet.behindNAT(4, symmetric).running(relayBinary).join(ana.status().Ticket)
		within(t, patience, "linking to the other version", func() bool { return ana.linkTo(cy).Relayed && cy.linkTo(ana).Relayed })
		within(t, patience, "meeting the other version", together(ana, cy))
		exchange(ana, cy, "hello again")
	})
}

// wantChangeSeen has n change each part of its state, and watcher see that.
func wantChangeSeen(n, watcher *node) {
	n.t.Helper()
	n.call("presence.update", params{
		"dataset": n.dataset, "availability": "busy", "focus": params{"path": "/budget"}, "custom": params{"name": "Pia"},
	}, nil)
	n.call("presence.setActivity", params{"dataset": n.dataset, "activity": params{"type": "call", "id": "standup"}}, nil)

	type activity struct{ Type, ID string }
	type peer struct {
		ClientID, AgentID, Availability string
		Focus                           struct{ Path string }
		Custom                          struct{ Name string }
		Activities                      []activity
	}
	within(n.t, patience, "seeing a change", func() bool {
		var roster struct{ Peers []peer }
		watcher.call("presence.peers", params{"dataset": watcher.dataset}, &roster)
		return slices.ContainsFunc(roster.Peers, func(p peer) bool {
			return p.ClientID == n.id && p.AgentID == n.agent && p.Availability == "busy" && p.Focus.Path == "/budget" &&
				p.Custom.Name == "Pia" && slices.Equal(p.Activities, []activity{{"call", "standup"}})
		})
	})
}

// wantDeparture waits for watcher to take gone off its roster.
func wantDeparture(watcher, gone *node, reason string) {
	watcher.t.Helper()
	var got any
	within(watcher.t, patience, "a removal as "+reason, func() (removed bool) {
		got, removed = watcher.departures.Load(gone.id)
		return removed
	})
	if got != reason {
		watcher.t.Fatalf("the peer was removed as %q, want %q", got, reason)
	}
}
