//go:build linux

// Package network tests the presence-node binary across LANs and NATs, which
// it builds out of network namespaces. They are joined only to each other, so
// no packet leaves them. It needs root, iproute2, nftables and the git
// history.
//
// A test with many short cases runs them in parallel, but is not parallel
// itself: if all nodes started at once, two cores would miss the time limits.
package network

import (
	"fmt"
	"log"
	"net"
	"os"
	"testing"
	"time"
)

// sniffEnv makes the test binary print mDNS packets instead of testing.
const sniffEnv = "NETWORK_TEST_SNIFF"

func TestMain(m *testing.M) {
	if os.Getenv(sniffEnv) != "" {
		log.Fatal(sniff())
	}
	if err := buildAndRun(m); err != nil {
		log.Fatal(err)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "presence-network-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := buildBinaries(dir); err != nil {
		return err
	}
	m.Run()
	return nil
}

// sniff runs on a host of a test's LAN.
func sniff() error {
	lan, err := net.InterfaceByName("eth0")
	if err != nil {
		return err
	}
	conn, err := net.ListenMulticastUDP("udp4", lan, &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: 5353})
	if err != nil {
		return err
	}
	fmt.Println("listening")
	packet := make([]byte, 64<<10)
	for {
		n, err := conn.Read(packet)
		if err != nil {
			return err
		}
		fmt.Printf("%q\n", packet[:n])
	}
}

// within fails the test unless done comes true in time, and logs how long it took.
func within(t *testing.T, limit time.Duration, what string, done func() bool) {
	t.Helper()
	start := time.Now()
	for !done() {
		if time.Since(start) > limit {
			t.Fatalf("%s: not within %v", what, limit)
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Logf("%s: %v", what, time.Since(start).Round(10*time.Millisecond))
}

// throughout fails the test if holds is ever false during the period.
func throughout(t *testing.T, period time.Duration, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); time.Since(start) < period; time.Sleep(500 * time.Millisecond) {
		if !holds() {
			t.Fatalf("%s: only for %v of %v", what, time.Since(start).Round(time.Second), period)
		}
	}
}
