package envelope

import (
	"crypto/ed25519"
	"hash/crc32"

	"google.golang.org/protobuf/encoding/protowire"
)

// copiesKept is how many of the latest broadcasts are known by their fingerprint,
// at least. Up to twice as many are. A later copy meets the replay window.
const copiesKept = 512

// The numbers of an Envelope's fields.
const deviceField, signatureField = 1, 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Fingerprint tells a copy of an envelope without unsealing it. Each link brings
// one of every broadcast.
//
// It holds the author and the start of the signature, and is remembered only once
// those have been verified. So nobody but its author can make a broadcast pass for
// a copy. The checksum is there so that a forgery with a borrowed signature is
// opened, and counts against whoever brought it.
type Fingerprint struct {
	device    [ed25519.PublicKeySize]byte
	signature [16]byte
	checksum  uint32
}

// FingerprintOf reads the wire form of an envelope, which may be anything at all.
func FingerprintOf(raw []byte) Fingerprint {
	f := Fingerprint{checksum: crc32.Checksum(raw, castagnoli)}
	for field := range fieldsOf(raw) {
		switch {
		case field.kind != protowire.BytesType:
		case field.number == deviceField:
			copy(f.device[:], field.content())
		case field.number == signatureField:
			copy(f.signature[:], field.content())
		}
	}
	return f
}

// copies is two generations of fingerprints, of which the older is dropped whole.
type copies struct{ newer, older map[Fingerprint]struct{} }

// IsCopy reports whether a broadcast is one that was remembered lately.
func (g *Gate) IsCopy(f Fingerprint) bool {
	_, found := g.copies.newer[f]
	if !found {
		_, found = g.copies.older[f]
	}
	if found {
		g.drop("duplicate")
	}
	return found
}

// Remember takes the fingerprint of a broadcast that has been verified and accepted.
func (g *Gate) Remember(f Fingerprint) {
	c := &g.copies
	if len(c.newer) == copiesKept {
		c.newer, c.older = c.older, c.newer
		clear(c.newer)
	}
	if c.newer == nil {
		c.newer = map[Fingerprint]struct{}{}
	}
	c.newer[f] = struct{}{}
}
