package p2p

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/libp2p/go-libp2p/core/peer"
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

// vectors are those of docs/protocol.md. Peers and tickets of every release
// depend on them, so the file never changes.
type vectors struct {
	URI, PublicTopic, Topic, Token, Ticket               string
	Secret, AgentSeed, DeviceSeed, Grant, Root           hexBytes
	Proof, Hello, SealKey, Body                          hexBytes
	BroadcastBinding, BroadcastSigned, Broadcast, Direct hexBytes
	Epoch                                                uint64
	Recipient                                            peer.ID
	AgentID                                              identity.AgentID
	ClientID                                             identity.ClientID
	TicketAddrs, TicketRelays                            []string
}

func readVectors() (v vectors) {
	must(0, json.Unmarshal(must(os.ReadFile("testdata/vectors-v1.json")), &v))
	return v
}

func (v vectors) dataset() ephemeral.Dataset { return ephemeral.Dataset{URI: v.URI, Secret: v.Secret} }

func TestKeysAndFramesMatchTheVectors(t *testing.T) {
	want := readVectors()
	id := identity.FromSeed([32]byte(want.AgentSeed)).WithDevice(ed25519.NewKeyFromSeed(want.DeviceSeed))
	keys := deriveKeys(want.dataset())
	author := newAuthor(keys, id)

	got := want
	got.AgentID, got.ClientID, got.Grant = id.Agent(), id.Client(), id.Grant()
	got.PublicTopic = deriveKeys(ephemeral.Dataset{URI: want.URI}).topic
	got.Root, got.Topic, got.Token = keys.root, keys.topic, keys.token
	got.Proof = keys.proof(deviceKey(author.device).peerID(), want.Recipient)
	got.Hello = must(proto.Marshal(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{
		Topic: got.Topic, Proof: got.Proof, Epoch: want.Epoch, WantPeers: true,
	}}}))
	got.SealKey = keys.expand(32, "seal", author.device, epochBytes(want.Epoch))
	got.Body = must(proto.Marshal(author.body(7, vectorBatch)))
	got.BroadcastBinding = keys.binding("")
	got.BroadcastSigned = keys.signedBytes(must(keys.unseal(want.Broadcast, "")).envelope, "")
	got.Ticket = Ticket{Dataset: want.dataset(), Addrs: want.TicketAddrs, Relays: want.TicketRelays}.String()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

var vectorBatch = ephemeral.Batch{Tag: "cursor", Coalesce: true, Items: []ephemeral.Item{{Key: "mouse", Payload: []byte(`{"x":1}`)}}}

func TestTheEnvelopesOfTheVectorsOpen(t *testing.T) {
	v := readVectors()
	keys := deriveKeys(v.dataset())
	for to, raw := range map[peer.ID][]byte{"": v.Broadcast, v.Recipient: v.Direct} {
		l := must(keys.unseal(raw, to))
		must(0, keys.verify(l, to))
		from := ephemeral.Sender{
			Agent:  must(identity.VerifyGrant(l.body.GetGrant(), l.envelope.GetDevice())),
			Client: identity.ClientIDOf(l.envelope.GetDevice()),
		}
		want := ephemeral.Delivery{From: ephemeral.Sender{Agent: v.AgentID, Client: v.ClientID}, Epoch: v.Epoch, Seq: 7, Batch: vectorBatch}
		if diff := cmp.Diff(want, l.delivery(from, false)); diff != "" {
			t.Error(diff)
		}
	}
}
