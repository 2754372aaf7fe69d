package identity

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math"

	"github.com/presencenode/presence-node/internal/jsonfile"
)

// A storedKey has the id beside the seed, since any 32 bytes are some key: a
// changed seed would otherwise pass as another agent.
type storedKey struct {
	ID   string `json:"id"`
	Seed []byte `json:"seed"`
}

type exportedAgent struct {
	jsonfile.Versioned
	Agent storedKey `json:"agent"`
}

type storedKeys struct {
	exportedAgent
	Device storedKey `json:"device"`
}

type storedEpoch struct {
	jsonfile.Versioned
	Epoch uint64 `json:"epoch"`
}

type storedPreferences struct {
	jsonfile.Versioned
	Preferences
}

type keys struct{ agent, device ed25519.PrivateKey }

func storeKey[ID ~string](key ed25519.PrivateKey, idOf func(ed25519.PublicKey) ID) storedKey {
	return storedKey{string(idOf(publicKey(key))), key.Seed()}
}

func loadKey[ID ~string](role string, stored storedKey, idOf func(ed25519.PublicKey) ID) (ed25519.PrivateKey, error) {
	if len(stored.Seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%w (the %s key is %d bytes, want %d)", jsonfile.ErrDamaged, role, len(stored.Seed), ed25519.SeedSize)
	}
	key := ed25519.NewKeyFromSeed(stored.Seed)
	if string(idOf(publicKey(key))) != stored.ID {
		return nil, fmt.Errorf("%w (the %s key does not match its id)", jsonfile.ErrDamaged, role)
	}
	return key, nil
}

func encodeExport(agent ed25519.PrivateKey) []byte {
	return jsonfile.Encode(exportedAgent{jsonfile.Current, storeKey(agent, AgentIDOf)})
}

func decodeExport(text []byte) (ed25519.PrivateKey, error) {
	if _, err := ParseAgentID(string(text)); err == nil {
		return nil, errors.New("it is only an agent's public id; export the agent on the device that has it")
	}
	// An export holds no space, so any that a mail or chat program has wrapped
	// it with can go.
	text = bytes.Join(bytes.Fields(text), nil)
	if len(text) > 0 && text[0] != '{' {
		return nil, errors.New("want only what was exported, from its first { to its last }")
	}
	var stored exportedAgent
	if err := jsonfile.Decode(text, &stored); err != nil {
		return nil, err
	}
	return loadKey("agent", stored.Agent, AgentIDOf)
}

func encodeKeys(k keys) []byte {
	return jsonfile.Encode(storedKeys{exportedAgent{jsonfile.Current, storeKey(k.agent, AgentIDOf)}, storeKey(k.device, ClientIDOf)})
}

func decodeKeys(text []byte) (keys, error) {
	var stored storedKeys
	err := jsonfile.Decode(text, &stored)
	agent, agentErr := loadKey("agent", stored.Agent, AgentIDOf)
	device, deviceErr := loadKey("device", stored.Device, ClientIDOf)
	return keys{agent, device}, cmp.Or(err, agentErr, deviceErr)
}

func decodeEpoch(text []byte) (uint64, error) {
	var stored storedEpoch
	if err := jsonfile.Decode(text, &stored); err != nil {
		return 0, err
	}
	if stored.Epoch == 0 || stored.Epoch > math.MaxInt64 {
		return 0, fmt.Errorf("%w (no run has epoch %d)", jsonfile.ErrDamaged, stored.Epoch)
	}
	return stored.Epoch, nil
}
