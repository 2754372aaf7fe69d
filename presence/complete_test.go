package presence_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

// completions returns what gives the changes of WatchComplete that are new.
func completions(room *presence.Room) func() []string {
	changes := make(chan string, 100)
	go func() {
		for change, complete := range room.WatchComplete(context.Background()) {
			changes <- fmt.Sprintf("%d added, complete: %t", len(change.Added), complete)
		}
	}()
	return func() (news []string) {
		for synctest.Wait(); len(changes) > 0; {
			news = append(news, <-changes)
		}
		return news
	}
}

func TestTheRosterIsCompleteOnlyWithEveryoneInIt(t *testing.T) {
	onStage(t, func(s *stage) {
		for range 3 {
			s.join(presence.Config{})
		}
		observer := must(presence.Observe(s.open(nil, lobby), presence.Config{}))
		added := 0
		for change, complete := range observer.WatchComplete(s.Context()) {
			if added += len(change.Added); complete {
				break
			}
		}
		wantEqual(t, "peers", added, 3)
		wantEqual(t, "a later reader", completions(observer)(), []string{"3 added, complete: true"})
	})
}

// unlinked is a transport that reaches nobody.
type unlinked struct{ ephemeral.Transport }

func (unlinked) Flush(context.Context) error { return nil }
func (unlinked) Close() error                { return nil }

func TestFindingNobodyCompletesTheRosterButFailingToReachThemDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inbox *ephemeral.Inbox
		port := must(ephemeral.NewMux(ephemeral.Backend{
			Capabilities: ephemeral.Capabilities{Fanout: true},
			Attach: func(_ context.Context, _ ephemeral.Dataset, in *ephemeral.Inbox) (ephemeral.Transport, error) {
				inbox = in
				in.SetStatus(ephemeral.Status{State: ephemeral.Connecting})
				return unlinked{}, nil
			},
		}))
		defer port.Close()
		room := must(presence.Observe(must(port.Open(t.Context(), ephemeral.Dataset{URI: lobby})), presence.Config{}))
		news := completions(room)
		wantEqual(t, "while connecting", news(), []string{"0 added, complete: false"})
		inbox.SetStatus(ephemeral.Status{State: ephemeral.Disconnected})
		time.Sleep(time.Minute)
		wantEqual(t, "while cut off", news(), nil)
		inbox.SetStatus(ephemeral.Status{State: ephemeral.Alone})
		wantEqual(t, "once alone", news(), []string{"0 added, complete: true"})
		inbox.SetStatus(ephemeral.Status{State: ephemeral.Disconnected})
		wantEqual(t, "afterwards", news(), nil)
		select {
		case <-room.Synced():
			t.Error("the room is synced with no neighbor")
		default:
		}
	})
}
