package ephemeraltest

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/presencenode/presence-node/ephemeral"
)

var broadcastCases = []testCase{
	{"EveryoneButTheSenderHears", func(n *network) {
		room := n.room(3, ephemeral.ChannelOptions{})
		a, b, c := room[0], room[1], room[2]
		a.say("hello")
		b.hears(a, "hello")
		if c.hears(a, "hello").Direct {
			n.Error("a broadcast is marked direct")
		}
		b.say("hi")
		a.hears(b, "hi")
	}},

	{"PublishingRightAfterOpeningWorks", func(n *network) {
		a, b := n.chat(n.guest(), lobby), n.chat(n.guest(), lobby)
		b.say("first")
		a.hears(b, "first")
	}},

	{"ClosingRightAfterPublishingLosesNothing", func(n *network) {
		a, b := n.pair()
		n.check(b.Publish(n.ctx(), []byte("last")))
		n.check(b.scope.Close())
		a.hears(b, "last")
	}},

	{"TheSameBytesArriveEveryTime", func(n *network) {
		a, b := n.pair()
		for range 3 {
			a.say("again")
		}
		for range 3 {
			b.hears(a, "again")
		}
	}},

	{"ABurstArrivesWhole", func(n *network) {
		a, b := n.pair()
		const count = 5000
		ctx, missing := n.ctx(), map[string]bool{}
		for i := range count {
			missing[strconv.Itoa(i)] = true
			n.check(a.Publish(ctx, []byte(strconv.Itoa(i))))
		}
		for len(missing) > 0 {
			m, err := b.sub.Next(ctx)
			if err != nil {
				n.Fatalf("%d of %d never came: %v", len(missing), count, err)
			}
			delete(missing, string(m.Payload))
		}
	}},

	{"TagsAndDatasetsNeverCross", func(n *network) {
		portA, portB := n.guest(), n.guest()
		var as, bs []*end
		for _, d := range []ephemeral.Dataset{lobby, kitchen} {
			scopeA, scopeB := n.open(portA, d), n.open(portB, d)
			for _, tag := range []string{"chat", "cursor"} {
				as = append(as, n.listen(scopeA, tag, ephemeral.ChannelOptions{}))
				bs = append(bs, n.listen(scopeB, tag, ephemeral.ChannelOptions{}))
			}
		}
		for _, round := range []string{"first ", "second "} {
			for i, a := range as {
				a.say(round + strconv.Itoa(i))
			}
			for i, b := range bs {
				b.hears(as[i], round+strconv.Itoa(i))
			}
		}
	}},

	{"PayloadsAreOpaqueUpToTheLimit", func(n *network) {
		a, b := n.pair()
		limit := a.scope.Limits().PayloadBytes
		n.wantError(a.Publish(n.ctx(), make([]byte, limit+1)), ephemeral.ErrTooLarge)
		for _, payload := range []string{"", "\x00\xff\xfe", strings.Repeat("x", limit)} {
			a.say(payload)
			b.hears(a, payload)
		}
	}},

	{"OrderKeepsRisingAcrossReopening", func(n *network) {
		port, b := n.guest(), n.chat(n.guest(), lobby)
		var last ephemeral.Message
		for range 5 {
			a := n.chat(port, lobby)
			a.say("again")
			m := b.hears(a, "again")
			if cmp.Or(cmp.Compare(m.Epoch, last.Epoch), cmp.Compare(m.Seq, last.Seq)) <= 0 {
				n.Fatalf("(%d, %d) came after (%d, %d)", m.Epoch, m.Seq, last.Epoch, last.Seq)
			}
			last = m
			n.check(a.scope.Close())
		}
	}},

	{"CoalescingDeliversEachKeysLastValueAndNeverAnOlderOne", func(n *network) {
		room := n.room(3, ephemeral.ChannelOptions{Coalesce: true})
		const moves = 10_000
		ctx, want := n.ctx(), map[string]int{}
		for i := 1; i <= moves; i++ {
			key := []string{"mouse", "caret"}[i%2]
			want[key] = i
			_, err := room[0].Post(ctx, ephemeral.Outgoing{Key: key, Payload: []byte(strconv.Itoa(i))})
			n.check(err)
		}
		// The last reader is stalled for as long as the first is reading.
		for _, reader := range room[1:] {
			for got := map[string]int{}; !maps.Equal(got, want); {
				m, err := reader.sub.Next(ctx)
				n.check(err)
				value, _ := strconv.Atoi(string(m.Payload))
				if value <= got[m.Key] {
					n.Fatalf("%s went from %d to %d", m.Key, got[m.Key], value)
				}
				got[m.Key] = value
			}
		}
	}},

	{"AnAnonymousBroadcastNamesNoAgent", func(n *network) {
		a := n.listen(n.open(n.guest(), lobby), "$test", ephemeral.ChannelOptions{})
		b := n.listen(n.open(n.guest(), lobby), "$test", ephemeral.ChannelOptions{})
		_, err := a.Post(n.ctx(), ephemeral.Outgoing{Payload: []byte("who is here?"), Anonymous: true})
		n.check(err)
		if from := b.next().From; from != (ephemeral.Sender{Client: a.self.Client}) {
			n.Errorf("the sender is %+v", from)
		}
	}},
}
