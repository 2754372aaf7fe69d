package presence

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	fanoutQueue     = 64
	farewellTimeout = time.Second
	// everyone is the one neighbor that a fanout has while it is connected.
	everyone identity.ClientID = "*"
)

// attended holds the memberships that have a room on a fanout. A transport with
// neighbors keeps track of that itself.
var attended sync.Map

// A membership is one client in one dataset on one network. The transport tells
// networks apart, since all scopes of a dataset on a port share it.
type membership struct {
	transport ephemeral.Transport
	client    identity.ClientID
	uri       string
}

func membershipOf(scope *ephemeral.Scope) membership {
	m := membership{client: scope.Self().Client, uri: scope.URI()}
	if reflect.ValueOf(scope.Transport()).Comparable() { // or it would panic as a key
		m.transport = scope.Transport()
	}
	return m
}

// A fanout plays an [overlay.Transport] on a backend that can only broadcast.
// Its records are signed as they are sent, so none can be passed on.
type fanout struct {
	scope   *ephemeral.Scope
	dropped func(reason string, cause error)
	channel *ephemeral.Channel
	queue   chan parcel
	tasks   *tasks.Group
	signed  atomic.Uint64 // numbers the records, which only send looks at
}

type parcel struct {
	overlay.Record
	sent chan struct{} // closed when it has been, if not nil
}

func newFanout(scope *ephemeral.Scope, dropped func(string, error)) *fanout {
	return &fanout{scope: scope, dropped: dropped, queue: make(chan parcel, fanoutQueue), tasks: tasks.NewGroup()}
}

func (f *fanout) Listen(l overlay.Listener) (stop func(), err error) {
	membership := membershipOf(f.scope)
	if _, taken := attended.LoadOrStore(membership, true); taken {
		return nil, fmt.Errorf("%w: this client is already present in %s", ephemeral.ErrBusy, f.scope.URI())
	}
	if f.channel, err = f.scope.Channel(overlay.Tag, ephemeral.ChannelOptions{}); err != nil {
		attended.Delete(membership)
		return nil, err
	}
	subscription := f.channel.Subscribe()
	f.tasks.Go(f.send)
	f.tasks.Go(func(ctx context.Context) {
		for m := range subscription.Messages(ctx) {
			if !m.Direct {
				record := overlay.Record{From: m.From, Epoch: m.Epoch, Seq: m.Seq, Payload: m.Payload}
				if m.Member != nil {
					record.Seat = &admission.Seat{Member: *m.Member}
				}
				l.Heard(record, everyone)
			}
		}
	})
	f.tasks.Go(func(ctx context.Context) {
		linked := false
		for status := range f.scope.WatchStatus(ctx) {
			was := linked
			if linked = status.State == ephemeral.Connected; linked && !was {
				l.Linked(everyone)
			} else if was && !linked {
				l.Unlinked(everyone)
			}
		}
	})
	return func() {
		f.tasks.Stop()
		f.channel.Close()
		attended.Delete(membership)
	}, nil
}

// send posts one record at a time, since those that travel together would share
// a sequence number. A goodbye is queued from a goroutine of its own; one that the
// client's return has overtaken is left out, as it would be numbered after it.
func (f *fanout) send(ctx context.Context) {
	var latest uint64 // of the records that name the agent
	for {
		select {
		case p := <-f.queue:
			overtaken := p.Seq < latest
			if p.From.Agent != "" {
				latest = max(latest, p.Seq)
			}
			if !overtaken && f.scope.Status().State == ephemeral.Connected {
				receipt, err := f.channel.Post(ctx, ephemeral.Outgoing{Payload: p.Payload, Anonymous: p.From.Agent == ""})
				if err == nil {
					_, _ = receipt.Wait(ctx) // the port logs a failure, and the protocol repairs it
				}
			}
			if p.sent != nil {
				close(p.sent)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (f *fanout) Sign(payload []byte, anonymous bool) overlay.Record {
	r := overlay.Record{From: f.scope.Self(), Seq: f.signed.Add(1), Payload: payload}
	if anonymous {
		r.From.Agent = ""
	}
	return r
}

func (f *fanout) Verify([]byte) (overlay.Record, error) {
	return overlay.Record{}, errors.ErrUnsupported
}

func (f *fanout) Flood(r overlay.Record) {
	select {
	case f.queue <- parcel{Record: r}:
	default:
		f.dropped("queue-full", nil)
	}
}

func (f *fanout) Tell(identity.ClientID, []byte) {}

func (f *fanout) Keep(identity.ClientID, bool) {}

func (f *fanout) Probe() {}

func (f *fanout) Show(identity.ClientID, bool) {}

func (f *fanout) Seed() uint64 { return rand.Uint64() }

func (f *fanout) Farewell(ctx context.Context, r overlay.Record) {
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	p := parcel{r, make(chan struct{})}
	select {
	case f.queue <- p:
	case <-ctx.Done():
	}
	select {
	case <-p.sent:
		_ = f.channel.Flush(ctx) // a lost bye falls back to decay
	case <-ctx.Done():
	}
}
