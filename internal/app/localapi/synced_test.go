package localapi

import (
	"fmt"
	"testing"
	"time"
)

// rosterNews describes the presence.changed that c has had since it was last asked.
func (c *client) rosterNews() (news []string) {
	for _, change := range notified[PresenceChanged](c, "presence.changed") {
		news = append(news, fmt.Sprintf("+%d snapshot=%t synced=%t", len(change.Added), change.Snapshot, change.Synced))
	}
	return news
}

func TestSyncedTurnsTrueOnceTheRosterIsComplete(t *testing.T) {
	for method, snapshot := range map[string]int{"presence.join": 2, "presence.observe": 1} {
		story(t, func(w world) {
			w.joined(w.node(Config{}))
			s := w.node(Config{})
			bo := w.window(s, "dataset.open", method)
			time.Sleep(200 * time.Millisecond)
			for _, change := range notified[PresenceChanged](bo, "presence.changed") {
				if change.Synced {
					t.Errorf("%s: synced before the members have had time to answer", method)
				}
			}
			time.Sleep(2 * time.Second)
			wantJSON(t, bo.rosterNews(), `["+0 snapshot=false synced=true"]`)
			wantJSON(t, w.window(s, "dataset.open", method).rosterNews(), `["+%d snapshot=true synced=true"]`, snapshot)
		})
	}
}

func TestANodeThatIsAloneIsSyncedUntilItsLastWindowLeaves(t *testing.T) {
	story(t, func(w world) {
		s := w.node(Config{})
		first := w.window(s, "dataset.open", "presence.observe")
		wantJSON(t, first.rosterNews(), `["+0 snapshot=true synced=true"]`)

		w.window(w.node(Config{}), "dataset.open") // a neighbor, whose roster has yet to come
		second := w.window(s, "dataset.open", "presence.observe")
		time.Sleep(2 * time.Second)
		wantJSON(t, second.rosterNews(), `["+0 snapshot=true synced=true"]`)
		wantJSON(t, first.rosterNews(), `null`)

		second.close()
		first.call("presence.unobserve", "")
		first.call("presence.observe", "")
		wantJSON(t, first.rosterNews(), `["+0 snapshot=true synced=false"]`)
	})
}
