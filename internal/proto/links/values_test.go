package links

import (
	"fmt"
	"testing"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/feeds"
)

func (d *driver) acceptWithFeeds(id identity.ClientID) *Link {
	return d.shake(Handshake{Peer: id, Hello: Hello{Features: Feeds}, RTT: 40 * ms})
}

func (d *driver) publish(key string, seq uint64) {
	d.Publish(d.now, &feeds.Value{Feed: feeds.Name{Author: self, Form: key}, Seq: seq, WholeBytes: 1024, CompactBytes: 1024})
	d.turn()
}

func (d *driver) written(l *Link) {
	d.Written(l)
	d.turn()
}

// acceptWatching returns a link that has had the first value of the mouse, and wants more.
func (d *driver) acceptWatching(id identity.ClientID) *Link {
	l := d.acceptWithFeeds(id)
	d.publish("mouse", 1)
	d.written(l)
	d.wait(40 * ms)
	d.receive(l, pong(l.lastPing))
	d.log = nil
	return l
}

// story returns the values, pings and goodbyes that l was sent.
func (d *driver) story(l *Link) (words []string) {
	for _, e := range d.log {
		switch f := e.Frame; {
		case e.Link != l:
		case e.Kind == Relay:
			words = append(words, fmt.Sprint("broadcast ", e.Value.Seq))
		case f.Kind == FeedsFrame:
			for _, entry := range f.Feeds.Entries {
				words = append(words, fmt.Sprint("value ", entry.Value.Seq))
			}
		case f.Kind == PingFrame:
			words = append(words, fmt.Sprint("ping after ", f.Ping.AfterSeq))
		case f.Kind == GoodbyeFrame:
			words = append(words, "goodbye")
		}
	}
	return words
}

func (d *driver) confirms(seq uint64) bool {
	defer d.turn()
	confirmed, _ := d.Confirm(d.now, seq)
	return confirmed
}

var muteFirst = Frame{Kind: FeedsFrame, Feeds: &feeds.Frame{Mute: []uint64{1}}}

func TestFeedsAreUsedOnlyWhereBothEndsHaveThem(t *testing.T) {
	d := newDriver(t)
	ana, old := d.acceptWithFeeds("ana"), d.accept("old")
	d.publish("mouse", 1)
	want(t, "to a neighbor with feeds", d.story(ana), []string{"value 1", "ping after 0"})
	want(t, "to one without", d.story(old), []string{"broadcast 1"})
	frame := Frame{Kind: FeedsFrame, Feeds: &feeds.Frame{Entries: []feeds.Entry{{Alias: 1, Whole: true, Value: &feeds.Value{Seq: 1}}}}}
	want(t, "from one without", d.Received(d.now, old, frame), feeds.Intake{})
}

func TestEachNewFeedWaitsForAReceiptThatFollowsIt(t *testing.T) {
	d := newDriver(t)
	ana := d.acceptWithFeeds("ana")
	for i, key := range []string{"mouse", "pen", "mouse", "pen"} {
		d.publish(key, uint64(1+i))
		d.written(ana)
	}
	want(t, "at first", d.story(ana), []string{"value 1", "ping after 0", "value 2"})
	d.after(0).receive(ana, pong(1))
	d.written(ana)
	want(t, "after one receipt", d.story(ana), []string{"ping after 0", "value 3"})
	d.after(0).receive(ana, pong(2))
	want(t, "after two", d.story(ana), []string{"value 4"})
}

func TestValuesAreReplacedWhileTheStreamIsBusy(t *testing.T) {
	d := newDriver(t)
	ana := d.acceptWatching("ana")
	for seq := range uint64(4) {
		d.publish("mouse", 2+seq)
	}
	d.written(ana)
	want(t, "sent", d.story(ana), []string{"value 2", "value 5"})
}

func TestFramesStayWithinTheRateAtWhichTheyAreRead(t *testing.T) {
	d := newDriver(t)
	ana := d.acceptWatching("ana")
	for seq := range uint64(2000) {
		d.Publish(d.now, &feeds.Value{Feed: feeds.Name{Author: self, Form: "mouse"}, Seq: 2 + seq, WholeBytes: 1, CompactBytes: 1})
		d.written(ana)
		d.wait(ms / 2)
	}
	d.written(ana)
	d.wait(2 * ms)
	story := d.story(ana)
	if len(story) < 700 || len(story) > 850 || story[len(story)-1] != "value 2001" {
		t.Errorf("%d frames in a second, ending with %s", len(story), story[len(story)-1])
	}
}

