package identity

import (
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multibase"
)

// The did:key of the Ed25519 key whose seed is all zeros.
const zeroAgent = "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"

func TestAgentIDIsTheDIDKey(t *testing.T) {
	if got := FromSeed([32]byte{}).Agent(); got != zeroAgent {
		t.Errorf("agent = %s, want %s", got, zeroAgent)
	}
}

func TestClientIDIsTheLibp2pPeerID(t *testing.T) {
	id := Guest()
	key := must(crypto.UnmarshalEd25519PrivateKey(id.DeviceKey()))
	if want := must(peer.IDFromPrivateKey(key)).String(); string(id.Client()) != want {
		t.Errorf("client = %s, want %s", id.Client(), want)
	}
}

func TestParseIDs(t *testing.T) {
	id := Guest()
	agent, client := string(id.Agent()), string(id.Client())
	if got, err := ParseAgentID(" " + agent + "\r\n"); err != nil || got != id.Agent() {
		t.Errorf("ParseAgentID = %s, %v", got, err)
	}
	if got, err := ParseClientID("\t" + client + "\n"); err != nil || got != id.Client() {
		t.Errorf("ParseClientID = %s, %v", got, err)
	}
	for _, bad := range []string{"", "ana", client, agent[:55], agent + "1", agent[:55] + "0", "did:web:example.org", didKeyPrefix + client, agent + strings.Repeat("z", 1<<20)} {
		if _, err := ParseAgentID(bad); err == nil || len(err.Error()) > 300 {
			t.Errorf("ParseAgentID(%.80q) = %.400v, want a short error", bad, err)
		}
	}
	for _, bad := range []string{"", agent, client[:51], "1" + client, agent[len(didKeyPrefix):]} {
		if _, err := ParseClientID(bad); err == nil {
			t.Errorf("ParseClientID(%q) succeeded", bad)
		}
	}
}

func TestGrantProvesItsAgentForItsDeviceAlone(t *testing.T) {
	ana, mallory := Guest(), Guest()
	device := publicKey(ana.DeviceKey())
	if got, err := VerifyGrant(ana.Grant(), device); err != nil || got != ana.Agent() {
		t.Fatalf("VerifyGrant = %s, %v, want %s", got, err, ana.Agent())
	}
	if _, err := VerifyGrant(ana.Grant(), publicKey(mallory.DeviceKey())); err == nil {
		t.Error("another device passed with the grant")
	}
	for i := range grantSize {
		changed := ana.Grant()
		changed[i] ^= 1
		if _, err := VerifyGrant(changed, device); err == nil {
			t.Errorf("a grant with byte %d changed passed", i)
		}
		if _, err := VerifyGrant(ana.Grant()[:i], device); err == nil {
			t.Errorf("a grant cut to %d bytes passed", i)
		}
	}
	if _, err := VerifyGrant(ana.Grant(), device[:31]); err == nil {
		t.Error("a short device key passed")
	}
}

func TestGrantSignsTheLabelAndBothKeys(t *testing.T) {
	id := FromSeed([32]byte{})
	grant := id.Grant()
	agent := must(hex.DecodeString("3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29"))
	signed := "presence-node/grant/v1\x00" + string(agent) + string(publicKey(id.DeviceKey()))
	if string(grant[:32]) != string(agent) || !ed25519.Verify(agent, []byte(signed), grant[32:]) {
		t.Errorf("the grant's format changed: %x", grant)
	}
}

func TestWithDeviceKeepsTheAgent(t *testing.T) {
	laptop := Guest()
	phone := laptop.WithDevice(nil)
	got, err := VerifyGrant(phone.Grant(), publicKey(phone.DeviceKey()))
	if err != nil || got != laptop.Agent() || phone.Client() == laptop.Client() {
		t.Errorf("the second device is %s of %s (%v); the first is %s of %s", phone.Client(), got, err, laptop.Client(), laptop.Agent())
	}
}

func TestPrintingShowsNoKey(t *testing.T) {
	id := Guest()
	names := string(id.Agent()) + " on " + string(id.Client())
	if got, want := fmt.Sprintf("%v, %+v", id, *id), names+", "+names; got != want {
		t.Errorf("printed %q, want %q", got, want)
	}
}

func TestEpochRisesWhateverTheClockSays(t *testing.T) {
	id := Guest()
	for _, now := range []time.Time{time.Now().Add(24 * time.Hour), time.Now(), {}} {
		next := id.RestartedAt(now)
		if next.Epoch() <= id.Epoch() || next.Client() != id.Client() {
			t.Errorf("restarted at %v: epoch %d follows %d", now, next.Epoch(), id.Epoch())
		}
		id = next
	}
}

// Ids are compared as strings, so a key must have exactly one that parses.
func FuzzParseID(f *testing.F) {
	for _, seed := range []string{zeroAgent, zeroAgent[:30], string(FromSeed([32]byte{}).Client()), "did:key:z", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseAgentID(text); err == nil {
			key := keyIn(string(id[len(didKeyPrefix):]))
			if AgentIDOf(key) != id {
				t.Errorf("%q parsed, but its key is written %q", id, AgentIDOf(key))
			}
		}
		if id, err := ParseClientID(text); err == nil && ClientIDOf(keyIn(string(id))) != id {
			t.Errorf("%q parsed, but its key is written otherwise", id)
		}
	})
}

func keyIn(base58 string) ed25519.PublicKey {
	_, raw, _ := multibase.Decode("z" + base58)
	return raw[len(raw)-ed25519.PublicKeySize:]
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
