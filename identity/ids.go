package identity

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"

	"github.com/multiformats/go-multibase"
)

// AgentID names a person: an Ed25519 public key written as a did:key, such as
// "did:key:z6Mk…". Two ids name the same agent exactly when they are equal.
type AgentID string

// ClientID names one running node: its Ed25519 device key written as a libp2p
// peer id, such as "12D3KooW…". Two ids name the same client exactly when they
// are equal.
type ClientID string

const (
	// didKeyPrefix ends in the multibase code of base58btc.
	didKeyPrefix = "did:key:z"
	// agentHeader is the multicodec code of an Ed25519 public key.
	agentHeader = "\xed\x01"
	// clientHeader is an identity multihash around libp2p's protobuf form of
	// an Ed25519 public key.
	clientHeader = "\x00\x24\x08\x01\x12\x20"
	// maxIDLength bounds what reaches base58, which decodes in quadratic time.
	maxIDLength = 64
)

// AgentIDOf returns the id of the agent that holds key, which must be
// [ed25519.PublicKeySize] bytes.
func AgentIDOf(key ed25519.PublicKey) AgentID {
	return AgentID(didKeyPrefix + encodeKey(agentHeader, key))
}

// ClientIDOf returns the id of the client whose device key is key, which must be
// [ed25519.PublicKeySize] bytes.
func ClientIDOf(key ed25519.PublicKey) ClientID {
	return ClientID(encodeKey(clientHeader, key))
}

// ParseAgentID checks that s, less surrounding space, is an Ed25519 did:key.
func ParseAgentID(s string) (AgentID, error) {
	s = strings.TrimSpace(s)
	if AgentID(s).PublicKey() == nil {
		return "", fmt.Errorf("%.80q is not an agent id: want an Ed25519 did:key, 56 characters starting with did:key:z6Mk", s)
	}
	return AgentID(s), nil
}

// PublicKey returns the key that the id spells, or nil if it is no agent id.
func (a AgentID) PublicKey() ed25519.PublicKey {
	text, ok := strings.CutPrefix(string(a), didKeyPrefix)
	if !ok {
		return nil
	}
	return decodeKey(agentHeader, text)
}

// ParseClientID checks that s, less surrounding space, is the peer id of an
// Ed25519 key.
func ParseClientID(s string) (ClientID, error) {
	s = strings.TrimSpace(s)
	if decodeKey(clientHeader, s) == nil {
		return "", fmt.Errorf("%.80q is not a client id: want an Ed25519 peer id, 52 characters starting with 12D3KooW", s)
	}
	return ClientID(s), nil
}

func encodeKey(header string, key ed25519.PublicKey) string {
	return multibase.MustNewEncoder(multibase.Base58BTC).Encode(slices.Concat([]byte(header), key))[1:]
}

// decodeKey returns nil unless text holds a key.
func decodeKey(header, text string) ed25519.PublicKey {
	if len(text) > maxIDLength {
		return nil
	}
	_, raw, err := multibase.Decode("z" + text)
	key, ok := bytes.CutPrefix(raw, []byte(header))
	if err != nil || !ok || len(key) != ed25519.PublicKeySize {
		return nil
	}
	return key
}
