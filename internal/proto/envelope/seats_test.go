package envelope

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// seatVectors are those of docs/protocol-seats.md. The file never changes.
type seatVectors struct {
	SeatID, ViewerSeatID, Name, Topic, Token           string
	ExpiresMs                                          int64
	Owner                                              identity.AgentID
	OwnerSeed, SeatSeed, Nonce, Root, Terms, Pass      hexBytes
	Seat, ViewerSeat, OwnerSeat, SeatProof             hexBytes
	Body, Broadcast, Digest, EmptyDigest, Badge, Hello hexBytes
	Refusal                                            hexBytes
	Removals                                           []hexBytes
}

// A team is the owned room of the vectors.
type team struct {
	seatVectors
	v1      vectors
	owner   *identity.Identity
	keys    Keys
	me, you string
}

func readTeam() (t team) {
	must(0, json.Unmarshal(must(os.ReadFile("../../../p2p/testdata/vectors-seats.json")), &t.seatVectors))
	t.v1, t.owner = readVectors(), identity.FromSeed([32]byte(t.OwnerSeed))
	t.keys = DeriveKeys(ephemeral.Dataset{URI: t.v1.URI, Secret: t.v1.Secret, Owner: t.owner.Agent()})
	t.me, t.you = peerOf(t.v1.ClientID), peerOf(t.v1.Recipient)
	return t
}

func (t team) seat() *admission.Seat {
	return &admission.Seat{Member: ephemeral.Member{Seat: t.SeatID, Name: t.Name, Role: ephemeral.RoleMember}, Expires: time.UnixMilli(t.ExpiresMs).UTC()}
}

func (t team) seated(id *identity.Identity, seat []byte) *Author {
	author := NewAuthor(t.keys, id, rand.Reader)
	author.Sit(must(t.keys.ReadSeat(seat)))
	return author
}

// seatOf checks a broadcast as a receiver does.
func (t team) seatOf(raw []byte) (*admission.Seat, error) {
	l := must(t.keys.Open(raw, Everyone))
	must(0, t.keys.Verify(l, Everyone))
	if _, err := l.Agent(""); err != nil {
		return nil, err
	}
	return t.keys.Seat(l, nil)
}

// signedPass is a pass of any terms.
func (t team) signedPass(terms []byte) []byte {
	return slices.Concat(t.owner.SignAsAgent(t.keys.passText(terms)), terms)
}

