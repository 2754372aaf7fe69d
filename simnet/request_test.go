package simnet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/simnet"
)

func echo(_ context.Context, m ephemeral.Message) ([]byte, error) { return m.Payload, nil }

func noise(size int) []byte {
	payload := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload)
	return payload
}

func (w *world) pair() (ana, bo *talker) {
	ana, bo = w.talker(w.add()), w.talker(w.add())
	time.Sleep(time.Second)
	return ana, bo
}

func (k *talker) client() ephemeral.Recipient { return ephemeral.Recipient{Client: k.Self().Client} }
func (k *talker) agent() ephemeral.Recipient  { return ephemeral.Recipient{Agent: k.Self().Agent} }

func (k *talker) ask(to ephemeral.Recipient, text string) (ephemeral.Message, error) {
	return k.channel.Request(k.w.Context(), ephemeral.Outgoing{To: to, Payload: []byte(text)})
}

func (w *world) wantError(got, want error) {
	w.Helper()
	if !errors.Is(got, want) {
		w.Errorf("the error is %v, want %v", got, want)
	}
}

func TestRequestTakesOneRoundTripAndBothEndsAreProved(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		bo.channel.Handle(func(_ context.Context, m ephemeral.Message) ([]byte, error) {
			return fmt.Appendf(nil, "%s from %v", m.Payload, m.From), nil
		})
		must(ana.ask(bo.client(), "first"))
		for _, to := range []ephemeral.Recipient{bo.client(), bo.agent(), bo.agent()} {
			start := time.Now()
			reply := must(ana.ask(to, "hello"))
			if want := fmt.Sprint("hello from ", ana.Self()); string(reply.Payload) != want || reply.From != bo.Self() {
				w.Errorf("the reply is %q from %v, want %q", reply.Payload, reply.From, want)
			}
			if took := time.Since(start); to.Client != "" && took > 45*time.Millisecond {
				w.Errorf("it took %v", took)
			}
		}
		if heard := bo.heard(); len(heard) > 0 {
			w.Errorf("Bo's subscription has %q", heard)
		}
	})
}

func TestRequestFailsByName(t *testing.T) {
	onBothEngines(t, simnet.Config{Limits: ephemeral.Limits{DirectBytes: 100_000}}, func(w *world) {
		ana, bo := w.pair()
		ask := func() error {
			_, err := ana.ask(bo.client(), "x")
			return err
		}
		answer := func(reply []byte, err error) {
			bo.channel.Handle(func(context.Context, ephemeral.Message) ([]byte, error) { return reply, err })
		}
		w.wantError(ask(), ephemeral.ErrUnreachable)
		answer(nil, ephemeral.ErrDeclined)
		w.wantError(ask(), ephemeral.ErrUnreachable)
		answer(noise(100_001), nil)
		w.wantError(ask(), ephemeral.ErrTooLarge)
		_, err := ana.ask(bo.client(), string(noise(100_001)))
		w.wantError(err, ephemeral.ErrTooLarge)

		answer(nil, &ephemeral.RemoteError{Message: "no\x1b[2J" + strings.Repeat("é", 1000), Code: "E1"})
		remote, _ := errors.AsType[*ephemeral.RemoteError](ask())
		if remote == nil || remote.From != bo.Self() || remote.Code != "E1" || len(remote.Message) != 1024 || strings.Contains(remote.Error(), "\x1b") {
			w.Errorf("the error is %+v", remote)
		}
		answer(nil, nil)
		w.check(ask())
		bo.channel.Close()
		w.wantError(ask(), ephemeral.ErrUnreachable)
	})
}

func TestHandlerIsToldWhenItsCallerGivesUpAndHoldsUpNoOtherRequest(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		var told atomic.Int32
		bo.channel.Handle(func(ctx context.Context, m ephemeral.Message) ([]byte, error) {
			if string(m.Payload) == "wait" {
				<-ctx.Done()
				told.Add(1)
			}
			return nil, nil
		})
		var waiting sync.WaitGroup
		start := time.Now()
		for _, limit := range []time.Duration{time.Second, 0, time.Minute} {
			waiting.Go(func() {
				ctx, want := w.Context(), 30*time.Second
				if limit > 0 {
					var cancel func()
					ctx, cancel = context.WithTimeout(ctx, limit)
					defer cancel()
					want = limit
				}
				_, err := ana.channel.Request(ctx, ephemeral.Outgoing{To: bo.client(), Payload: []byte("wait")})
				if w.wantError(err, context.DeadlineExceeded); time.Since(start) != want {
					w.Errorf("it gave up after %v, want %v", time.Since(start), want)
				}
			})
		}
		time.Sleep(500 * time.Millisecond)
		must(ana.ask(bo.client(), "quick"))
		waiting.Wait()
		if time.Sleep(100 * time.Millisecond); told.Load() != 3 {
			w.Errorf("%d handlers were told, want 3", told.Load())
		}
	})
}

