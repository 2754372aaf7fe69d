package p2p

import (
	"bytes"
	"crypto/ed25519"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

type deviceKey [ed25519.PublicKeySize]byte

func (d deviceKey) peerID() peer.ID {
	return must(peer.IDFromPublicKey(must(crypto.UnmarshalEd25519PublicKey(d[:]))))
}

// deviceOf returns the key inside an Ed25519 peer id.
func deviceOf(id peer.ID) (deviceKey, bool) {
	key, err := id.ExtractPublicKey()
	if err != nil || key.Type() != crypto.Ed25519 {
		return deviceKey{}, false
	}
	return deviceKey(must(key.Raw())), true
}

// A sender is what a room remembers about a client that it has heard, guarded by
// the room's lock.
type sender struct {
	id     peer.ID
	client identity.ClientID
	// agent is what grant proves; both are empty until a grant arrives.
	agent identity.AgentID
	grant []byte

	window replayWindow
	// The last direct message, so that a retry is not delivered twice.
	directEpoch, directSeq uint64
	// The application's tags and ours have separate allowances, so that a flood
	// on one cannot starve the other.
	appRate, ownRate *rate.Limiter
	// askRate keeps one asker from using up the room's answers to $find.
	askRate *rate.Limiter
	// skippedAt is when it last broadcast on a tag that was not open.
	skippedAt time.Time
	// unreachable is set by a failed direct send, until the client is heard again.
	unreachable bool
	heardAt     time.Time
}

func isReserved(tag string) bool { return strings.HasPrefix(tag, "$") }

func (s *sender) allowance(tag string) *rate.Limiter {
	if isReserved(tag) {
		return s.ownRate
	}
	return s.appRate
}

// sender returns the entry for device, adding it if need be. It needs r.mu.
func (r *room) sender(device deviceKey) *sender {
	s, ok := r.senders.peek(device)
	if !ok {
		perSecond := r.node.config.InboundRate
		s = &sender{
			id: device.peerID(), client: identity.ClientIDOf(device[:]),
			appRate: rate.NewLimiter(rate.Limit(perSecond), 2*perSecond),
			ownRate: rate.NewLimiter(rate.Limit(perSecond), 2*perSecond),
			askRate: rate.NewLimiter(10, 50),
		}
	}
	if r.senders.heard(device, s) {
		r.node.drop("client-forgotten")
	}
	return s
}

// agentOf returns the agent that l's grant proves, or none if it has no grant.
// Each client's grant is verified once.
func (r *room) agentOf(l letter) (identity.AgentID, error) {
	grant := l.body.GetGrant()
	if len(grant) == 0 {
		return "", nil
	}
	r.mu.Lock()
	s, ok := r.senders.peek(l.device())
	if ok && bytes.Equal(s.grant, grant) {
		defer r.mu.Unlock()
		return s.agent, nil
	}
	r.mu.Unlock()
	return identity.VerifyGrant(grant, l.envelope.GetDevice())
}

// authenticate checks l's signature and grant.
func (r *room) authenticate(l letter, to peer.ID) (identity.AgentID, error) {
	if err := r.keys.verify(l, to); err != nil {
		return "", err
	}
	return r.agentOf(l)
}

// attribute records that l is authentic and returns its sender. It needs r.mu.
func (r *room) attribute(l letter, agent identity.AgentID) (*sender, ephemeral.Sender) {
	s := r.sender(l.device())
	s.unreachable = false
	if agent != "" && agent != s.agent {
		s.agent, s.grant = agent, l.body.GetGrant()
		r.membership++
	}
	return s, ephemeral.Sender{Agent: agent, Client: s.client}
}
