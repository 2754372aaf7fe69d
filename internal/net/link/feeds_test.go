package link

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.DecodeString(string(text))
	return err
}

// vectors are those of docs/protocol-feeds.md, with their inputs.
type vectors struct {
	URI                                        string
	Secret, Broadcast                          hexBytes
	Form, Next, Whole, Compact, Notes, Goodbye hexBytes
}

func readVectors() (v vectors, keys envelope.Keys) {
	for _, name := range []string{"vectors-v1.json", "vectors-feeds.json"} {
		must(0, json.Unmarshal(must(os.ReadFile("../../../p2p/testdata/"+name)), &v))
	}
	return v, envelope.DeriveKeys(ephemeral.Dataset{URI: v.URI, Secret: v.Secret})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func read(raw []byte, keys envelope.Keys) (links.Frame, error) {
	var frame wirepb.LinkFrame
	err := proto.Unmarshal(raw, &frame)
	return decode(&frame, keys), err
}

// newLink returns a machine with one neighbor.
func newLink() (*feeds.Machine, *feeds.Link) {
	m, l := feeds.New(feeds.Config{Dropped: func(string) {}}), feeds.NewLink(false, nil)
	m.Open(&l)
	return m, &l
}

func TestTheFramesOfTheVectorsAreWritten(t *testing.T) {
	v, keys := readVectors()
	m, l := newLink()
	for _, step := range []struct{ envelope, frame []byte }{{v.Broadcast, v.Whole}, {v.Next, v.Compact}} {
		value := keys.OpenValue(step.envelope)
		m.Publish(0, value)
		got := must(proto.Marshal(encode(links.Frame{Kind: links.FeedsFrame, Feeds: l.Next(0, 2048)})))
		if !bytes.Equal(got, step.frame) || value.Feed.Form != string(v.Form) {
			t.Errorf("got %x of the form %x, want %x", got, value.Feed.Form, step.frame)
		}
		l.Asked()
		l.Answered()
	}
}

func TestTheFramesOfTheVectorsAreRead(t *testing.T) {
	v, keys := readVectors()
	m, l := newLink()
	for _, step := range []struct{ envelope, frame []byte }{{v.Broadcast, v.Whole}, {v.Next, v.Compact}} {
		got := must(keys.Expand(m.Receive(0, l, must(read(step.frame, keys)).Feeds).News[0]))
		if !bytes.Equal(got, step.envelope) {
			t.Errorf("got %x, want %x", got, step.envelope)
		}
	}
	for raw, want := range map[string]links.Frame{
		string(v.Notes):   {Kind: links.FeedsFrame, Feeds: &feeds.Frame{Offers: []feeds.Offer{{Alias: 1, Seq: 9, Last: true}}, Mute: []uint64{2, 300}, Unmute: []uint64{3}}},
		string(v.Goodbye): {Kind: links.GoodbyeFrame, Goodbye: links.Goodbye{SeenSeq: 6, SeenValue: 8}},
	} {
		if diff := cmp.Diff(want, must(read([]byte(raw), keys))); diff != "" || string(must(proto.Marshal(encode(want)))) != raw {
			t.Errorf("%x is not written as it is read: %s", raw, diff)
		}
	}
}

// FuzzFeedsFrames sends two frames on a link that has an alias in each direction. Nothing
// may pass the checks but what the author has signed.
func FuzzFeedsFrames(f *testing.F) {
	v, keys := readVectors()
	f.Add([]byte(v.Whole), []byte(v.Compact))
	f.Add([]byte(v.Compact), []byte(v.Notes))
	f.Add(bytes.Replace(v.Compact, []byte(`{"x":2}`), []byte(`{"x":3}`), 1), []byte(slices.Concat(v.Whole, v.Compact)))
	sealed := func(raw []byte) []byte { return must(keys.Open(raw, envelope.Everyone)).Envelope.GetSealed() }
	f.Fuzz(func(t *testing.T, first, second []byte) {
		m, l := newLink()
		m.Take(0, keys.OpenValue(v.Broadcast), nil)
		for _, raw := range [][]byte{v.Whole, first, second} {
			l.Next(0, 2048)
			frame, err := read(raw, keys)
			if err != nil || frame.Feeds == nil {
				continue
			}
			for _, news := range m.Receive(0, l, frame.Feeds).News {
				got, err := keys.Expand(news)
				if err != nil {
					continue
				}
				letter, err := keys.Open(got, envelope.Everyone)
				if err != nil || keys.Verify(letter, envelope.Everyone) != nil {
					continue
				}
				if !bytes.Equal(sealed(got), sealed(v.Next)) {
					t.Fatalf("%x passes as new", got)
				}
				m.Take(0, keys.Value(letter, got), l)
			}
		}
	})
}
