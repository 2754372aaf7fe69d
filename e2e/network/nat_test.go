//go:build linux

package network

import (
	"strings"
	"testing"
	"time"
)

// meetBehindNATs starts two nodes that know only the relay.
func meetBehindNATs(t *testing.T, kind nat, transport string) (r *relay, ana, bo *node) {
	t.Helper()
	internet := newSegment(t)
	r = newRelay(internet)
	here, there := internet.behindNAT(2, kind), internet.behindNAT(3, kind)
	ana, bo = here.join(room, "--relay", r.addr(transport)), there.join(room, "--relay", r.addr(transport))
	within(t, 5*time.Second, "meeting through the relay", together(ana, bo))
	exchange(ana, bo, "hello")
	return r, ana, bo
}

// A stock relay cuts a circuit after two minutes or 128 KiB.
func TestRelayedLinkLastsThreeMinutesAndCarriesMegabytes(t *testing.T) {
	t.Parallel()
	_, ana, bo := meetBehindNATs(t, symmetric, "/quic-v1")
	for range 18 {
		exchange(ana, bo, strings.Repeat("x", 30_000)) // in all, 1.08 MB each way
		throughout(t, 10*time.Second, "online over a relayed link", func() bool {
			return ana.sees(bo) && bo.sees(ana) && ana.linkTo(bo).Relayed && bo.linkTo(ana).Relayed
		})
	}
	exchange(ana, bo, "still here")
	if l := ana.linkTo(bo); l.RTTMs <= 0 {
		t.Errorf("the link %+v has no round trip", l)
	}
}

func punched(a, b *node) func() bool {
	return func() bool {
		there, back := a.linkTo(b), b.linkTo(a)
		return there.Addr != "" && !there.Relayed && back.Addr != "" && !back.Relayed
	}
}

func TestPunchedLinkOutlivesTheRelay(t *testing.T) {
	t.Parallel()
	r, ana, bo := meetBehindNATs(t, cone, "/quic-v1")
	within(t, patience, "moving to a direct link", punched(ana, bo))
	r.kill()
	exchange(ana, bo, "just after")
	throughout(t, 70*time.Second, "online with no relay", together(ana, bo))
	exchange(ana, bo, "still here")
}

func TestRestartedRelayGetsItsPeersBack(t *testing.T) {
	t.Parallel()
	for name, downtime := range map[string]time.Duration{"at once": 0, "after a minute": time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, ana, bo := meetBehindNATs(t, symmetric, "/quic-v1")
			r.kill()
			time.Sleep(downtime)
			if s := ana.status(); downtime > 0 && (s.Status != "disconnected" || s.Reason == "") {
				t.Errorf("with the relay down the status is %q (%q), want disconnected and a reason", s.Status, s.Reason)
			}
			r.start()
			within(t, patience, "hearing from each other again", inTouch(ana, bo))
			exchange(ana, bo, "hello again")
			throughout(t, 40*time.Second, "online", together(ana, bo))
		})
	}
}

func TestRelayIsReachedOverWebSocket(t *testing.T) {
	t.Parallel()
	meetBehindNATs(t, symmetric, "/ws")
}

func TestTicketCarriesTheRelay(t *testing.T) {
	t.Parallel()
	internet := newSegment(t)
	ana := internet.behindNAT(2, symmetric).join(room, "--relay", newRelay(internet).addr("/quic-v1"))
	bo := internet.behindNAT(3, symmetric).join(ana.status().Ticket)
	within(t, 5*time.Second, "meeting by ticket", together(ana, bo))
	exchange(ana, bo, "hello")
}

// Without this, the tests above could pass through a hole in the topology.
func TestNATsKeepPeersApartAndTheStatusSaysWhy(t *testing.T) {
	t.Parallel()
	internet := newSegment(t)
	ana := internet.behindNAT(2, cone).join(room)
	bo := internet.behindNAT(3, cone).join(ana.status().Ticket)
	within(t, patience, "giving up", func() bool { return bo.status().Status == "disconnected" })
	if reason := bo.status().Reason; reason == "" || bo.sees(ana) {
		t.Errorf("the reason is %q and the peer seen %t, want a reason and no peer", reason, bo.sees(ana))
	}
}