func TestRequestToAnAgentIsHandledByOneClientThatTakesIt(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		var handled atomic.Int32
		bo.channel.Handle(func(context.Context, ephemeral.Message) ([]byte, error) { return nil, ephemeral.ErrDeclined })
		for range 2 {
			device := w.talker(must(w.Add(simnet.NodeConfig{Identity: bo.Identity().WithDevice(nil)})))
			device.channel.Handle(func(context.Context, ephemeral.Message) ([]byte, error) {
				time.Sleep(time.Second)
				handled.Add(1)
				return nil, nil
			})
		}
		time.Sleep(time.Second)
		for range 5 {
			if from := must(ana.ask(bo.agent(), "x")).From; from.Agent != bo.Self().Agent || from == bo.Self() {
				w.Errorf("%v answered", from)
			}
		}
		if time.Sleep(time.Minute); handled.Load() != 5 {
			w.Errorf("5 requests were handled %d times", handled.Load())
		}
		if delivered := must(ana.channel.Send(w.Context(), bo.agent(), noise(200_000))); delivered != 3 {
			w.Errorf("a large message reached %d clients, want 3", delivered)
		}
	})
}

func TestHiddenChannelTakesNoCallForAnInvisibleAgent(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		ana.say("so that they know each other")
		bo.say("likewise")
		bo.channel.Close()
		must(bo.scope.Channel("chat", ephemeral.ChannelOptions{Hidden: true})).Handle(echo)
		must(ana.ask(bo.agent(), "x"))
		bo.scope.Conceal()
		for _, to := range []ephemeral.Recipient{bo.agent(), bo.client()} { // a reply would name the agent
			_, err := ana.ask(to, "x")
			w.wantError(err, ephemeral.ErrUnreachable)
		}
		_, err := ana.channel.Send(w.Context(), bo.agent(), noise(100_000))
		w.wantError(err, ephemeral.ErrUnreachable)
		must(ana.channel.Send(w.Context(), bo.client(), noise(100_000)))
	})
}

func TestRequestReachesAPeerThatHasReopenedOrRestarted(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		w.add() // which keeps no room open, but is there to be dialled
		for _, interrupt := range []func(){func() {}, func() { w.check(bo.scope.Close()) }, func() { w.check(bo.Restart()) }, func() { time.Sleep(time.Hour) }} {
			interrupt()
			bo = w.talker(bo.Node)
			bo.channel.Handle(echo)
			time.Sleep(10 * time.Second)
			must(ana.ask(bo.client(), "x"))
		}
	})
}

func TestViewerMayAnswerButNotAskAndARemovedMemberDoesNeither(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		room, _ := w.team(2)
		viewer := w.talker(w.seat(w.add(), room[0].invite(p2p.Invitation{Name: "Vi", Role: ephemeral.RoleViewer})).Node)
		owner, member := w.talker(room[0].Node), w.talker(room[1].Node)
		time.Sleep(time.Second)
		for _, k := range []*talker{owner, member, viewer} {
			k.channel.Handle(func(_ context.Context, m ephemeral.Message) ([]byte, error) { return []byte(m.Member.Name), nil })
		}
		if reply := must(member.ask(viewer.client(), "")); string(reply.Payload) != "1" || reply.Member.Role != ephemeral.RoleViewer || reply.From != viewer.Self() {
			w.Errorf("the reply is %+v", reply)
		}
		_, err := viewer.ask(owner.client(), "")
		w.wantError(err, ephemeral.ErrForbidden)

		must(owner.ask(member.client(), ""))
		room[0].remove("1")
		_, err = owner.ask(member.client(), "")
		w.wantError(err, ephemeral.ErrUnreachable)
		_, err = member.ask(viewer.client(), "")
		w.wantError(err, ephemeral.ErrForbidden)
	})
}

