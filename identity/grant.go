package identity

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
)

const (
	grantLabel = "presence-node/grant/v1\x00"
	// A grant is the agent's public key, then its signature over the label,
	// that key and the device's.
	grantSize = ed25519.PublicKeySize + ed25519.SignatureSize
)

func newGrant(agent ed25519.PrivateKey, device ed25519.PublicKey) []byte {
	key := publicKey(agent)
	return slices.Concat(key, ed25519.Sign(agent, grantText(key, device)))
}

// VerifyGrant returns the agent that made grant for device. A grant is public,
// so it proves a sender only inside a message that device has signed.
func VerifyGrant(grant []byte, device ed25519.PublicKey) (AgentID, error) {
	if len(grant) != grantSize || len(device) != ed25519.PublicKeySize {
		return "", fmt.Errorf("a grant of %d bytes for a key of %d: want %d and %d", len(grant), len(device), grantSize, ed25519.PublicKeySize)
	}
	agent, signature := ed25519.PublicKey(grant[:ed25519.PublicKeySize]), grant[ed25519.PublicKeySize:]
	if !ed25519.Verify(agent, grantText(agent, device), signature) {
		return "", errors.New("the grant was not made for this device")
	}
	return AgentIDOf(agent), nil
}

func grantText(agent, device ed25519.PublicKey) []byte {
	return slices.Concat([]byte(grantLabel), agent, device)
}
