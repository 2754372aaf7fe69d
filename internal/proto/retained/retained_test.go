package retained

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const tag = "cursors"

// A reader is a machine that follows the tag, and what it has told its driver.
type reader struct {
	*Machine[struct{}]
	now     time.Duration
	told    []string
	dropped []string
	sent    Effects[struct{}]
}

func newReader(heldBytes int) *reader {
	r := &reader{}
	r.Machine = New[struct{}](Config{
		Self: "self", PayloadBytes: 64 << 10, KeyBytes: 64, HeldBytes: heldBytes,
		Dropped: func(reason string) { r.dropped = append(r.dropped, reason) },
	})
	r.SetConnected(-time.Minute, true)
	r.Follow(0, tag)
	r.wait(0)
	r.sent = Effects[struct{}]{}
	return r
}

func (r *reader) wait(d time.Duration) {
	for end := r.now + d; ; r.now = min(r.WakeAt(), end) {
		effects := r.Advance(r.now)
		r.sent.Announcements, r.sent.Asks = append(r.sent.Announcements, effects.Announcements...), append(r.sent.Asks, effects.Asks...)
		for _, c := range effects.Changes {
			if c.Cleared {
				c.Payload = []byte("gone")
			}
			r.told = append(r.told, fmt.Sprintf("%s=%s", c.Key, c.Payload))
		}
		if r.now == end {
			return
		}
	}
}

func origin(client string, seq uint64) Origin[struct{}] {
	return Origin[struct{}]{Client: identity.ClientID(client), Clock: Clock{1, seq}}
}

// list encodes values of the form "key=payload".
func list(values ...string) []byte {
	announcement := &wirepb.Retained{NextMs: 300_000}
	for _, v := range values {
		key, payload, _ := strings.Cut(v, "=")
		announcement.Values = append(announcement.Values, &wirepb.Item{Key: []byte(key), Payload: []byte(payload)})
	}
	payload, _ := proto.Marshal(announcement)
	return payload
}

func (r *reader) announce(client string, seq uint64, values ...string) {
	r.Announced(r.now, origin(client, seq), tag, list(values...))
	r.wait(0)
}

func (r *reader) hear(seq uint64, v string, coalesces bool) {
	if key, payload, _ := strings.Cut(v, "="); r.Heard(r.now, origin("bo", seq), tag, key, []byte(payload), coalesces) {
		r.told = append(r.told, v)
	}
	r.wait(0)
}

func (r *reader) want(t *testing.T, told ...string) {
	t.Helper()
	if !slices.Equal(r.told, told) {
		t.Errorf("its readers are told %q, want %q", r.told, told)
	}
	r.told = nil
}

func TestValuesAndAnnouncementsThatOvertakeEachOtherLeaveTheNewest(t *testing.T) {
	r := newReader(1 << 20)
	r.hear(3, "x=2", true)
	r.announce("bo", 2, "x=1")
	r.want(t, "x=2")
	if atRest := r.AtRest(tag); len(atRest) != 1 || string(atRest[0].Payload) != "2" {
		t.Errorf("a new reader gets %+v", atRest)
	}
	r.announce("bo", 6, "x=4")
	r.hear(4, "x=3", true)
	r.hear(5, "x=4", true)
	r.want(t, "x=4")
	r.announce("bo", 8)
	r.hear(7, "x=5", true)
	r.announce("bo", 6, "x=4")
	r.want(t, "x=gone")
}

func TestOvertakenMessageOfAnOrderedChannelIsDeliveredAndThenPutRight(t *testing.T) {
	r := newReader(1 << 20)
	r.announce("bo", 4, "x=2")
	r.hear(1, "y=0", false)
	r.hear(2, "x=1", false)
	r.hear(3, "x=2", false)
	r.want(t, "x=2", "y=0", "y=gone", "x=1", "x=2")
}

func TestSilentAuthorLastsWhileTheRosterVouchesForIt(t *testing.T) {
	r := newReader(1 << 20)
	r.SetOnline(0, "bo", 1)
	r.announce("bo", 1, "x=1")
	r.announce("cy", 1, "y=1")
	r.wait(24 * time.Second)
	r.want(t, "x=1", "y=1")
	r.wait(time.Second)
	r.want(t, "y=gone")

	r.sent.Asks = nil
	if r.wait(4 * time.Minute); len(r.sent.Asks) > 0 {
		t.Errorf("it has asked %d times", len(r.sent.Asks))
	}
	r.SetMissing(r.now, "bo")
	r.wait(5 * time.Second)
	r.want(t, "x=gone")
	if r.wait(rememberFor); r.heldBytes != 0 {
		t.Errorf("it still holds %d bytes", r.heldBytes)
	}
}

func TestValuesGoAtOnceWithTheRunThatSetThem(t *testing.T) {
	r := newReader(1 << 20)
	r.SetOnline(0, "bo", 1)
	r.announce("bo", 1, "x=1")
	r.SetOnline(0, "bo", 2)
	r.wait(0)
	r.want(t, "x=1", "x=gone")
}

