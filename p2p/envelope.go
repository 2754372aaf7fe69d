package p2p

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// envelopeSlack is the room in an envelope for everything but its sealed part.
// Those fields are outside the signature, so a forwarder could otherwise pad them.
const envelopeSlack = 160

var (
	errMalformed = errors.New("malformed envelope")
	errSeal      = errors.New("envelope is not sealed for this dataset")
	errSignature = errors.New("envelope is not signed by its author")
)

// labelled joins a versioned label and parts, each after its length, so that no
// two different inputs give the same bytes.
func labelled(label string, parts ...[]byte) []byte {
	label = "presence-node/v1/" + label
	out := append(binary.BigEndian.AppendUint32(nil, uint32(len(label))), label...)
	for _, part := range parts {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(part))), part...)
	}
	return out
}

func epochBytes(epoch uint64) []byte { return binary.BigEndian.AppendUint64(nil, epoch) }

// must unwraps calls that fail only for key sizes other than the ones used here.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// roomKeys is everything that derives from a dataset's URI and secret.
type roomKeys struct {
	root  []byte
	topic string
	// token names the dataset to relays and other discovery services.
	token string
}

func deriveKeys(d ephemeral.Dataset) roomKeys {
	k := roomKeys{root: must(hkdf.Extract(sha256.New, labelled("room", []byte(d.URI), d.Secret), nil))}
	k.topic = hex.EncodeToString(k.expand(12, "topic"))
	k.token = hex.EncodeToString(k.expand(16, "token"))
	return k
}

func (k roomKeys) expand(size int, label string, parts ...[]byte) []byte {
	return must(hkdf.Expand(sha256.New, k.root, string(labelled(label, parts...)), size))
}

// proof shows that from holds the room key, to one peer only.
func (k roomKeys) proof(from, to peer.ID) []byte {
	return k.expand(32, "proof", []byte(from), []byte(to))
}

func (k roomKeys) proves(hello *wirepb.Hello, from, to peer.ID) bool {
	return hmac.Equal(hello.GetProof(), k.proof(from, to))
}

// cipher is the one with which an author seals during one epoch.
func (k roomKeys) cipher(device []byte, epoch uint64) cipher.AEAD {
	block := must(aes.NewCipher(k.expand(32, "seal", device, epochBytes(epoch))))
	return must(cipher.NewGCMWithRandomNonce(block))
}

// binding ties an envelope to its topic and recipient, who is empty in a broadcast.
func (k roomKeys) binding(to peer.ID) []byte {
	return labelled("binding", []byte(k.topic), []byte(to))
}

// signedBytes holds a digest of the sealed part because Ed25519 would hash a
// large one twice, and slowly.
func (k roomKeys) signedBytes(e *wirepb.Envelope, to peer.ID) []byte {
	digest := sha256.Sum256(e.GetSealed())
	return labelled("envelope", []byte(k.topic), []byte(to), e.GetDevice(), epochBytes(e.GetEpoch()), digest[:])
}

// An author makes one client's envelopes in one dataset.
type author struct {
	keys   roomKeys
	key    ed25519.PrivateKey
	device ed25519.PublicKey
	epoch  uint64
	grant  []byte
	cipher cipher.AEAD
}

func newAuthor(keys roomKeys, id *identity.Identity) *author {
	key := id.DeviceKey()
	device := key.Public().(ed25519.PublicKey)
	return &author{keys: keys, key: key, device: device, epoch: id.Epoch(), grant: id.Grant(), cipher: keys.cipher(device, id.Epoch())}
}

func (a *author) body(seq uint64, b ephemeral.Batch) *wirepb.Body {
	body := &wirepb.Body{Seq: seq, Tag: b.Tag, Coalesce: b.Coalesce, Items: make([]*wirepb.Item, len(b.Items))}
	if !b.Anonymous {
		body.Grant = a.grant
	}
	items := make([]wirepb.Item, len(b.Items))
	for i, item := range b.Items {
		items[i].Payload, items[i].Key = item.Payload, []byte(item.Key)
		body.Items[i] = &items[i]
	}
	return body
}

// seal returns body in an envelope that is not yet signed.
func (a *author) seal(body *wirepb.Body, to peer.ID) *wirepb.Envelope {
	sealed := a.cipher.Seal(nil, nil, must(proto.Marshal(body)), a.keys.binding(to))
	return &wirepb.Envelope{Device: a.device, Epoch: a.epoch, Sealed: sealed}
}

func (a *author) sign(e *wirepb.Envelope, to peer.ID) []byte {
	e.Signature = ed25519.Sign(a.key, a.keys.signedBytes(e, to))
	return must(proto.Marshal(e))
}

// A letter is an envelope that has been unsealed. That shows that a member made
// it, but not yet which one.
type letter struct {
	envelope *wirepb.Envelope
	body     *wirepb.Body
}

func (k roomKeys) unseal(raw []byte, to peer.ID) (letter, error) {
	l := letter{&wirepb.Envelope{}, &wirepb.Body{}}
	e := l.envelope
	if proto.Unmarshal(raw, e) != nil || len(e.GetDevice()) != ed25519.PublicKeySize || len(raw) > len(e.GetSealed())+envelopeSlack {
		return l, errMalformed
	}
	plain, err := k.cipher(e.GetDevice(), e.GetEpoch()).Open(nil, nil, e.GetSealed(), k.binding(to))
	if err != nil {
		return l, errSeal
	}
	if proto.Unmarshal(plain, l.body) != nil {
		return l, errMalformed
	}
	return l, nil
}

func (k roomKeys) verify(l letter, to peer.ID) error {
	if !ed25519.Verify(l.envelope.GetDevice(), k.signedBytes(l.envelope, to), l.envelope.GetSignature()) {
		return errSignature
	}
	return nil
}

func (l letter) device() deviceKey { return deviceKey(l.envelope.GetDevice()) }

func (l letter) stamp() order.Stamp {
	burst := time.Duration(min(l.body.GetBurstMs(), math.MaxUint32)) * time.Millisecond
	return order.Stamp{Offset: l.body.GetOffset(), Burst: burst}
}

func (l letter) delivery(from ephemeral.Sender, direct bool) ephemeral.Delivery {
	batch := ephemeral.Batch{
		Tag: l.body.GetTag(), Coalesce: l.body.GetCoalesce(), Anonymous: from.Agent == "",
		Items: make([]ephemeral.Item, len(l.body.GetItems())),
	}
	for i, item := range l.body.GetItems() {
		batch.Items[i] = ephemeral.Item{Key: string(item.GetKey()), Payload: item.GetPayload()}
	}
	return ephemeral.Delivery{From: from, Epoch: l.envelope.GetEpoch(), Seq: l.body.GetSeq(), Direct: direct, Batch: batch}
}