func TestValuesKeepWithinAWindowThatFollowsTheReceipts(t *testing.T) {
	d := newDriver(t)
	ana := d.acceptWatching("ana")
	seq := uint64(1)
	sentOf := func(count int) int {
		d.log = nil
		for range count {
			seq++
			d.publish("mouse", seq)
			d.written(ana)
			d.wait(50 * ms)
		}
		return len(d.sent(ana, FeedsFrame))
	}
	answer := func() {
		d.receive(ana, pong(ana.lastPing))
		d.written(ana)
	}
	want(t, "two windows before any receipt", sentOf(20), 4+4)
	answer()
	want(t, "after a late one, half a window with the value that waited", sentOf(20), 1)
	answer()
	want(t, "the window after two late ones", ana.window, 1<<10)
	answer()
	want(t, "after a prompt one, up to twice that", sentOf(4), 3)
	answer()
	want(t, "the window after two prompt ones", ana.window, 4<<10)
	sentOf(10)
	want(t, "while the window is full", sentOf(10), 0)
	want(t, "once the receipt is given up on", d.after(5*time.Second).story(ana), []string{"ping after 0", fmt.Sprint("value ", seq)})
}

func TestAFlushFollowsItsValuesAndAsksOnlyForTheTopic(t *testing.T) {
	d := newDriver(t)
	ana := d.acceptWithFeeds("ana")
	d.Published(1)
	d.publish("mouse", 2)
	d.receive(ana, muteFirst)
	d.publish("mouse", 3)
	d.confirms(3)
	want(t, "while the stream is busy", d.story(ana), []string{"value 2", "ping after 0"})
	d.after(0).written(ana)
	want(t, "progress", d.count(Progressed), 1)
	d.confirms(3)
	want(t, "once it is free", d.story(ana), []string{"value 3", "ping after 1"})
	d.receive(ana, pong(ana.lastPing))
	want(t, "confirmed", d.confirms(3), true)
}

func TestAValueAnswersAPingOnlyOnALinkWithoutFeeds(t *testing.T) {
	d := newDriver(t)
	ana, old := d.acceptWithFeeds("ana"), d.accept("old")
	d.seen = Seqs{Topic: 4, Values: 6}
	for _, l := range []*Link{ana, old} {
		d.receive(l, Frame{Kind: PingFrame, Ping: Ping{ID: 1, AfterSeq: 5}})
	}
	want(t, "pongs", []int{len(d.sent(ana, PongFrame)), len(d.sent(old, PongFrame))}, []int{0, 1})
	d.Leave(d.now)
	d.turn()
	want(t, "goodbyes", append(d.goodbyes(ana), d.goodbyes(old)...), []Goodbye{{SeenSeq: 4, SeenValue: 6}, {SeenSeq: 6}})
}

func TestANeighborWithoutFeedsCannotConfirmWhatAValueMayHaveOvertaken(t *testing.T) {
	d := newDriver(t)
	ana, old := d.acceptWithFeeds("ana"), d.accept("old")
	d.Published(1)
	d.publish("mouse", 2)
	d.confirms(2)
	d.receive(old, pong(1))
	want(t, "confirmed by it", d.confirms(2), false)
	d.receive(ana, pong(ana.lastPing))
	want(t, "confirmed by the other", d.confirms(2), true)
}

func TestAGoodbyeConfirmsEachKindOfBroadcastByItself(t *testing.T) {
	for goodbye, confirmed := range map[Goodbye]bool{{SeenSeq: 2, SeenValue: 1}: true, {SeenSeq: 2}: false, {SeenValue: 9}: false} {
		d := newDriver(t)
		ana := d.acceptWithFeeds("ana")
		d.publish("mouse", 1)
		d.Published(2)
		d.hearGoodbye(ana, goodbye)
		want(t, fmt.Sprintf("confirmed by %+v", goodbye), d.Confirmed(1), confirmed)
	}
}

func TestWaitingValuesGoBeforeAGoodbye(t *testing.T) {
	d := newDriver(t)
	ana := d.acceptWithFeeds("ana")
	d.publish("mouse", 1)
	d.receive(ana, muteFirst)
	d.publish("mouse", 2)
	d.Leave(d.now)
	d.turn()
	want(t, "sent", d.story(ana), []string{"value 1", "ping after 0", "value 2", "goodbye"})
}
