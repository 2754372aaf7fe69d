package links

import (
	"slices"
	"testing"
	"time"
)

func TestDialsOnlyForTheLinksThatAreShort(t *testing.T) {
	for have, dials := range map[int]int{0: 6, 4: 2, 6: 0} {
		d := newDriver(t)
		d.acceptCrowd(have)
		d.learn(Hearsay, crowd("c", 50)...)
		want(t, "dials", d.count(StartDial), dials)
	}
}

func TestSlowDialsAreJoinedByOthersUpToALimit(t *testing.T) {
	d := newDriver(t)
	d.learn(Hearsay, crowd("c", 50)...)
	d.wait(499 * ms)
	want(t, "dials at first", d.count(StartDial), 6)
	d.wait(ms)
	want(t, "dials after half a second", d.count(StartDial), 12)
	d.wait(5 * sec)
	want(t, "dials in the end", d.count(StartDial), 32)
}

func TestCrowdedClientAsksOlderNeighborsToGoAndDropsNone(t *testing.T) {
	for seed := range uint64(20) {
		d := newSeededDriver(t, seed)
		all := d.acceptCrowd(8)
		want(t, "asked of 8", len(d.sent(nil, CrowdedFrame)), 0)
		all = append(all, d.accept("ninth"))
		d.wait(time.Hour)
		want(t, "asked of 9", len(d.sent(nil, CrowdedFrame)), 1)
		want(t, "neighbors", len(d.Neighbors()), 9)
		for _, newer := range all[4:] {
			want(t, "asked of the newer half", len(d.sent(newer, CrowdedFrame)), 0)
		}
	}
}

func TestCrowdedNeighborIsLeftOnlyOnceItCanBeSpared(t *testing.T) {
	d := newDriver(t)
	busy := d.acceptCrowd(6)[0]
	d.receive(busy, Frame{Kind: CrowdedFrame})
	want(t, "goodbyes with 5 others", d.goodbyes(busy), nil)
	d.accept("ana")
	want(t, "goodbyes with 6 others", d.goodbyes(busy), []Goodbye{{Reason: Surplus}})
	want(t, "shed and unlinked", []int{d.count(Shed), d.count(Unlinked)}, []int{1, 0})
}

func TestKeptNeighborsAreAskedToGoLast(t *testing.T) {
	for seed := range uint64(20) {
		d := newSeededDriver(t, seed)
		all := d.acceptCrowd(8)
		for _, l := range all[:3] {
			d.Keep(l.Peer, true)
		}
		d.accept("ninth")
		want(t, "asked of the one older that is not kept", len(d.sent(all[3], CrowdedFrame)), 1)

		for _, l := range all {
			d.Keep(l.Peer, true)
		}
		d.accept("tenth")
		want(t, "asked, with all the older kept", len(d.sent(nil, CrowdedFrame)), 2)
	}
}

func TestFullClientThatAllHaveAskedToGoMakesRoomForOthers(t *testing.T) {
	d := newDriver(t)
	for _, l := range d.acceptCrowd(128) {
		d.receive(l, Frame{Kind: CrowdedFrame})
	}
	for _, p := range crowd("other", 6) {
		want(t, "goodbyes to a newcomer", d.goodbyes(d.accept(p.ID)), nil)
	}
	want(t, "neighbors", len(d.Neighbors()), 6)
}

func TestDialsAskForContactsUntilSeveralSamplesAreKnown(t *testing.T) {
	for known, asks := range map[int]bool{17: true, 63: true, 64: false} {
		d := newDriver(t)
		d.learn(Hearsay, crowd("c", known)...)
		want(t, "asks", d.effects(StartDial)[0].Dial.WantPeers, asks)
	}
}

func TestFullClientRefusesANewcomerButRefersItToOthers(t *testing.T) {
	d := newDriver(t)
	d.acceptCrowd(128)
	late := d.shake(Handshake{Peer: "late", Hello: Hello{WantPeers: true}})
	want(t, "goodbyes", d.goodbyes(late), []Goodbye{{Reason: Surplus}})
	want(t, "neighbors", len(d.Neighbors()), 128)
	want(t, "dropped", d.dropped, []string{"link-limit"})
	referral := d.sent(late, PeersFrame)[0].Peers
	want(t, "first of the referral", referral[0], peer(self))
	want(t, "others in the referral", len(referral[1:]), 16)
}

func TestPeerThatHadTooManyLinksRestsUnlessTheClientIsCutOff(t *testing.T) {
	d := newDriver(t)
	d.accept("ana")
	d.hearGoodbye(d.accept("busy"), Goodbye{Reason: Surplus})
	want(t, "dials with a link left", d.after(time.Hour).dialTimes("busy"), []time.Duration{time.Minute})

	d = newDriver(t)
	ana := d.accept("ana")
	d.hearGoodbye(d.accept("busy"), Goodbye{Reason: Surplus})
	d.wait(sec)
	d.lose(ana)
	want(t, "dials with none", d.dialTimes("busy"), []time.Duration{sec})
}

func TestSmallRoomAsksForContactsEverMoreRarely(t *testing.T) {
	d := newDriver(t)
	d.accept("ana")
	var times []time.Duration
	for _, e := range d.after(time.Hour).effects(Send) {
		want(t, "frame", e.Frame.Kind, WantPeersFrame)
		times = append(times, e.at)
	}
	want(t, "gaps", slices.Compact(gaps(times)), []time.Duration{sec, 4 * sec, 16 * sec, 64 * sec, 256 * sec, 300 * sec})
}
