package p2p

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"github.com/presencenode/presence-node/internal/net/hostopts"
)

// dialTimeout outlasts the 5 s after which QUIC gives up on an address: libp2p
// tells why the other addresses failed only once they all have.
const dialTimeout = 6 * time.Second

var (
	errNoAnswer = errors.New("no answer")
	errClock    = errors.New("its clock and this machine's seem to differ by over an hour, which fails a certificate; set the one that is wrong")
)

// dial returns a connection to p, making one if there is none: to p's addresses,
// or through the relays of r, which is nil outside any dataset.
func (n *Node) dial(ctx context.Context, r *room, p peer.AddrInfo) (*conn, error) {
	return n.conns.dial(ctx, peer.AddrInfo{ID: p.ID, Addrs: slices.Concat(p.Addrs, n.circuitAddrs(r))})
}

// dial connects at once: the callers have their own, shorter, backoff.
func (t *connTable) dial(ctx context.Context, p peer.AddrInfo) (*conn, error) {
	if c := t.best(p.ID); c != nil {
		return c, nil
	}
	n, addrs := t.node, slices.Clone(p.Addrs)
	if n.config.Loopback {
		addrs = slices.DeleteFunc(addrs, func(addr ma.Multiaddr) bool { return !hostopts.IsLoopback(addr) })
		if len(addrs) == 0 && len(p.Addrs) > 0 {
			return nil, errors.New("it has no loopback address, and only loopback is allowed")
		}
	}
	// All datasets share the peerstore, so what one was told lasts only for its dial.
	n.host.Peerstore().AddAddrs(p.ID, addrs, dialTimeout)
	if s, ok := n.host.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(p.ID)
	}
	ctx, cancel := context.WithTimeout(network.WithAllowLimitedConn(ctx, "presence-node"), dialTimeout)
	defer cancel()
	t.countDial(p.ID, +1)
	defer t.countDial(p.ID, -1)
	raw, err := n.host.Network().DialPeer(ctx, p.ID)
	if err != nil {
		return nil, briefCause(err)
	}
	c := t.track(raw)
	if raw.Stat().Direction == network.DirOutbound {
		c.adopt()
	}
	return c, nil
}

func (t *connTable) countDial(id peer.ID, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count(t.dialing, id, change)
}

// dialledByUs tells the node's connections from those of the host's owner.
func (t *connTable) dialledByUs(raw network.Conn) bool {
	c := t.track(raw)
	t.mu.Lock()
	defer t.mu.Unlock()
	return c.ours || t.dialing[raw.RemotePeer()] > 0
}

// briefCause cuts libp2p's account of a failure to connect down to one cause.
func briefCause(err error) error {
	// Both come only as text. The second is how a peer refuses our certificate.
	if text := err.Error(); strings.Contains(text, "certificate has expired or is not yet valid") || strings.Contains(text, "tls: bad certificate") {
		return errClock
	}
	if _, idle := errors.AsType[*quic.IdleTimeoutError](err); idle || errors.Is(err, context.DeadlineExceeded) {
		return errNoAnswer
	}
	if dialErr, ok := errors.AsType[*swarm.DialError](err); ok {
		if len(dialErr.DialErrors) > 0 {
			return dialErr.DialErrors[0].Cause
		}
		return dialErr.Cause
	}
	return err
}
