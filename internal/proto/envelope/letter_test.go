package envelope

import (
	"bytes"
	"crypto/rand"
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

var lobby = DeriveKeys(ephemeral.Dataset{URI: "test://lobby"})

func chat(text string) ephemeral.Batch {
	return ephemeral.Batch{Tag: "chat", Items: []ephemeral.Item{{Payload: []byte(text)}}}
}

func FuzzEnvelope(f *testing.F) {
	ana := NewAuthor(lobby, identity.FromSeed([32]byte{1}), rand.Reader)
	body := ana.Body(1, chat("hello"))
	f.Add(ana.Sign(ana.Seal(body, Everyone), Everyone), must(proto.Marshal(body)))
	f.Add([]byte{}, []byte{0x22, 0xff})
	f.Fuzz(func(t *testing.T, raw, plain []byte) {
		fingerprint := FingerprintOf(raw)
		if l, err := lobby.Open(raw, Everyone); err == nil && lobby.Verify(l, Everyone) == nil {
			if !proto.Equal(l.Body, body) {
				t.Errorf("accepted a body that was never signed: %v", l.Body)
			}
			if !bytes.Equal(fingerprint.device[:], l.Envelope.GetDevice()) || !bytes.HasPrefix(l.Envelope.GetSignature(), fingerprint.signature[:]) {
				t.Errorf("the fingerprint %x is not of what was verified", fingerprint)
			}
		}
		// A member can seal and sign anything at all.
		l, err := lobby.Open(ana.Sign(ana.sealBytes(plain, Everyone), Everyone), Everyone)
		if err != nil {
			if !errors.Is(err, errMalformed) {
				t.Errorf("got %v, want %v", err, errMalformed)
			}
			return
		}
		if _, err := identity.VerifyGrant(l.Body.GetGrant(), ana.device); err == nil && !bytes.Equal(l.Body.GetGrant(), ana.grant) {
			t.Errorf("accepted a grant that was never made: %x", l.Body.GetGrant())
		}
		if d := l.Delivery(ephemeral.Sender{}, false); len(d.Batch.Items) != len(l.Body.GetItems()) {
			t.Errorf("%d items became %d", len(l.Body.GetItems()), len(d.Batch.Items))
		}
	})
}
