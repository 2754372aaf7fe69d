//go:build linux

package network

import (
	"strings"
	"testing"
	"time"
)

// refuseMulticast makes each send to mDNS's groups fail with EPERM, much as macOS
// fails them for an application that was denied Local Network access.
const refuseMulticast = `table inet refusal {
	chain output { type filter hook output priority filter; ip daddr 224.0.0.251 drop; ip6 daddr ff02::fb drop; }
}`

func TestRefusedMulticastShowsInTheStatusWhileItLasts(t *testing.T) {
	t.Parallel()
	lan := newSegment(t)
	h := lan.newHost("10.1.0.2/24")
	run(t, h.command("nft", refuseMulticast))
	ana := h.join(room)
	refused := func() bool {
		s := ana.status()
		return s.Status == "disconnected" && strings.Contains(s.Reason, "local network")
	}
	within(t, patience, "a status that names the local network", refused)
	throughout(t, 20*time.Second, "saying so while mDNS starts afresh", refused)

	run(t, h.command("nft", "delete table inet refusal"))
	within(t, 25*time.Second, "being alone again", func() bool { return ana.status().Status == "alone" })
	bo := lan.newHost("10.1.0.3/24").join(room)
	within(t, patience, "meeting by mDNS", together(ana, bo))
}
