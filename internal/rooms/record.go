package rooms

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/jsonfile"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/relaytoken"
)

// A record is all that is remembered of one room. Its lists are replaced, never written to.
type record struct {
	dataset     ephemeral.Dataset
	relays      []string
	relayTokens []string // the latest first
	pageURL     string   // of the page that its links lead to, or empty
	// own is where the profile's node last listened.
	own      []string
	members  []Contact // the latest met first
	removals []admission.Removal
	issued   []issued // on this device, oldest first
}

// A Contact is where one member was last reached.
type Contact struct {
	// Seat is its id, if that is known.
	Seat string `json:"seat,omitempty"`
	// Addrs are not empty, and all end in /p2p/ and one client's id.
	Addrs []string `json:"addrs"`
}

func (c Contact) client() string { return c.Addrs[0][strings.LastIndex(c.Addrs[0], "/")+1:] }

// letsBrowsersIn leaves out the ways through a relay, which a ticket names by itself.
func (c Contact) letsBrowsersIn() bool {
	return ticket.ForBrowsers(slices.DeleteFunc(slices.Clone(c.Addrs), func(addr string) bool { return strings.Contains(addr, "/p2p-circuit") }))
}

// checkPageURL takes "" for none.
func checkPageURL(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return ticket.ParsePageURL(text)
}

// An issued is the owner's note of a seat. It does not hold the seat's key.
type issued struct {
	ephemeral.Member
	For     identity.AgentID `json:"for,omitempty"`
	Expires time.Time        `json:"expires,omitzero"`
}

// terms returns what its pass says.
func (i issued) terms() *admission.Seat { return &admission.Seat{Member: i.Member, Expires: i.Expires} }

func (i issued) check() error {
	switch {
	case !isSeatID(i.Seat) || i.Seat == admission.OwnerSeat:
		return errors.New("that is no id")
	case i.Name == "":
		return errors.New("it has no name")
	case !canBeGiven(i.Role):
		return fmt.Errorf("%.20q is no role", i.Role)
	}
	_, err := i.Expires.MarshalJSON() // more times can be read than written
	return err
}

func canBeGiven(role ephemeral.Role) bool {
	return role == ephemeral.RoleMember || role == ephemeral.RoleViewer
}

// storedRecord is the file. It has the topic beside what that is derived from, since any
// secret is some room's: a changed one would otherwise pass as an empty room.
type storedRecord struct {
	jsonfile.Versioned
	URI         string           `json:"uri"`
	Secret      []byte           `json:"secret,omitempty"`
	Owner       identity.AgentID `json:"owner,omitempty"`
	Topic       string           `json:"topic"`
	Seat        []byte           `json:"seat,omitempty"`
	Relays      []string         `json:"relays,omitempty"`
	RelayTokens []string         `json:"relayTokens,omitempty"`
	PageURL     string           `json:"pageUrl,omitempty"`
	Own         []string         `json:"own,omitempty"`
	Members     []Contact        `json:"members,omitempty"`
	Removals    [][]byte         `json:"removals,omitempty"`
	Issued      []issued         `json:"issued,omitempty"`
}

func (r *record) encode() []byte {
	d := r.dataset
	stored := storedRecord{
		Versioned: jsonfile.Current, URI: d.URI, Secret: d.Secret, Owner: d.Owner, Topic: envelope.DeriveKeys(d).Topic,
		Seat: d.Seat, Relays: r.relays, RelayTokens: r.relayTokens, Own: r.own, Members: r.members, Issued: r.issued,
		PageURL: r.pageURL,
	}
	for _, removal := range r.removals {
		stored.Removals = append(stored.Removals, envelope.EncodeRemoval(removal))
	}
	return jsonfile.Encode(stored)
}

func decodeRecord(text []byte) (*record, error) {
	var stored storedRecord
	if err := jsonfile.Decode(text, &stored); err != nil {
		return nil, err
	}
	r := &record{
		dataset: ephemeral.Dataset{URI: stored.URI, Secret: stored.Secret, Owner: stored.Owner, Seat: stored.Seat},
		relays:  stored.Relays, relayTokens: stored.RelayTokens, own: stored.Own, members: stored.Members, issued: stored.Issued,
	}
	for _, raw := range stored.Removals {
		r.removals = append(r.removals, envelope.DecodeRemoval(raw))
	}
	if err := r.check(stored.Topic); err != nil {
		return nil, fmt.Errorf("%w (%s)", jsonfile.ErrDamaged, err.Error()) // it is no fault of the caller's
	}
	var err error
	if r.pageURL, err = checkPageURL(stored.PageURL); err != nil {
		return nil, fmt.Errorf("%w (%s)", jsonfile.ErrDamaged, err.Error())
	}
	r.removals = admission.Union(r.removals)
	return r, nil
}

func (r *record) check(topic string) error {
	d := r.dataset
	keys := envelope.DeriveKeys(d)
	if uri, _ := ephemeral.ParseURI(d.URI); uri != d.URI || keys.Topic != topic || keys.Owned() != (d.Owner != "") {
		return errors.New("its URI, secret and owner do not give its topic")
	}
	if _, err := keys.ReadSeat(d.Seat); err != nil && keys.Owned() {
		return fmt.Errorf("its seat: %w", err)
	}
	if slices.ContainsFunc(r.removals, func(removal admission.Removal) bool { return !keys.Authentic(removal) }) {
		return errors.New("a removal is not the owner's")
	}
	for _, seat := range r.issued {
		if err := seat.check(); err != nil {
			return fmt.Errorf("the seat %.20q: %w", seat.Seat, err)
		}
	}
	if slices.ContainsFunc(r.members, func(c Contact) bool { return len(c.Addrs) == 0 }) {
		return errors.New("a member has no address")
	}
	_, err := wire.ParsePeers("stored", slices.Concat(r.relays, r.own, addrsOf(r.members)), false)
	return cmp.Or(err, relaytoken.Check(r.relayTokens))
}

// is reports whether the record, which may be nil, is of d's room.
func (r *record) is(d ephemeral.Dataset) bool { return r != nil && r.dataset.SameRoom(d) }

// roll returns who may be in an owned room, as the record has it.
func (r *record) roll() *admission.Roll {
	held, _ := envelope.DeriveKeys(r.dataset).ReadSeat(r.dataset.Seat) // it has been checked
	return admission.NewRoll(held.Seat, r.removals)
}

func (r *record) removed(seat string) bool {
	_, found := admission.Find(r.removals, seat)
	return found
}

// addRemovals also forgets where the removed were.
func (r *record) addRemovals(removals ...admission.Removal) {
	r.removals = admission.Union(r.removals, removals)
	r.members = slices.DeleteFunc(slices.Clone(r.members), func(c Contact) bool { return r.removed(c.Seat) })
}

func addrsOf(contacts []Contact) (addrs []string) {
	for _, c := range contacts {
		addrs = append(addrs, c.Addrs...)
	}
	return addrs
}
