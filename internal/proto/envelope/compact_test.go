package envelope

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// compacted returns v as it arrives under an alias.
func compacted(v *feeds.Value) feeds.Value {
	parts := v.Content.(*Parts)
	return feeds.Value{Feed: v.Feed, Seq: v.Seq, Content: &Parts{Compact: parts.Compact}}
}

func TestOnlySmallCoalescedBroadcastsOfApplicationsAreValues(t *testing.T) {
	v := readVectors()
	author := NewAuthor(v.keys(), v.identity(), rand.Reader)
	for name, test := range map[string]struct {
		change func(*ephemeral.Batch)
		want   bool
	}{
		"a cursor":       {func(*ephemeral.Batch) {}, true},
		"an empty item":  {func(b *ephemeral.Batch) { b.Items = append(b.Items, ephemeral.Item{}) }, true},
		"3,900 bytes":    {func(b *ephemeral.Batch) { b.Items[0].Payload = make([]byte, 3900) }, true},
		"4 KiB":          {func(b *ephemeral.Batch) { b.Items[0].Payload = make([]byte, 4096) }, false},
		"an ordered one": {func(b *ephemeral.Batch) { b.Coalesce = false }, false},
		"a reserved tag": {func(b *ephemeral.Batch) { b.Tag = "$presence" }, false},
		"a KiB of keys":  {func(b *ephemeral.Batch) { b.Items[0].Key = strings.Repeat("k", 1024) }, false},
	} {
		batch := vectorBatch
		batch.Items = slices.Clone(batch.Items)
		test.change(&batch)
		raw := author.Broadcast(7, batch, order.Stamp{})
		value := v.keys().OpenValue(raw)
		if (value != nil) != test.want {
			t.Errorf("%s: the value is %v", name, value)
		}
		if value != nil && (value.CompactBytes == 0 || !bytes.Equal(must(v.keys().Expand(compacted(value))), raw)) {
			t.Errorf("%s does not come back the same", name)
		}
	}
}

// FuzzCompactBody has an author seal any bytes at all.
func FuzzCompactBody(f *testing.F) {
	v := readVectors()
	keys := v.keys()
	author := NewAuthor(keys, v.identity(), rand.Reader)
	const seqBytes = 2
	f.Add([]byte(v.Body))
	f.Add([]byte(slices.Concat(v.Body[seqBytes:], v.Body[:seqBytes])))
	f.Add([]byte(slices.Concat(v.Body, []byte("\x7a\x05later"))))
	f.Add([]byte(slices.Concat(v.Body, []byte("\x22\x06\x12\x01k\x0a\x01p"))))
	f.Fuzz(func(t *testing.T, body []byte) {
		raw := author.Sign(author.sealValue(body), Everyone)
		value := keys.OpenValue(raw)
		if value == nil {
			return
		}
		if again, err := keys.Expand(compacted(value)); value.CompactBytes > 0 && !bytes.Equal(again, raw) {
			t.Fatalf("it would go compact, and comes back as %x (%v)", again, err)
		}
		// Regular or not, its feed stands for the same tag and keys.
		bare, form := must(keys.Open(raw, Everyone)).Body, &wirepb.Body{}
		bare.Seq = 0
		for _, item := range bare.GetItems() {
			item.Payload = nil
		}
		if proto.Unmarshal([]byte(value.Feed.Form), form) != nil || !proto.Equal(form, bare) {
			t.Fatalf("its form %x stands for another body", value.Feed.Form)
		}
	})
}

func TestAFieldOfALaterVersionRidesInTheForm(t *testing.T) {
	v := readVectors()
	author := NewAuthor(v.keys(), v.identity(), rand.Reader)
	open := func(body ...[]byte) *feeds.Value {
		return v.keys().OpenValue(author.Sign(author.sealValue(slices.Concat(body...)), Everyone))
	}
	if value := open(v.Body, []byte("\x7a\x05later")); value.CompactBytes == 0 || !strings.HasSuffix(value.Feed.Form, "later") {
		t.Errorf("the value is %+v", value)
	}
	if value := open(v.Body[2:], v.Body[:2]); value.CompactBytes != 0 || value.Feed != open(v.Body).Feed {
		t.Errorf("with its seq last, the value is %+v", value)
	}
}

func TestAValueWithARandomNonceGoesWhole(t *testing.T) {
	v := readVectors()
	if value := v.keys().OpenValue(v.Broadcast); value.CompactBytes != 0 {
		t.Errorf("the value is %+v", value)
	}
}
