// Package envelope is what makes a dataset's traffic private and its senders
// known: the keys, the sealed and signed envelopes of docs/protocol.md, the passes
// of docs/protocol-seats.md, and the [Gate] that decides which of them a client takes.
//
// It has no goroutine, lock, clock or I/O. [Keys], an [Author] and a [Letter] never
// change, so any goroutine may use them; a Gate needs its driver's lock. A peer
// is a string that the driver chooses, which on libp2p is its binary peer id.
package envelope

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// Everyone is the recipient of a broadcast.
const Everyone = ""

// Keys is everything that derives from a dataset's URI, secret and owner.
type Keys struct {
	// Topic names the dataset to peers, and Token to relays and other discovery
	// services.
	Topic, Token string
	root         []byte
	owner        ed25519.PublicKey // nil if it has none
	opener       *Opener           // set only in the copy that [Opener.Open] makes
}

// DeriveKeys returns the keys of d, whose URI is in canonical form and whose owner is valid.
func DeriveKeys(d ephemeral.Dataset) Keys {
	k, name := Keys{}, labelled("room", []byte(d.URI), d.Secret)
	if d.Owner != "" {
		k.owner = d.Owner.PublicKey()
		name = labelled("owned-room", []byte(d.URI), d.Secret, k.owner)
	}
	k.root = must(hkdf.Extract(sha256.New, name, nil))
	k.Topic = hex.EncodeToString(k.expand(12, "topic"))
	k.Token = hex.EncodeToString(k.expand(16, "token"))
	return k
}

// Proof shows that from holds the keys, to one peer only.
func (k Keys) Proof(from, to string) []byte {
	return k.expand(32, "proof", []byte(from), []byte(to))
}

// Proves reports whether proof is the one that from owes to.
func (k Keys) Proves(proof []byte, from, to string) bool {
	return hmac.Equal(proof, k.Proof(from, to))
}

// RelayProof shows one relay that the peer from holds a relay token. It is of no use to any
// other peer or at any other relay, since a connection proves both ids.
func RelayProof(token, from, relay string) []byte {
	root := must(hkdf.Extract(sha256.New, labelled("relay", []byte(token)), nil))
	return Keys{root: root}.Proof(from, relay)
}

func (k Keys) expand(size int, label string, parts ...[]byte) []byte {
	return must(hkdf.Expand(sha256.New, k.root, string(labelled(label, parts...)), size))
}

// cipher is the one with which an author seals during one epoch.
func (k Keys) cipher(device []byte, epoch uint64) cipher.AEAD {
	if k.opener != nil {
		return k.opener.cipherOf(k, device, epoch)
	}
	return k.deriveCipher(device, epoch)
}

func (k Keys) deriveCipher(device []byte, epoch uint64) cipher.AEAD {
	return newCipher(k.expand(32, "seal", device, epochBytes(epoch)))
}

func newCipher(key []byte) cipher.AEAD { return must(cipher.NewGCM(must(aes.NewCipher(key)))) }

// nonceOf is the nonce of a coalesced broadcast, which a receiver can then work out.
// It is as unlikely to repeat as a random one, since no two bodies have the same seq.
func (k Keys) nonceOf(device []byte, epoch uint64, body []byte) []byte {
	digest := sha256.Sum256(body) // some libraries limit the size of HKDF's info
	return k.expand(nonceBytes, "nonce", device, epochBytes(epoch), digest[:])
}

// binding ties an envelope to its topic and recipient.
func (k Keys) binding(to string) []byte {
	return labelled("binding", []byte(k.Topic), []byte(to))
}

// signedBytes holds a digest of the sealed part because Ed25519 would hash a
// large one twice, and slowly.
func (k Keys) signedBytes(e *wirepb.Envelope, to string) []byte {
	digest := sha256.Sum256(e.GetSealed())
	return labelled("envelope", []byte(k.Topic), []byte(to), e.GetDevice(), epochBytes(e.GetEpoch()), digest[:])
}

// labelled joins a versioned label and parts, each after its length, so that no
// two different inputs give the same bytes.
func labelled(label string, parts ...[]byte) []byte {
	const version, lengthBytes = "presence-node/v1/", 4
	size := lengthBytes + len(version) + len(label)
	for _, part := range parts {
		size += lengthBytes + len(part)
	}
	out := binary.BigEndian.AppendUint32(make([]byte, 0, size), uint32(len(version)+len(label)))
	out = append(out, version...)
	out = append(out, label...)
	for _, part := range parts {
		out = binary.BigEndian.AppendUint32(out, uint32(len(part)))
		out = append(out, part...)
	}
	return out
}

func epochBytes(epoch uint64) []byte { return binary.BigEndian.AppendUint64(nil, epoch) }

// must unwraps calls that no input from a peer can make fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
