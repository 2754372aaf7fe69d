package ephemeraltest

import (
	"bytes"
	"errors"
	"sync"

	"github.com/presencenode/presence-node/ephemeral"
)

var scopeCases = []testCase{
	{"BadDatasetsAreRefusedByKind", func(n *network) {
		port := n.guest()
		for _, c := range []struct {
			dataset ephemeral.Dataset
			want    error
		}{
			{ephemeral.Dataset{URI: " "}, ephemeral.ErrNoDataset},
			{ephemeral.Dataset{URI: "lobby"}, ephemeral.ErrInvalid},
			{ephemeral.Dataset{URI: "7c9e6679-7425-40de-944b-e07fc1f90ae7"}, ephemeral.ErrInvalid},
			{ephemeral.Dataset{URI: lobby.URI, Secret: []byte("too short")}, ephemeral.ErrInvalid},
		} {
			_, err := port.Open(n.ctx(), c.dataset)
			n.wantError(err, c.want)
		}
	}},

	{"SpellingsOfOneURIMeet", func(n *network) {
		a, b := n.chat(n.guest(), lobby), n.chat(n.guest(), ephemeral.Dataset{URI: " TEST://lobby\n"})
		a.say("hello")
		b.hears(a, "hello")
	}},

	{"TheSameTagGivesTheSameChannel", func(n *network) {
		a := n.chat(n.guest(), lobby)
		if again := n.listen(a.scope, "chat", ephemeral.ChannelOptions{}); again.Channel != a.Channel {
			n.Error("got a second channel")
		}
		_, err := a.scope.Channel("chat", ephemeral.ChannelOptions{Coalesce: true})
		n.wantError(err, ephemeral.ErrInvalid)
	}},

	{"ASecretKeepsOthersOut", func(n *network) {
		private := ephemeral.Dataset{URI: lobby.URI, Secret: bytes.Repeat([]byte{1}, 32)}
		port := n.guest()
		a, b := n.chat(port, private), n.chat(n.guest(), private)
		c, d := n.pair()
		c.say("public")
		d.hears(c, "public")
		a.say("private")
		b.hears(a, "private")
		c.say("still public")
		d.hears(c, "still public")
		_, err := port.Open(n.ctx(), lobby)
		n.wantError(err, ephemeral.ErrInvalid)
	}},

	{"AnEmptyRoomIsAloneAndPublishingFails", func(n *network) {
		a := n.chat(n.guest(), lobby)
		n.awaitState(a.scope, ephemeral.Alone)
		n.wantError(a.Publish(n.ctx(), []byte("anyone?")), ephemeral.ErrUnreachable)
	}},

	{"StatusFollowsTheOtherMember", func(n *network) {
		a, b := n.pair()
		n.check(b.scope.Close())
		n.awaitState(a.scope, ephemeral.Alone)
	}},

	{"MembershipLastsUntilTheLastScopeCloses", func(n *network) {
		port := n.guest()
		first, second, b := n.chat(port, lobby), n.chat(port, lobby), n.chat(n.guest(), lobby)
		n.check(first.scope.Close())
		n.check(first.scope.Close())
		n.wantError(first.Publish(n.ctx(), nil), ephemeral.ErrClosed)
		_, err := first.sub.Next(n.ctx())
		n.wantError(err, ephemeral.ErrClosed)
		b.say("still there?")
		second.hears(b, "still there?")
	}},

	{"ConcurrentOpensAndClosesLeaveItWorking", func(n *network) {
		port, b := n.guest(), n.chat(n.guest(), lobby)
		ctx := n.ctx()
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				scope, err := port.Open(ctx, lobby)
				if err == nil {
					err = scope.Close()
				}
				if err != nil {
					n.Error(err)
				}
			})
		}
		wg.Wait()
		a := n.chat(port, lobby)
		a.say("back")
		b.hears(a, "back")
	}},
}

func (n *network) wantError(err, want error) {
	n.Helper()
	if !errors.Is(err, want) {
		n.Errorf("got error %v, want %v", err, want)
	}
}
