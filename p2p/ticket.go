package p2p

import (
	"crypto/rand"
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
	ticketVersion  = "1"
	maxTicketBytes = 32 << 10
	checksumBytes  = 4
)

// Letters and digits only, so that a double click selects all of a ticket.
var ticketEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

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
