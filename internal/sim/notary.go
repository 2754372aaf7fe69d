package sim

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/presencenode/presence-node/internal/overlay"
)

// A raw record is a seal, its author's host, the epoch, the sequence number,
// its kind, the payload, and if it is seated the seat's number. The seal is a checksum that starts from
// the dataset: it shows a record that was changed or moved, at a thousandth of the
// cost of a signature.
const (
	authorAt  = 4
	epochAt   = 8
	seqAt     = 16
	kindAt    = 24
	payloadAt = 25
	seatBytes = 4
)

// The kinds of record.
const (
	granted = iota
	anonymousRecord
	seated
)

var (
	errForged = errors.New("the record was not signed by its author in this dataset")
	sealTable = crc32.MakeTable(crc32.Castagnoli)
)

func (m *Member) sealOf(raw []byte) uint32 { return crc32.Update(m.roomSum, sealTable, raw[authorAt:]) }

// Next numbers a message of the member's.
func (m *Member) Next(anonymous bool) overlay.Record {
	r := overlay.Record{From: m.host.Self, Seat: m.seat, Epoch: m.process.epoch, Seq: m.process.seq.Add(1)}
	if anonymous {
		r.From.Agent, r.Seat = "", nil
	}
	return r
}

// Sign makes the member's next record. Unlike the rest of the package, Sign and
// Verify may be called on any goroutine.
func (m *Member) Sign(payload []byte, anonymous bool) overlay.Record {
	r := m.Next(anonymous)
	raw := append(make([]byte, payloadAt, payloadAt+len(payload)), payload...)
	binary.BigEndian.PutUint32(raw[authorAt:], uint32(m.host.index))
	binary.BigEndian.PutUint64(raw[epochAt:], r.Epoch)
	binary.BigEndian.PutUint64(raw[seqAt:], r.Seq)
	switch {
	case anonymous:
		raw[kindAt] = anonymousRecord
	case m.seat != nil:
		raw[kindAt] = seated
		raw = binary.BigEndian.AppendUint32(raw, m.seatIndex)
	default:
		raw[kindAt] = granted
	}
	binary.BigEndian.PutUint32(raw, m.sealOf(raw))
	r.Raw, r.Payload = raw, raw[payloadAt:payloadAt+len(payload)]
	return r
}

// Verify turns the signed form of a record back into the record.
func (m *Member) Verify(raw []byte) (overlay.Record, error) {
	if len(raw) < payloadAt || binary.BigEndian.Uint32(raw) != m.sealOf(raw) {
		return overlay.Record{}, errForged
	}
	r := overlay.Record{
		From:  (*m.host.net.authors.Load())[binary.BigEndian.Uint32(raw[authorAt:])],
		Epoch: binary.BigEndian.Uint64(raw[epochAt:]), Seq: binary.BigEndian.Uint64(raw[seqAt:]),
		Payload: raw[payloadAt:], Raw: raw,
	}
	switch end := len(r.Payload) - seatBytes; raw[kindAt] {
	case anonymousRecord:
		r.From.Agent = ""
	case seated:
		r.Payload, r.Seat = r.Payload[:end], (*m.host.net.seats.Load())[binary.BigEndian.Uint32(r.Payload[end:])]
	}
	return r, nil
}
