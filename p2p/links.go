package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/net/reach"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/tasks"
)

// This file takes each link through the steps that package links sets out.

var _ reach.Seeker = (*room)(nil)

// A linkWire is the Wire of a link.
type linkWire struct {
	stream *link.Stream
	// stopCarrying ends the topic's broadcasts on its account. It needs the lock to be read.
	stopCarrying func()
}

func streamOf(l *links.Link) *link.Stream { return l.Wire.(*linkWire).stream }

// peerOf returns the far end of l as the gate knows it.
func peerOf(l *links.Link) string { return string(streamOf(l).Conn.RemotePeer()) }

// Learn implements reach.Seeker.
func (r *room) Learn(from links.Source, peers ...peer.AddrInfo) {
	contacts := make([]links.Peer, len(peers))
	for i, p := range peers {
		contacts[i] = wire.Contact(p)
	}
	r.lock()
	r.links.Learn(r.now, from, contacts...)
	r.unlock()
}

// Lonely implements reach.Seeker.
func (r *room) Lonely() bool {
	r.lock()
	defer r.unlock()
	return r.links.Lonely()
}

func (r *room) countLinks() int {
	r.lock()
	defer r.unlock()
	return len(r.links.Neighbors())
}

// startDial needs the lock.
func (r *room) startDial(d *links.Dial) {
	connecting, abandon := context.WithTimeout(r.tasks.Context(), d.Timeout)
	d.Wire = abandon
	r.tasks.Go(func(ctx context.Context) {
		c, err := r.search.Dial(connecting, wire.AddrInfo(d.To))
		if err != nil && errors.Is(connecting.Err(), context.Canceled) {
			err = links.ErrAbandoned
		}
		abandon()
		var serve func()
		if err == nil {
			defer c.Hold()()
			serve, err = r.openLink(ctx, c, d.WantPeers)
		}
		r.lock()
		r.links.Dialed(r.now, d, err)
		r.unlock()
		if err != nil {
			r.node.log.Debug("no link", "dataset", r.dataset.URI, "peer", d.To.ID, "err", err)
			return
		}
		serve()
	})
}

func (r *room) openLink(ctx context.Context, c *conns.Conn, wantPeers bool) (serve func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, conns.HandshakeTimeout)
	defer cancel()
	hello, welcome := r.welcome(c, wantPeers)
	if !welcome {
		return nil, links.ErrDeclined
	}
	s, err := link.Open(ctx, c, r.author, hello)
	if refused, ok := errors.AsType[link.Refused](err); ok {
		return nil, r.Refused(refused.Refusal)
	} else if err != nil {
		return nil, err
	}
	return r.establish(ctx, s)
}

// welcome returns what to say to the peer of c, and false if that is nothing. The peer's
// broadcasts count during the handshake, or in an owned room once it has been vetted.
func (r *room) welcome(c *conns.Conn, wantPeers bool) (links.Hello, bool) {
	r.lock()
	defer r.unlock()
	hello, peer := r.links.Hello(c.Client, wantPeers), string(c.RemotePeer())
	if r.keys.Owned() {
		return hello, !r.links.Unseated() && !r.gate.Banned(r.now, peer)
	}
	return hello, r.gate.Welcome(r.now, peer)
}

// linkOffered answers a hello. One that proves no open dataset does not keep its
// connection open.
func (n *Node) linkOffered(offer *link.Offer) {
	r := n.room(offer.Topic())
	if r == nil || !offer.Proves(r.keys) {
		offer.Decline()
		return
	}
	hello, welcome := r.welcome(offer.Conn, false)
	accept := func(ctx context.Context) {
		defer offer.Conn.Hold()()
		serve, err := r.acceptLink(ctx, offer, hello)
		if err != nil {
			n.log.Debug("link failed", "peer", offer.Conn.Client, "err", err)
			return
		}
		serve()
	}
	if !welcome || !r.tasks.Go(accept) {
		offer.Decline()
	}
}

