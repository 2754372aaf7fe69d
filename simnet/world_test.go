package simnet_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/virtual"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

var lobby = ephemeral.Dataset{URI: "sim://lobby"}

// A world is one test's network, in virtual time. A goroutine that outlives the
// network fails the test, since the bubble cannot end.
type world struct {
	reporter
	*simnet.Network
	presence presence.Config // of those who join
}

// A reporter is a *testing.T or a *rapid.T.
type reporter interface {
	Context() context.Context
	Helper()
	Error(args ...any)
	Errorf(format string, args ...any)
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// scaled is a tenth of count, but at least 10, under the race detector or -short.
func scaled(count int) int {
	if virtual.RaceDetector || testing.Short() {
		return max(count/10, 10)
	}
	return count
}

func run(t *testing.T, name string, config simnet.Config, story func(*world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{reporter: t, Network: must(simnet.New(config))}
			defer w.Close()
			story(w)
		})
	})
}

func onBothEngines(t *testing.T, config simnet.Config, story func(*world)) {
	for _, config.Engine = range []simnet.Engine{simnet.Fast, simnet.FullStack} {
		run(t, string(config.Engine), config, story)
	}
}

func onFullStack(t *testing.T, config simnet.Config, story func(*world)) {
	config.Engine = simnet.FullStack
	run(t, string(config.Engine), config, story)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// add starts a node that knows peers, or whom the topology says.
func (w *world) add(peers ...*simnet.Node) *simnet.Node {
	return must(w.Add(simnet.NodeConfig{Peers: peers}))
}

func (w *world) open(node *simnet.Node) *ephemeral.Scope { return must(node.Open(w.Context(), lobby)) }

// within waits until problem finds none, and fails if that takes over limit.
func (w *world) within(limit time.Duration, problem func() error) {
	w.Helper()
	deadline := time.Now().Add(limit)
	for {
		synctest.Wait()
		err := problem()
		if err == nil {
			return
		}
		if !time.Now().Before(deadline) {
			w.Fatalf("after %v: %v", limit, err)
		}
		time.Sleep(min(limit/50, time.Until(deadline)))
	}
}

// A talker is a node's end of one channel, and all that it has heard there.
type talker struct {
	*simnet.Node
	w       *world
	scope   *ephemeral.Scope
	channel *ephemeral.Channel

	mu       sync.Mutex
	payloads []string
}

func (w *world) talker(node *simnet.Node) *talker {
	k := &talker{Node: node, w: w, scope: w.open(node)}
	k.channel = must(k.scope.Channel("chat", ephemeral.ChannelOptions{}))
	sub := k.channel.Subscribe()
	go func() {
		for m := range sub.Messages(w.Context()) {
			k.mu.Lock()
			k.payloads = append(k.payloads, string(m.Payload))
			k.mu.Unlock()
		}
	}()
	return k
}

func (k *talker) say(text string) {
	k.w.Helper()
	k.w.check(k.channel.Publish(k.w.Context(), []byte(text)))
}

func (k *talker) heard() []string {
	synctest.Wait()
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.payloads)
}
