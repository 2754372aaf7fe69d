// Package ticket writes an invitation to a dataset as one word, and finds it again
// in whatever text a person pastes. What was meant to be a ticket and is not gets an
// error that says why, and never opens another room.
package ticket

import (
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	prefix = "presence1x"
	// ownedPrefix is for a room with an owner. The first release would skip that field, and
	// enter another room.
	ownedPrefix   = "presence2x"
	maxBytes      = 32 << 10
	checksumBytes = 4
)

// Letters and digits only, so that a double click selects all of a ticket.
var encoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// A Ticket is all that it takes to enter a dataset.
type Ticket struct {
	Dataset ephemeral.Dataset
	// Addrs are multiaddrs of members, and Relays those of relays, each ending
	// in /p2p/….
	Addrs, Relays []string
	RelayTokens   []string
}

// String returns the ticket as one word, for [Parse]. Addresses that are
// not full multiaddrs are left out.
func (t Ticket) String() string {
	// Marshalling fails only for text that is not UTF-8, and such a ticket is
	// refused when it is parsed.
	raw, _ := proto.Marshal(&wirepb.Ticket{
		Uri: t.Dataset.URI, Secret: t.Dataset.Secret, Peers: encodeAddrs(t.Addrs), Relays: encodeAddrs(t.Relays),
		Owner: t.Dataset.Owner.PublicKey(), Seat: t.Dataset.Seat, RelayTokens: t.RelayTokens,
	})
	start := prefix
	if t.Dataset.Owner != "" {
		start = ownedPrefix
	}
	raw = binary.BigEndian.AppendUint32(raw, crc32.Update(firstSum(start), crc32.IEEETable, raw))
	return start + encoding.EncodeToString(raw)
}

// firstSum is where the checksum starts. That of an owned room's ticket covers its prefix, so
// that a slip in the digit cannot make it one to a room with no owner.
func firstSum(start string) uint32 {
	if start == prefix {
		return 0
	}
	return crc32.ChecksumIEEE([]byte(start))
}

func encodeAddrs(texts []string) []*wirepb.Peer {
	peers, _ := wire.ParsePeers("", slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		_, err := wire.ParsePeers("", []string{text}, false)
		return err != nil
	}), false)
	return wire.EncodePeers(peers)
}
