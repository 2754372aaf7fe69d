package envelope

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// A broadcast that is larger than these is no value, and floods. They bound what a
// client keeps for each feed and each alias.
const (
	// MaxValueBytes bounds the sealed part of the envelope.
	MaxValueBytes = 4 << 10
	maxFormBytes  = 1 << 10
)

const (
	// The numbers of fields in a Body, and in an Item.
	seqField, itemsField = 1, 4
	payloadField         = 1

	// compactOverhead is about what an alias, a seq and framing take.
	compactOverhead = 8
)

var errNotCompact = errors.New("compact value does not fit its feed")

// Parts is the Content of a [feeds.Value]. One that has arrived has only one of them.
type Parts struct {
	Envelope []byte
	// Compact is the signature, and then each payload after its length. With the seq and
	// the name of the feed, it gives the envelope.
	Compact []byte
}

// Value returns l, whose wire form is raw, as a value of a feed. It returns nil unless l
// is a small coalesced broadcast on an ordinary tag.
func (k Keys) Value(l Letter, raw []byte) *feeds.Value {
	e := l.Envelope
	if !l.Body.GetCoalesce() || IsReserved(l.Body.GetTag()) || len(e.GetSealed()) > MaxValueBytes {
		return nil
	}
	form := formOf(l.plain)
	if len(form) > maxFormBytes {
		return nil
	}
	parts := &Parts{Envelope: raw}
	v := &feeds.Value{
		Feed: feeds.Name{Author: string(e.GetDevice()), Epoch: e.GetEpoch(), Form: string(form)},
		Seq:  l.Body.GetSeq(), WholeBytes: len(raw), Content: parts,
	}
	var payloads []byte
	for _, item := range l.Body.GetItems() {
		payloads = protowire.AppendBytes(payloads, item.GetPayload())
	}
	body, ok := fill(form, v.Seq, payloads)
	if ok && bytes.Equal(body, l.plain) && bytes.HasPrefix(e.GetSealed(), k.nonceOf(e.GetDevice(), e.GetEpoch(), body)) {
		parts.Compact = slices.Concat(e.GetSignature(), payloads)
		v.CompactBytes = compactOverhead + len(parts.Compact)
	}
	return v
}

// OpenValue unseals an envelope, and returns nil unless it is a value. It does not check
// the signature.
func (k Keys) OpenValue(raw []byte) *feeds.Value {
	l, err := k.Open(raw, Everyone)
	if err != nil {
		return nil
	}
	return k.Value(l, raw)
}

// Expand returns the envelope of a value that has arrived, sealing it again if it came
// compact. That proves nothing: the envelope is then checked like any other.
func (k Keys) Expand(v feeds.Value) ([]byte, error) {
	parts := v.Content.(*Parts)
	if parts.Envelope != nil {
		return parts.Envelope, nil
	}
	if len(parts.Compact) < ed25519.SignatureSize || len(parts.Compact) > MaxValueBytes {
		return nil, errNotCompact
	}
	signature, payloads := parts.Compact[:ed25519.SignatureSize], parts.Compact[ed25519.SignatureSize:]
	body, ok := fill([]byte(v.Feed.Form), v.Seq, payloads)
	if !ok {
		return nil, errNotCompact
	}
	device, epoch := []byte(v.Feed.Author), v.Feed.Epoch
	nonce := k.nonceOf(device, epoch, body)
	sealed := k.cipher(device, epoch).Seal(slices.Clip(nonce), nonce, body, k.binding(Everyone))
	return Marshal(&wirepb.Envelope{Device: device, Epoch: epoch, Sealed: sealed, Signature: signature}), nil
}

// formOf returns a body without its seq and its payloads. It keeps the fields that it
// does not know, so that those of a later version cost nothing while they stay the same.
func formOf(body []byte) (form []byte) {
	for f := range fieldsOf(body) {
		switch {
		case f.number == seqField && f.kind == protowire.VarintType:
		case f.number == itemsField && f.kind == protowire.BytesType:
			var rest []byte
			for inner := range fieldsOf(f.content()) {
				if inner.number != payloadField || inner.kind != protowire.BytesType {
					rest = append(rest, inner.whole...)
				}
			}
			form = appendField(form, itemsField, rest)
		default:
			form = append(form, f.whole...)
		}
	}
	return form
}

// fill is the reverse of formOf, for a body whose seq comes first, as each payload does
// in its item. It reports false unless payloads has one for each item, after its length.
func fill(form []byte, seq uint64, payloads []byte) (body []byte, ok bool) {
	body = protowire.AppendVarint(protowire.AppendTag(nil, seqField, protowire.VarintType), seq)
	for f := range fieldsOf(form) {
		if f.number != itemsField || f.kind != protowire.BytesType {
			body = append(body, f.whole...)
			continue
		}
		payload, size := protowire.ConsumeBytes(payloads)
		if size < 0 {
			return nil, false
		}
		var item []byte
		if len(payload) > 0 {
			item = appendField(nil, payloadField, payload)
		}
		body, payloads = appendField(body, itemsField, append(item, f.content()...)), payloads[size:]
	}
	return body, len(payloads) == 0
}

// A field is one of a protobuf message, as it is on the wire.
type field struct {
	number       protowire.Number
	kind         protowire.Type
	whole, value []byte // with and without its tag
}

// fieldsOf stops at the first that is malformed.
func fieldsOf(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for {
			number, kind, tagSize := protowire.ConsumeTag(message)
			if tagSize < 0 {
				return
			}
			size := protowire.ConsumeFieldValue(number, kind, message[tagSize:])
			if size < 0 || !yield(field{number, kind, message[:tagSize+size], message[tagSize : tagSize+size]}) {
				return
			}
			message = message[tagSize+size:]
		}
	}
}

// content returns what a field of BytesType holds.
func (f field) content() []byte {
	content, _ := protowire.ConsumeBytes(f.value)
	return content
}

func appendField(message []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
}
