package envelope

import (
	"crypto/rand"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/order"
)

func take(g *Gate, now time.Duration, h Head) bool {
	admitted := g.Admit(now, h, "neighbor")
	if admitted {
		g.Accept(now, h)
	}
	return admitted
}

func latest(g *Gate, author string, epoch uint64) uint64 {
	other, value := g.Latest(author, epoch)
	return max(other, value)
}

func TestValuesAreCountedApartFromOtherBroadcasts(t *testing.T) {
	g := NewGate(GateConfig{})
	take(g, 0, Head{Author: "ana", Epoch: 1, Seq: 6, Value: true})
	take(g, 0, Head{Author: "ana", Epoch: 1, Seq: 4})
	if other, value := g.Latest("ana", 1); other != 4 || value != 6 {
		t.Errorf("the latest are %d and the value %d", other, value)
	}
	take(g, 0, Head{Author: "ana", Epoch: 2, Seq: 1})
	if other, value := g.Latest("ana", 2); other != 1 || value != 0 {
		t.Errorf("after a restart the latest are %d and the value %d", other, value)
	}
}

func TestABroadcastIsTakenOnceAndWithinTheRate(t *testing.T) {
	var drops []string
	g := NewGate(GateConfig{Self: "me", Rate: 1, Dropped: func(reason string) { drops = append(drops, reason) }})
	for i, step := range []struct {
		now  time.Duration
		head Head
		want bool
	}{
		{0, Head{Author: "me", Epoch: 1, Seq: 1}, false},
		{0, Head{Author: "ana", Epoch: 1, Seq: 2}, true},
		{0, Head{Author: "ana", Epoch: 1, Seq: 2}, false},
		{0, Head{Author: "ana", Epoch: 1, Seq: 1}, true},
		{0, Head{Author: "ana", Epoch: 1, Seq: 3}, false},
		{0, Head{Author: "ana", Epoch: 1, Seq: 4, Reserved: true}, true},
		{time.Second, Head{Author: "ana", Epoch: 1, Seq: 3}, true},
	} {
		if got := take(g, step.now, step.head); got != step.want {
			t.Errorf("step %d: taken is %t", i, got)
		}
	}
	if !slices.Equal(drops, []string{"duplicate", "rate"}) || latest(g, "ana", 1) != 4 || latest(g, "ana", 2) != 0 {
		t.Errorf("the drops are %q, and the latest is %d", drops, latest(g, "ana", 1))
	}
}

func TestAKnownAuthorCostsNoAllocation(t *testing.T) {
	g, head := NewGate(GateConfig{}), Head{Author: "ana", Epoch: 1}
	if got := testing.AllocsPerRun(1000, func() { head.Seq++; take(g, 0, head) }); got != 0 {
		t.Errorf("%v allocations", got)
	}
}

func TestInventedClientsDisplaceOnlyEachOther(t *testing.T) {
	g, ana := NewGate(GateConfig{Clients: 8}), Head{Author: "ana", Epoch: 1, Seq: 1}
	take(g, 0, ana)
	for i := range 100 {
		take(g, time.Minute, Head{Author: strconv.Itoa(i), Epoch: 1, Seq: 1})
	}
	if take(g, time.Minute, ana) || g.Authors() != 8 {
		t.Errorf("Ana was forgotten, or %d are remembered", g.Authors())
	}
	take(g, senderTenure, Head{Author: "late", Epoch: 1, Seq: 1})
	if latest(g, "ana", 1) != 0 || g.Authors() != 8 {
		t.Errorf("Ana outstayed her tenure, or %d are remembered", g.Authors())
	}
}

func TestABanOutlastsTheLink(t *testing.T) {
	g := NewGate(GateConfig{})
	if g.Welcomes(0, "mal") {
		t.Error("a stranger is welcome")
	}
	g.Linked(0, "mal")
	for !g.Strike(0, "mal") {
		continue
	}
	g.Unlinked(0, "mal")
	if g.Welcomes(0, "mal") || g.Welcome(BanTime-1, "mal") {
		t.Error("the ban ended early")
	}
	if !g.Welcome(BanTime, "mal") || !g.Welcomes(BanTime, "mal") || g.Welcomes(2*BanTime, "mal") {
		t.Error("the welcome after the ban does not last for one handshake")
	}
}

func TestOnlyTheVeryEnvelopeIsACopy(t *testing.T) {
	g, ana := NewGate(GateConfig{}), NewAuthor(lobby, identity.Guest(), rand.Reader)
	raw := ana.Broadcast(1, chat("real"), order.Stamp{})
	g.Remember(FingerprintOf(raw))
	forged := ana.Seal(ana.Body(2, chat("forged")), Everyone)
	forged.Signature = must(lobby.Open(raw, Everyone)).Envelope.GetSignature()
	if !g.IsCopy(FingerprintOf(slices.Clone(raw))) || g.IsCopy(FingerprintOf(Marshal(forged))) {
		t.Error("the copy is not known, or the forgery is")
	}
	for i := range 10 * copiesKept {
		g.Remember(Fingerprint{checksum: uint32(i)})
	}
	if kept := len(g.copies.newer) + len(g.copies.older); kept > 2*copiesKept {
		t.Errorf("%d fingerprints are kept", kept)
	}
}

func TestADirectMessageIsDeliveredOnceHoweverItIsRetried(t *testing.T) {
	g, id := NewGate(GateConfig{}), identity.Guest()
	ana := NewAuthor(lobby, id, rand.Reader)
	l := must(lobby.Open(Marshal(ana.Seal(ana.Body(5, chat("psst")), "bo")), "bo"))
	head := l.Head()
	g.Attribute(0, head.Author, l, id.Agent())

	got := []Verdict{g.BeginDirect(head), g.BeginDirect(head)}
	g.EndDirect(head, false)
	got = append(got, g.BeginDirect(head))
	g.EndDirect(head, true)
	got = append(got, g.BeginDirect(head))
	head.Seq--
	got = append(got, g.BeginDirect(head))
	if want := []Verdict{Fresh, Busy, Fresh, Repeat, Stale}; !slices.Equal(got, want) {
		t.Errorf("the verdicts are %v, want %v", got, want)
	}
}
