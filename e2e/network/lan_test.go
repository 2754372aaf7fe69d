//go:build linux

package network

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"
	"time"
)

func TestLANPeersMeetAndMeetAgainAtANewAddress(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		movers int
		flags  []string
	}{
		"one moves": {movers: 1},
		// A QUIC connection may follow a move, but a TCP one cannot.
		"one moves on TCP": {movers: 1, flags: []string{"--listen", "/ip4/0.0.0.0/tcp/0"}},
		// Neither then knows where to dial, except by mDNS.
		"both move": {movers: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lan := newSegment(t)
			hosts := []*host{lan.newHost("10.1.0.2/24"), lan.newHost("10.1.0.3/24")}
			ana, bo := hosts[0].join(room, c.flags...), hosts[1].join(room, c.flags...)
			within(t, 5*time.Second, "meeting by mDNS", together(ana, bo))
			exchange(ana, bo, "hello")

			time.Sleep(20 * time.Second) // past the eager queries of a node that has just started
			for i, h := range hosts[:c.movers] {
				h.ip("address flush dev eth0")
				h.ip("address add 10.1.0.%d/24 dev eth0", 12+i)
			}
			within(t, 5*time.Second, "meeting at the new address", inTouch(ana, bo))
			exchange(ana, bo, "hello again")
			throughout(t, 40*time.Second, "online while the old connection dies", together(ana, bo))
			exchange(ana, bo, "still here")
		})
	}
}

func TestLANPeersMeetWithoutIPv6(t *testing.T) {
	t.Parallel()
	lan := newSegment(t)
	var nodes []*node
	for _, cidr := range []string{"10.1.0.2/24", "10.1.0.3/24"} {
		h := lan.newHost(cidr)
		h.ip("link set eth0 mtu 1279") // too small for IPv6, which Linux then takes off the interface
		nodes = append(nodes, h.join(room))
	}
	within(t, 5*time.Second, "meeting by mDNS", together(nodes[0], nodes[1]))
	exchange(nodes[0], nodes[1], "hello")
}

func TestLANPeerThatStartsWithNoNetworkMeetsOnceItHasOne(t *testing.T) {
	t.Parallel()
	lan, unplugged := newSegment(t), newHost(t)
	ana, bo := lan.newHost("10.1.0.2/24").join(room), unplugged.join(room)
	time.Sleep(20 * time.Second)
	lan.plug(unplugged, "eth0", "10.1.0.3/24")
	within(t, 5*time.Second, "meeting after being plugged in", together(ana, bo))
	exchange(ana, bo, "hello")
}

func TestMDNSNeverShowsTheURI(t *testing.T) {
	t.Parallel()
	lan := newSegment(t)
	heard := lan.newHost("10.1.0.9/24").sniff()
	ana, bo := lan.newHost("10.1.0.2/24").join(room), lan.newHost("10.1.0.3/24").join(room)
	within(t, patience, "meeting by mDNS", together(ana, bo))
	within(t, patience, "overhearing both", func() bool {
		return strings.Contains(heard.String(), ana.id) && strings.Contains(heard.String(), bo.id)
	})
	time.Sleep(10 * time.Second)
	packets := strings.ToLower(heard.String())
	for _, trace := range []string{"acme-corp", "quarterly", hex.EncodeToString([]byte(room[:12])), base64.StdEncoding.EncodeToString([]byte(room[:12]))} {
		if strings.Contains(packets, strings.ToLower(trace)) {
			t.Errorf("mDNS shows %q:\n%s", trace, packets)
		}
	}
}

func TestLoopbackSendsNoMDNS(t *testing.T) {
	t.Parallel()
	lan := newSegment(t)
	heard := lan.newHost("10.1.0.9/24").sniff()
	lan.newHost("10.1.0.2/24").join(room, "--loopback")
	throughout(t, 10*time.Second, "silence", func() bool { return heard.String() == "" })
}

func TestHostWithNoMulticastRunsAndSaysSoOnce(t *testing.T) {
	t.Parallel()
	lan := newSegment(t)
	deaf := lan.newHost("10.1.0.2/24").withoutMulticast()
	ana := deaf.join(room)
	bo := lan.newHost("10.1.0.3/24").join(ana.status().Ticket)
	within(t, 5*time.Second, "meeting by ticket", together(ana, bo))
	deaf.ip("address add 10.1.0.7/24 dev eth0") // a change of network is no reason to say it again
	throughout(t, 45*time.Second, "online", together(ana, bo))

	said := 0
	for line := range strings.Lines(ana.stderr.String()) {
		if line = strings.ToLower(line); strings.Contains(line, "multicast") || strings.Contains(line, "mdns") {
			said++
		}
	}
	if said != 1 {
		t.Errorf("said so %d times, want once", said)
	}
}
