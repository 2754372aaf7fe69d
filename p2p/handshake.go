package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	linkProtocol     protocol.ID = "/presence-node/link/1"
	handshakeTimeout             = 5 * time.Second
	maxHelloBytes                = 512
)

// errDeclined means that a peer was reached and is not a member, or not now.
var errDeclined = errors.New("it is not in this dataset")

// dialLink links with the peer of c.
func (r *room) dialLink(ctx context.Context, c *conn, wantPeers bool) error {
	defer c.hold()()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	r.mu.Lock()
	r.account(c.RemotePeer()).welcome()
	r.mu.Unlock()

	unanswered := c.watchSilence()
	l, hello, err := r.greet(ctx, c, wantPeers)
	switch {
	case err == nil:
		return r.establish(ctx, l, hello)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		unanswered()
		return errNoAnswer
	default:
		return briefCause(err)
	}
}

// greet sends our hello and checks the answer.
func (r *room) greet(ctx context.Context, c *conn, wantPeers bool) (*link, *wirepb.Hello, error) {
	s, err := c.open(ctx, linkProtocol)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = s.Reset() })
	started := time.Now()
	var hello *wirepb.Hello
	var a *account
	if err = s.Send(r.hello(s, wantPeers)); err == nil {
		hello, err = readHello(s)
	}
	if err == nil {
		a = r.admitted(s, hello)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) || err == nil && a == nil {
		err = errDeclined
	}
	if !stop() || err != nil {
		_ = s.Reset()
		return nil, nil, cmp.Or(err, ctx.Err())
	}
	l := newLink(r, c, a, s, hello, r.node.host.ID())
	l.rtt, l.pingedAt = time.Since(started), time.Now()
	return l, hello, nil
}

// acceptLink answers a hello. A peer that cannot prove the key of an open dataset
// learns nothing, not even whether the topic is one of ours, and its hello does not
// keep the connection open.
func (n *Node) acceptLink(ctx context.Context, c *conn, raw network.Stream) {
	s := wire.Framed(raw)
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = s.Reset() })
	hello, err := readHello(s)
	var a *account
	r := n.room(hello.GetTopic())
	if err == nil && r != nil {
		a = r.admitted(s, hello)
	}
	if a == nil {
		stop()
		_ = s.Close()
		return
	}
	defer c.hold()()
	if err = a.links.Wait(ctx); err != nil {
		n.drop("link-rate")
	} else {
		err = s.Send(r.hello(s, false))
	}
	if !stop() || err != nil {
		_ = s.Reset()
		return
	}
	if err := r.establish(ctx, newLink(r, c, a, s, hello, c.RemotePeer()), hello); err != nil {
		n.log.Debug("link failed", "peer", c.RemotePeer(), "err", err)
	}
}

func (r *room) hello(s *wire.Stream, wantPeers bool) *wirepb.LinkFrame {
	id := s.Conn().RemotePeer()
	r.mu.Lock()
	c := r.book.contacts[id]
	waits := c != nil && c.pinned()
	r.mu.Unlock()
	return &wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{
		Topic: r.keys.topic, Proof: r.keys.proof(r.node.host.ID(), id),
		Epoch: r.author.epoch, WantPeers: wantPeers, Waits: waits,
	}}}
}

func readHello(s *wire.Stream) (*wirepb.Hello, error) {
	var frame wirepb.LinkFrame
	if err := s.Receive(&frame, maxHelloBytes); err != nil {
		return nil, err
	}
	return frame.GetHello(), nil
}

// admitted returns the account of a peer whose hello is good, and otherwise nil.
func (r *room) admitted(s *wire.Stream, hello *wirepb.Hello) *account {
	id := s.Conn().RemotePeer()
	if _, ok := deviceOf(id); !ok || !r.keys.proves(hello, id, r.node.host.ID()) {
		r.node.drop("bad-proof")
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a := r.account(id)
	if a.banned() {
		return nil
	}
	a.welcome()
	return a
}

// establish makes a proved peer a neighbor, once gossipsub would reach it too.
func (r *room) establish(ctx context.Context, l *link, hello *wirepb.Hello) error {
	l.conn.sawEpoch(l.epoch)
	l.conn.sawProof(r.keys.topic)
	self := r.node.selfIn(r)
	r.mu.Lock()
	peers := []peer.AddrInfo{self}
	if hello.GetWantPeers() {
		peers = append(peers, r.book.sample(l.id)...)
	}
	// Known at once, so that peers who arrive together hear of each other.
	contact := r.book.learn(hearsay, peer.AddrInfo{ID: l.id})
	if len(contact.Addrs) == 0 {
		contact.Addrs = append(contact.Addrs, l.conn.RemoteMultiaddr()) // until it gives its own
	}
	contact.linking++
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		contact.linking--
		r.replan.Raise()
	}()

	// The peer's frames wait in the stream meanwhile.
	stop := context.AfterFunc(ctx, func() { _ = l.stream.Reset() })
	err := l.stream.Send(peersFrame(peers))
	if err == nil {
		err = r.node.gossip.await(ctx, l.conn, r.keys.topic)
	}
	if !stop() || err != nil {
		_ = l.stream.Reset()
		return fmt.Errorf("linking: %w", errors.Join(err, ctx.Err()))
	}
	r.install(l)
	return nil
}

func peersFrame(peers []peer.AddrInfo) *wirepb.LinkFrame {
	return &wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Peers{Peers: &wirepb.Peers{Peers: wire.EncodePeers(peers)}}}
}
