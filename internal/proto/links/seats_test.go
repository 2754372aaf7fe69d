package links

import (
	"errors"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
)

var noon = time.Date(2030, time.May, 1, 12, 0, 0, 0, time.UTC)

// seatOf returns a lasting seat that has the client's name for its id.
func seatOf(id identity.ClientID) *admission.Seat {
	return &admission.Seat{Member: ephemeral.Member{Seat: string(id), Name: string(id), Role: ephemeral.RoleMember}}
}

func signed(seat string) admission.Removal {
	return admission.Removal{Seat: seat, Signature: "the owner's"}
}

func forged(seat string) admission.Removal {
	return admission.Removal{Seat: seat, Signature: "a guess"}
}

func removalsFrame(removals ...admission.Removal) Frame {
	return Frame{Kind: RemovalsFrame, Removals: removals}
}

func newSeatedDriver(t *testing.T) *driver {
	d := newDriver(t)
	config := d.config
	config.Admission = admission.New(admission.Config{
		Seat: seatOf(self), Dropped: config.Dropped,
		Authentic: func(r admission.Removal) bool { return r == signed(r.Seat) },
	})
	d.Machine = New(0, config)
	d.SetClock(0, noon)
	return d.after(0).after(0)
}

// admit has a peer dial this client, with the same removals.
func (d *driver) admit(id identity.ClientID, seat *admission.Seat) *Link {
	digest := d.Roll().Digest()
	return d.shake(Handshake{Peer: id, Seat: seat, Hello: Hello{Removals: digest}, OwnRemovals: digest})
}

// startVetting has a peer dial this client, with other removals.
func (d *driver) startVetting(id identity.ClientID) *Link {
	h := Handshake{Peer: id, Seat: seatOf(id), Hello: Hello{Removals: admission.Digest{1}}, OwnRemovals: d.Roll().Digest()}
	l := d.Proved(d.now, h, peer(self).Addrs)
	d.turn()
	return l
}

func TestNoAddressPassesBeforeTheRemovals(t *testing.T) {
	d := newSeatedDriver(t)
	l := d.startVetting("bo")
	d.receive(l, Frame{Kind: WantPeersFrame})
	d.receive(l, Frame{Kind: PeersFrame, Peers: []Peer{peer("cy")}})
	want(t, "frames, and those of removals", []int{d.count(Send), len(d.sent(l, RemovalsFrame))}, []int{1, 1})
	want(t, "the addresses of cy", d.AddrsOf("cy"), nil)

	d.receive(l, removalsFrame(signed("di")))
	want(t, "vetting", l.Vetting(), false)
	want(t, "lists of contacts", len(d.sent(l, PeersFrame)), 1)
}

func TestForgedRemovalEndsALinkThatIsBeingVetted(t *testing.T) {
	d := newSeatedDriver(t)
	cy := d.admit("cy", seatOf("cy"))
	bo := d.after(0).startVetting("bo")
	want(t, "faults", d.Received(d.now, bo, removalsFrame(forged("cy"))).Faults, 1)
	d.turn()
	want(t, "closed links", d.count(Close), 1)
	want(t, "contacts for bo", d.sent(bo, PeersFrame), nil)
	want(t, "removals for cy", d.sent(cy, RemovalsFrame), nil)
	want(t, "neighbors", d.Neighbors(), []*Link{cy})
}

func TestOnlyWhatIsAuthenticIsPassedOn(t *testing.T) {
	d := newSeatedDriver(t)
	bo, cy := d.admit("bo", seatOf("bo")), d.admit("cy", seatOf("cy"))
	want(t, "faults", d.Received(d.now, bo, removalsFrame(signed("di"), forged(self))).Faults, 1)
	want(t, "faults of a repeat", d.Received(d.now, cy, removalsFrame(signed("di"))).Faults, 0)
	d.turn()
	want(t, "for cy", d.sent(cy, RemovalsFrame), []Frame{removalsFrame(signed("di"))})
	want(t, "for bo", d.sent(bo, RemovalsFrame), nil)
	want(t, "unseated", d.Unseated(), false)
}

func TestOnlyTheOwnersSignatureStopsAClient(t *testing.T) {
	for name, c := range map[string]struct {
		refusal admission.Refusal
		stops   bool
	}{
		"a word of expiry":   {admission.Refusal{}, false},
		"a forged removal":   {admission.Refusal{Removal: new(forged(self))}, false},
		"another's removal":  {admission.Refusal{Removal: new(signed("cy"))}, false},
		"the seat's removal": {admission.Refusal{Removal: new(signed(self))}, true},
	} {
		d := newSeatedDriver(t)
		d.dialErr = d.Refused(d.now, c.refusal)
		d.learn(Invited, peer("bo"))
		want(t, name+": whether it dials no more", d.after(time.Minute).count(StartDial) == 0, c.stops)
		want(t, name+": whether its user is told that it is removed", d.Status().Removed, c.stops)
	}
}

