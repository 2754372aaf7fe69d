package p2p

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	ticketVersion  = "1"
	maxTicketBytes = 32 << 10
	checksumBytes  = 4
)

var (
	// Letters and digits only, so that a double click selects all of a ticket.
	ticketPattern  = regexp.MustCompile(`^presence([0-9]+)x([a-z0-9]*)$`)
	ticketEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
)

// A Ticket is an invitation: all that it takes to enter a dataset. It holds the
// secret of a private one, so share it as you would a password.
type Ticket struct {
	Dataset ephemeral.Dataset
	// Addrs are multiaddrs of members, and Relays those of relays, each ending
	// in /p2p/….
	Addrs, Relays []string
}

// NewSecret returns 32 random bytes, to make a dataset private.
func NewSecret() []byte {
	secret := make([]byte, 32)
	rand.Read(secret)
	return secret
}

// String returns the ticket as one word, for [ParseTicket]. Addresses that are
// not full multiaddrs are left out.
func (t Ticket) String() string {
	// Marshalling fails only for a URI that is not UTF-8, and such a ticket is
	// refused when it is parsed.
	raw, _ := proto.Marshal(&wirepb.Ticket{
		Uri: t.Dataset.URI, Secret: t.Dataset.Secret, Peers: encodeAddrs(t.Addrs), Relays: encodeAddrs(t.Relays),
	})
	raw = binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return "presence" + ticketVersion + "x" + ticketEncoding.EncodeToString(raw)
}

func encodeAddrs(texts []string) []*wirepb.Peer {
	peers, _ := parsePeers("", slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		_, err := parsePeers("", []string{text}, false)
		return err != nil
	}), false)
	return wire.EncodePeers(peers)
}

// ParseTicket reads a ticket, in any case and wrapped over any lines, or a
// dataset URI, which gives a ticket with no secret and no addresses. It fails
// as [ephemeral.ParseURI] does.
func ParseTicket(s string) (Ticket, error) {
	match := ticketPattern.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(s), "")))
	if match == nil {
		uri, err := ephemeral.ParseURI(s)
		if err != nil && strings.Contains(strings.ToLower(s), "presence"+ticketVersion+"x") {
			err = fmt.Errorf("%w ticket: it has stray characters in or around it; copy just its letters and digits", ephemeral.ErrInvalid)
		}
		return Ticket{Dataset: ephemeral.Dataset{URI: uri}}, err
	}
	version, text := match[1], match[2]
	if version != ticketVersion {
		return Ticket{}, fmt.Errorf("%w ticket: it has version %.10s and this program reads version %s; upgrade it", ephemeral.ErrInvalid, version, ticketVersion)
	}
	if len(text) > maxTicketBytes {
		return Ticket{}, fmt.Errorf("%w: ticket is %d bytes, limit %d", ephemeral.ErrTooLarge, len(text), maxTicketBytes)
	}
	var ticket wirepb.Ticket
	raw, err := ticketEncoding.DecodeString(text)
	end := len(raw) - checksumBytes
	if err != nil || end < 0 || binary.BigEndian.Uint32(raw[end:]) != crc32.ChecksumIEEE(raw[:end]) ||
		proto.Unmarshal(raw[:end], &ticket) != nil {
		return Ticket{}, fmt.Errorf("%w ticket: it is cut short or damaged; copy the whole of it again", ephemeral.ErrInvalid)
	}
	uri, err := ephemeral.ParseURI(ticket.GetUri())
	if err != nil {
		return Ticket{}, fmt.Errorf("%w ticket: %w", ephemeral.ErrInvalid, err)
	}
	return Ticket{
		Dataset: ephemeral.Dataset{URI: uri, Secret: ticket.GetSecret()},
		Addrs:   wire.Strings(wire.DecodePeers(ticket.GetPeers())...),
		Relays:  wire.Strings(wire.DecodePeers(ticket.GetRelays())...),
	}, nil
}
