package localapi

import (
	"fmt"
	"testing"
)

func TestOpensAreCountedPerWindow(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		ana := w.window(s, "dataset.open", "dataset.open", "channel.open", "channel.open")
		sibling, bo := w.chatting(s), w.chatting(w.node(Config{}))
		for range 3 {
			sibling.call("channel.close", `"tag":"chat"`)
			sibling.call("dataset.close", "")
			sibling.call("presence.leave", "")
		}
		ana.call("channel.close", `"tag":"chat"`)
		ana.call("dataset.close", "")
		bo.call("channel.publish", `"tag":"chat","payload":1`)
		wantJSON(t, ana.payloads(), `[1]`)
		wantJSON(t, sibling.payloads(), `null`)

		ana.call("dataset.close", "")
		ana.refused("not-open", "dataset.status", "")
		wantJSON(t, notified[any](bo, "dataset.statusChanged"),
			`[{"dataset":%q,"status":"connected","neighbors":1},{"dataset":%[1]q,"status":"alone","neighbors":0}]`, lobby)
		ana.call("dataset.open", "")
		ana.refused("not-open", "channel.publish", `"tag":"chat","payload":1`)
	})
}

func TestStatusDescribesEachLink(t *testing.T) {
	story(t, func(w world) {
		ana := w.window(w.node(Config{}))
		ticket := as[Opened](t, ana.call("dataset.open", "")).Ticket
		w.window(w.node(Config{}), "dataset.open")
		wantJSON(t, ana.call("dataset.status", ""), `{"status":"connected","neighbors":1,"ticket":%q,
			"links":[{"clientId":"them","addr":"/p2p-circuit","relayed":true,"rttMs":1.5}]}`, ticket)
	})
}

func TestSecretComesFromTheCallTheTicketOrTheNode(t *testing.T) {
	const secret = "sixteen or more bytes"
	story(t, func(w world) {
		public := as[Opened](t, w.window(w.node(Config{})).call("dataset.open", "")).Ticket
		private := as[Opened](t, w.window(w.node(Config{})).call("dataset.open", `"secret":"`+secret+`"`)).Ticket
		for _, c := range []struct{ nodeSecret, fields, want string }{
			{secret, ``, private},
			{"", fmt.Sprintf(`"dataset":%q`, private), private},
			{"another long secret", fmt.Sprintf(`"dataset":%q`, private), private},
			{"another long secret", `"secret":"` + secret + `"`, private},
			{secret, fmt.Sprintf(`"dataset":%q`, public), public},
		} {
			opened := w.window(w.node(Config{Secret: []byte(c.nodeSecret)})).call("dataset.open", c.fields)
			wantJSON(t, opened, `{"dataset":%q,"ticket":%q,"private":%t,"remembered":false}`, lobby, c.want, c.want == private)
		}
		c := w.window(w.node(Config{}))
		c.refused("invalid", "dataset.open", fmt.Sprintf(`"dataset":%q,"secret":"another long secret"`, private))
		c.refused("invalid", "dataset.open", fmt.Sprintf(`"dataset":%q`, private[:len(private)-4]))
	})
}

func TestCloseAndOpenNeedNotWaitForEachOther(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.window(w.node(Config{})), w.joined(w.node(Config{}))
		for range 20 {
			ana.send("dataset.open", `"secret":"sixteen or more bytes"`)
			ana.send("dataset.close", "")
			for _, method := range []string{"dataset.open", "presence.join", "presence.leave", "presence.join", "dataset.close"} {
				ana.send(method, "")
			}
		}
		ana.send("dataset.open", "")
		ana.call("presence.join", "")
		wantJSON(t, ana.take(func(m message) bool { return m.Error != nil }), `null`)
		wantJSON(t, bo.sees(ana)["liveness"], `"online"`)
	})
}

func TestEachOpenIsFollowedByTheStatus(t *testing.T) {
	story(t, func(w world) {
		ana := w.window(w.node(Config{}))
		for range 2 {
			ana.call("dataset.open", "")
			wantJSON(t, notified[any](ana, "dataset.statusChanged"), `[{"dataset":%q,"status":"alone","neighbors":0}]`, lobby)
		}
	})
}