func TestWordOfExpiryPointsToTheClocks(t *testing.T) {
	d := newSeatedDriver(t)
	d.dialErr = d.Refused(d.now, admission.Refusal{})
	want(t, "whether the dial fails as expired", errors.Is(d.dialErr, ErrExpired), true)
	d.learn(Hearsay, peer("bo"))
	want(t, "the status", d.Status(), disconnected("cannot reach bo: "+ErrExpired.Error()))
}

func TestSettingTheClockForwardEndsALinkAtOnce(t *testing.T) {
	d := newSeatedDriver(t)
	seat := seatOf("bo")
	seat.Expires = noon.Add(time.Hour)
	l := d.admit("bo", seat)
	d.after(sec).SetClock(d.now, seat.Expires)
	d.receive(l, Frame{Kind: PingFrame})
	want(t, "pongs", d.sent(l, PongFrame), nil)
	want(t, "barred, and reports that seats have ended", []int{d.count(Barred), d.count(SeatsEnded)}, []int{1, 1})
}

func TestRemovedPeerIsNeitherDialledNorNamedUntilItIsBack(t *testing.T) {
	d := newSeatedDriver(t)
	d.learn(Configured, peer("bo"))
	d.admit("bo", seatOf("bo"))
	d.Dialed(d.now, d.effects(StartDial)[0].Dial, nil)
	cy := d.admit("cy", seatOf("cy"))
	d.Remove(d.now, signed("bo"))
	d.after(time.Hour).receive(cy, Frame{Kind: WantPeersFrame})
	want(t, "dials", d.dialTimes("bo"), nil)
	want(t, "contacts for cy", len(d.sent(cy, PeersFrame)[0].Peers), 0)

	d.admit("bo", seatOf("bo's next"))
	d.after(0).receive(cy, Frame{Kind: WantPeersFrame})
	want(t, "contacts once it has a new seat", d.sent(cy, PeersFrame)[0].Peers, []Peer{peer("bo")})
}

func TestTwoThatARemovedNeighborNamedAreDialledInItsPlace(t *testing.T) {
	d := newSeatedDriver(t)
	for _, p := range crowd("n", MinLinks) {
		d.admit(p.ID, seatOf(p.ID))
	}
	d.receive(d.admit("bo", seatOf("bo")), Frame{Kind: PeersFrame, Peers: []Peer{peer("cy"), peer("di"), peer("ed")}})
	d.receive(d.LinkTo("n0"), Frame{Kind: PeersFrame, Peers: []Peer{peer("ed"), peer("flo")}})
	want(t, "dials with links enough", d.count(StartDial), 0)
	d.Remove(d.now, signed("bo"))
	d.turn()
	want(t, "dials in all, to di and to ed", []int{d.count(StartDial), len(d.dialTimes("di")), len(d.dialTimes("ed"))}, []int{2, 1, 1})
}

func TestRemovalIsConfirmedByAPongThatFollowsIt(t *testing.T) {
	d := newSeatedDriver(t)
	bo, cy := d.admit("bo", seatOf("bo")), d.admit("cy", seatOf("cy"))
	d.Probe(d.now)
	d.turn()
	earlier := d.sent(cy, PingFrame)[0]
	d.after(0).Remove(d.now, signed("bo"))
	for range 2 {
		want(t, "confirmed at once", d.ConfirmRemovals(d.now, 1), false)
	}
	d.turn()
	want(t, "pings for the removed and for cy", []int{len(d.sent(bo, PingFrame)), len(d.sent(cy, PingFrame))}, []int{0, 1})
	ping := d.sent(cy, PingFrame)[0]

	d.receive(cy, Frame{Kind: PongFrame, Ping: earlier.Ping})
	want(t, "after the answer to an earlier ping", d.ConfirmRemovals(d.now, 1), false)
	d.after(0).receive(cy, Frame{Kind: PongFrame, Ping: ping.Ping})
	want(t, "reports of progress", d.count(Progressed), 1)
	want(t, "after its answer", d.ConfirmRemovals(d.now, 1), true)
	d.Remove(d.now, signed("di"))
	want(t, "the next removal", d.ConfirmRemovals(d.now, 2), false)
}

func TestRemovalMadeAloneIsConfirmedByTheFirstNeighbor(t *testing.T) {
	d := newSeatedDriver(t)
	d.Remove(d.now, signed("cy"))
	want(t, "alone", d.ConfirmRemovals(d.now, 1), false)
	bo := d.after(sec).admit("bo", seatOf("bo"))
	want(t, "reports of progress", d.count(Progressed), 1)
	d.ConfirmRemovals(d.now, 1)
	d.turn()
	d.receive(bo, Frame{Kind: PongFrame, Ping: d.sent(bo, PingFrame)[0].Ping})
	want(t, "with a neighbor", d.ConfirmRemovals(d.now, 1), true)
}
