package identity

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// An Identity is an agent on one device, for one run. It is safe for concurrent
// use. Nodes may use one in turn, but two live nodes must not share it. The zero
// value is not usable: get one from [Guest] or a [Profile].
type Identity struct {
	agent, device ed25519.PrivateKey
	grant         []byte
	epoch         uint64
	sequences     *sequences
	// lock reserves a profile's device key. It is here, where the node keeps it
	// reachable, because the garbage collector would release it.
	lock *flock.Flock
}

// Guest returns a new agent on a new device. Nothing is written anywhere.
func Guest() *Identity {
	return newIdentity(newKey(), newKey(), nextEpoch(0, time.Now()))
}

// FromSeed returns the same agent and device for the same seed, in epoch 1.
// It is for tests and simulations: whoever knows the seed has both keys.
func FromSeed(seed [32]byte) *Identity {
	device := sha256.Sum256(seed[:])
	return newIdentity(ed25519.NewKeyFromSeed(seed[:]), ed25519.NewKeyFromSeed(device[:]), 1)
}

func newIdentity(agent, device ed25519.PrivateKey, epoch uint64) *Identity {
	return &Identity{agent: agent, device: device, grant: newGrant(agent, publicKey(device)), epoch: epoch, sequences: newSequences(epoch)}
}

// Agent returns the id of the person.
func (id *Identity) Agent() AgentID { return AgentIDOf(publicKey(id.agent)) }

// Client returns the id of the device.
func (id *Identity) Client() ClientID { return ClientIDOf(publicKey(id.device)) }

// String names the agent and the client, so that printing or logging an identity
// never shows its keys.
func (id Identity) String() string { return string(id.Agent()) + " on " + string(id.Client()) }

// Epoch orders the runs of one client: a later run has a greater epoch, even
// if the clock was set back between them.
func (id *Identity) Epoch() uint64 { return id.epoch }

// Grant returns the agent's signed statement that the device speaks for it.
func (id *Identity) Grant() []byte { return slices.Clone(id.grant) }

// DeviceKey returns the private key that signs this client's messages.
func (id *Identity) DeviceKey() ed25519.PrivateKey { return slices.Clone(id.device) }

// SignAsAgent signs message with the agent's key, as the owner of a room does a pass.
// Never give it bytes that someone else has chosen.
func (id *Identity) SignAsAgent(message []byte) []byte { return ed25519.Sign(id.agent, message) }

// WithDevice returns the same agent on another device, which is a new one if
// key is nil. Like package ed25519, it panics on a key of the wrong length.
func (id *Identity) WithDevice(key ed25519.PrivateKey) *Identity {
	if key == nil {
		key = newKey()
	}
	other := newIdentity(id.agent, slices.Clone(key), id.epoch)
	other.sequences = id.sequences // it may be given the same key again
	return other
}

// RestartedAt returns the same client as it would be if it started again when
// its wall clock showed now.
func (id *Identity) RestartedAt(now time.Time) *Identity {
	restarted := *id
	restarted.epoch = nextEpoch(id.epoch, now)
	restarted.sequences = newSequences(restarted.epoch)
	return &restarted
}

// nextEpoch is the greater of the wall clock, in milliseconds, and last + 1.
func nextEpoch(last uint64, now time.Time) uint64 {
	return max(last+1, uint64(max(now.UnixMilli(), 0)))
}

func newKey() ed25519.PrivateKey {
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	return ed25519.NewKeyFromSeed(seed[:])
}

func publicKey(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }
