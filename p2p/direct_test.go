package p2p

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

// acquainted returns two members, of which the first has a direct stream to the second.
func (w *world) acquainted() (ana, bo *member, toBo ephemeral.Recipient) {
	room := w.room(2)
	ana, bo = room[0], room[1]
	toBo = ephemeral.Recipient{Client: bo.Self().Client}
	must(ana.channel.Send(w.Context(), toBo, []byte("hello")))
	bo.wantHeard("hello")
	return ana, bo, toBo
}

func TestSendThatIsGivenUpOnReturnsAtOnceAndArrivesOnceInOrder(t *testing.T) {
	// Before it has left, on its way, and while its acknowledgement is.
	for _, patience := range []time.Duration{0, time.Nanosecond, 10 * time.Millisecond, 30 * time.Millisecond} {
		inWorld(t, func(w *world) {
			ana, bo, toBo := w.acquainted()
			ctx, cancel := context.WithTimeout(w.Context(), patience)
			defer cancel()
			start := time.Now()
			if _, err := ana.channel.Send(ctx, toBo, []byte("first")); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != patience {
				w.Errorf("got %v after %v, want the context's error after %v", err, time.Since(start), patience)
			}
			must(ana.channel.Post(w.Context(), ephemeral.Outgoing{To: toBo, Payload: []byte("second")}))
			w.check(ana.channel.Flush(w.Context()))
			must(ana.channel.Send(w.Context(), toBo, []byte("third")))
			bo.wantHeard("first", "second", "third")
		})
	}
}

func TestWhatQueuesBehindASendGoesOutBeforeTheDatasetCloses(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, bo, toBo := w.acquainted()
		sent := make(chan error)
		go func() {
			_, err := ana.channel.Send(w.Context(), toBo, []byte("first"))
			sent <- err
		}()
		time.Sleep(time.Millisecond)
		must(ana.channel.Post(w.Context(), ephemeral.Outgoing{To: toBo, Payload: []byte("second")}))
		w.check(ana.scope.Close())
		w.check(<-sent)
		bo.wantHeard("first", "second")
	})
}

func TestSendOnAnOpenStreamReportsARefusal(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, bo, toBo := w.acquainted()
		bo.channel.Close()
		if delivered, err := ana.channel.Send(w.Context(), toBo, []byte("lost")); delivered != 0 || !errors.Is(err, ephemeral.ErrUnreachable) {
			w.Errorf("got %d and %v, want ErrUnreachable", delivered, err)
		}
	})
}

func TestDirectStreamOutlivesItsDeadlinesWhileItIsUsed(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, _, toBo := w.acquainted()
		for _, pause := range []time.Duration{3 * time.Second, 980 * time.Millisecond, 50 * time.Second, 50 * time.Second, 50 * time.Second} {
			time.Sleep(pause)
			before := ana.conns.Meter.Out.Messages.Load()
			must(ana.channel.Send(w.Context(), toBo, []byte("again")))
			if sent := ana.conns.Meter.Out.Messages.Load() - before; sent != 1 {
				w.Errorf("after %v a message took %d tries", pause, sent)
			}
		}
	})
}