func TestLargeRequestAndReplyArriveWholeWithProgress(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		bo.channel.Handle(echo)
		payload := noise(scaled(16) << 20 / 16)
		var sent, received, arriving []int
		bo.channel.OnProgress(func(p ephemeral.Progress) { arriving = append(arriving, p.Done) })
		reply := must(ana.channel.Request(w.Context(), ephemeral.Outgoing{To: bo.client(), Payload: payload, Progress: func(p ephemeral.Progress) {
			if p.From == bo.Self() {
				received = append(received, p.Done)
			} else {
				sent = append(sent, p.Done)
			}
		}}))
		if !bytes.Equal(reply.Payload, payload) {
			w.Error("the reply differs")
		}
		for _, steps := range [][]int{sent, received, arriving} {
			if !slices.IsSorted(steps) || len(steps) == 0 || steps[len(steps)-1] != len(payload) {
				w.Errorf("the progress of %d bytes is %v", len(payload), steps)
			}
		}
	})
}

func TestLargeMessageKeepsItsPlaceOnItsTagAndHoldsUpNoOther(t *testing.T) {
	onFullStack(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		other := must(ana.scope.Channel("other", ephemeral.ChannelOptions{}))
		must(bo.scope.Channel("other", ephemeral.ChannelOptions{}))
		want := []string{"before", string(noise(2 << 20)), "after"}
		var last *ephemeral.Receipt
		for _, text := range want {
			last = must(ana.channel.Post(w.Context(), ephemeral.Outgoing{To: bo.client(), Payload: []byte(text)}))
		}
		time.Sleep(100 * time.Millisecond)
		start := time.Now()
		must(other.Send(w.Context(), bo.client(), []byte("meanwhile")))
		if took, heard := time.Since(start), len(bo.heard()); took > 100*time.Millisecond || heard != 1 {
			w.Errorf("another tag took %v, by when Bo had %d messages", took, heard)
		}
		must(last.Wait(w.Context()))
		if !slices.Equal(bo.heard(), want) {
			w.Errorf("Bo has heard %.8q", bo.heard())
		}
	})
}

func TestLargeMessageThatIsCancelledOrCutOffIsNotDeliveredAndFreesItsMemory(t *testing.T) {
	onFullStack(t, simnet.Config{Limits: ephemeral.Limits{DirectBytes: 1 << 20}}, func(w *world) {
		ana, bo := w.pair()
		post := func(progress func(ephemeral.Progress)) *ephemeral.Receipt {
			return must(ana.channel.Post(w.Context(), ephemeral.Outgoing{To: bo.client(), Payload: noise(1 << 20), Progress: progress}))
		}
		for range 3 { // which is more than either end has room for at once
			begun := make(chan struct{})
			begin := sync.OnceFunc(func() { close(begun) })
			receipt := post(func(ephemeral.Progress) { begin() })
			<-begun
			receipt.Cancel()
			_, err := receipt.Wait(w.Context())
			w.wantError(err, context.Canceled)
		}
		cut := post(nil)
		time.Sleep(150 * time.Millisecond)
		w.Partition(bo.Node)
		if _, err := cut.Wait(w.Context()); err == nil {
			w.Error("it was delivered across a partition")
		}
		w.Heal()
		time.Sleep(time.Minute)
		must(post(nil).Wait(w.Context()))
		if heard := len(bo.heard()); heard != 1 {
			w.Errorf("Bo has heard %d, want the last alone", heard)
		}
	})
}

func TestOneClientsLargeRequestsLeaveRoomForOthersAndForSmallOnes(t *testing.T) {
	const size = 200_000
	onBothEngines(t, simnet.Config{Limits: ephemeral.Limits{DirectBytes: size}}, func(w *world) {
		ana, bo := w.pair()
		cy := w.talker(w.add())
		time.Sleep(time.Second)
		var held atomic.Int32
		bo.channel.Handle(func(ctx context.Context, m ephemeral.Message) ([]byte, error) {
			if len(m.Payload) == size && m.From == ana.Self() {
				held.Add(1)
				<-ctx.Done()
			}
			return nil, nil
		})
		failures := make(chan error, 5)
		for range cap(failures) {
			go func() {
				_, err := ana.ask(bo.client(), string(noise(size)))
				failures <- err
			}()
		}
		time.Sleep(2 * time.Second)
		must(ana.ask(bo.client(), "small"))
		must(cy.ask(bo.client(), string(noise(size))))
		for _, want := range []error{ephemeral.ErrBusy, ephemeral.ErrBusy, ephemeral.ErrBusy} {
			w.wantError(<-failures, want)
		}
		if held.Load() != 2 {
			w.Errorf("Bo holds %d of Ana's, want 2", held.Load())
		}
	})
}

