package envelope

import (
	"bytes"
	"crypto/cipher"
)

// An Opener unseals a run of envelopes that mostly have one author, as on a direct
// stream, and derives that author's key only once. Its zero value is ready, and it is
// not safe for concurrent use.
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
