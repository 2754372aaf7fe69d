package feeds

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

const ms = time.Millisecond

// A client is one machine, and the test plays its neighbors.
type client struct {
	*Machine
	t   *testing.T
	now time.Duration
}

type neighbor struct {
	Link
	to      *client
	relayed []uint64
	aliases map[Name]uint64
	// slow is true if its receipts do not come at once.
	slow bool
}

func newClient(t *testing.T) *client {
	return &client{Machine: New(Config{Dropped: func(string) {}}), t: t}
}

func (c *client) link() *neighbor { return c.linkWith(false) }

func (c *client) linkWith(plain bool) *neighbor {
	n := &neighbor{to: c, aliases: map[Name]uint64{}}
	n.Link = NewLink(plain, func(v *Value) { n.relayed = append(n.relayed, v.Seq) })
	c.Open(&n.Link)
	return n
}

func (c *client) wait(span time.Duration) {
	for end := c.now + span; ; c.Advance(c.now) {
		if c.now = min(c.WakeAt(), end); c.WakeAt() > end {
			return
		}
	}
}

func value(author, key string, seq uint64) *Value {
	return &Value{Feed: Name{Author: author, Epoch: 1, Form: key}, Seq: seq, WholeBytes: 300, CompactBytes: 130}
}

func cursor(seq uint64) *Value { return value("zoe", "mouse", seq) }

// brings has an authentic value arrive.
func (n *neighbor) brings(v *Value) {
	e := Entry{Alias: n.aliases[v.Feed], Value: &Value{Seq: v.Seq, WholeBytes: v.WholeBytes, CompactBytes: v.CompactBytes}}
	if e.Alias == 0 {
		n.aliases[v.Feed] = uint64(len(n.aliases) + 1)
		e = Entry{Alias: n.aliases[v.Feed], Whole: true, Value: v}
	}
	for _, news := range n.says(Frame{Entries: []Entry{e}}).News {
		n.to.Take(n.to.now, &news, &n.Link)
	}
}

func (n *neighbor) says(f Frame) Intake { return n.to.Receive(n.to.now, &n.Link, &f) }
func (n *neighbor) mutes()              { n.says(Frame{Mute: []uint64{1}}) }
func (n *neighbor) unmutes()            { n.says(Frame{Unmute: []uint64{1}}) }

// read returns all that waits for the neighbor, in words.
func (n *neighbor) read() (words []string) {
	for n.Waiting() {
		f := n.Next(n.to.now, 2048)
		if f == nil {
			break
		}
		for _, e := range f.Entries {
			words = append(words, fmt.Sprint(map[bool]string{true: "whole ", false: "compact "}[e.Whole], e.Value.Seq))
		}
		for _, offer := range f.Offers {
			words = append(words, fmt.Sprint(map[bool]string{true: "last offer ", false: "offer "}[offer.Last], offer.Seq))
		}
		words = append(words, slices.Repeat([]string{"mute"}, len(f.Mute))...)
		words = append(words, slices.Repeat([]string{"unmute"}, len(f.Unmute))...)
	}
	if !n.slow {
		n.Asked()
		n.Answered()
	}
	return words
}

func (n *neighbor) gets(want string) {
	n.to.t.Helper()
	if got := strings.Join(n.read(), ", "); got != want {
		n.to.t.Fatalf("at %v the neighbor gets %q, want %q", n.to.now, got, want)
	}
}

// tree returns a client that Ana feeds, and whose link to Bo is muted both ways.
func tree(t *testing.T) (c *client, ana, bo *neighbor) {
	c = newClient(t)
	ana, bo = c.link(), c.link()
	ana.brings(cursor(1))
	bo.gets("whole 1")
	bo.brings(cursor(1))
	bo.gets("mute")
	bo.mutes()
	ana.gets("")
	return c, ana, bo
}

func TestAValueGoesWholeOnceAndThenCompact(t *testing.T) {
	c := newClient(t)
	ana, bo, old := c.link(), c.link(), c.linkWith(true)
	ana.brings(cursor(1))
	bo.gets("whole 1")
	ana.brings(cursor(3))
	ana.brings(cursor(2))
	bo.gets("compact 3")
	irregular := cursor(4)
	irregular.CompactBytes = 0
	c.Take(c.now, irregular, &old.Link)
	bo.gets("whole 4")
	ana.gets("whole 4")
	if !slices.Equal(old.relayed, []uint64{1, 3}) {
		t.Errorf("the plain neighbor was sent %v", old.relayed)
	}
}

func TestANewFeedWaitsUntilTheNeighborCouldHaveMutedIt(t *testing.T) {
	c := newClient(t)
	ana, bo, cy := c.link(), c.link(), c.link()
	bo.slow, cy.slow = true, true
	ana.brings(cursor(1))
	for _, n := range []*neighbor{bo, cy} {
		n.gets("whole 1")
		n.Asked()
	}
	ana.brings(value("zoe", "pen", 2))
	bo.gets("whole 2")
	cy.gets("whole 2")
	ana.brings(cursor(3))
	ana.brings(value("zoe", "pen", 4))
	bo.gets("")
	bo.Answered()
	bo.gets("compact 3") // the pen came after the question
	cy.mutes()
	cy.Answered()
	cy.gets("")
}

