package envelope

import (
	"crypto/rand"
	"errors"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/order"
)

func TestOpenerKeepsAKeyOnlyForItsAuthorEpochAndDataset(t *testing.T) {
	attic := DeriveKeys(ephemeral.Dataset{URI: "test://attic"})
	ana, bo := NewAuthor(lobby, identity.Guest(), rand.Reader), NewAuthor(lobby, identity.Guest(), rand.Reader)
	later := *ana
	later.epoch++
	unkeyed := later
	later.cipher = lobby.cipher(later.device, later.epoch)
	elsewhere := later
	elsewhere.keys = attic
	var o Opener
	for i, step := range []struct {
		author *Author
		err    error
	}{{ana, nil}, {ana, nil}, {bo, nil}, {ana, nil}, {&unkeyed, errSeal}, {&later, nil}, {&elsewhere, errSeal}} {
		raw := Marshal(step.author.Seal(step.author.Body(1, chat("hello")), "cy"))
		if _, err := o.Open(step.author.keys, raw, "cy"); !errors.Is(err, step.err) {
			t.Errorf("step %d: got %v, want %v", i, err, step.err)
		}
	}
}

func TestOpenerRefusesATagThatIsNotText(t *testing.T) {
	ana := NewAuthor(lobby, identity.Guest(), rand.Reader)
	plain := protowire.AppendString(protowire.AppendTag(nil, 3, protowire.BytesType), "\xff")
	if _, err := new(Opener).Open(lobby, Marshal(ana.sealBytes(plain, "cy")), "cy"); !errors.Is(err, errMalformed) {
		t.Errorf("got %v, want %v", err, errMalformed)
	}
}

func TestBroadcastWithAFieldNumberThatOverflowsIsRefused(t *testing.T) {
	raw := NewAuthor(lobby, identity.Guest(), rand.Reader).Broadcast(1, chat("hello"), order.Stamp{})
	overflowing := protowire.AppendVarint(nil, (1<<32|deviceField)<<3|uint64(protowire.BytesType))
	if _, err := lobby.Open(append(overflowing, raw[1:]...), Everyone); !errors.Is(err, errMalformed) {
		t.Errorf("got %v, want %v", err, errMalformed)
	}
}