func TestAnAskOnANewLinkIsRepeatedOnce(t *testing.T) {
	const other = "carets"
	for name, c := range map[string]struct {
		followAfter time.Duration // the link has come up
		asks        int
	}{"before the link": {-time.Second, 2}, "just after": {50 * time.Millisecond, 2}, "later": {5 * time.Second, 1}} {
		r := newReader(1 << 20)
		r.Unfollow(tag)
		r.SetConnected(r.now, false)
		if c.followAfter < 0 {
			r.Follow(r.now, other)
			r.wait(-c.followAfter)
		}
		r.SetConnected(r.now, true)
		r.wait(max(c.followAfter, 0))
		r.Follow(r.now, other)
		r.wait(3 * time.Second)
		soon := len(r.sent.Asks)
		if r.wait(time.Hour); soon != c.asks || len(r.sent.Asks) != c.asks {
			t.Errorf("%s: it asks %d times in 3 s and %d in all, want %d", name, soon, len(r.sent.Asks), c.asks)
		}
	}
}

func TestFullMemoryKeepsThoseWhoWereThereFirst(t *testing.T) {
	r := newReader(1000)
	r.announce("ana", 1, "a=1")
	r.announce("bo", 1, "b=1")
	r.announce("cy", 1, "c="+strings.Repeat("x", 500))
	r.want(t, "a=1", "b=1")
	r.announce("bo", 2, "b="+strings.Repeat("x", 600))
	r.want(t, "b=gone")
	if atRest := r.AtRest(tag); len(atRest) != 1 || !slices.Equal(r.dropped, []string{"retained-full", "retained-full"}) {
		t.Errorf("it holds %+v, and has dropped %q", atRest, r.dropped)
	}
}

func TestFloodOfAsksGetsFewAnswersAndFewerOfLargeValues(t *testing.T) {
	for size, most := range map[int]int{10: 70, 60_000: 25} {
		r := newReader(1 << 20)
		if _, err := r.Set(0, &Holder{Tag: tag}, "x", make([]byte, size)); err != nil {
			t.Fatal(err)
		}
		for range 6000 {
			r.Asked(r.now, tag, nil)
			r.wait(10 * time.Millisecond)
		}
		if got := len(r.sent.Announcements); got > most || got < most/2 {
			t.Errorf("a minute of asks for %d bytes gets %d answers, want at most %d", size, got, most)
		}
	}
}

func TestLargestValuesFitInOnePayload(t *testing.T) {
	for _, size := range []int{0, 200, 20_000} {
		r, holder := newReader(1<<20), &Holder{Tag: tag}
		for i := 0; ; i++ {
			if _, err := r.Set(0, holder, fmt.Sprint(i), make([]byte, size)); err != nil {
				break
			}
		}
		if r.wait(0); len(r.sent.Announcements[0].Payload) > r.config.PayloadBytes {
			t.Errorf("values of %d bytes make a payload of %d", size, len(r.sent.Announcements[0].Payload))
		}
	}
}

func FuzzNotes(f *testing.F) {
	f.Add(list("x=1", "x=2", "="), []byte("\n\x04self"))
	f.Add(list(strings.Repeat("k", 65)+"=1"), []byte("\xff"))
	f.Fuzz(func(t *testing.T, announcement, ask []byte) {
		r := newReader(4096)
		r.announce("bo", 1, "x=0")
		r.Announced(0, origin("bo", 2), tag, announcement)
		r.Asked(0, tag, ask)
		if r.wait(0); r.heldBytes > 4096 {
			t.Errorf("it holds %d bytes", r.heldBytes)
		}
		if r.wait(time.Hour); r.heldBytes != 0 || len(r.AtRest(tag)) > 0 {
			t.Errorf("an hour later it holds %d bytes", r.heldBytes)
		}
	})
}

func TestAuthorWhoseRenewalIsOverdueIsNotAskedForEveryValue(t *testing.T) {
	r := newReader(1 << 20)
	r.SetOnline(0, "bo", 1)
	r.Announced(0, origin("bo", 1), tag, nil)
	for i := range 1000 {
		r.hear(uint64(2+i), "x=1", true)
		r.wait(33 * time.Millisecond)
	}
	if len(r.sent.Asks) > 0 {
		t.Errorf("it has asked %d times", len(r.sent.Asks))
	}
}

func TestOneAuthorCannotTakeAllTheMemory(t *testing.T) {
	r := newReader(8 << 20)
	r.announce("ana", 1, "a=1")
	for i := range 200 {
		if r.hear(uint64(1+i), fmt.Sprintf("%d=%60000d", i, i), true); r.heldBytes > 1<<20+heldOverhead*3 {
			t.Fatalf("it holds %d bytes", r.heldBytes)
		}
	}
	r.told = nil
	r.announce("ana", 2, "a=10")
	r.want(t, "a=10")
}
