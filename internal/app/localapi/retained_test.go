package localapi

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func (w world) retaining(s *Server, options string) *client {
	c := w.window(s, "dataset.open")
	c.call("channel.open", `"tag":"chat","retain":true`+options)
	return c
}

// values returns what c has been told of values in a while, as "key=payload" or "key cleared".
func (c *client) values() (told []string) {
	c.Helper()
	time.Sleep(300 * time.Millisecond)
	for _, n := range c.take(func(m message) bool { return strings.HasPrefix(m.Method, "channel.") }) {
		m := as[ChannelMessage](c.T, n.Params)
		if n.Method == "channel.cleared" {
			told = append(told, m.Key+" cleared")
		} else {
			told = append(told, fmt.Sprintf("%s=%s", m.Key, m.Payload))
		}
	}
	return told
}

func TestLatecomerIsGivenTheValuesAtRestAndOthersAreNotGivenThemAgain(t *testing.T) {
	for _, options := range []string{``, `,"coalesce":true`} {
		story(t, func(w world) {
			s, other := w.node(Config{}), w.node(Config{})
			ana := w.retaining(s, options)
			for _, fields := range []string{`"key":"x","payload":1`, `"key":"x","payload":2`, `"payload":3`} {
				wantJSON(t, ana.call("channel.publish", `"tag":"chat",`+fields), `{}`) // though she is alone
			}
			time.Sleep(time.Minute)

			bo := w.chatting(other)
			time.Sleep(300 * time.Millisecond)
			wantJSON(t, notified[any](bo, "channel.message")[1],
				`{"dataset":%q,"tag":"chat","from":{%s},"direct":false,"key":"x","retained":true,"payload":2}`, lobby, ana.ids())
			for _, node := range []*Server{s, other, w.node(Config{})} {
				wantJSON(t, w.chatting(node).values(), `["=3","x=2"]`)
			}
			ana.call("channel.publish", `"tag":"chat","key":"y","payload":4`)
			time.Sleep(10 * time.Minute)
			wantJSON(t, bo.values(), `["y=4"]`)
			wantJSON(t, ana.values(), `null`)

			bo.call("channel.open", `"tag":"chat","retain":true`)
			wantJSON(t, bo.values(), `["=3","x=2","y=4"]`)
		})
	}
}

func TestBroadcastOfAWindowThatDoesNotRetainIsNotKept(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		w.retaining(s, "")
		w.chatting(s).call("channel.publish", `"tag":"chat","payload":1`)
		wantJSON(t, append(w.retaining(s, "").values(), w.retaining(w.node(Config{}), "").values()...), `null`)
	})
}

func TestValueGoesWithItsWindowThoughTheNodeLives(t *testing.T) {
	for name, end := range map[string]func(*client){
		"crash":   (*client).close,
		"clear":   func(c *client) { c.call("channel.clear", `"tag":"chat","key":"x"`) },
		"channel": func(c *client) { c.call("channel.close", `"tag":"chat"`) },
		"dataset": func(c *client) { c.call("dataset.close", "") },
		"one open of two": func(c *client) {
			c.call("channel.open", `"tag":"chat"`)
			c.call("channel.close", `"tag":"chat","retain":true`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(w world) {
				s := w.node(Config{})
				ana, sibling, bo := w.retaining(s, ""), w.chatting(s), w.chatting(w.node(Config{}))
				ana.call("channel.publish", `"tag":"chat","key":"x","payload":1`)
				end(ana)
				time.Sleep(200 * time.Millisecond)
				for _, c := range []*client{sibling, bo} {
					wantJSON(t, notified[any](c, "channel.cleared"), `[{"dataset":%q,"tag":"chat","from":{%s},"key":"x"}]`, lobby, ana.ids())
				}
				wantJSON(t, w.chatting(w.node(Config{})).values(), `null`)
			})
		})
	}
}

func TestOfTwoWindowsValuesTheLaterCountsForAsLongAsItLasts(t *testing.T) {
	for firstToGo, want := range []string{`null`, `["x=1"]`} {
		story(t, func(w world) {
			s := w.node(Config{})
			windows, readers := []*client{w.retaining(s, ""), w.retaining(s, "")}, []*client{w.chatting(s), w.chatting(w.node(Config{}))}
			wantTold := func(want string) {
				t.Helper()
				for _, reader := range readers {
					wantJSON(t, reader.values(), "%s", want)
				}
			}
			windows[0].call("channel.publish", `"tag":"chat","key":"x","payload":1`)
			windows[1].call("channel.publish", `"tag":"chat","key":"x","payload":2`)
			wantTold(`["x=1","x=2"]`)
			late := w.chatting(s).values()
			wantJSON(t, late[len(late)-1], `"x=2"`)
			windows[firstToGo].close()
			wantTold(want)
			windows[1-firstToGo].close()
			wantTold(`["x cleared"]`)
		})
	}
}