func TestLargeMessageToAnAgentGivesUpOnACrashedClientInTenSeconds(t *testing.T) {
	onFullStack(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		two := w.talker(must(w.Add(simnet.NodeConfig{Identity: bo.Identity().WithDevice(nil)})))
		time.Sleep(time.Second)
		must(ana.channel.Send(w.Context(), bo.agent(), noise(100_000)))
		two.Crash()
		start := time.Now()
		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		defer cancel()
		n, err := ana.channel.Send(ctx, bo.agent(), noise(100_000))
		if err != nil || time.Since(start) > 10*time.Second {
			w.Errorf("delivered %d, %v after %v; Bo has %d", n, err, time.Since(start), len(bo.heard()))
		}
	})
}

func TestLargeMessageKeepsItsPlaceAtAnAgentsSlowClient(t *testing.T) {
	onFullStack(t, simnet.Config{}, func(w *world) {
		ana, bo := w.pair()
		two := w.talker(must(w.Add(simnet.NodeConfig{Identity: bo.Identity().WithDevice(nil)})))
		time.Sleep(time.Second)
		must(ana.channel.Send(w.Context(), bo.agent(), noise(70_000)))
		must(ana.channel.Send(w.Context(), bo.agent(), []byte("warm")))
		slow := simnet.Link{Latency: 450 * time.Millisecond}
		w.check(w.SetPath(ana.Node, two.Node, slow))
		w.check(w.SetPath(two.Node, ana.Node, slow))
		for range 15 {
			must(ana.channel.Send(w.Context(), bo.agent(), []byte("small")))
		}
		must(ana.channel.Send(w.Context(), bo.agent(), noise(70_000)))
		time.Sleep(time.Minute)
		var sizes []int
		for _, m := range two.heard()[2:] {
			sizes = append(sizes, len(m))
		}
		if sizes[len(sizes)-1] != 70_000 {
			w.Errorf("the slow client heard sizes %v", sizes)
		}
	})
}

func TestLargeMessageReachesAnAgentsClientThatIsFoundLate(t *testing.T) {
	for _, size := range []int{10, 70_000} {
		onFullStack(t, simnet.Config{}, func(w *world) {
			ana, bo := w.pair()
			two := w.talker(must(w.Add(simnet.NodeConfig{Identity: bo.Identity().WithDevice(nil)})))
			time.Sleep(time.Second)
			slow := simnet.Link{Latency: 300 * time.Millisecond}
			for _, n := range []*simnet.Node{ana.Node, bo.Node} {
				w.check(w.SetPath(n, two.Node, slow))
				w.check(w.SetPath(two.Node, n, slow))
			}
			n := must(ana.channel.Send(w.Context(), bo.agent(), noise(size)))
			time.Sleep(time.Minute)
			if len(two.heard()) != 1 {
				w.Errorf("size %d: delivered %d, and the slow client has nothing", size, n)
			}
		})
	}
}

func TestLargeMessageThatWaitsIsCancelledAtOnce(t *testing.T) {
	onFullStack(t, simnet.Config{Limits: ephemeral.Limits{DirectBytes: 1 << 20}}, func(w *world) {
		ana, bo := w.pair()
		w.check(w.SetLink(simnet.Link{Latency: 400 * time.Millisecond}))
		out := ephemeral.Outgoing{To: bo.client(), Payload: noise(1 << 20)}
		must(ana.channel.Post(w.Context(), out))
		second := must(ana.channel.Post(w.Context(), out))
		second.Cancel()
		start := time.Now()
		_, err := second.Wait(w.Context())
		if took := time.Since(start); took > time.Second {
			w.Errorf("%v after %v", err, took)
		}
	})
}
