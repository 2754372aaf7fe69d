package links

import (
	"slices"
	"testing"
	"time"
)

// deafDriver returns a client with some neighbors, whose dials all fail.
func deafDriver(t *testing.T, neighbors int) *driver {
	d := newDriver(t)
	d.dialErr = ErrNoAnswer
	d.acceptCrowd(neighbors)
	return d
}

func TestMissingPeerIsRedialledMoreSlowlyAsHopeFades(t *testing.T) {
	lost := func(d *driver) { d.lose(d.accept("ana")) }
	invited := func(d *driver) { d.learn(Invited, peer("ana")) }
	configured := func(d *driver) { d.learn(Configured, peer("ana")) }
	for name, c := range map[string]struct {
		miss           func(*driver)
		neighbors      int
		later, slowest time.Duration
	}{
		"lost neighbor":        {lost, 6, time.Minute, 5 * time.Minute},
		"lost only neighbor":   {lost, 0, time.Minute, time.Minute},
		"inviter":              {invited, 6, time.Minute, 5 * time.Minute},
		"inviter, with no one": {invited, 0, time.Minute, time.Minute},
		"configured peer":      {configured, 6, 5 * sec, 5 * sec},
	} {
		t.Run(name, func(t *testing.T) {
			d := deafDriver(t, c.neighbors)
			c.miss(d)
			d.wait(10 * time.Minute)
			wantAllWithin(t, "first dial", d.dialTimes("ana")[:1], 0, 500*ms)
			want(t, "pace for 10 minutes", d.pace("ana"), []time.Duration{250 * ms, 500 * ms, sec, 2 * sec, 4 * sec, 5 * sec})
			wantAllWithin(t, "pace just after", d.after(2*time.Minute).pace("ana"), c.later, c.later+sec)
			d.wait(time.Hour)
			want(t, "pace in the end", d.after(time.Hour).pace("ana"), []time.Duration{c.slowest})
		})
	}
}

func TestOnlyTheLatestSixteenLostNeighborsAreRedialled(t *testing.T) {
	d := deafDriver(t, 6)
	for _, p := range crowd("lost", 20) {
		d.lose(d.accept(p.ID))
		d.wait(sec)
	}
	d.after(time.Minute)
	for i, p := range crowd("lost", 20) {
		want(t, "redials "+string(p.ID), len(d.dialTimes(p.ID)) > 0, i >= 4)
	}
}

func TestOrdinaryNeighborThatLeavesIsForgotten(t *testing.T) {
	for _, reason := range []Reason{Left, 99} {
		d := deafDriver(t, 0)
		d.hearGoodbye(d.accept("ana"), Goodbye{Reason: reason})
		d.wait(time.Hour)
		want(t, "contacts and dials", []int{d.Contacts(), d.count(StartDial)}, []int{0, 0})
	}
}

func TestDeadContactIsTriedForTenMinutesAndOnceMoreWhenANeighborGoes(t *testing.T) {
	d := deafDriver(t, 2)
	d.learn(Hearsay, peer("ana"))
	d.wait(time.Hour)
	want(t, "gaps", gaps(d.dialTimes("ana")), append([]time.Duration{sec, 2 * sec, 4 * sec, 8 * sec}, slices.Repeat([]time.Duration{time.Minute}, 9)...))
	d.after(0).lose(d.LinkTo("n0"))
	d.wait(time.Hour)
	want(t, "further dials", len(d.dialTimes("ana")), 1)
	want(t, "addresses kept", d.AddrsOf("ana"), nil)
}

func TestLostNeighborHeardThroughOthersIsRedialledWhenOneGoes(t *testing.T) {
	d := deafDriver(t, 7)
	d.lose(d.accept("ana"))
	d.after(sec).Heard(d.now, "ana") // may have been sent before the loss
	wantAllWithin(t, "pace after a late broadcast", d.after(time.Minute).pace("ana"), sec, 5*sec)
	d.Heard(d.now, "ana")
	want(t, "dials after a fresh one", d.after(time.Hour).dialTimes("ana"), nil)
	d.hearGoodbye(d.LinkTo("n0"), Goodbye{Reason: Left})
	want(t, "dials when a neighbor goes", d.dialTimes("ana"), []time.Duration{d.now})
}