func TestANewFeedWithNoReceiptGoesOnceASecondAndAtRest(t *testing.T) {
	c := newClient(t)
	ana, bo := c.link(), c.link()
	bo.slow = true
	var got []string
	for seq := range uint64(15) {
		ana.brings(cursor(1 + seq))
		got = append(got, bo.read()...)
		c.wait(110 * ms)
		got = append(got, bo.read()...)
	}
	if want := []string{"whole 1", "compact 10"}; !slices.Equal(got, want) {
		t.Errorf("while it moved Bo got %q, want %q", got, want)
	}
	c.wait(restAfter)
	bo.gets("compact 15")
}

func TestAMutedLinkIsOfferedOnceASecondAndAtRest(t *testing.T) {
	c, ana, bo := tree(t)
	var got []string
	for seq := range uint64(25) {
		c.wait(100 * ms)
		got = append(got, bo.read()...)
		ana.brings(cursor(2 + seq))
	}
	if want := []string{"offer 10", "offer 20"}; !slices.Equal(got, want) {
		t.Errorf("while it moved Bo got %q, want %q", got, want)
	}
	c.wait(restAfter - ms)
	bo.gets("")
	c.wait(ms)
	bo.gets("last offer 26")
	if c.WakeAt() != timing.Never {
		t.Errorf("at rest the machine asks to be woken at %v", c.WakeAt())
	}
	bo.unmutes()
	bo.gets("compact 26")
}

func TestAnUnmutedLinkWaitsForTheNextValueOrForRest(t *testing.T) {
	c, ana, bo := tree(t)
	ana.brings(cursor(2))
	bo.unmutes()
	bo.gets("")
	c.wait(restAfter)
	bo.gets("compact 2")
}

func TestAValueAfterARestFloods(t *testing.T) {
	c, ana, bo := tree(t)
	c.wait(restAfter)
	ana.brings(cursor(2))
	bo.gets("compact 2")
	ana.brings(cursor(3))
	bo.gets("")
}

func TestALinkIsUnmutedByNewsAndTheOldOneMutedOnceItWorks(t *testing.T) {
	c, ana, bo := tree(t)
	c.wait(restAfter)
	bo.says(Frame{Offers: []Offer{{Alias: 1, Seq: 1, Last: true}}})
	bo.gets("")
	bo.brings(cursor(2))
	bo.gets("unmute")
	ana.brings(cursor(2))
	ana.gets("")
	bo.brings(cursor(3))
	ana.brings(cursor(3))
	ana.gets("mute")
	ana.says(Frame{Offers: []Offer{{Alias: 1, Seq: 4, Last: true}}})
	ana.gets("unmute")
}

func TestWhileAFeedKeepsComingOnlyOneMutedLinkAtATimeIsTried(t *testing.T) {
	c, ana, bo := tree(t)
	cy := c.link()
	cy.brings(cursor(1))
	cy.gets("mute")
	var triedAt []time.Duration
	for seq := range uint64(130) {
		c.wait(100 * ms)
		ana.brings(cursor(2 + seq))
		for _, n := range []*neighbor{bo, cy} {
			n.says(Frame{Offers: []Offer{{Alias: 1, Seq: 3 + seq}}})
			if slices.Contains(n.read(), "unmute") {
				triedAt = append(triedAt, c.now)
			}
		}
	}
	if want := []time.Duration{muteAtLeast, muteAtLeast + tryEvery}; !slices.Equal(triedAt, want) {
		t.Errorf("links were tried at %v, want %v", triedAt, want)
	}
}

func TestAFeedThatStallsTriesOneLinkAndThenAll(t *testing.T) {
	c, _, bo := tree(t)
	cy := c.link()
	cy.brings(cursor(1))
	cy.gets("mute")
	ahead := Frame{Offers: []Offer{{Alias: 1, Seq: 9}}}
	c.wait(restAfter)
	bo.says(ahead)
	cy.says(ahead)
	bo.gets("unmute")
	cy.gets("")
	c.wait(tryEvery - restAfter)
	cy.says(ahead)
	cy.gets("unmute")
}

func TestLosingTheFeederUnmutesTheRest(t *testing.T) {
	c, ana, bo := tree(t)
	c.Close(&ana.Link)
	bo.gets("unmute")
}

func TestAnAuthorMutesItsOwnFeed(t *testing.T) {
	c := newClient(t)
	ana := c.link()
	c.Publish(c.now, cursor(1))
	ana.gets("whole 1")
	ana.brings(cursor(1))
	ana.gets("mute")
}

