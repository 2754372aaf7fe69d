package simnet_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/simnet"
)

func (k *talker) hears(text string) func() error {
	return func() error {
		if !slices.Contains(k.heard(), text) {
			return fmt.Errorf("%v has not heard %q", k.Node, text)
		}
		return nil
	}
}

func (k *talker) is(state ephemeral.Connectivity) func() error {
	return func() error {
		if got := k.scope.Status(); got.State != state {
			return fmt.Errorf("%v is %+v, want %s", k.Node, got, state)
		}
		return nil
	}
}

func (w *world) talkingPair() (a, b *talker) {
	a, b = w.talker(w.add()), w.talker(w.add())
	time.Sleep(3 * time.Second)
	return a, b
}

func TestLatencyAddsUpAlongAStrictChain(t *testing.T) {
	config := simnet.Config{Topology: simnet.Chain, Strict: true, Link: simnet.Link{Latency: 50 * time.Millisecond}}
	onBothEngines(t, config, func(w *world) {
		a, _, _, d := w.talker(w.add()), w.talker(w.add()), w.talker(w.add()), w.talker(w.add())
		time.Sleep(10 * time.Second)
		a.say("hi")
		time.Sleep(149 * time.Millisecond)
		if len(d.heard()) > 0 {
			w.Fatal("three hops took under 150 ms")
		}
		w.within(10*time.Millisecond, d.hears("hi"))
	})
}

func TestBadLinkDelaysMessagesButDeliversEachOnce(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a, b := w.talkingPair()
		w.check(w.SetLink(simnet.Link{Jitter: 30 * time.Millisecond, Loss: 0.1, Reorder: 0.2, Duplicate: 0.2}))
		var said []string
		for i := range 100 {
			said = append(said, strconv.Itoa(100+i))
			a.say(said[i])
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(10 * time.Second)
		if heard := slices.Sorted(slices.Values(b.heard())); !slices.Equal(heard, said) {
			w.Fatalf("heard %v", heard)
		}
	})
}

func TestCutStopsOneDirectionAndHealingDeliversWhatWaited(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a, b := w.talkingPair()
		w.Cut(a.Node, b.Node)
		a.say("from a")
		b.say("from b")
		time.Sleep(3 * time.Second)
		if len(a.heard()) != 1 || len(b.heard()) != 0 {
			w.Fatalf("a heard %q and b heard %q", a.heard(), b.heard())
		}
		w.Heal()
		w.within(5*time.Second, b.hears("from a"))
	})
}

func TestDeadLinkTimesOutAndIsRedialled(t *testing.T) {
	faults := map[string]func(w *world, b *talker) (mend func()){
		"partition": func(w *world, b *talker) func() { w.Partition(b.Node); return w.Heal },
		"pause":     func(_ *world, b *talker) func() { b.Pause(); return b.Resume },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			onBothEngines(t, simnet.Config{}, func(w *world) {
				a, b := w.talkingPair()
				mend := fault(w, b)
				time.Sleep(10 * time.Second)
				w.check(a.is(ephemeral.Connected)())
				w.within(40*time.Second, a.is(ephemeral.Disconnected))
				time.Sleep(time.Minute)
				mend()
				w.within(10*time.Second, a.is(ephemeral.Connected))
				a.say("again")
				w.within(time.Second, b.hears("again"))
			})
		})
	}
}

func TestCrashIsSilentAndStopIsNot(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a, b := w.talkingPair()
		before := b.Counters()
		b.Crash()
		time.Sleep(10 * time.Second)
		w.check(a.is(ephemeral.Connected)())
		if after := b.Counters(); after != before {
			w.Fatalf("a crashed node went from %+v to %+v", before, after)
		}
		if _, err := b.Open(w.Context(), lobby); !errors.Is(err, ephemeral.ErrClosed) {
			w.Fatalf("opening on a crashed node gave %v", err)
		}

		w.check(b.Restart())
		b = w.talker(b.Node)
		b.say("back")
		w.within(time.Second, a.hears("back"))
		w.check(b.Stop())
		w.within(time.Second, a.is(ephemeral.Alone))
	})
}

func TestCountersAgreeAtBothEnds(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		a, b := w.talkingPair()
		before := a.Counters()
		a.say(string(make([]byte, 10_000)))
		time.Sleep(500 * time.Millisecond)
		sent, received := a.Counters(), b.Counters()
		if sent.BytesSent != received.BytesReceived || sent.MessagesSent != received.MessagesReceived {
			w.Errorf("a has %+v and b has %+v", sent, received)
		}
		if n := sent.BytesSent - before.BytesSent; n < 10_000 || n > 13_000 {
			w.Errorf("10,000 bytes counted as %d", n)
		}
	})
}

func TestBadConfigIsRefused(t *testing.T) {
	for _, config := range []simnet.Config{
		{Engine: "turbo"},
		{Topology: "ring"},
		{Link: simnet.Link{Loss: 10}},
		{Link: simnet.Link{Duplicate: math.NaN()}},
		{Link: simnet.Link{Latency: -1}},
	} {
		if _, err := simnet.New(config); !errors.Is(err, ephemeral.ErrInvalid) {
			t.Errorf("%+v gave %v", config, err)
		}
	}
	if _, err := simnet.New(simnet.Config{Engine: simnet.FullStack, Link: simnet.Link{Miss: 0.1}}); !errors.Is(err, ephemeral.ErrUnsupported) {
		t.Errorf("Miss on the full stack gave %v", err)
	}
	run(t, "nodes", simnet.Config{}, func(w *world) {
		other := must(simnet.New(simnet.Config{}))
		stranger := must(other.Add(simnet.NodeConfig{}))
		if _, err := w.Add(simnet.NodeConfig{Peers: []*simnet.Node{stranger}}); !errors.Is(err, ephemeral.ErrInvalid) {
			w.Errorf("a peer from another network gave %v", err)
		}
		other.Close()
		if _, err := other.Add(simnet.NodeConfig{}); !errors.Is(err, ephemeral.ErrClosed) {
			w.Errorf("adding to a closed network gave %v", err)
		}
	})
}

func TestProbeFindsWhoIsLeftBeforeLinksTimeOut(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		for range 14 {
			w.open(w.add())
			time.Sleep(200 * time.Millisecond)
		}
		nodes := w.Nodes()
		a := w.talker(nodes[13])
		linked := a.Neighbors(lobby.URI)
		b := w.talker(nodes[slices.IndexFunc(nodes, func(n *simnet.Node) bool { return !slices.Contains(linked, n.Self().Client) })])
		w.Partition(a.Node, b.Node)
		overlayOf(a.scope).Probe()
		time.Sleep(2 * time.Second)
		a.say("anyone?")
		w.within(100*time.Millisecond, b.hears("anyone?"))
	})
}
