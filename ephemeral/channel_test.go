package ephemeral_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	_ "github.com/presencenode/presence-node/internal/virtual" // for -race
)

// A line is a transport on which every send takes a second.
type line struct {
	*ephemeral.Inbox
	t       *testing.T
	port    *ephemeral.Mux
	scope   *ephemeral.Scope
	started time.Time

	mu   sync.Mutex
	sent []string
	log  strings.Builder
	err  error
}

func onLine(t *testing.T, limits ephemeral.Limits, story func(*testing.T, *line)) {
	synctest.Test(t, func(t *testing.T) {
		l := &line{t: t, started: time.Now()}
		l.port = must(ephemeral.NewMux(ephemeral.Backend{
			Limits: limits, Logger: slog.New(slog.NewTextHandler(&l.log, nil)),
			Attach: func(_ context.Context, _ ephemeral.Dataset, inbox *ephemeral.Inbox) (ephemeral.Transport, error) {
				l.Inbox = inbox
				inbox.SetStatus(ephemeral.Status{State: ephemeral.Connected})
				return l, nil
			},
		}))
		defer l.port.Close()
		l.scope = must(l.port.Open(t.Context(), ephemeral.Dataset{URI: "test://lobby"}))
		story(t, l)
	})
}

func (l *line) Broadcast(ctx context.Context, b ephemeral.Batch) error {
	l.mu.Lock()
	text, err := time.Since(l.started).String(), l.err
	for _, item := range b.Items {
		text += " " + item.Key + string(item.Payload)
	}
	l.sent = append(l.sent, text)
	l.mu.Unlock()
	select {
	case <-time.After(time.Second):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*line) Send(context.Context, ephemeral.Recipient, ephemeral.Batch) (int, error) {
	return 0, ephemeral.ErrUnsupported
}
func (*line) Flush(context.Context) error { return nil }
func (*line) Close() error                { return nil }

func (l *line) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = err
}

func (l *line) channel(opts ephemeral.ChannelOptions) *ephemeral.Channel {
	return must(l.scope.Channel("tag", opts))
}

// post queues values such as "a1": a key of one letter, then a payload.
func (l *line) post(c *ephemeral.Channel, values ...string) {
	for _, value := range values {
		must(c.Post(l.t.Context(), ephemeral.Outgoing{Key: value[:1], Payload: []byte(value[1:])}))
		synctest.Wait()
	}
}

// wantSent takes one string a batch: when it was sent, then its items.
func (l *line) wantSent(want ...string) {
	l.t.Helper()
	time.Sleep(time.Minute)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.sent, want) {
		l.t.Errorf("sent %q, want %q", l.sent, want)
	}
}

func (l *line) arrive(seq uint64, coalesce bool, value string) {
	l.Deliver(ephemeral.Delivery{From: ephemeral.Sender{Agent: "ana", Client: "laptop"}, Seq: seq, Batch: ephemeral.Batch{
		Tag: "tag", Coalesce: coalesce, Items: []ephemeral.Item{{Key: value[:1], Payload: []byte(value[1:])}},
	}})
}

func drain(sub *ephemeral.Subscription) (values []string, missed int) {
	sub.Close()
	for m := range sub.Messages(context.Background()) {
		values, missed = append(values, m.Key+string(m.Payload)), missed+m.Missed
	}
	return values, missed
}

func TestALonePayloadGoesAtOnceAndThoseBehindItTogether(t *testing.T) {
	onLine(t, ephemeral.Limits{}, func(_ *testing.T, l *line) {
		l.post(l.channel(ephemeral.ChannelOptions{}), "-1", "-2", "-3")
		l.wantSent("0s 1", "1s 2 3")
	})
}

func TestCoalescingKeepsTheLatestOfEachKey(t *testing.T) {
	onLine(t, ephemeral.Limits{}, func(_ *testing.T, l *line) {
		l.post(l.channel(ephemeral.ChannelOptions{Coalesce: true}), "a1", "a2", "b1", "a3", "b2")
		l.wantSent("0s a1", "1s a3 b2")
	})
}

func TestAThrottleSendsTheFirstAndTheLast(t *testing.T) {
	onLine(t, ephemeral.Limits{}, func(_ *testing.T, l *line) {
		c := l.channel(ephemeral.ChannelOptions{MinInterval: 10 * time.Second})
		l.post(c, "a1", "a2")
		time.Sleep(5 * time.Second)
		l.post(c, "a3")
		l.wantSent("0s a1", "10s a3")
	})
}

func TestLeavingSendsAThrottledValueAtOnce(t *testing.T) {
	onLine(t, ephemeral.Limits{}, func(_ *testing.T, l *line) {
		l.post(l.channel(ephemeral.ChannelOptions{MinInterval: time.Hour}), "a1", "a2")
		time.Sleep(2 * time.Second)
		must(0, l.scope.Close())
		l.wantSent("0s a1", "2s a2")
	})
}

func TestAPayloadWaitsTwoSecondsForANeighbor(t *testing.T) {
	onLine(t, ephemeral.Limits{}, func(t *testing.T, l *line) {
		c := l.channel(ephemeral.ChannelOptions{})
		l.SetStatus(ephemeral.Status{State: ephemeral.Alone})
		if err := c.Publish(t.Context(), []byte("early")); !errors.Is(err, ephemeral.ErrUnreachable) || time.Since(l.started) != 2*time.Second {
			t.Errorf("got %v after %v", err, time.Since(l.started))
		}
		time.AfterFunc(time.Second, func() { l.SetStatus(ephemeral.Status{State: ephemeral.Connected}) })
		must(0, c.Publish(t.Context(), []byte("in time")))
		l.wantSent("3s in time")
	})
}

