package localapi

import (
	"fmt"
	"testing"
	"time"
)

// watched returns what c has been told since it was last asked.
func (c *client) watched() []WindowChanged {
	c.Helper()
	return notified[WindowChanged](c, "window.changed")
}

// lobbyWindows returns the windows of the first dataset, as c was last told.
func (c *client) lobbyWindows() []joinedWindow {
	c.Helper()
	told := c.watched()
	if len(told) == 0 {
		c.Fatal("the window was told of no change")
	}
	return told[len(told)-1].Datasets[0].Windows
}

func (c *client) wantNoWindowChange() {
	c.Helper()
	if told := c.watched(); len(told) > 0 {
		c.Errorf("the window was told %+v", told)
	}
}

func TestWatchingListsEveryOpenDatasetAndWhoJoinedIt(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		tab := w.window(s, "window.watch")
		wantJSON(t, notified[any](tab, "window.changed"), `[{"datasets":[]}]`)

		terminal, err := s.Attach()
		if err != nil {
			t.Fatal(err)
		}
		other := w.window(s)
		team := as[Opened](t, other.call("dataset.open", inTeam+`"private":true`))
		other.call("presence.observe", `"dataset":"team://private"`)
		// They enter in the reverse of their age.
		for _, method := range []string{"dataset.open", "presence.join"} {
			if err := terminal.Call(t.Context(), method, map[string]any{"dataset": lobby, "focus": nil}, nil); err != nil {
				t.Fatal(err)
			}
		}
		opened := as[Opened](t, tab.call("dataset.open", ""))
		tab.call("presence.join", "")
		told := notified[any](tab, "window.changed")
		wantJSON(t, told[len(told)-1], `{"datasets":[
			{"dataset":"team://private","ticket":%q,"private":true,"windows":[]},
			{"dataset":"demo://lobby","ticket":%q,"private":false,"command":true,"windows":[
				{"own":true,"leads":false,"pinned":false,"terminal":false,"focus":{"datasetUri":"demo://lobby"},"activities":[]},
				{"own":false,"leads":true,"pinned":false,"terminal":true,"activities":[]}]}]}`, team.Ticket, opened.Ticket)
		other.wantNoWindowChange() // it did not ask

		other.close()
		if told := tab.watched(); len(told) != 1 || len(told[0].Datasets) != 1 {
			t.Errorf("once the private room has closed, the tab is told %+v", told)
		}
		tab.close()
		if len(s.watchers) > 0 {
			t.Error("a closed window is still watching")
		}
	})
}

func TestWatchingShowsWhatAnotherWindowWroteWhateverPeersSee(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		first, second := w.joined(s), w.joined(s)
		second.call("window.watch", "")
		first.call("presence.update", `"availability":"invisible","focusDepth":"off","focus":{"path":"/a","nodeId":"n"}`)
		first.call("presence.setActivity", `"activity":{"type":"typing","nodeId":"n"}`)
		first.call("presence.setActivity", `"activity":{"type":"call","id":"standup"}`)
		first.call("window.update", `"pinned":true`)
		windows := second.lobbyWindows()
		wantJSON(t, windows[0], `{"own":false,"leads":true,"pinned":true,"terminal":false,
			"focus":{"datasetUri":"demo://lobby","path":"/a","nodeId":"n"},
			"activities":[{"type":"call","id":"standup"},{"type":"typing","nodeId":"n"}]}`)
		wantJSON(t, windows[1].Activities, `[]`)

		time.Sleep(5 * time.Second)
		wantJSON(t, second.lobbyWindows()[0].Activities, `[{"type":"call","id":"standup"}]`)
		first.call("presence.leave", "")
		if windows := second.lobbyWindows(); len(windows) != 1 || !windows[0].Own || !windows[0].Leads {
			t.Errorf("after the other has left, the windows are %+v", windows)
		}
		second.call("presence.leave", "")
		wantJSON(t, second.lobbyWindows(), `[]`)
	})
}

func TestAWatcherIsNotToldTheSameTwiceUnlessItAsks(t *testing.T) {
	story(t, func(w world) {
		tab := w.window(w.node(Config{}), "dataset.open", "presence.join", "window.watch")
		const typing = `"activity":{"type":"typing"}`
		tab.call("presence.setActivity", typing)
		tab.call("presence.setActivity", `"activity":{"type":"call","id":"a"}`)
		tab.watched()

		for range 2 * maxUnread { // none may use up a place in the queue
			tab.call("presence.setActivity", typing)
		}
		tab.call("presence.update", `"availability":"busy"`)
		tab.call("window.update", "")
		tab.wantNoWindowChange()

		tab.call("window.watch", "")
		if told := tab.watched(); len(told) != 1 {
			t.Errorf("asking again gives %+v", told)
		}
	})
}

func TestASlowWatcherGetsChangesMerged(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		slow, busy := w.window(s, "window.watch"), w.joined(s)
		const moves = 4 * maxUnread
		for i := range moves + 1 {
			busy.call("presence.update", fmt.Sprintf(`"focus":{"path":"/%d"}`, i))
		}
		told := slow.watched()
		if path := told[len(told)-1].Datasets[0].Windows[0].Focus.Path; len(told) > 2*maxUnread || path != fmt.Sprint("/", moves) {
			t.Errorf("%d moves came as %d changes, which end at %s", moves, len(told), path)
		}
	})
}
