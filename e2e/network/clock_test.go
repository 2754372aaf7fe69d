//go:build linux

package network

import (
	"strings"
	"testing"
	"time"
)

// eachWrongClock runs test with offsets past the hour that libp2p allows a TLS
// certificate, and for which a relay reserves a slot.
func eachWrongClock(t *testing.T, test func(t *testing.T, off time.Duration)) {
	for name, off := range map[string]time.Duration{
		"70 minutes slow": -70 * time.Minute,
		"2 hours fast":    2 * time.Hour,
		"a day slow":      -24 * time.Hour,
		"a day fast":      24 * time.Hour,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, off)
		})
	}
}

// eachWrongSide runs test on two hosts that only a ticket can bring together,
// with each wrong clock on each of them.
func eachWrongSide(t *testing.T, test func(t *testing.T, inviter, guest *host)) {
	for wrong, name := range []string{"inviter", "guest"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachWrongClock(t, func(t *testing.T, off time.Duration) {
				lan := newSegment(t)
				hosts := []*host{lan.newHost("10.1.0.2/24").withoutMulticast(), lan.newHost("10.1.0.3/24").withoutMulticast()}
				hosts[wrong].withClockOff(off)
				test(t, hosts[0], hosts[1])
			})
		})
	}
}

func TestWrongClockMeetsByTicket(t *testing.T) {
	eachWrongSide(t, func(t *testing.T, inviter, guest *host) {
		ana := inviter.join(room)
		bo := guest.join(ana.status().Ticket)
		within(t, 10*time.Second, "meeting by ticket", together(ana, bo))
		exchange(ana, bo, "hello")
	})
}

func TestWrongClockMeetsByMDNS(t *testing.T) {
	eachWrongClock(t, func(t *testing.T, off time.Duration) {
		lan := newSegment(t)
		ana, bo := lan.newHost("10.1.0.2/24").join(room), lan.newHost("10.1.0.3/24").withClockOff(off).join(room)
		within(t, 10*time.Second, "meeting by mDNS", together(ana, bo))
		exchange(ana, bo, "hello")
	})
}

func TestWrongClockMeetsThroughARelay(t *testing.T) {
	eachWrongClock(t, func(t *testing.T, off time.Duration) {
		internet := newSegment(t)
		r := newRelay(internet)
		flags := []string{"--relay", r.addr("/quic-v1"), "--relay", r.addr("/tcp/4001")}
		ana := internet.behindNAT(2, symmetric).withClockOff(off).join(room, flags...)
		// She is alone only once she has a slot, without which she could dial Bo
		// but nobody could dial her.
		within(t, patience, "getting a slot", func() bool { return ana.status().Status == "alone" })
		bo := internet.behindNAT(3, symmetric).join(room, flags...)
		within(t, patience, "meeting through the relay", together(ana, bo))
		exchange(ana, bo, "hello")
	})
}

var onlyQUIC = []string{"--listen", "/ip4/0.0.0.0/udp/0/quic-v1"}

func TestWrongClockMeetsOverQUICAlone(t *testing.T) {
	eachWrongSide(t, func(t *testing.T, inviter, guest *host) {
		ana := inviter.join(room, onlyQUIC...)
		bo := guest.join(ana.status().Ticket, onlyQUIC...)
		within(t, 10*time.Second, "meeting by ticket", together(ana, bo))
	})
}

// slowGuest enters a room of the first release, whose certificate is libp2p's own
// and so has yet to start by the guest's clock.
func slowGuest(t *testing.T, inviterFlags ...string) (inviter, guest *node) {
	lan := newSegment(t)
	inviter = lan.newHost("10.1.0.2/24").withoutMulticast().running(releaseBinaries[releases[0]]).join(room, inviterFlags...)
	return inviter, lan.newHost("10.1.0.3/24").withoutMulticast().withClockOff(-24 * time.Hour).join(inviter.status().Ticket)
}

func TestWrongClockMeetsOverNoiseWhereACertificateFails(t *testing.T) {
	t.Parallel()
	ana, bo := slowGuest(t)
	within(t, 10*time.Second, "meeting by ticket", together(ana, bo))
	exchange(ana, bo, "hello")
}

// This also shows that the clocks of the tests above are really off.
func TestWrongClockIsNamedWhereThereIsOnlySuchACertificate(t *testing.T) {
	t.Parallel()
	_, bo := slowGuest(t, onlyQUIC...)
	blamesTheClock := func() bool {
		s := bo.status()
		return s.Status == "disconnected" && strings.Contains(s.Reason, "clock")
	}
	within(t, 15*time.Second, "a status that names the clock", blamesTheClock)
	throughout(t, 8*time.Second, "naming the clock while it redials", blamesTheClock)
}
