package identity

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"math"
)

// Everything stored or exported is one JSON object with a format version.
type versioned struct {
	Version int `json:"version"`
}

var (
	current = versioned{1}

	errDamaged = errors.New("it is cut short or damaged")
	errNewer   = errors.New("upgrade this program")
)

// A storedKey has the id beside the seed, since any 32 bytes are some key: a
// changed seed would otherwise pass as another agent.
type storedKey struct {
	ID   string `json:"id"`
	Seed []byte `json:"seed"`
}

type exportedAgent struct {
	versioned
	Agent storedKey `json:"agent"`
}

type storedKeys struct {
	exportedAgent
	Device storedKey `json:"device"`
}

type storedEpoch struct {
	versioned
	Epoch uint64 `json:"epoch"`
}

type storedPreferences struct {
	versioned
	Preferences
}

type keys struct{ agent, device ed25519.PrivateKey }

func encode(v any) []byte {
	text, _ := json.Marshal(v) // the types above always encode
	return append(text, '\n')
}

func decode(text []byte, v any) error {
	var header versioned
	switch err := json.Unmarshal(text, &header); {
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("it is empty")
	case err != nil:
		return fmt.Errorf("%w (%w)", errDamaged, err)
	case header.Version > current.Version:
		return fmt.Errorf("it has format version %d and the latest known is %d: %w", header.Version, current.Version, errNewer)
	case header != current:
		return fmt.Errorf("%w (it has no format version)", errDamaged)
	}
	if err := json.Unmarshal(text, v); err != nil {
		return fmt.Errorf("%w (%w)", errDamaged, err)
	}
	return nil
}

func storeKey[ID ~string](key ed25519.PrivateKey, idOf func(ed25519.PublicKey) ID) storedKey {
	return storedKey{string(idOf(publicKey(key))), key.Seed()}
}

func loadKey[ID ~string](role string, stored storedKey, idOf func(ed25519.PublicKey) ID) (ed25519.PrivateKey, error) {
	if len(stored.Seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%w (the %s key is %d bytes, want %d)", errDamaged, role, len(stored.Seed), ed25519.SeedSize)
	}
	key := ed25519.NewKeyFromSeed(stored.Seed)
	if string(idOf(publicKey(key))) != stored.ID {
		return nil, fmt.Errorf("%w (the %s key does not match its id)", errDamaged, role)
	}
	return key, nil
}

func encodeExport(agent ed25519.PrivateKey) []byte {
	return encode(exportedAgent{current, storeKey(agent, AgentIDOf)})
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
	if err := decode(text, &stored); err != nil {
		return nil, err
	}
	return loadKey("agent", stored.Agent, AgentIDOf)
}

func encodeKeys(k keys) []byte {
	return encode(storedKeys{exportedAgent{current, storeKey(k.agent, AgentIDOf)}, storeKey(k.device, ClientIDOf)})
}

func decodeKeys(text []byte) (keys, error) {
	var stored storedKeys
	err := decode(text, &stored)
	agent, agentErr := loadKey("agent", stored.Agent, AgentIDOf)
	device, deviceErr := loadKey("device", stored.Device, ClientIDOf)
	return keys{agent, device}, cmp.Or(err, agentErr, deviceErr)
}

func decodeEpoch(text []byte) (uint64, error) {
	var stored storedEpoch
	if err := decode(text, &stored); err != nil {
		return 0, err
	}
	if stored.Epoch == 0 || stored.Epoch > math.MaxInt64 {
		return 0, fmt.Errorf("%w (no run has epoch %d)", errDamaged, stored.Epoch)
	}
	return stored.Epoch, nil
}