func TestSeatsAreWrittenAsInTheVectors(t *testing.T) {
	team := readTeam()
	want, keys := team.seatVectors, team.keys
	author := team.seated(team.v1.identity(), want.Seat)
	author.nonces = bytes.NewReader(bytes.Repeat(want.Nonce, 3))
	author.epoch, author.cipher = team.v1.Epoch, keys.cipher(author.device, team.v1.Epoch)
	named := func(id string, role ephemeral.Role) admission.Seat {
		return admission.Seat{Member: ephemeral.Member{Seat: id, Name: want.Name, Role: role}}
	}
	removals := []admission.Removal{keys.Remove(team.owner, want.SeatID), keys.Remove(team.owner, want.ViewerSeatID)}
	digest, emptyDigest := admission.NewRoll(nil, removals).Digest(), admission.NewRoll(nil, nil).Digest()

	got := want
	got.Owner, got.Root, got.Topic, got.Token = team.owner.Agent(), keys.root, keys.Topic, keys.Token
	got.Seat = keys.Issue(team.owner, *team.seat(), "", want.SeatSeed)
	got.ViewerSeat = keys.Issue(team.owner, named(want.ViewerSeatID, ephemeral.RoleViewer), team.v1.AgentID, nil)
	got.OwnerSeat = keys.Issue(team.owner, named(admission.OwnerSeat, ephemeral.RoleOwner), want.Owner, nil)
	got.Pass, got.Terms, got.SeatProof = author.pass, author.pass[ed25519.SignatureSize:], author.seatProof
	got.Body = must(proto.Marshal(author.Body(7, vectorBatch)))
	got.Broadcast = author.Sign(author.Seal(author.Body(7, vectorBatch), Everyone), Everyone)
	got.Removals = []hexBytes{EncodeRemoval(removals[0]), EncodeRemoval(removals[1])}
	got.Digest, got.EmptyDigest = digest[:], emptyDigest[:]
	got.Badge = author.Badge(team.me, team.you, emptyDigest)
	got.Refusal = author.Refusal(team.you, team.me, admission.Refusal{Removal: &removals[0]})
	got.Hello = must(proto.Marshal(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Hello{Hello: &wirepb.Hello{
		Topic: keys.Topic, Proof: keys.Proof(team.me, team.you), Epoch: team.v1.Epoch, Badge: got.Badge,
	}}}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheSeatsOfTheVectorsAreRead(t *testing.T) {
	team := readTeam()
	device := NewAuthor(team.keys, team.v1.identity(), nil).Device()
	removal := DecodeRemoval(team.Removals[0])
	for name, pair := range map[string][2]any{
		"broadcast": {team.seat(), must(team.seatOf(team.Broadcast))},
		"badge":     {Badge{Agent: team.v1.AgentID, Seat: team.seat(), Removals: admission.Digest(team.EmptyDigest)}, must(team.keys.OpenBadge(team.Badge, team.me, team.you, device))},
		"refusal":   {Badge{Refusal: admission.Refusal{Removal: &removal}}, must(team.keys.OpenBadge(team.Refusal, team.you, team.me, ""))},
		"removal":   {true, team.keys.Authentic(removal) && removal.Seat == team.SeatID},
		"viewer":    {team.v1.AgentID, must(team.keys.ReadSeat(team.ViewerSeat)).For},
		"owner":     {ephemeral.RoleOwner, must(team.keys.ReadSeat(team.OwnerSeat)).Role},
	} {
		if diff := cmp.Diff(pair[0], pair[1]); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestNobodyCanTakeASeatThatItHasOnlySeen(t *testing.T) {
	team := readTeam()
	zoe, mal := team.v1.identity(), identity.Guest()
	keyed, forZoe, owners := team.seated(zoe, team.Seat), team.seated(zoe, team.ViewerSeat), team.seated(team.owner, team.OwnerSeat)
	own := team.seated(mal, team.keys.Issue(team.owner, *team.seat(), "", bytes.Repeat([]byte{9}, 32)))
	elsewhere := DeriveKeys(ephemeral.Dataset{URI: "demo://other", Secret: team.v1.Secret, Owner: team.Owner})
	for name, test := range map[string]struct {
		id          *identity.Identity
		pass, proof []byte
	}{
		"with no pass":                        {mal, nil, nil},
		"with her pass":                       {mal, keyed.pass, nil},
		"with her pass and proof":             {mal, keyed.pass, keyed.seatProof},
		"with her pass and its own proof":     {mal, keyed.pass, own.seatProof},
		"by a grant of its own to her device": {mal.WithDevice(zoe.DeviceKey()), keyed.pass, keyed.seatProof},
		"with her proof for another device":   {zoe.WithDevice(nil), keyed.pass, keyed.seatProof},
		"with a pass that is for her agent":   {mal, forZoe.pass, nil},
		"with the owner's pass":               {mal, owners.pass, nil},
		"with another name on its own":        {mal, bytes.Replace(own.pass, []byte("Zo"), []byte("Jo"), 1), own.seatProof},
		"with a pass that it has signed":      {mal, must(unmarshalSeat(team.keys.Issue(mal, *team.seat(), mal.Agent(), nil))).GetPass(), nil},
		"with its pass to another room":       {mal, must(unmarshalSeat(elsewhere.Issue(team.owner, *team.seat(), mal.Agent(), nil))).GetPass(), nil},
	} {
		author := NewAuthor(team.keys, test.id, rand.Reader)
		author.pass, author.seatProof = test.pass, test.proof
		beat := author.Broadcast(1, ephemeral.Batch{Tag: overlay.Tag, Items: []ephemeral.Item{{}}}, order.Stamp{})
		if seat, err := team.seatOf(beat); err == nil {
			t.Errorf("%s, a broadcast has the seat %v", name, seat)
		}
		if record, err := team.keys.OpenRecord(beat); err == nil {
			t.Errorf("%s, a record has the seat %v", name, record.Seat)
		}
		if badge, _ := team.keys.OpenBadge(author.Badge("a", "b", admission.Digest{}), "a", "b", author.Device()); badge.Seat != nil {
			t.Errorf("%s, a badge has the seat %v", name, badge.Seat)
		}
	}
}

func unmarshalSeat(raw []byte) (*wirepb.Seat, error) {
	seat := &wirepb.Seat{}
	return seat, proto.Unmarshal(raw, seat)
}

func TestABadgeCountsOnlyBetweenItsTwoPeers(t *testing.T) {
	team := readTeam()
	device, other := NewAuthor(team.keys, team.v1.identity(), nil).Device(), NewAuthor(team.keys, identity.Guest(), nil).Device()
	for _, args := range [][3]string{{team.you, team.me, device}, {team.me, "another", device}, {team.me, team.you, other}} {
		if badge, err := team.keys.OpenBadge(team.Badge, args[0], args[1], args[2]); err == nil {
			t.Errorf("it shows %v", badge.Seat)
		}
	}
}

func TestAnAnonymousEnvelopeShowsNoSeatAndMayCarryNone(t *testing.T) {
	team := readTeam()
	author := team.seated(team.v1.identity(), team.Seat)
	body := author.Body(1, ephemeral.Batch{Tag: overlay.Tag, Anonymous: true})
	if seat, err := team.seatOf(author.Sign(author.Seal(body, Everyone), Everyone)); seat != nil || err != nil || len(body.GetPass()) > 0 {
		t.Errorf("got %v, %v", seat, err)
	}
	body.Pass, body.SeatProof = author.pass, author.seatProof
	if _, err := team.seatOf(author.Sign(author.Seal(body, Everyone), Everyone)); !errors.Is(err, errStrayPass) {
		t.Errorf("got %v, want %v", err, errStrayPass)
	}
}

func TestEvenTheOwnerCannotSignTermsThatMakeNoSense(t *testing.T) {
	team := readTeam()
	agent := &wirepb.Terms_Agent{Agent: team.v1.AgentID.PublicKey()}
	for name, change := range map[string]func(*wirepb.Terms){
		"a second owner":             func(t *wirepb.Terms) { t.Role = wirepb.Terms_OWNER },
		"a member on the owner's id": func(t *wirepb.Terms) { t.Seat = make([]byte, SeatIDBytes) },
		"the owner's seat given away": func(t *wirepb.Terms) {
			t.Seat, t.Role, t.Holder, t.ExpiresMs = make([]byte, SeatIDBytes), wirepb.Terms_OWNER, agent, 0
		},
		"a short id":          func(t *wirepb.Terms) { t.Seat = t.GetSeat()[1:] },
		"no holder":           func(t *wirepb.Terms) { t.Holder = nil },
		"a short key":         func(t *wirepb.Terms) { t.Holder = &wirepb.Terms_Key{Key: []byte{1}} },
		"no name":             func(t *wirepb.Terms) { t.Name = "" },
		"an escape in a name": func(t *wirepb.Terms) { t.Name = "\x1b[2J" },
	} {
		terms := &wirepb.Terms{}
		must(0, proto.Unmarshal(team.Terms, terms))
		change(terms)
		if seat, _, err := team.keys.readPass(team.signedPass(must(proto.Marshal(terms)))); err == nil {
			t.Errorf("%s gives %v", name, seat)
		}
	}
}

func TestARoleOfALaterVersionIsAViewers(t *testing.T) {
	team := readTeam()
	seat, _, err := team.keys.readPass(team.signedPass(slices.Concat(team.Terms, []byte("\x18\x07\x7a\x05later"))))
	if err != nil || seat.Role != ephemeral.RoleViewer {
		t.Errorf("got %v, %v", seat, err)
	}
}

func TestTheLargestPassFitsInARecordABadgeAndAFeed(t *testing.T) {
	team := readTeam()
	const fieldBytes = 3
	padding := maxPassBytes - len(team.Pass) - fieldBytes
	terms := slices.Concat(team.Terms, []byte{0x7a, byte(padding) | 0x80, byte(padding >> 7)}, make([]byte, padding))
	author := team.seated(team.v1.identity(), must(proto.Marshal(&wirepb.Seat{Pass: team.signedPass(terms), Key: team.SeatSeed})))
	if len(author.pass) != maxPassBytes {
		t.Fatalf("the pass is %d bytes", len(author.pass))
	}
	beat := ephemeral.Batch{Tag: overlay.Tag, Items: []ephemeral.Item{{Payload: make([]byte, 60_000)}}}
	if _, err := team.keys.OpenRecord(author.Broadcast(math.MaxUint64, beat, order.Stamp{Offset: math.MaxUint64})); err != nil {
		t.Error(err)
	}
	if _, err := team.keys.OpenBadge(author.Badge("a", "b", admission.Digest{}), "a", "b", author.Device()); err != nil {
		t.Error(err)
	}
	move := ephemeral.Batch{Tag: strings.Repeat("t", 64), Coalesce: true, Items: []ephemeral.Item{{Key: strings.Repeat("k", 64)}}}
	if value := team.keys.OpenValue(author.Broadcast(1, move, order.Stamp{})); value == nil || value.CompactBytes == 0 {
		t.Errorf("the value is %+v", value)
	}
}

// FuzzSeat reads any bytes as a ticket's seat, and any terms as the owner's.
func FuzzSeat(f *testing.F) {
	team := readTeam()
	f.Add([]byte(team.Seat), []byte(team.Terms))
	f.Add([]byte(team.ViewerSeat), must(unmarshalSeat(team.OwnerSeat)).GetPass()[ed25519.SignatureSize:])
	f.Fuzz(func(t *testing.T, raw, terms []byte) {
		if held, err := team.keys.ReadSeat(raw); err == nil {
			if !slices.ContainsFunc([]hexBytes{team.Seat, team.ViewerSeat, team.OwnerSeat}, func(issued hexBytes) bool { return bytes.Contains(issued, held.pass) }) {
				t.Errorf("accepted a pass that was never issued: %x", held.pass)
			}
		}
		seat, read, err := team.keys.readPass(team.signedPass(terms))
		if err != nil {
			return
		}
		isOwners := bytes.Equal(read.GetAgent(), team.Owner.PublicKey())
		if len(seat.Seat) != 2*SeatIDBytes || CheckName(seat.Name) != nil || seat.Role == ephemeral.RoleOwner && !isOwners {
			t.Errorf("accepted %+v", seat)
		}
		if read.GetExpiresMs() != 0 && seat.Expires.Before(time.UnixMilli(1)) {
			t.Errorf("%d ms became %v", read.GetExpiresMs(), seat.Expires)
		}
	})
}

// FuzzBadge has a holder of the secret send, and seal, any bytes.
func FuzzBadge(f *testing.F) {
	team := readTeam()
	aead, device := team.keys.badgeCipher(team.me, team.you), NewAuthor(team.keys, team.v1.identity(), nil).Device()
	f.Add([]byte(team.Badge))
	f.Add(must(aead.Open(nil, team.Nonce, team.Badge[nonceBytes:], nil)))
	f.Add(must(proto.Marshal(&wirepb.Badge{Removal: team.Removals[0]})))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, raw := range [][]byte{data, aead.Seal(slices.Clone(team.Nonce), team.Nonce, data, nil)} {
			badge, err := team.keys.OpenBadge(raw, team.me, team.you, device)
			if err == nil && badge.Seat != nil && *badge.Seat != *team.seat() {
				t.Errorf("accepted %+v", badge.Seat)
			}
		}
	})
}

func FuzzRemoval(f *testing.F) {
	team := readTeam()
	f.Add([]byte(team.Removals[0]))
	f.Add(append(make([]byte, SeatIDBytes), team.Removals[1][SeatIDBytes:]...))
	f.Add([]byte{1})
	f.Fuzz(func(t *testing.T, raw []byte) {
		removal := DecodeRemoval(raw)
		signed := bytes.Equal(raw, team.Removals[0]) || bytes.Equal(raw, team.Removals[1])
		if team.keys.Authentic(removal) != signed || !bytes.Equal(EncodeRemoval(removal), raw) {
			t.Errorf("%x is read as %q", raw, removal)
		}
	})
}
