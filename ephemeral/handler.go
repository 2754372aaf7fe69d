package ephemeral

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/presencenode/presence-node/internal/calls"
)

const (
	// roomWait is how long a call that arrives waits for memory.
	roomWait = 10 * time.Second
	// requestOverhead is what a request costs beyond its bytes while it is handled.
	requestOverhead = 8 << 10
)

// A Handler answers a request. Each runs in a goroutine of its own, and its context ends when
// the caller gives up or the channel closes. The caller is sent an error's text, so keep
// secrets out of it; [ErrDeclined] says instead that nothing here handles the request, and
// [ErrClosed] that its handler has gone.
type Handler func(ctx context.Context, request Message) (reply []byte, err error)

// A hook is a function of the application's, and the channel whose closing removes it.
type hook[F any] struct {
	channel *Channel
	call    F
}

// addHook appends to a list that sharedChannel.mu guards, and which is only ever replaced.
func addHook[F any](c *Channel, list *[]*hook[F], call F) (remove func()) {
	h := &hook[F]{c, call}
	edit := func(add ...*hook[F]) {
		c.shared.mu.Lock()
		defer c.shared.mu.Unlock()
		*list = append(slices.DeleteFunc(slices.Clone(*list), func(old *hook[F]) bool { return old == h || old.channel.isClosed() }), add...)
	}
	edit(h)
	return func() { edit() }
}

func liveHooks[F any](c *sharedChannel, list *[]*hook[F]) []*hook[F] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(*list), func(h *hook[F]) bool { return h.channel.isClosed() })
}

// Handle has h answer the requests on this tag, until stop is called or the channel closes.
// Of several handlers the latest does. A viewer may answer too.
func (c *Channel) Handle(h Handler) (stop func()) { return addHook(c, &c.shared.handlers, h) }

// OnProgress calls report as large messages and requests arrive on this tag, until stop is
// called or the channel closes. It may be called from several goroutines, and must not wait.
func (c *Channel) OnProgress(report func(Progress)) (stop func()) {
	return addHook(c, &c.shared.watchers, report)
}

// serve is the scope's [calls.Server].
func (s *sharedScope) serve(ctx context.Context, a calls.Arrival) error {
	limits, ch := s.mux.limits, s.channel(a.Tag)
	namesAgent := a.ToAgent || !a.OneWay // as a reply does
	if ch == nil || namesAgent && !s.answers(a.Tag) || len(a.Key) > limits.TagBytes {
		return &calls.Refusal{}
	}
	handlers := liveHooks(ch, &ch.handlers)
	if !a.OneWay && len(handlers) == 0 {
		return &calls.Refusal{}
	}
	if err := checkSize("payload", a.Body.Size, limits.DirectBytes); err != nil {
		s.mux.drops.Add("too-large", 1)
		return &calls.Refusal{Reason: calls.TooLarge, Text: err.Error()}
	}
	// Small requests have memory of their own, so that large ones cannot keep them out.
	pool, cost := s.receiving, a.Body.Size
	if a.Body.Size <= limits.PayloadBytes {
		pool, cost = s.handling, cost+requestOverhead
	}
	release, err := pool.takeWithin(ctx, roomWait, string(a.From.Client), cost)
	if err != nil {
		s.mux.drops.Add("queue-full", 1)
		return &calls.Refusal{Reason: calls.Busy, Text: err.Error()}
	}
	payload, err := s.read(a.From, a.Body, func(p Progress) {
		if p.Total > limits.PayloadBytes {
			for _, watcher := range liveHooks(ch, &ch.watchers) {
				watcher.call(p)
			}
		}
	})
	m := messageOf(a.From, a.Key, payload)
	if err != nil || a.OneWay {
		defer release()
		if err != nil {
			return err
		}
		return s.deliverLarge(a.Tag, m)
	}
	reply, err := handle(ctx, handlers[len(handlers)-1], m, release)
	if err != nil {
		return err
	}
	return s.reply(a, reply)
}

func (s *sharedScope) deliverLarge(tag string, m Message) error {
	ch := s.channel(tag)
	if ch == nil {
		return &calls.Refusal{} // it has closed meanwhile
	}
	ch.deliver(Delivery{From: m.From, Member: m.Member, Direct: true, Batch: Batch{Tag: tag, Items: []Item{{m.Key, m.Payload}}}}, nil)
	return nil
}

// handle runs a handler, and waits for it while its caller and its channel last. It calls
// release once the handler has returned.
func handle(ctx context.Context, h *hook[Handler], request Message, release func()) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var reply []byte
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer release()
		reply, err = h.call(ctx, request)
	}()
	select {
	case <-done:
	case <-h.channel.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case <-done:
	default:
		return nil, h.channel.closedError()
	}
	if err == nil || errors.Is(err, ErrClosed) {
		return reply, err
	}
	if errors.Is(err, ErrDeclined) {
		return nil, &calls.Refusal{}
	}
	text, code := err.Error(), ""
	if remote, ok := errors.AsType[*RemoteError](err); ok {
		text, code = remote.Message, remote.Code
	}
	return nil, &calls.Failure{Text: cut(text, calls.MaxText), Code: cut(code, calls.MaxCode)}
}

func cut(text string, bytes int) string { return strings.ToValidUTF8(text[:min(len(text), bytes)], "") }

// reply refuses one for which there is no room, since waiting would keep it in memory too.
func (s *sharedScope) reply(a calls.Arrival, payload []byte) error {
	if err := checkSize("reply", len(payload), s.mux.limits.DirectBytes); err != nil {
		return &calls.Refusal{Reason: calls.TooLarge, Text: err.Error()}
	}
	if len(payload) > s.mux.limits.PayloadBytes {
		release, _ := s.sending.tryTake(string(a.From.Client), len(payload))
		if release == nil {
			s.mux.drops.Add("queue-full", 1)
			return &calls.Refusal{Reason: calls.Busy, Text: fmt.Sprintf("the request was handled, and its reply dropped: %v", s.sending.full())}
		}
		defer release()
	}
	return a.Reply(payload)
}
