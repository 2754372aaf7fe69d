package p2p

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/presencenode/presence-node/internal/wire"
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
	raw, err := wire.Open(ctx, c.Conn, linkProtocol)
	if err != nil {
		return err
	}
	s := wire.Framed(raw)
	stop := context.AfterFunc(ctx, func() { _ = s.Reset() })
	started := time.Now()
	hello, err := r.greet(s, wantPeers)
	if !stop() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.abort() // libp2p goes on offering a dead connection until it times out
		}
		return errors.New("no answer")
	}
	if err != nil {
		_ = s.Reset()
		return err
	}
	l := newLink(r, c, s, hello, r.node.host.ID())
	l.rtt, l.pingedAt = time.Since(started), time.Now()
	return r.establish(ctx, l, hello)
}

// greet sends our hello and checks the answer.
func (r *room) greet(s *wire.Stream, wantPeers bool) (*wirepb.Hello, error) {
	if err := s.Send(r.hello(s, wantPeers)); err != nil {
		return nil, err
	}
	hello, err := readHello(s)
	if errors.Is(err, io.EOF) || errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) || err == nil && !r.admits(s, hello) {
		return nil, errDeclined
	}
	return hello, err
}

// acceptLink answers a hello. A peer that cannot prove the key of an open dataset
// learns nothing, not even whether the topic is one of ours.
func (n *Node) acceptLink(ctx context.Context, s *wire.Stream) {
	c := n.conns.track(s.Conn())
	defer c.hold()()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = s.Reset() })
	hello, err := readHello(s)
	r := n.room(hello.GetTopic())
	if err != nil || r == nil || !r.admits(s, hello) {
		stop()
		_ = s.Close()
		return
	}
	if err := s.Send(r.hello(s, false)); !stop() || err != nil {
		_ = s.Reset()
		return
	}
	if err := r.establish(ctx, newLink(r, c, s, hello, c.RemotePeer()), hello); err != nil {
		n.log.Debug("link failed", "peer", c.RemotePeer(), "err", err)
	}
}

func (r *room) hello(s *wire.Stream, wantPeers bool) *wirepb.LinkFrame {
	return &wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{
		Topic: r.keys.topic, Proof: r.keys.proof(r.node.host.ID(), s.Conn().RemotePeer()),
		Epoch: r.author.epoch, WantPeers: wantPeers,
	}}}
}

func readHello(s *wire.Stream) (*wirepb.Hello, error) {
	var frame wirepb.LinkFrame
	if err := s.Receive(&frame, maxHelloBytes); err != nil {
		return nil, err
	}
	return frame.GetHello(), nil
}

func (r *room) admits(s *wire.Stream, hello *wirepb.Hello) bool {
	id := s.Conn().RemotePeer()
	if _, ok := deviceOf(id); !ok || !r.keys.proves(hello, id, r.node.host.ID()) {
		r.node.drop("bad-proof")
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.isBanned(id)
}

// establish makes a proved peer a neighbor, once gossipsub would reach it too.
func (r *room) establish(ctx context.Context, l *link, hello *wirepb.Hello) error {
	l.conn.sawEpoch(l.epoch)
	self := r.node.self()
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