func TestHiddenValuesAreWithdrawnWhileInvisible(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.retaining(w.node(Config{}), `,"hidden":true`), w.chatting(w.node(Config{}))
		ana.call("presence.join", "")
		ana.call("channel.publish", `"tag":"chat","key":"x","payload":1`)
		ana.call("presence.update", `"availability":"invisible"`)
		ana.call("channel.publish", `"tag":"chat","key":"x","payload":2`)
		cy := w.chatting(w.node(Config{}))
		time.Sleep(10 * time.Minute)
		wantJSON(t, bo.values(), `["x=1","x cleared"]`)
		wantJSON(t, cy.values(), `null`)

		ana.call("presence.update", `"availability":"available"`)
		time.Sleep(500 * time.Millisecond)
		wantJSON(t, append(bo.values(), cy.values()...), `["x=2","x=2"]`)
	})
}

func TestValuesPastTheirLimitAreRefusedAndTheRestStay(t *testing.T) {
	story(t, func(w world) {
		ana, large := w.retaining(w.node(Config{}), ""), `"`+strings.Repeat("x", 40_000)+`"`
		ana.call("channel.publish", `"tag":"chat","key":"a","payload":`+large)
		e := ana.refused("too-large", "channel.publish", `"tag":"chat","key":"b","payload":`+large)
		wantJSON(t, e.Message, `"too large: the retained values of \"chat\" would be 80038 bytes with their keys, limit 65520"`)
		if got := w.chatting(w.node(Config{})).values(); len(got) != 1 || got[0] != "a="+large {
			t.Errorf("a latecomer gets %d values, want a alone", len(got))
		}
	})
}

func TestOrdinaryBroadcastDoesNotReplaceAValueAtRest(t *testing.T) {
	story(t, func(w world) {
		s, other := w.node(Config{}), w.node(Config{})
		ana, plain, bo := w.retaining(s, ""), w.chatting(s), w.chatting(other)
		ana.call("channel.publish", `"tag":"chat","payload":"kept"`)
		time.Sleep(5 * time.Second)
		plain.call("channel.publish", `"tag":"chat","payload":"passing"`)
		bo.values()
		wantJSON(t, w.chatting(other).values(), `["=\"kept\""]`)
		time.Sleep(30 * time.Second)
		wantJSON(t, bo.values(), `null`)
	})
}

func TestHiddenValuesLastAsLongAsAnyOpenThatRetains(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		ana, sibling, bo := w.retaining(s, ""), w.chatting(s), w.chatting(w.node(Config{}))
		ana.call("channel.publish", `"tag":"chat","key":"x","payload":1`)
		ana.call("channel.open", `"tag":"chat","retain":true,"hidden":true`)
		ana.call("channel.publish", `"tag":"chat","key":"x","payload":2`)
		ana.call("channel.publish", `"tag":"chat","key":"y","payload":3`)
		bo.values()
		sibling.values()
		ana.call("channel.close", `"tag":"chat","retain":true,"hidden":true`)
		wantJSON(t, sibling.values(), `null`)
		wantJSON(t, bo.values(), `null`)
	})
}

func TestThrottleDoesNotPileUpValuesThatComeAndGo(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.retaining(w.node(Config{}), `,"minIntervalMs":1000`), w.chatting(w.node(Config{}))
		for i := range 50 {
			ana.call("channel.publish", fmt.Sprintf(`"tag":"chat","key":"x","payload":%d`, i))
			time.Sleep(100 * time.Millisecond)
			ana.call("channel.clear", `"tag":"chat","key":"x"`)
			time.Sleep(100 * time.Millisecond)
		}
		ana.call("channel.close", `"tag":"chat"`)
		bo.values()
		start, last := time.Now(), time.Now()
		for range 300 {
			if len(bo.values()) > 0 {
				last = time.Now()
			}
		}
		if d := last.Sub(start); d > 2*time.Second {
			t.Errorf("values still arrive %v after the channel closed", d)
		}
	})
}

func TestThrottleDoesNotKeepALatecomerWaiting(t *testing.T) {
	story(t, func(w world) {
		ana, _ := w.retaining(w.node(Config{}), `,"minIntervalMs":10000`), w.chatting(w.node(Config{}))
		ana.call("channel.publish", `"tag":"chat","key":"x","payload":1`)
		cy := w.chatting(w.node(Config{}))
		time.Sleep(2 * time.Second)
		wantJSON(t, cy.values(), `["x=1"]`)
	})
}

func TestInvisibleWindowGivesNoHiddenValueOnItsWayOut(t *testing.T) {
	story(t, func(w world) {
		ana, bo := w.retaining(w.node(Config{}), `,"hidden":true`), w.chatting(w.node(Config{}))
		ana.call("presence.join", `"availability":"invisible"`)
		ana.call("channel.publish", `"tag":"chat","key":"x","payload":1`)
		ana.call("presence.leave", ``)
		ana.call("presence.join", ``)
		ana.close()
		wantJSON(t, bo.values(), `null`)
	})
}
