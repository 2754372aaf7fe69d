package envelope

import (
	"crypto/ed25519"
	"encoding/hex"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
)

// Remove returns the owner's removal of a seat, whose id is well formed.
func (k Keys) Remove(owner *identity.Identity, seat string) admission.Removal {
	return admission.Removal{Seat: seat, Signature: string(owner.SignAsAgent(k.removalText(must(hex.DecodeString(seat)))))}
}

// Authentic reports whether the owner has signed a removal for this room.
func (k Keys) Authentic(r admission.Removal) bool {
	id, err := hex.DecodeString(r.Seat)
	return err == nil && k.Owned() && len(id) == SeatIDBytes && ed25519.Verify(k.owner, k.removalText(id), []byte(r.Signature))
}

func (k Keys) removalText(seat []byte) []byte { return labelled("removal", []byte(k.Topic), seat) }

// EncodeRemoval returns the wire form of one that is authentic.
func EncodeRemoval(r admission.Removal) []byte {
	return append(must(hex.DecodeString(r.Seat)), r.Signature...)
}

// DecodeRemoval reads any bytes, which [Keys.Authentic] must then check.
func DecodeRemoval(raw []byte) admission.Removal {
	split := min(len(raw), SeatIDBytes)
	return admission.Removal{Seat: hex.EncodeToString(raw[:split]), Signature: string(raw[split:])}
}