func TestAFullQueueMakesTheSenderWaitOrFail(t *testing.T) {
	onLine(t, ephemeral.Limits{QueueBytes: 200}, func(t *testing.T, l *line) {
		c := l.channel(ephemeral.ChannelOptions{})
		l.post(c, "-1", "-2")
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := c.Publish(ctx, []byte("impatient")); !errors.Is(err, ephemeral.ErrBusy) {
			t.Errorf("got %v, want %v", err, ephemeral.ErrBusy)
		}
		must(0, c.Publish(t.Context(), []byte("patient")))
		must(0, c.Flush(t.Context()))
		if !strings.HasSuffix(l.sent[len(l.sent)-1], " patient") || strings.Contains(fmt.Sprint(l.sent), "impatient") {
			t.Errorf("sent %q", l.sent)
		}
	})
}

func TestFailuresAreReportedAndLoggedEverMoreRarely(t *testing.T) {
	onLine(t, ephemeral.Limits{}, func(t *testing.T, l *line) {
		c, down := l.channel(ephemeral.ChannelOptions{}), errors.New("down")
		l.fail(down)
		must(0, c.Publish(t.Context(), nil)) // it does not wait while all is well
		time.Sleep(time.Minute)
		if err := c.Flush(t.Context()); !errors.Is(err, down) {
			t.Errorf("Flush gave %v, want the earlier failure", err)
		}
		for range 9 {
			if err := c.Publish(t.Context(), nil); !errors.Is(err, down) {
				t.Errorf("Publish gave %v, want the failure", err)
			}
		}
		l.fail(nil)
		must(0, c.Publish(t.Context(), nil))
		must(0, c.Flush(t.Context()))

		got := regexp.MustCompile(`WARN|INFO|failures=\d+`).FindAllString(l.log.String(), -1)
		if want := "WARN failures=1 WARN failures=2 WARN failures=4 WARN failures=8 INFO failures=10"; strings.Join(got, " ") != want {
			t.Errorf("logged:\n%s", &l.log)
		}
	})
}

func TestASlowSubscriberIsToldWhatItMissedAndStallsNobody(t *testing.T) {
	onLine(t, ephemeral.Limits{QueueBytes: 2000}, func(t *testing.T, l *line) {
		c := l.channel(ephemeral.ChannelOptions{})
		slow, quick := c.Subscribe(), c.Subscribe()
		for i := range 100 {
			l.arrive(uint64(i), false, fmt.Sprint("-", i))
			if m := must(quick.Next(t.Context())); string(m.Payload) != fmt.Sprint(i) || m.Missed != 0 {
				t.Fatalf("the quick reader got %+v", m)
			}
		}
		values, missed := drain(slow)
		if missed == 0 || len(values)+missed != 100 || values[len(values)-1] != "-99" || l.port.Drops()["slow-subscriber"] != uint64(missed) {
			t.Errorf("the slow reader got %q and missed %d; drops are %v", values, missed, l.port.Drops())
		}
	})
}

func TestAStalledSubscriberKeepsTheLastValueOfAQuietKey(t *testing.T) {
	onLine(t, ephemeral.Limits{QueueBytes: 2000}, func(t *testing.T, l *line) {
		sub := l.channel(ephemeral.ChannelOptions{}).Subscribe()
		l.arrive(1, true, "a1")
		for i := range 1000 {
			l.arrive(uint64(2+i), true, fmt.Sprint("b", i))
		}
		if values, _ := drain(sub); values[0] != "a1" || values[len(values)-1] != "b999" {
			t.Errorf("got %q", values)
		}
	})
}

func TestAnOvertakenValueIsDroppedButOnlyForItsKey(t *testing.T) {
	onLine(t, ephemeral.Limits{}, func(t *testing.T, l *line) {
		sub := l.channel(ephemeral.ChannelOptions{}).Subscribe()
		l.arrive(3, true, "a3")
		l.arrive(2, true, "b2")
		l.arrive(1, true, "a1")
		if values, _ := drain(sub); !slices.Equal(values, []string{"a3", "b2"}) {
			t.Errorf("got %q", values)
		}
	})
}

func TestLimitsNameBothNumbers(t *testing.T) {
	onLine(t, ephemeral.Limits{PayloadBytes: 10, URIBytes: 20, TagBytes: 5, Datasets: 1, Channels: 1}, func(t *testing.T, l *line) {
		c := l.channel(ephemeral.ChannelOptions{Coalesce: true})
		open := func(uri string) error { return failure(l.port.Open(t.Context(), ephemeral.Dataset{URI: uri})) }
		for want, err := range map[string]error{
			"too large: payload is 11 bytes, limit 10":     c.Publish(t.Context(), make([]byte, 11)),
			"too large: key is 6 bytes, limit 5":           failure(c.Post(t.Context(), ephemeral.Outgoing{Key: "cursor"})),
			"too large: tag is 6 bytes, limit 5":           failure(l.scope.Channel("cursor", ephemeral.ChannelOptions{})),
			"too large: dataset URI is 21 bytes, limit 20": open("test://a-very-long-id"),
			"busy: that would be 2 open datasets, limit 1": open("test://kitchen"),
			"busy: that would be 2 open channels, limit 1": failure(l.scope.Channel("chat", ephemeral.ChannelOptions{})),
		} {
			if err == nil || err.Error() != want {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}

func failure[T any](_ T, err error) error { return err }
