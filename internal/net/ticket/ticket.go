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
	version       = "1"
	prefix        = "presence" + version + "x"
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
}

// String returns the ticket as one word, for [Parse]. Addresses that are
// not full multiaddrs are left out.
func (t Ticket) String() string {
	// Marshalling fails only for a URI that is not UTF-8, and such a ticket is
	// refused when it is parsed.
	raw, _ := proto.Marshal(&wirepb.Ticket{
		Uri: t.Dataset.URI, Secret: t.Dataset.Secret, Peers: encodeAddrs(t.Addrs), Relays: encodeAddrs(t.Relays),
	})
	raw = binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return prefix + encoding.EncodeToString(raw)
}

func encodeAddrs(texts []string) []*wirepb.Peer {
	peers, _ := wire.ParsePeers("", slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		_, err := wire.ParsePeers("", []string{text}, false)
		return err != nil
	}), false)
	return wire.EncodePeers(peers)
}
