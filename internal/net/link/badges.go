package link

import (
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
)

// A Refused is the failure of a hello whose seat the peer takes to have ended.
type Refused struct{ admission.Refusal }

func (Refused) Error() string { return "it refuses this seat" }

// BadgeFor returns the author's badge for the peer of c.
func BadgeFor(c *conns.Conn, author *envelope.Author, removals admission.Digest) []byte {
	return author.Badge(string(c.LocalPeer()), string(c.RemotePeer()), removals)
}

// RefusalFor returns what the peer of c gets in its place.
func RefusalFor(c *conns.Conn, author *envelope.Author, refusal admission.Refusal) []byte {
	return author.Refusal(string(c.LocalPeer()), string(c.RemotePeer()), refusal)
}

// ReadBadge checks a badge that the peer of c has sent.
func ReadBadge(c *conns.Conn, keys envelope.Keys, raw []byte) (envelope.Badge, error) {
	device, _ := wire.DeviceOf(c.RemotePeer()) // with none, no grant holds
	badge, err := keys.OpenBadge(raw, string(c.RemotePeer()), string(c.LocalPeer()), device)
	if err != nil {
		c.Meter().Drop("bad-pass")
	}
	return badge, err
}
