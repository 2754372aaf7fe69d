//go:build linux

package network

import (
	"slices"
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
