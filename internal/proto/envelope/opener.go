package envelope

import (
	"bytes"
	"crypto/cipher"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/wirepb"
)

// An Opener unseals the envelopes of one direct stream, and derives their author's key
// only once. Its zero value is ready, and it is not safe for concurrent use.
//
// It is not for envelopes that are passed on. Its parser takes some overlong encodings,
// which other nodes would refuse and [FingerprintOf] would read differently.
type Opener struct {
	root   []byte
	device []byte
	epoch  uint64
	cipher cipher.AEAD
}

// Open is [Keys.Open].
func (o *Opener) Open(k Keys, raw []byte, to string) (Letter, error) {
	k.opener = o
	return k.Open(raw, to)
}

func (o *Opener) cipherOf(k Keys, device []byte, epoch uint64) cipher.AEAD {
	if o.cipher == nil || epoch != o.epoch || !bytes.Equal(device, o.device) || !bytes.Equal(k.root, o.root) {
		*o = Opener{root: k.root, device: bytes.Clone(device), epoch: epoch, cipher: k.deriveCipher(device, epoch)}
	}
	return o.cipher
}

// A layer is an Envelope or a Body.
type layer interface {
	proto.Message
	UnmarshalVT(raw []byte) error
}

// unmarshal spares an [Opener] the reflection.
func (k Keys) unmarshal(raw []byte, m layer) error {
	if k.opener == nil {
		return proto.Unmarshal(raw, m)
	}
	err := m.UnmarshalVT(raw)
	if body, ok := m.(*wirepb.Body); ok && !utf8.ValidString(body.GetTag()) {
		return errMalformed
	}
	return err
}
