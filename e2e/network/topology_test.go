//go:build linux

package network

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var serial atomic.Int32

// A host is a network namespace, which starts with nothing but loopback.
type host struct {
	t         *testing.T
	namespace string
	// binary is the presence-node that it runs, and clock how far that is off.
	binary string
	clock  time.Duration
	// port is the far end of the interface that was plugged in last.
	port string
	// router is set for one behind NAT, and env is added to that of what it starts.
	router *host
	env    []string
}

func newHost(t *testing.T) *host {
	t.Helper()
	h := &host{t: t, namespace: fmt.Sprintf("presence-test-%d-%d", os.Getpid(), serial.Add(1)), binary: currentBinary}
	run(t, exec.Command("ip", "netns", "add", h.namespace))
	t.Cleanup(func() { run(t, exec.Command("ip", "netns", "delete", h.namespace)) })
	h.ip("link set lo up")
	return h
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := execute(cmd); err != nil {
		t.Fatal(err)
	}
}

func execute(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

func (h *host) ip(format string, args ...any) {
	h.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	run(h.t, exec.Command("ip", append([]string{"-n", h.namespace}, words...)...))
}

func (h *host) command(args ...string) *exec.Cmd {
	return exec.Command("ip", append([]string{"netns", "exec", h.namespace}, args...)...)
}

// running makes h start binary from now on.
func (h *host) running(binary string) *host {
	h.binary = binary
	return h
}

// withClockOff moves the wall clock of what h starts from now on.
func (h *host) withClockOff(by time.Duration) *host {
	h.clock = by
	return h.running(skewedBinary)
}

// withoutMulticast keeps h from meeting anyone on its LAN by mDNS.
func (h *host) withoutMulticast() *host {
	h.t.Helper()
	h.ip("link set eth0 multicast off")
	return h
}

func (h *host) presenceNode(args ...string) *exec.Cmd {
	cmd := h.command(append([]string{h.binary}, args...)...)
	cmd.Env = slices.Concat(os.Environ(), h.env, []string{clockEnv + "=" + h.clock.String()})
	return cmd
}

// A segment is a bridge, in a namespace of its own.
type segment struct{ *host }

func newSegment(t *testing.T) segment {
	t.Helper()
	s := segment{newHost(t)}
	s.ip("link add br0 up type bridge mcast_snooping 0")
	return s
}

// plug gives h an interface on the segment. It has no IPv6 address, which would
// be a second way between hosts that the test does not control.
func (s segment) plug(h *host, device, cidr string) {
	s.t.Helper()
	h.port = fmt.Sprintf("port%d", serial.Add(1))
	s.ip("link add %s type veth peer name %s netns %s", h.port, device, h.namespace)
	s.ip("link set %s master br0 up", h.port)
	h.ip("link set %s addrgenmode none", device)
	h.ip("address add %s dev %s", cidr, device)
	h.ip("link set %s up", device)
}

func (s segment) newHost(cidr string) *host {
	s.t.Helper()
	h := newHost(s.t)
	s.plug(h, "eth0", cidr)
	return h
}

// public returns the nth address of a test's internet. libp2p punches and
// reserves only for addresses that look public, which rules out the ranges for
// documentation. 192.0.0.64/26 looks public to it, yet is reserved by the IETF
// and belongs to no real host.
func public(n int) string { return fmt.Sprintf("192.0.0.%d", 64+n) }

func publicCIDR(n int) string { return public(n) + "/26" }

// A nat is the nftables statement that maps a router's outgoing connections.
type nat string

const (
	// cone keeps the source port, as home routers do, so punching works.
	cone nat = "masquerade"
	// symmetric picks a port at random for each destination, so it cannot.
	symmetric nat = "masquerade fully-random"
)

const routerRules = `table ip router {
	chain input { type filter hook input priority filter; iifname "wan" drop; }
	chain forward { type filter hook forward priority filter; iifname "wan" ct state != { established, related } drop; }
	chain postrouting { type nat hook postrouting priority srcnat; oifname "wan" %s; }
}`

// behindNAT returns a host on a LAN of its own, whose router has the nth public
// address and lets in only replies.
func (s segment) behindNAT(n int, kind nat) *host {
	t := s.t
	t.Helper()
	router, lan := newHost(t), newSegment(t)
	s.plug(router, "wan", publicCIDR(n))
	lan.plug(router, "lan", fmt.Sprintf("10.0.%d.1/24", n))
	run(t, router.command("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward"))
	run(t, router.command("nft", fmt.Sprintf(routerRules, kind)))
	h := lan.newHost(fmt.Sprintf("10.0.%d.2/24", n))
	h.ip("route add default via 10.0.%d.1", n)
	h.router = router
	return h
}

// withOnlyHTTPS has h's router drop all that it sends but TCP to port 443.
func (h *host) withOnlyHTTPS() *host {
	h.t.Helper()
	run(h.t, h.router.command("nft", `add rule ip router forward iifname "lan" tcp dport 443 accept; add rule ip router forward iifname "lan" drop`))
	return h
}
