package envelope

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// MaxNameBytes bounds the name on a pass.
	MaxNameBytes = 64
	// maxPassBytes leaves room for later terms, and keeps a record within [Overhead].
	maxPassBytes = 320
	// SeatIDBytes is the size of a seat's id on the wire.
	SeatIDBytes = 8
)

var (
	errPass      = errors.New("the pass is not one that the owner has signed for this room")
	errNotHolder = errors.New("the pass is not this client's")
	errStrayPass = errors.New("an envelope has a pass where it may have none")
)

var roles = map[ephemeral.Role]wirepb.Terms_Role{
	ephemeral.RoleViewer: wirepb.Terms_VIEWER, ephemeral.RoleMember: wirepb.Terms_MEMBER, ephemeral.RoleOwner: wirepb.Terms_OWNER,
}

// Owned reports whether the room has an owner.
func (k Keys) Owned() bool { return k.owner != nil }

// Issue returns a seat as a [ephemeral.Dataset] holds it. It is for the agent holder, or with
// none for whoever has it, and then seed is that of a fresh key.
func (k Keys) Issue(owner *identity.Identity, seat admission.Seat, holder identity.AgentID, seed []byte) []byte {
	terms := &wirepb.Terms{Seat: must(hex.DecodeString(seat.Seat)), Name: seat.Name, Role: roles[seat.Role]}
	if !seat.Expires.IsZero() {
		terms.ExpiresMs = uint64(seat.Expires.UnixMilli())
	}
	held := &wirepb.Seat{}
	if holder != "" {
		terms.Holder = &wirepb.Terms_Agent{Agent: holder.PublicKey()}
	} else {
		held.Key = seed
		terms.Holder = &wirepb.Terms_Key{Key: ed25519.NewKeyFromSeed(seed).Public().(ed25519.PublicKey)}
	}
	text := must(proto.Marshal(terms))
	held.Pass = slices.Concat(owner.SignAsAgent(k.passText(text)), text)
	return must(proto.Marshal(held))
}

func (k Keys) passText(terms []byte) []byte { return labelled("pass", []byte(k.Topic), terms) }

func (k Keys) seatText(device, agent []byte) []byte {
	return labelled("seat", []byte(k.Topic), device, agent)
}

// readPass checks the owner's signature, and that the terms make sense.
func (k Keys) readPass(pass []byte) (*admission.Seat, *wirepb.Terms, error) {
	if !k.Owned() || len(pass) < ed25519.SignatureSize || len(pass) > maxPassBytes {
		return nil, nil, errPass
	}
	signature, text := pass[:ed25519.SignatureSize], pass[ed25519.SignatureSize:]
	terms := &wirepb.Terms{}
	if !ed25519.Verify(k.owner, k.passText(text), signature) || proto.Unmarshal(text, terms) != nil {
		return nil, nil, errPass
	}
	seat := &admission.Seat{Member: ephemeral.Member{Seat: hex.EncodeToString(terms.GetSeat()), Name: terms.GetName(), Role: ephemeral.RoleViewer}}
	for role, number := range roles {
		if number == terms.GetRole() {
			seat.Role = role
		}
	}
	if ms := terms.GetExpiresMs(); ms != 0 {
		seat.Expires = time.UnixMilli(int64(min(ms, math.MaxInt64>>10))).UTC()
	}
	isOwners := seat.Seat == admission.OwnerSeat
	switch {
	case len(terms.GetSeat()) != SeatIDBytes, CheckName(seat.Name) != nil,
		len(terms.GetKey())+len(terms.GetAgent()) != ed25519.PublicKeySize,
		isOwners != (seat.Role == ephemeral.RoleOwner),
		isOwners && (!bytes.Equal(terms.GetAgent(), k.owner) || !seat.Expires.IsZero()):
		return nil, nil, errPass
	}
	return seat, terms, nil
}

// CheckName says why a name, which is UTF-8, cannot be on a pass.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("it is empty")
	case len(name) > MaxNameBytes:
		return fmt.Errorf("it is %d bytes, limit %d", len(name), MaxNameBytes)
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("it holds a control character")
	}
	return nil
}

// checkSeat returns the seat that a pass and its proof show a device to have. The caller has
// checked the agent's grant, and that the device is the one that speaks.
func (k Keys) checkSeat(pass, proof, device, grant []byte) (*admission.Seat, error) {
	seat, terms, err := k.readPass(pass)
	if err != nil {
		return nil, err
	}
	agent := grant[:ed25519.PublicKeySize]
	holds := bytes.Equal(terms.GetAgent(), agent) && len(proof) == 0
	if key := terms.GetKey(); len(key) > 0 {
		holds = ed25519.Verify(key, k.seatText(device, agent), proof)
	}
	if !holds {
		return nil, errNotHolder
	}
	return seat, nil
}

// Seat returns the seat of l's author, whose grant has been checked. It is nil in a room
// with no owner, and if l is anonymous. It checks two signatures, unless it is given what
// [Gate.KnownSeat] found.
func (k Keys) Seat(l Letter, known *admission.Seat) (*admission.Seat, error) {
	body := l.Body
	switch {
	case !k.Owned():
		return nil, nil // its fields are skipped, as by the first release
	case len(body.GetGrant()) == 0 && len(body.GetPass())+len(body.GetSeatProof()) > 0:
		return nil, errStrayPass
	case len(body.GetGrant()) == 0 || known != nil:
		return known, nil
	}
	return k.checkSeat(body.GetPass(), body.GetSeatProof(), l.Envelope.GetDevice(), body.GetGrant())
}

// A Holding is a seat with the means to take it.
type Holding struct {
	*admission.Seat
	// For is the one agent that it admits, if it is for one.
	For  identity.AgentID
	pass []byte
	key  ed25519.PrivateKey
}

// ReadSeat reads and checks what [Keys.Issue] made.
func (k Keys) ReadSeat(raw []byte) (Holding, error) {
	held := &wirepb.Seat{}
	if proto.Unmarshal(raw, held) != nil {
		return Holding{}, errPass
	}
	seat, terms, err := k.readPass(held.GetPass())
	if err != nil {
		return Holding{}, err
	}
	h := Holding{Seat: seat, pass: held.GetPass()}
	if len(terms.GetAgent()) > 0 {
		h.For = identity.AgentIDOf(terms.GetAgent())
		return h, nil
	}
	if len(held.GetKey()) == ed25519.SeedSize {
		h.key = ed25519.NewKeyFromSeed(held.GetKey())
	}
	if h.key == nil || !bytes.Equal(h.key.Public().(ed25519.PublicKey), terms.GetKey()) {
		return Holding{}, errors.New("its key is not the one on its pass")
	}
	return h, nil
}

// Sit has the author's envelopes and badges show a seat. It comes before any other use.
func (a *Author) Sit(h Holding) {
	if a.pass = h.pass; h.key != nil {
		a.seatProof = ed25519.Sign(h.key, a.keys.seatText(a.device, a.grant[:ed25519.PublicKeySize]))
	}
}