func TestLosingTheLastLinkRedialsTheInviterAtOnce(t *testing.T) {
	d := deafDriver(t, 2)
	d.learn(Invited, peer("ana"))
	d.wait(time.Hour)
	d.after(0).lose(d.LinkTo("n0"))
	want(t, "dials with a link left", d.dialTimes("ana"), nil)
	d.lose(d.LinkTo("n1"))
	want(t, "dials with none", d.dialTimes("ana"), []time.Duration{d.now})
}

func TestNeighborsTakeTurnsToLookForAPinnedPeerThatLeft(t *testing.T) {
	looks := func(pin Source, neighbors int, g Goodbye) []time.Duration {
		d := deafDriver(t, neighbors)
		d.hearGoodbye(d.acceptFrom(pin, "ana"), g)
		return d.after(3 * time.Hour).dialTimes("ana")
	}
	for pin, slowest := range map[Source]time.Duration{Invited: 5 * time.Minute, Configured: time.Minute} {
		all := looks(pin, 6, Goodbye{})
		for i, gap := range gaps(all) {
			wantAllWithin(t, "gap", []time.Duration{gap}, 250*ms, min(max(all[i]/12, 5*sec), slowest))
		}
		want(t, "last gap", gaps(all)[len(all)-2], slowest)
		var shared []time.Duration
		for turn := range uint32(3) {
			shared = append(shared, looks(pin, 6, Goodbye{Turn: turn, Turns: 3})...)
		}
		slices.Sort(shared)
		want(t, "the dials of three together", shared, all)
	}
	lastOfThree := Goodbye{Turn: 2, Turns: 3}
	want(t, "dials with nobody to share them", looks(Invited, 0, lastOfThree), looks(Invited, 6, Goodbye{}))
	wantAllWithin(t, "the same to a configured peer", gaps(looks(Configured, 0, lastOfThree)), 250*ms, 5*sec)
}

func TestPinnedPeerThatHadLinksEnoughIsLeftAloneWhileInTheRoster(t *testing.T) {
	d := deafDriver(t, 6)
	d.hearGoodbye(d.acceptFrom(Configured, "ana"), Goodbye{Reason: Surplus})
	times := append([]time.Duration{0}, d.after(5*time.Hour).dialTimes("ana")...)
	wantAllWithin(t, "gaps", gaps(times), 15*time.Minute, 30*time.Minute)
	d.Show("ana", true)
	want(t, "dials while in the roster", d.after(5*time.Hour).dialTimes("ana"), nil)
	d.Show("ana", false)
	want(t, "dials once it is not", len(d.after(time.Minute).dialTimes("ana")), 1)
}

func TestLookForAPeerThatLeftIsAsBriefAsItsLastMeasuredLinkAllows(t *testing.T) {
	for name, c := range map[string]struct {
		last    Handshake
		timeout time.Duration
	}{
		"measured":     {Handshake{QuickDial: true, RTT: 100 * ms}, 600 * ms},
		"not measured": {Handshake{QuickDial: true}, 480 * ms},
		"not QUIC":     {Handshake{RTT: 100 * ms}, DialTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			d := deafDriver(t, 6)
			d.Learn(d.now, Invited, peer("ana"))
			d.hearGoodbye(d.shake(Handshake{Peer: "ana", QuickDial: true, RTT: 40 * ms}), Goodbye{Reason: Surplus})
			c.last.Peer = "ana"
			d.hearGoodbye(d.shake(c.last), Goodbye{Reason: Left})
			want(t, "timeout", d.after(sec).effects(StartDial)[0].Dial.Timeout, c.timeout)
		})
	}
}
