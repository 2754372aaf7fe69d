package envelope

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/multiformats/go-multibase"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/wirepb"
)

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.DecodeString(string(text))
	return err
}

// vectors are those of docs/protocol.md. Peers of every release depend on them, so
// the file never changes.
type vectors struct {
	URI, PublicTopic, Topic, Token                       string
	Secret, AgentSeed, DeviceSeed, Grant, Root           hexBytes
	Proof, Hello, SealKey, Body                          hexBytes
	BroadcastBinding, BroadcastSigned, Broadcast, Direct hexBytes
	Epoch                                                uint64
	AgentID                                              identity.AgentID
	ClientID, Recipient                                  identity.ClientID
}

func readVectors() (v vectors) {
	must(0, json.Unmarshal(must(os.ReadFile("../../../p2p/testdata/vectors-v1.json")), &v))
	return v
}

func (v vectors) keys() Keys { return DeriveKeys(ephemeral.Dataset{URI: v.URI, Secret: v.Secret}) }

func (v vectors) identity() *identity.Identity {
	return identity.FromSeed([32]byte(v.AgentSeed)).WithDevice(ed25519.NewKeyFromSeed(v.DeviceSeed))
}

// peerOf returns a client's binary peer id.
func peerOf(client identity.ClientID) string {
	_, id, err := multibase.Decode("z" + string(client))
	return string(must(id, err))
}

var vectorBatch = ephemeral.Batch{Tag: "cursor", Coalesce: true, Items: []ephemeral.Item{{Key: "mouse", Payload: []byte(`{"x":1}`)}}}

func TestKeysAndFramesMatchTheVectors(t *testing.T) {
	want := readVectors()
	id, keys := want.identity(), want.keys()
	author := NewAuthor(keys, id, nil)

	got := want
	got.AgentID, got.ClientID, got.Grant = id.Agent(), id.Client(), id.Grant()
	got.PublicTopic = DeriveKeys(ephemeral.Dataset{URI: want.URI}).Topic
	got.Root, got.Topic, got.Token = keys.root, keys.Topic, keys.Token
	got.Proof = keys.Proof(peerOf(id.Client()), peerOf(want.Recipient))
	got.Hello = must(proto.Marshal(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{
		Topic: got.Topic, Proof: got.Proof, Epoch: want.Epoch, WantPeers: true,
	}}}))
	got.SealKey = keys.expand(32, "seal", author.device, epochBytes(want.Epoch))
	got.Body = must(proto.Marshal(author.Body(7, vectorBatch)))
	got.BroadcastBinding = keys.binding(Everyone)
	got.BroadcastSigned = keys.signedBytes(must(keys.Open(want.Broadcast, Everyone)).Envelope, Everyone)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheEnvelopesOfTheVectorsOpen(t *testing.T) {
	v := readVectors()
	keys := v.keys()
	for to, raw := range map[string][]byte{Everyone: v.Broadcast, peerOf(v.Recipient): v.Direct} {
		l := must(keys.Open(raw, to))
		must(0, keys.Verify(l, to))
		from := ephemeral.Sender{Agent: must(l.Agent("")), Client: identity.ClientIDOf(l.Envelope.GetDevice())}
		want := ephemeral.Delivery{From: ephemeral.Sender{Agent: v.AgentID, Client: v.ClientID}, Epoch: v.Epoch, Seq: 7, Batch: vectorBatch}
		if diff := cmp.Diff(want, l.Delivery(from, false)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheSameNonceGivesTheEnvelopeOfTheVectors(t *testing.T) {
	v := readVectors()
	keys := v.keys()
	nonce := must(keys.Open(v.Broadcast, Everyone)).Envelope.GetSealed()[:nonceBytes]
	author := NewAuthor(keys, v.identity(), bytes.NewReader(nonce))
	author.epoch, author.cipher = v.Epoch, keys.cipher(author.device, v.Epoch)
	if got := author.Sign(author.Seal(author.Body(7, vectorBatch), Everyone), Everyone); !bytes.Equal(got, v.Broadcast) {
		t.Errorf("got %x, want %x", got, v.Broadcast)
	}
}

func TestARelayProofMatchesTheVectors(t *testing.T) {
	var want struct {
		RelayToken   string
		Proof, Enter hexBytes
	}
	must(0, json.Unmarshal(must(os.ReadFile("../../../p2p/testdata/vectors-relay.json")), &want))
	v := readVectors()
	proof := RelayProof(want.RelayToken, peerOf(v.ClientID), peerOf(v.Recipient))
	if enter := must(proto.Marshal(&wirepb.Enter{Proofs: [][]byte{proof}})); !bytes.Equal(proof, want.Proof) || !bytes.Equal(enter, want.Enter) {
		t.Errorf("the request is %x, want %x", enter, want.Enter)
	}
}
