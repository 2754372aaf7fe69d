package links

import (
	"testing"
	"time"
)

func pong(id uint64) Frame { return Frame{Kind: PongFrame, Ping: Ping{ID: id}} }

func TestPingIsAnsweredOnceItsBroadcastHasArrived(t *testing.T) {
	d := newDriver(t)
	ana := d.accept("ana")
	d.receive(ana, Frame{Kind: PingFrame, Ping: Ping{ID: 1}})
	for id := range uint64(100) {
		d.receive(ana, Frame{Kind: PingFrame, Ping: Ping{ID: 2 + id, AfterSeq: 5}})
	}
	want(t, "pongs before", d.sent(ana, PongFrame), []Frame{pong(1)})
	d.seen.Topic = 5
	d.Heard(d.now, "ana")
	pongs := d.after(0).sent(ana, PongFrame)
	want(t, "pings that were held", len(pongs), 64)
	want(t, "last pong", pongs[63], pong(101))
}

func TestBroadcastIsConfirmedOnlyByANeighborThatWasSentIt(t *testing.T) {
	d := newDriver(t)
	confirm := func(seq uint64) []bool {
		defer d.turn()
		confirmed, pending := d.Confirm(d.now, seq)
		return []bool{confirmed, pending}
	}
	want(t, "sent to anyone", d.Published(1), false)
	ana := d.accept("ana")
	d.Published(2)
	d.hearGoodbye(d.accept("late"), Goodbye{SeenSeq: 99})
	want(t, "confirmed and pending", confirm(2), []bool{false, true})
	d.receive(ana, pong(99))
	want(t, "after a stray pong", confirm(2), []bool{false, true})
	want(t, "pings", d.sent(nil, PingFrame), []Frame{{Kind: PingFrame, Ping: Ping{ID: 1, AfterSeq: 2}}})
	d.receive(ana, pong(1))
	want(t, "after the pong", confirm(2), []bool{true, false})
	d.Published(3)
	d.hearGoodbye(ana, Goodbye{SeenSeq: 3})
	want(t, "confirmed by a goodbye", d.Confirmed(3), true)
}

func TestRoundTripIsMeasuredOnlyWhenItIsOld(t *testing.T) {
	d := newDriver(t)
	ana := d.shake(Handshake{Peer: "ana", RTT: 10 * ms})
	d.after(5 * sec).MeasureRoundTrips(d.now)
	want(t, "pings while fresh", len(d.after(ms).sent(ana, PingFrame)), 0)
	d.MeasureRoundTrips(d.now)
	d.after(80*ms).receive(ana, pong(1))
	want(t, "round trip", ana.RTT, 80*ms)
}

func TestSilentLinkIsKeptButNoLongerCounted(t *testing.T) {
	d := newDriver(t)
	answering := d.acceptCrowd(5)
	d.shake(Handshake{Peer: "silent", RTT: 50 * ms})
	d.learn(Hearsay, peer("spare"))
	d.Probe(d.now)
	d.wait(50 * ms)
	d.Probe(d.now) // does not put the deadline off
	for _, l := range answering {
		d.receive(l, Frame{Kind: UnknownFrame}) // any frame is a sign of life
	}
	d.wait(time.Minute)
	want(t, "neighbors", len(d.Neighbors()), 6)
	want(t, "dials", d.dialTimes("spare"), []time.Duration{400*ms + 2*50*ms})
}
