package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"

	"github.com/presencenode/presence-node/internal/net/meeting"
)

const sinkProtocol = "/bench/sink"

// relaySpeedRow sends one stream through our relay and through a stock one, by turns.
func (b *bench) relaySpeedRow() error { return eachTransport(b.raceRelays) }

func (b *bench) raceRelays(transport relayTransport) error {
	const turns, beside = 11, "stock go-libp2p relay"
	relay, err := b.startRelay(transport)
	if err != nil {
		return err
	}
	defer relay.close()
	stock, err := startStockRelay(transport)
	if err != nil {
		return err
	}
	defer stock.stop()
	b.doing("%s: %d turns each with a %s", transport.name, turns, beside)
	var samples [2][]float64
	for turn := range 2 * turns {
		sample, err := speedThrough([]string{relay.addr, stock.firstLine}[turn%2], turn%2 == 0)
		if err != nil {
			return err
		}
		samples[turn%2] = append(samples[turn%2], sample)
	}
	b.ratio("one stream through a relay, over "+transport.name, "MB/s", median(samples[0]), beside, median(samples[1]), atLeast(0.9))
	return nil
}

// speedThrough returns the megabytes a second that arrive between two new hosts, over two seconds.
func speedThrough(addr string, closed bool) (float64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var ends [2]host.Host
	for i := range ends {
		h, err := newLoopbackHost()
		if err != nil {
			return 0, err
		}
		defer h.Close()
		if err := reserveAt(ctx, h, addr, closed); err != nil {
			return 0, err
		}
		ends[i] = h
	}
	sender, receiver := ends[0], ends[1]
	receiver.SetStreamHandler(sinkProtocol, func(s network.Stream) {
		n, _ := io.Copy(io.Discard, s) // the sender compares the count
		_, _ = fmt.Fprintln(s, n)
		_ = s.Close()
	})
	through, err := peer.AddrInfoFromString(addr + "/p2p-circuit/p2p/" + receiver.ID().String())
	if err == nil {
		err = sender.Connect(ctx, *through)
	}
	if err != nil {
		return 0, err
	}
	s, err := sender.NewStream(ctx, receiver.ID(), sinkProtocol)
	if err != nil {
		return 0, err
	}
	_ = s.SetDeadline(time.Now().Add(patience))
	block, sent, arrived, start := make([]byte, 32<<10), 0, 0, time.Now()
	for ; err == nil && time.Since(start) < 2*time.Second; sent += len(block) {
		_, err = s.Write(block)
	}
	if err := errors.Join(err, s.CloseWrite()); err != nil {
		return 0, err
	}
	if _, err := fmt.Fscan(s, &arrived); err != nil || arrived != sent {
		return 0, errors.Join(fmt.Errorf("%d of %d bytes arrived", arrived, sent), err)
	}
	return float64(arrived) / 1e6 / time.Since(start).Seconds(), nil
}

func reserveAt(ctx context.Context, h host.Host, addr string, closed bool) error {
	relay, err := peer.AddrInfoFromString(addr)
	if err == nil {
		err = h.Connect(ctx, *relay)
	}
	if err == nil && closed {
		err = meeting.Enter(ctx, h.Network().ConnsToPeer(relay.ID)[0], []string{relayToken})
	}
	if err == nil {
		_, err = circuit.Reserve(ctx, h, *relay)
	}
	return err
}
