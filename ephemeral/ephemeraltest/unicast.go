package ephemeraltest

import (
	"strconv"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

var unicastCases = []testCase{
	{"SendingFollowsTheDeclaredUnicast", func(n *network) {
		a, b := n.pair()
		if a.scope.Capabilities().Unicast != ephemeral.UnicastNone {
			a.tell(b.client(), "psst", 1)
			b.hears(a, "psst")
			return
		}
		_, err := a.Send(n.ctx(), b.client(), []byte("psst"))
		n.wantError(err, ephemeral.ErrUnsupported)
		a.say("aloud")
		b.hears(a, "aloud")
	}},

	{"OnlyTheRecipientHearsADirectMessage", withUnicast(func(n *network) {
		room := n.room(3, ephemeral.ChannelOptions{})
		a, b, c := room[0], room[1], room[2]
		for _, to := range []ephemeral.Recipient{b.client(), b.agent()} {
			a.tell(to, "psst", 1)
			if !b.hears(a, "psst").Direct {
				n.Error("the message is not marked direct")
			}
		}
		a.say("aloud")
		c.hears(a, "aloud")
	})},

	{"DirectMessagesArriveInOrderFromTheStart", withUnicast(func(n *network) {
		b, a := n.chat(n.guest(), lobby), n.chat(n.guest(), lobby)
		const count = 200
		ctx := n.ctx()
		for i := range count {
			_, err := a.Post(ctx, ephemeral.Outgoing{To: b.agent(), Payload: []byte(strconv.Itoa(i))})
			n.check(err)
		}
		n.check(a.Flush(ctx))
		for i := range count {
			b.hears(a, strconv.Itoa(i))
		}
	})},

	{"AnAgentMeansEachOfItsClientsWithTheTagOpen", withUnicast(func(n *network) {
		id := identity.Guest()
		laptop, phone := n.chat(n.add(id), lobby), n.chat(n.add(id.WithDevice(nil)), lobby)
		deaf := n.open(n.add(id.WithDevice(nil)), lobby)
		a := n.chat(n.guest(), lobby)
		n.awaitState(deaf, ephemeral.Connected)
		n.connect(a, laptop, phone)
		a.tell(laptop.agent(), "ring", 2)
		laptop.hears(a, "ring")
		phone.hears(a, "ring")
	})},

	{"AnAbsentRecipientOrChannelIsUnreachable", withUnicast(func(n *network) {
		room := n.room(3, ephemeral.ChannelOptions{})
		a, b, c := room[0], room[1], room[2]
		b.Close()
		stranger := identity.Guest()
		for _, to := range []ephemeral.Recipient{
			b.client(), b.agent(), a.client(), {Client: stranger.Client()}, {Agent: stranger.Agent()},
		} {
			_, err := a.Send(n.ctx(), to, []byte("psst"))
			n.wantError(err, ephemeral.ErrUnreachable)
		}
		a.say("aloud")
		c.hears(a, "aloud")
	})},

	{"AMalformedRecipientIsInvalid", withUnicast(func(n *network) {
		a, b := n.pair()
		for _, to := range []ephemeral.Recipient{{}, {Agent: "ana"}, {Client: "ana"}, {Agent: b.self.Agent, Client: b.self.Client}} {
			_, err := a.Send(n.ctx(), to, nil)
			n.wantError(err, ephemeral.ErrInvalid)
		}
	})},

	{"DirectMessagesStayInTheirDataset", withUnicast(func(n *network) {
		portA, portB := n.guest(), n.guest()
		a, b := n.chat(portA, lobby), n.chat(portB, lobby)
		a2, b2 := n.chat(portA, kitchen), n.chat(portB, kitchen)
		a.tell(b.client(), "lobby", 1)
		a2.tell(b2.client(), "kitchen", 1)
		b.hears(a, "lobby")
		b2.hears(a2, "kitchen")

		n.check(b.scope.Close())
		_, err := a.Send(n.ctx(), b.client(), []byte("lobby"))
		n.wantError(err, ephemeral.ErrUnreachable)
		a2.tell(b2.client(), "kitchen again", 1)
		b2.hears(a2, "kitchen again")
	})},
}

// withUnicast skips a test on a backend that declares none.
func withUnicast(test func(*network)) func(*network) {
	return func(n *network) {
		if n.open(n.guest(), ephemeral.Dataset{URI: "test://capabilities"}).Capabilities().Unicast == ephemeral.UnicastNone {
			n.Skip("the backend has no unicast")
		}
		test(n)
	}
}

func (e *end) tell(to ephemeral.Recipient, text string, clients int) {
	e.n.Helper()
	delivered, err := e.Send(e.n.ctx(), to, []byte(text))
	if err != nil || delivered != clients {
		e.n.Fatalf("delivered to %d clients, want %d: %v", delivered, clients, err)
	}
}
