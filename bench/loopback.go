package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
)

const (
	payloadBytes = 100
	largeBytes   = 16 << 20
)

// A pair is a sender and a receiver on real loopback QUIC, ours or bare.
type pair struct {
	// window is how many broadcasts may be under way with no queue overflowing.
	window    int
	broadcast func(payload []byte) error
	receive   func() error
	// roundTrip sends a payload and waits for the answer.
	roundTrip func(payload []byte) error
	// request is roundTrip with a reply that has the payload again. Only ours has it.
	request func(payload []byte) error
	// transfer sends largeBytes, and waits until the receiver has them all in memory.
	transfer func(payload []byte) error
	close    func() error
}

func newLoopbackNode(ctx context.Context, peers ...string) (*p2p.Node, error) {
	return p2p.New(ctx, p2p.Config{Loopback: true, Listen: []string{loopbackQUIC}, Peers: peers})
}

func openChannel(ctx context.Context, port ephemeral.Port, opts ephemeral.ChannelOptions) (*ephemeral.Channel, error) {
	scope, err := port.Open(ctx, dataset(0))
	if err != nil {
		return nil, err
	}
	return scope.Channel("bench", opts)
}

func newOurPair(ctx context.Context) (*pair, error) {
	receiver, err := newLoopbackNode(ctx)
	if err != nil {
		return nil, err
	}
	sender, err := newLoopbackNode(ctx, receiver.Addrs()...)
	if err != nil {
		return nil, errors.Join(err, receiver.Close())
	}
	closeBoth := func() error { return errors.Join(sender.Close(), receiver.Close()) }
	in, inErr := openChannel(ctx, receiver, ephemeral.ChannelOptions{})
	out, outErr := openChannel(ctx, sender, ephemeral.ChannelOptions{})
	if inErr != nil || outErr != nil {
		return nil, errors.Join(inErr, outErr, closeBoth())
	}
	sub := in.Subscribe()
	in.Handle(func(_ context.Context, m ephemeral.Message) ([]byte, error) { return m.Payload, nil })
	to := ephemeral.Recipient{Client: receiver.Self().Client}
	send := func(p []byte) error {
		_, err := out.Send(ctx, to, p)
		return err
	}
	time.Sleep(2 * time.Second)
	return &pair{
		window: 16384,
		broadcast: func(p []byte) error {
			_, err := out.Post(ctx, ephemeral.Outgoing{Payload: p})
			return err
		},
		receive:   func() error { _, err := sub.Next(ctx); return err },
		roundTrip: send,
		request: func(p []byte) error {
			_, err := out.Request(ctx, ephemeral.Outgoing{To: to, Payload: p})
			return err
		},
		transfer: func(p []byte) error {
			if err := send(p); err != nil {
				return err
			}
			_, err := sub.Next(ctx)
			return err
		},
		close: closeBoth,
	}, nil
}

// newRequestingPair is ours, whose round trip is a request.
func newRequestingPair(ctx context.Context) (*pair, error) {
	p, err := newOurPair(ctx)
	if err == nil {
		p.roundTrip = p.request
	}
	return p, err
}

// A matchup makes the pair that is measured, and the one that it is compared with.
type matchup [2]func(context.Context) (*pair, error)

var (
	againstBare     = matchup{newOurPair, newBarePair}
	againstMessages = matchup{newRequestingPair, newOurPair}
)

// sideBySide takes turns between two pairs, so that both see the same noise, and
// returns the median of each.
func sideBySide(builds matchup, turns int, measure func(*pair) (float64, error)) (ours, theirs float64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var pairs [2]*pair
	for i, build := range builds {
		if pairs[i], err = build(ctx); err != nil {
			return 0, 0, err
		}
		defer pairs[i].close() //nolint:errcheck // the figures are in by then
	}
	var samples [2][]float64
	for turn := range 2 * turns {
		sample, err := measure(pairs[turn%2])
		if err != nil {
			return 0, 0, fmt.Errorf("%s: %w", []string{"presence-node", "its yardstick"}[turn%2], err)
		}
		samples[turn%2] = append(samples[turn%2], sample)
	}
	return median(samples[0]), median(samples[1]), nil
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// throughput is broadcasts received per second, over about two seconds. It waits
// for every one that was sent, so that a loss is a timeout.
func throughput(p *pair) (float64, error) {
	underWay := make(chan struct{}, p.window)
	failed := make(chan struct{})
	start, received := time.Now(), 0
	var group errgroup.Group
	group.Go(func() error {
		defer close(underWay)
		for time.Since(start) < 2*time.Second {
			if err := p.broadcast(make([]byte, payloadBytes)); err != nil {
				return err
			}
			select {
			case underWay <- struct{}{}:
			case <-failed:
				return nil
			}
		}
		return nil
	})
	group.Go(func() error {
		defer close(failed)
		for range underWay {
			if err := p.receive(); err != nil {
				return fmt.Errorf("a broadcast was lost after %d: %w", received, err)
			}
			received++
		}
		return nil
	})
	err := group.Wait()
	return float64(received) / time.Since(start).Seconds(), err
}

// afterAPause times f in microseconds, once all that went before has died down.
func afterAPause(f func(payload []byte) error) (float64, error) {
	time.Sleep(5 * time.Millisecond)
	payload, start := make([]byte, payloadBytes), time.Now()
	err := f(payload)
	return float64(time.Since(start).Nanoseconds()) / 1e3, err
}

func loneBroadcast(p *pair) (float64, error) {
	return afterAPause(func(payload []byte) error {
		if err := p.broadcast(payload); err != nil {
			return err
		}
		return p.receive()
	})
}

func roundTrip(p *pair) (float64, error) { return afterAPause(p.roundTrip) }

// transferRate is in megabytes a second.
func transferRate(p *pair) (float64, error) {
	payload := bytes.Repeat([]byte{1}, largeBytes)
	start := time.Now()
	err := p.transfer(payload)
	return largeBytes / 1e6 / time.Since(start).Seconds(), err
}
