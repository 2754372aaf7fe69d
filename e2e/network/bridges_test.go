//go:build linux

package network

import (
	"fmt"
	"testing"
	"time"
)

var (
	dockerBridges = []string{
		"docker0", "br-0c1f6e2a9b37", "br-27d94b80e5a1", "br-4a6e13c7f902", "br-68b2f05d1c4e", "br-9e5037ab64d8", "br-c3d81f9270b6", "br-f14c7a3e8d25",
	}
	namedBridges = []string{"backend", "cache", "db", "edge", "frontend", "mail", "queue", "search"}
)

// A containerHost describes a developer's machine on 192.168.1.0/24.
type containerHost struct {
	bridges      []string
	defaultRoute bool
}

// on makes the machine. Its bridges have 172.17.0.1 and up, as on every such
// machine, and each has a carrier because a container is attached to it.
func (c containerHost) on(lan segment, n int) *host {
	lan.t.Helper()
	h, containers := lan.newHost(fmt.Sprintf("192.168.1.%d/24", n)), newHost(lan.t)
	if c.defaultRoute {
		h.ip("route add default via 192.168.1.1")
	}
	for i, bridge := range c.bridges {
		h.ip("link add name %s up type bridge", bridge)
		h.ip("address add 172.%d.0.1/16 dev %s", 17+i, bridge)
		h.ip("link add veth%d up master %s type veth peer name eth%d netns %s", i, bridge, i, containers.namespace)
		containers.ip("link set eth%d up", i)
	}
	return h
}

func eachContainerHost(t *testing.T, test func(*testing.T, containerHost)) {
	for name, c := range map[string]containerHost{
		"Docker's names":                   {bridges: dockerBridges, defaultRoute: true},
		"Docker's names, no default route": {bridges: dockerBridges},
		"any names":                        {bridges: namedBridges, defaultRoute: true},
		"any names, no default route":      {bridges: namedBridges},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func TestHostsWithBridgesMeetByMDNS(t *testing.T) {
	eachContainerHost(t, func(t *testing.T, c containerHost) {
		lan := newSegment(t)
		here, there := c.on(lan, 2), c.on(lan, 3)
		ana, bo := here.join(room), there.join(room)
		within(t, 10*time.Second, "meeting by mDNS", together(ana, bo))
		exchange(ana, bo, "hello")
	})
}

func TestHostsWithBridgesMeetByTicket(t *testing.T) {
	eachContainerHost(t, func(t *testing.T, c containerHost) {
		lan := newSegment(t)
		ana := c.on(lan, 2).withoutMulticast().join(room)
		bo := c.on(lan, 3).withoutMulticast().join(ana.status().Ticket)
		within(t, 10*time.Second, "meeting by ticket", together(ana, bo))
		exchange(ana, bo, "hello")
	})
}

func TestBridgesKeepATicketShort(t *testing.T) {
	eachContainerHost(t, func(t *testing.T, c containerHost) {
		plain := containerHost{defaultRoute: c.defaultRoute}
		with := len(c.on(newSegment(t), 2).join(room).status().Ticket)
		without := len(plain.on(newSegment(t), 2).join(room).status().Ticket)
		t.Logf("the ticket has %d characters, and %d with no bridges", with, without)
		if limit := without * 5 / 4; with > limit {
			t.Errorf("want at most %d", limit)
		}
	})
}
