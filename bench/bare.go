package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	loopbackQUIC  = "/ip4/127.0.0.1/udp/0/quic-v1"
	echoProtocol  = "/bench/echo"
	storeProtocol = "/bench/store"
	// bareQueue replaces gossipsub's stockQueue, which drops from any burst.
	bareQueue  = 4096
	stockQueue = 32
)

// A barePeer is a stock libp2p host on loopback, subscribed to one topic of
// stock gossipsub, which signs and verifies every message.
type barePeer struct {
	host.Host
	topic  *pubsub.Topic
	sub    *pubsub.Subscription
	cancel context.CancelFunc
}

func newBarePeer(queue int, peers ...string) (*barePeer, error) {
	h, err := libp2p.New(libp2p.ListenAddrStrings(loopbackQUIC))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &barePeer{Host: h, cancel: cancel}
	if err := p.start(ctx, queue, peers); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *barePeer) start(ctx context.Context, queue int, peers []string) error {
	p.SetStreamHandler(echoProtocol, func(s network.Stream) {
		defer s.Close()
		_, _ = io.Copy(s, s) // the other end reports a failure
	})
	p.SetStreamHandler(storeProtocol, func(s network.Stream) {
		defer s.Close()
		for {
			payload := make([]byte, largeBytes)
			if _, err := io.ReadFull(s, payload); err != nil {
				return
			}
			_, _ = s.Write(payload[:1])
		}
	})
	ps, err := pubsub.NewGossipSub(ctx, p.Host, pubsub.WithPeerOutboundQueueSize(queue), pubsub.WithValidateQueueSize(queue))
	if err != nil {
		return err
	}
	if p.topic, err = ps.Join("bench"); err != nil {
		return err
	}
	if p.sub, err = p.topic.Subscribe(pubsub.WithBufferSize(queue)); err != nil {
		return err
	}
	for _, addr := range peers {
		info, err := peer.AddrInfoFromString(addr)
		if err == nil {
			err = p.Connect(ctx, *info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *barePeer) addr() string { return p.Addrs()[0].String() + "/p2p/" + p.ID().String() }

func (p *barePeer) Close() error {
	p.cancel()
	return p.Host.Close()
}

func newBarePair(ctx context.Context) (*pair, error) {
	receiver, err := newBarePeer(bareQueue)
	if err != nil {
		return nil, err
	}
	sender, err := newBarePeer(bareQueue, receiver.addr())
	if err != nil {
		return nil, errors.Join(err, receiver.Close())
	}
	closeBoth := func() error { return errors.Join(sender.Close(), receiver.Close()) }
	stream, err := sender.NewStream(ctx, receiver.ID(), echoProtocol)
	sink, sinkErr := sender.NewStream(ctx, receiver.ID(), storeProtocol)
	if err != nil || sinkErr != nil {
		return nil, errors.Join(err, sinkErr, closeBoth())
	}
	time.Sleep(2 * time.Second) // gossipsub grafts on its heartbeat
	exchange := func(s network.Stream, answerBytes int) func([]byte) error {
		answer := make([]byte, answerBytes)
		return func(p []byte) error {
			if _, err := s.Write(p); err != nil {
				return err
			}
			_, err := io.ReadFull(s, answer)
			return err
		}
	}
	return &pair{
		window:    bareQueue / 2,
		broadcast: func(p []byte) error { return sender.topic.Publish(ctx, p) },
		receive:   func() error { _, err := receiver.sub.Next(ctx); return err },
		roundTrip: exchange(stream, payloadBytes),
		transfer:  exchange(sink, 1),
		close:     closeBoth,
	}, nil
}
