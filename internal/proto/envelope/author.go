package envelope

import (
	"crypto/cipher"
	"crypto/ed25519"
	"io"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const nonceBytes = 12

// An Author makes one client's envelopes in one dataset.
type Author struct {
	keys   Keys
	key    ed25519.PrivateKey
	device ed25519.PublicKey
	epoch  uint64
	grant  []byte
	cipher cipher.AEAD
	nonces io.Reader
	// These are nil unless it has a seat; see [Author.Sit].
	pass, seatProof []byte
}

// NewAuthor returns the author that id is under keys. Reading nonces must never
// fail, and be safe from every goroutine that seals: on a real network it is
// crypto/rand's Reader.
func NewAuthor(keys Keys, id *identity.Identity, nonces io.Reader) *Author {
	key := id.DeviceKey()
	device := key.Public().(ed25519.PublicKey)
	return &Author{
		keys: keys, key: key, device: device, epoch: id.Epoch(), grant: id.Grant(),
		cipher: keys.cipher(device, id.Epoch()), nonces: nonces,
	}
}

// Device returns the author's public key, as in a [Head].
func (a *Author) Device() string { return string(a.device) }

// Keys returns those of the author's dataset.
func (a *Author) Keys() Keys { return a.keys }

// Epoch returns that of the author's envelopes.
func (a *Author) Epoch() uint64 { return a.epoch }

// Broadcast returns b as a signed envelope for everyone. The stamp is zero if the
// broadcast depends on no other.
func (a *Author) Broadcast(seq uint64, b ephemeral.Batch, stamp order.Stamp) []byte {
	body := a.Body(seq, b)
	if b.Coalesce {
		return a.Sign(a.sealValue(must(body.MarshalVT())), Everyone)
	}
	body.Offset = stamp.Offset
	body.BurstMs = uint64(stamp.Burst.Milliseconds())
	return a.Sign(a.Seal(body, Everyone), Everyone)
}

// Body returns b as the content of an envelope.
func (a *Author) Body(seq uint64, b ephemeral.Batch) *wirepb.Body {
	body := &wirepb.Body{Seq: seq, Tag: b.Tag, Coalesce: b.Coalesce, Retained: b.Retained, Items: make([]*wirepb.Item, len(b.Items))}
	if !b.Anonymous {
		body.Grant, body.Pass, body.SeatProof = a.grant, a.pass, a.seatProof
	}
	items := make([]wirepb.Item, len(b.Items))
	for i, item := range b.Items {
		items[i].Payload, items[i].Key = item.Payload, []byte(item.Key)
		body.Items[i] = &items[i]
	}
	return body
}

// Seal returns body in an envelope that is not yet signed.
func (a *Author) Seal(body *wirepb.Body, to string) *wirepb.Envelope {
	return a.sealBytes(must(body.MarshalVT()), to)
}

func (a *Author) sealBytes(plain []byte, to string) *wirepb.Envelope {
	nonce := make([]byte, nonceBytes, nonceBytes+len(plain)+a.cipher.Overhead())
	must(io.ReadFull(a.nonces, nonce))
	return a.sealWith(nonce, plain, to)
}

func (a *Author) sealValue(plain []byte) *wirepb.Envelope {
	return a.sealWith(a.keys.nonceOf(a.device, a.epoch, plain), plain, Everyone)
}

func (a *Author) sealWith(nonce, plain []byte, to string) *wirepb.Envelope {
	sealed := a.cipher.Seal(nonce, nonce, plain, a.keys.binding(to))
	return &wirepb.Envelope{Device: a.device, Epoch: a.epoch, Sealed: sealed}
}

// Sign signs e, and returns its wire form.
func (a *Author) Sign(e *wirepb.Envelope, to string) []byte {
	e.Signature = ed25519.Sign(a.key, a.keys.signedBytes(e, to))
	return Marshal(e)
}

// Marshal returns the wire form of e as it is.
func Marshal(e *wirepb.Envelope) []byte { return must(e.MarshalVT()) }
