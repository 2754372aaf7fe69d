package conns

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// Dial returns a connection to p, making one if there is none. It connects at once:
// the callers have their own, shorter, backoff.
func (t *Table) Dial(ctx context.Context, p peer.AddrInfo) (*Conn, error) {
	if c := t.Best(p.ID); c != nil {
		return c, nil
	}
	var addrs []ma.Multiaddr
	for _, addr := range p.Addrs {
		addrs = append(addrs, hostopts.ForNodes(addr))
	}
	if t.Loopback {
		addrs = slices.DeleteFunc(addrs, func(addr ma.Multiaddr) bool { return !hostopts.IsLoopback(addr) })
		if len(addrs) == 0 && len(p.Addrs) > 0 {
			return nil, errors.New("it has no loopback address, and only loopback is allowed")
		}
	}
	// All datasets share the peerstore, so what one was told lasts only for its dial.
	t.Host.Peerstore().AddAddrs(p.ID, addrs, links.DialTimeout)
	if s, ok := t.Host.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(p.ID)
	}
	ctx, cancel := context.WithTimeout(network.WithAllowLimitedConn(ctx, "presence-node"), links.DialTimeout)
	defer cancel()
	t.countDial(p.ID, +1)
	defer t.countDial(p.ID, -1)
	raw, err := t.Host.Network().DialPeer(ctx, p.ID)
	if err != nil {
		return nil, BriefCause(err)
	}
	c := t.Track(raw)
	if raw.Stat().Direction == network.DirOutbound {
		c.adopt()
	}
	return c, nil
}

func (t *Table) countDial(id peer.ID, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count(t.dialing, id, change)
}

// dialledByUs tells the node's connections from those of the host's owner.
func (t *Table) dialledByUs(raw network.Conn) bool {
	c := t.Track(raw)
	t.mu.Lock()
	defer t.mu.Unlock()
	return c.ours || t.dialing[raw.RemotePeer()] > 0
}

// errRelayBusy is all that a relay can say of either limit when it refuses a circuit.
var errRelayBusy = errors.New("the relay is busy, or at its limit of relayed connections for one node")

// BriefCause cuts libp2p's account of a failure to connect down to one cause.
func BriefCause(err error) error {
	// Only secure WebSocket has certificates that an authority signs.
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return invalid
	}
	// Both come only as text. The second is how a peer refuses our certificate.
	if text := err.Error(); strings.Contains(text, "certificate has expired or is not yet valid") || strings.Contains(text, "tls: bad certificate") {
		return links.ErrClock
	}
	if strings.Contains(err.Error(), "relay circuit: RESOURCE_LIMIT_EXCEEDED") {
		return errRelayBusy
	}
	if _, idle := errors.AsType[*quic.IdleTimeoutError](err); idle || errors.Is(err, context.DeadlineExceeded) {
		return links.ErrNoAnswer
	}
	if dialErr, ok := errors.AsType[*swarm.DialError](err); ok {
		for _, attempt := range dialErr.DialErrors {
			if !hostopts.IsWebRTC(attempt.Address) { // which a peer has told libp2p of, and was not tried
				return attempt.Cause
			}
		}
		if len(dialErr.DialErrors) > 0 {
			return dialErr.DialErrors[0].Cause
		}
		return dialErr.Cause
	}
	return err
}