func TestWhatIsUncheckedIsNeitherKeptNorPassedOn(t *testing.T) {
	_, ana, bo := tree(t)
	if intake := bo.says(Frame{Entries: []Entry{{Alias: 1, Value: &Value{Seq: 1 << 60}}}, Offers: []Offer{{Alias: 1, Seq: 1 << 60, Last: true}}}); len(intake.News) != 1 {
		t.Fatalf("the intake is %+v", intake)
	}
	ana.gets("")
	bo.gets("unmute")
	bo.unmutes()
	ana.brings(cursor(2))
	bo.gets("compact 2")
}

func TestANewcomerGetsNoEarlierValueButASuccessorDoes(t *testing.T) {
	c, ana, bo := tree(t)
	ana.brings(cursor(2))
	cy, boAgain := c.link(), c.link()
	c.Succeed(c.now, &bo.Link, &boAgain.Link)
	c.Close(&bo.Link)
	c.wait(time.Minute)
	c.Drain(c.now, &cy.Link)
	cy.gets("")
	boAgain.gets("whole 2")
}

func TestASlowLinkGetsTheNewestOfEachFeedWithAuthorsInTurn(t *testing.T) {
	c := newClient(t)
	ana, slow := c.link(), c.link()
	for seq := range uint64(3) {
		ana.brings(value("loud", fmt.Sprint(seq), 100+seq))
	}
	ana.brings(cursor(1))
	ana.brings(cursor(2))
	slow.gets("whole 100, whole 2, whole 101, whole 102")
}

func TestFlushWaitsOnlyForOwnValuesUpToItsNumber(t *testing.T) {
	c := newClient(t)
	ana, bo := c.link(), c.link()
	c.Publish(c.now, value("me", "mouse", 1))
	bo.gets("whole 1")
	bo.mutes()
	c.Publish(c.now, value("me", "mouse", 2))
	if c.Flush(&bo.Link, 2) {
		t.Fatal("done before the value was sent")
	}
	bo.gets("compact 2")
	c.Publish(c.now, value("me", "mouse", 3))
	ana.brings(cursor(1))
	if !c.Flush(&bo.Link, 2) {
		t.Fatal("a later value, or another's, holds it up")
	}
}

func TestAliasesAndFeedsAreBoundedAndLoseNoLastValue(t *testing.T) {
	const keys = 3 * maxFeeds
	c := newClient(t)
	ana, bo, stalled := c.link(), c.link(), c.link()
	for seq := range uint64(keys) {
		ana.brings(value("zoe", fmt.Sprint(seq), 1+seq))
		bo.gets(fmt.Sprint("whole ", 1+seq))
	}
	if len(ana.theirs) != MaxAliases || len(ana.slots) != MaxAliases || len(bo.ours) != MaxAliases || c.table.Len() != maxFeeds {
		t.Errorf("%d, %d and %d aliases for %d feeds", len(ana.theirs), len(ana.slots), len(bo.ours), c.table.Len())
	}
	if relayed, queued := len(stalled.relayed), len(stalled.read()); relayed+queued != keys || len(bo.relayed) > 0 {
		t.Errorf("the stalled link got %d as broadcasts and %d as values, and the other %d twice", relayed, queued, len(bo.relayed))
	}
	gone := Frame{Entries: []Entry{{Alias: 1, Value: &Value{Seq: 9999}}, {Whole: true}, {Value: &Value{}}}, Offers: []Offer{{Alias: 1, Seq: 9999, Last: true}}}
	if intake := ana.says(gone); intake.Faults != 4 || len(intake.News) > 0 {
		t.Errorf("aliases that mean nothing gave %+v", intake)
	}
}

func TestAnOfferCountsInTheFrameThatEndsItsAlias(t *testing.T) {
	_, _, bo := tree(t)
	successor := Entry{Alias: 1 + MaxAliases, Whole: true, Value: value("loud", "", 1)}
	if intake := bo.says(Frame{Offers: []Offer{{Alias: 1, Seq: 1}}, Entries: []Entry{successor}}); intake.Faults > 0 {
		t.Errorf("the intake is %+v", intake)
	}
}

func TestAMovingFeedWakesTheClientOnlyForItsOffers(t *testing.T) {
	c, ana, _ := tree(t)
	for seq := range uint64(9) {
		ana.brings(cursor(2 + seq))
		if c.now += 100 * ms; c.WakeAt() <= c.now {
			t.Fatalf("it asks to be woken at %v", c.WakeAt())
		}
	}
}

func TestALateMuteFallsOnNoOtherFeedAndAFeedWithNoAliasIsNotForgotten(t *testing.T) {
	c, ana, bo := tree(t)
	ana.brings(cursor(2))
	for seq := range uint64(MaxAliases) {
		c.Take(c.now, value("loud", fmt.Sprint(seq), 100), &ana.Link)
	}
	if got := bo.read(); got[len(got)-1] != "whole 2" {
		t.Fatalf("the cursor lost its alias, and Bo's last is %q", got[len(got)-1])
	}
	bo.mutes()
	c.Take(c.now, value("loud", fmt.Sprint(MaxAliases-1), 101), &ana.Link)
	bo.gets("compact 101")
}
