package ticket

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/relaytoken"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// Parse reads a room as a person gives it: text that holds a ticket, or a
// dataset URI, which gives a ticket with no secret and no addresses.
func Parse(s string) (Ticket, error) {
	tickets, err := findTickets(s)
	if err != nil {
		return Ticket{}, err
	}
	if len(tickets) > 0 {
		return mergeTickets(tickets)
	}
	uri, err := ephemeral.ParseURI(s)
	if err := cmp.Or(mispasted(s, err == nil), err); err != nil {
		return Ticket{}, err
	}
	return Ticket{Dataset: ephemeral.Dataset{URI: uri}}, nil
}

// findTickets returns the tickets in text whose checksums hold.
func findTickets(text string) (tickets []Ticket, err error) {
	text = lettersAndDigits(text)
	starts := knownPrefix.FindAllString(text, -1)
	for i, rest := range knownPrefix.Split(text, -1)[1:] {
		raw := checksummed(firstSum(starts[i]), decodeStart(rest))
		if raw == nil {
			continue
		}
		if size := encoding.EncodedLen(len(raw) + checksumBytes); size > maxBytes {
			return nil, fmt.Errorf("%w: ticket is %d bytes, limit %d", ephemeral.ErrTooLarge, size, maxBytes)
		}
		ticket, err := unmarshalTicket(raw, starts[i] == ownedPrefix)
		if err != nil {
			return nil, err
		}
		tickets = append(tickets, ticket)
	}
	return tickets, nil
}

// lettersAndDigits puts text in lower case, and drops all that mail and chat
// programs put inside a long word.
func lettersAndDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if r = unicode.ToLower(r); 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, text)
}

var (
	knownPrefix = regexp.MustCompile(prefix + "|" + ownedPrefix)
	base32Start = regexp.MustCompile(`^[a-z2-7]*`)
)

// decodeStart decodes text as far as it is base32, wherever that ends.
func decodeStart(text string) []byte {
	const block = 8 // the decoder wants whole ones
	text = base32Start.FindString(text)
	raw, _ := encoding.DecodeString(text + strings.Repeat("a", block-len(text)%block)) // it is all base32
	return raw[:encoding.DecodedLen(len(text))]
}

// checksummed returns the longest start of raw that its checksum follows, or nil.
// Nothing else tells where a wrapped ticket ends and the next word begins.
func checksummed(sum uint32, raw []byte) (longest []byte) {
	for end := 1; end+checksumBytes <= len(raw); end++ {
		sum = crc32.Update(sum, crc32.IEEETable, raw[end-1:end])
		if sum == binary.BigEndian.Uint32(raw[end:]) {
			longest = raw[:end]
		}
	}
	return longest
}

func unmarshalTicket(raw []byte, owned bool) (Ticket, error) {
	var ticket wirepb.Ticket
	if proto.Unmarshal(raw, &ticket) != nil || owned && len(ticket.GetOwner()) != ed25519.PublicKeySize {
		return Ticket{}, errDamaged
	}
	uri, err := ephemeral.ParseURI(ticket.GetUri())
	if err := cmp.Or(err, relaytoken.Check(ticket.GetRelayTokens())); err != nil {
		return Ticket{}, fmt.Errorf("%w ticket: %w", ephemeral.ErrInvalid, err)
	}
	d := ephemeral.Dataset{URI: uri, Secret: ticket.GetSecret()}
	if owned {
		d.Owner, d.Seat = identity.AgentIDOf(ticket.GetOwner()), ticket.GetSeat()
	}
	return Ticket{
		Dataset: d,
		Addrs:   wire.Strings(wire.DecodePeers(ticket.GetPeers())...),
		Relays:  wire.Strings(wire.DecodePeers(ticket.GetRelays())...), RelayTokens: ticket.GetRelayTokens(),
	}, nil
}

// mergeTickets makes one of several tickets to a room, such as a node prints
// when its addresses have changed.
func mergeTickets(tickets []Ticket) (Ticket, error) {
	merged := tickets[0]
	for _, t := range tickets[1:] {
		if !t.Dataset.SameRoom(merged.Dataset) {
			return Ticket{}, fmt.Errorf("%w ticket: the text holds tickets to different rooms, %.80q and %.80q; give just one",
				ephemeral.ErrInvalid, merged.Dataset, t.Dataset)
		}
		switch seat := t.Dataset.Seat; {
		case len(merged.Dataset.Seat) == 0:
			merged.Dataset.Seat = seat
		case len(seat) > 0 && !bytes.Equal(seat, merged.Dataset.Seat):
			return Ticket{}, fmt.Errorf("%w ticket: the text holds invitations to different seats in %.80q; give just your own", ephemeral.ErrInvalid, t.Dataset.URI)
		}
		merged.Addrs = appendMissing(merged.Addrs, t.Addrs)
		merged.Relays = appendMissing(merged.Relays, t.Relays)
		merged.RelayTokens = relaytoken.Merge(t.RelayTokens, merged.RelayTokens)
	}
	return merged, nil
}

func appendMissing(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
