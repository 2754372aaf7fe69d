//go:build linux

package network

import (
	"testing"
	"time"
)

var privateRoom = params{"dataset": "team://acme-corp/salaries", "secret": secret}

// afterStrangersTicket runs test on a node in a private room. Before it entered
// that, it met a stranger through a relay that only the stranger's ticket names.
func afterStrangersTicket(t *testing.T, test func(t *testing.T, internet segment, r *relay, private *node)) {
	for name, closed := range map[string]bool{"its room closed": true, "its room still open": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			internet := newSegment(t)
			r := newRelay(internet)
			// Over TCP, the relay's death is noticed at once.
			stranger := internet.behindNAT(2, symmetric).join(room, "--relay", r.addr("/tcp/4001"))
			ticket := stranger.status().Ticket
			if !namesTheRelay(t, ticket) {
				t.Fatalf("the stranger's ticket %s does not name its relay", ticket)
			}
			ana := internet.behindNAT(3, symmetric).join(ticket)
			within(t, patience, "meeting the stranger", together(ana, stranger))
			if closed {
				ana.call("dataset.close", params{"dataset": room}, nil)
			}
			test(t, internet, r, ana.enter(privateRoom))
		})
	}
}

func namesTheRelay(t *testing.T, ticket string) bool {
	t.Helper()
	return namesAddress(t, ticket, public(1))
}

func TestStrangersRelayIsNotInAnotherRoomsTicket(t *testing.T) {
	t.Parallel()
	afterStrangersTicket(t, func(t *testing.T, _ segment, _ *relay, private *node) {
		throughout(t, 3*time.Second, "a ticket without the relay", func() bool { return !namesTheRelay(t, private.status().Ticket) })
	})
}

func TestStrangersRelayIsNotToldOfAnotherRoom(t *testing.T) {
	t.Parallel()
	afterStrangersTicket(t, func(t *testing.T, internet segment, r *relay, private *node) {
		// A member who asks the relay would be led to any node registered there.
		asker := internet.behindNAT(4, symmetric).serve("--relay", r.addr("/tcp/4001")).enter(privateRoom)
		within(t, patience, "reaching the relay", func() bool { return asker.status().Status == "alone" || asker.sees(private) })
		throughout(t, 25*time.Second, "not being found at the relay", func() bool { return !asker.sees(private) })
	})
}

func TestStrangersDeadRelayLeavesAnotherRoomAlone(t *testing.T) {
	t.Parallel()
	afterStrangersTicket(t, func(t *testing.T, _ segment, r *relay, private *node) {
		alone := func() bool { return private.status().Status == "alone" }
		within(t, patience, "finding nobody", alone)
		r.kill()
		throughout(t, 25*time.Second, "alone with the relay dead", alone)
	})
}
