package envelope

import (
	"crypto/cipher"
	"errors"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// MaxBadgeBytes bounds a sealed badge.
const MaxBadgeBytes = 768

var errBadge = errors.New("the badge is not sealed for this room and these peers")

// A Badge is what each end of a link or a direct stream shows first in an owned room. It is
// sealed, so that a stranger who is dialled learns no name or agent. It needs no signature,
// since it counts only for the device at the other end of the connection.
type Badge struct {
	// Seat is nil, and Agent empty, if it is a refusal.
	Seat  *admission.Seat
	Agent identity.AgentID
	// Removals stands for the sender's, on a link.
	Removals admission.Digest
	// Refusal answers a badge whose seat has ended. Its removal has yet to be checked.
	Refusal admission.Refusal
}

// Badge returns the author's own. From is its peer id, and to that of the receiver.
func (a *Author) Badge(from, to string, removals admission.Digest) []byte {
	return a.sealBadge(from, to, &wirepb.Badge{Grant: a.grant, Pass: a.pass, SeatProof: a.seatProof, Removals: removals[:]})
}

// Refusal returns a badge that shows nothing of the author's.
func (a *Author) Refusal(from, to string, refusal admission.Refusal) []byte {
	badge := &wirepb.Badge{}
	if refusal.Removal != nil {
		badge.Removal = EncodeRemoval(*refusal.Removal)
	}
	return a.sealBadge(from, to, badge)
}

func (a *Author) sealBadge(from, to string, badge *wirepb.Badge) []byte {
	nonce := make([]byte, nonceBytes)
	must(io.ReadFull(a.nonces, nonce))
	return a.keys.badgeCipher(from, to).Seal(nonce, nonce, must(proto.Marshal(badge)), nil)
}

func (k Keys) badgeCipher(from, to string) cipher.AEAD {
	return newCipher(k.expand(32, "badge", []byte(from), []byte(to)))
}

// OpenBadge unseals and checks a badge that has come from a peer, whose key is device.
func (k Keys) OpenBadge(raw []byte, from, to, device string) (b Badge, err error) {
	if len(raw) < nonceBytes || len(raw) > MaxBadgeBytes {
		return b, errBadge
	}
	badge := &wirepb.Badge{}
	plain, err := k.badgeCipher(from, to).Open(nil, raw[:nonceBytes], raw[nonceBytes:], nil)
	if err != nil || proto.Unmarshal(plain, badge) != nil {
		return b, errBadge
	}
	if len(badge.GetPass()) == 0 {
		if len(badge.GetRemoval()) > 0 {
			b.Refusal.Removal = new(DecodeRemoval(badge.GetRemoval()))
		}
		return b, nil
	}
	if b.Agent, err = identity.VerifyGrant(badge.GetGrant(), []byte(device)); err != nil {
		return b, err
	}
	copy(b.Removals[:], badge.GetRemovals())
	b.Seat, err = k.checkSeat(badge.GetPass(), badge.GetSeatProof(), []byte(device), badge.GetGrant())
	return b, err
}