func (r *room) acceptLink(ctx context.Context, offer *link.Offer, hello links.Hello) (serve func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, conns.HandshakeTimeout)
	defer cancel()
	r.lock()
	wait, ok := r.gate.PaceLink(r.now, string(offer.Conn.RemotePeer()), conns.HandshakeTimeout)
	r.unlock()
	if !ok || wait > 0 && !tasks.Sleep(ctx, wait, nil) {
		offer.Reset()
		return nil, cmp.Or(ctx.Err(), errors.New("it opens links too fast"))
	}
	if refusal := r.refuses(offer.Handshake.Seat); refusal != nil {
		offer.Refuse(r.author, *refusal)
		return nil, links.ErrUnseated
	}
	s, err := offer.Accept(ctx, r.author, hello)
	if err != nil {
		return nil, err
	}
	return r.establish(ctx, s)
}

// establish makes a proved peer a neighbor, once a broadcast would reach it too. The
// caller must then call serve, which returns when the link has ended.
func (r *room) establish(ctx context.Context, s *link.Stream) (serve func(), err error) {
	c := s.Conn
	c.SawEpoch(s.Handshake.Hello.Epoch)
	own := wire.Contact(r.search.Self()).Addrs
	r.lock()
	l := r.links.Proved(r.now, s.Handshake, own)
	w := &linkWire{stream: s, stopCarrying: func() {}}
	l.Wire = w
	r.unlock()
	stopWatching := context.AfterFunc(r.tasks.Context(), s.Close)
	r.tasks.Go(func(context.Context) {
		s.Write(func() {
			r.lock()
			r.links.Written(l)
			r.unlock()
		})
	})
	stopCircuits := func() {}
	end := func() {
		r.lock()
		r.links.Ended(r.now, l)
		r.unlock()
		<-s.Done() // a link that is being replaced stands in for a while
		stopWatching()
		stopCircuits()
	}

	if err := r.letIn(ctx, l); errors.Is(err, links.ErrUnseated) || errors.Is(err, links.ErrFull) {
		<-s.Done() // when its goodbye has had time to arrive
		end()
		return nil, err
	} else if err != nil {
		end()
		return nil, err
	}
	c.SawProof(r.keys.Topic)
	if carrier := r.node.carrier; carrier != nil && l.Leaf() {
		stopCircuits = carrier.Carry(c.RemotePeer())
	}
	// The peer's frames wait in the stream meanwhile.
	if err := r.topic.Offer(ctx, c); err != nil {
		end()
		return nil, fmt.Errorf("linking: %w", err)
	}
	stopCarrying := sync.OnceFunc(r.topic.Carry(c, l.Leaf()))
	r.lock()
	if w.stopCarrying = stopCarrying; l.Barred() {
		r.mu.Later(stopCarrying)
	}
	r.links.Ready(r.now, l)
	r.unlock()
	if c.Relayed {
		if best := r.node.conns.Best(c.RemotePeer()); best != nil && !best.Relayed {
			r.directPathOpened(c.Client)
		}
	}
	return func() {
		defer stopCarrying()
		s.Read(r.node.config.InboundRate, func(frame links.Frame) { r.receiveFrame(l, frame) })
		end()
	}, nil
}

// letIn fails if a proved link may not be made ready.
func (r *room) letIn(ctx context.Context, l *links.Link) error {
	if err := r.vet(ctx, l); err != nil {
		return err
	}
	r.lock()
	defer r.unlock()
	if l.TurnedAway() {
		return links.ErrFull
	}
	return nil
}

func (n *Node) directPathOpened(id peer.ID) {
	client := wire.ClientOf(id)
	for _, r := range n.openRooms() {
		r.directPathOpened(client)
	}
}

func (r *room) directPathOpened(client identity.ClientID) {
	r.lock()
	defer r.unlock()
	r.links.DirectPathOpened(client)
}
