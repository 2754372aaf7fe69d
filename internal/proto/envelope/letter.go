package envelope

import (
	"crypto/ed25519"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// Overhead covers everything in a message but its payload, tag and key.
	Overhead = 1024
	// slack is the room in an envelope for everything but its sealed part. Those
	// fields are outside the signature, so a forwarder could otherwise pad them.
	slack = 160
)

var (
	errMalformed = errors.New("malformed envelope")
	errSeal      = errors.New("envelope is not sealed for this dataset")
	errSignature = errors.New("envelope is not signed by its author")
	errNoRecord  = errors.New("envelope is not a presence record")
)

// MaxBytes returns the size of the largest envelope within limits.
func MaxBytes(limits ephemeral.Limits) int {
	return limits.PayloadBytes + 2*limits.TagBytes + Overhead
}

// A Letter is an envelope that has been unsealed. That shows that a member made
// it, but not yet which one.
type Letter struct {
	Envelope *wirepb.Envelope
	Body     *wirepb.Body
	plain    []byte // the body as it was sealed
}

// Open unseals an envelope that is addressed to a peer, or to [Everyone].
func (k Keys) Open(raw []byte, to string) (Letter, error) {
	l := Letter{Envelope: &wirepb.Envelope{}, Body: &wirepb.Body{}}
	e := l.Envelope
	if k.unmarshal(raw, e) != nil || len(e.GetDevice()) != ed25519.PublicKeySize || len(raw) > len(e.GetSealed())+slack {
		return l, errMalformed
	}
	if len(e.GetSealed()) < nonceBytes {
		return l, errSeal
	}
	nonce, ciphertext := e.GetSealed()[:nonceBytes], e.GetSealed()[nonceBytes:]
	plain, err := k.cipher(e.GetDevice(), e.GetEpoch()).Open(nil, nonce, ciphertext, k.binding(to))
	if err != nil {
		return l, errSeal
	}
	if l.plain = plain; k.unmarshal(plain, l.Body) != nil {
		return l, errMalformed
	}
	return l, nil
}

// Verify checks that the device which l names has signed it.
func (k Keys) Verify(l Letter, to string) error {
	if !ed25519.Verify(l.Envelope.GetDevice(), k.signedBytes(l.Envelope, to), l.Envelope.GetSignature()) {
		return errSignature
	}
	return nil
}

// Agent returns the agent that l's grant proves, or none if it has no grant. It
// checks a signature, unless it is given what [Gate.KnownAgent] found.
func (l Letter) Agent(known identity.AgentID) (identity.AgentID, error) {
	if known != "" || len(l.Body.GetGrant()) == 0 {
		return known, nil
	}
	return identity.VerifyGrant(l.Body.GetGrant(), l.Envelope.GetDevice())
}

// Head returns what a [Gate] needs to know of l.
func (l Letter) Head() Head {
	return Head{
		Author: string(l.Envelope.GetDevice()), Epoch: l.Envelope.GetEpoch(), Seq: l.Body.GetSeq(),
		Reserved: IsReserved(l.Body.GetTag()),
	}
}

// IsReserved reports whether a tag is the protocol's rather than an application's.
func IsReserved(tag string) bool { return strings.HasPrefix(tag, "$") }

// Stamp returns l's place among its author's broadcasts on its tag.
func (l Letter) Stamp() order.Stamp {
	burst := time.Duration(min(l.Body.GetBurstMs(), math.MaxUint32)) * time.Millisecond
	return order.Stamp{Offset: l.Body.GetOffset(), Burst: burst}
}

// Delivery returns the content of l, whose sender has been proved.
func (l Letter) Delivery(from ephemeral.Sender, direct bool) ephemeral.Delivery {
	batch := ephemeral.Batch{
		Tag: l.Body.GetTag(), Coalesce: l.Body.GetCoalesce(), Anonymous: from.Agent == "", Retained: l.Body.GetRetained() && !direct,
		Items: make([]ephemeral.Item, len(l.Body.GetItems())),
	}
	for i, item := range l.Body.GetItems() {
		batch.Items[i] = ephemeral.Item{Key: string(item.GetKey()), Payload: item.GetPayload()}
	}
	return ephemeral.Delivery{From: from, Epoch: l.Envelope.GetEpoch(), Seq: l.Body.GetSeq(), Direct: direct, Batch: batch}
}

// OpenRecord unseals and checks a presence record that a neighbor passed on. A
// record can be old, so it takes no place in a replay window.
func (k Keys) OpenRecord(raw []byte) (overlay.Record, error) {
	l, err := k.Open(raw, Everyone)
	if err != nil {
		return overlay.Record{}, err
	}
	if err := k.Verify(l, Everyone); err != nil {
		return overlay.Record{}, err
	}
	agent, err := l.Agent("")
	if err != nil {
		return overlay.Record{}, err
	}
	seat, err := k.Seat(l, nil)
	if err != nil {
		return overlay.Record{}, err
	}
	from := ephemeral.Sender{Agent: agent, Client: identity.ClientIDOf(l.Envelope.GetDevice())}
	record, ok := RecordOf(l.Delivery(from, false), raw)
	if !ok {
		return record, errNoRecord
	}
	record.Seat = seat
	return record, nil
}

// RecordOf reports false unless d is one presence payload and little else: a
// record is kept for as long as its author stays, so it may not be padded.
func RecordOf(d ephemeral.Delivery, raw []byte) (overlay.Record, bool) {
	if d.Batch.Tag != overlay.Tag || len(d.Batch.Items) != 1 || len(raw) > len(d.Batch.Items[0].Payload)+Overhead {
		return overlay.Record{}, false
	}
	return overlay.Record{From: d.From, Epoch: d.Epoch, Seq: d.Seq, Payload: d.Batch.Items[0].Payload, Raw: raw}, true
}
