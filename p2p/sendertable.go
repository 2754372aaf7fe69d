package p2p

import (
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// senderTenure is how long after it was last heard a sender cannot be displaced.
const senderTenure = time.Hour

// A senderTable is the bounded memory of who has been heard. Three quarters of
// it keep those who came first, and in the rest newcomers displace each other.
// Otherwise invented clients could wipe the replay windows of real ones, and make
// them queue behind the inventions as strangers.
type senderTable struct {
	keeps          int
	kept, overflow *simplelru.LRU[deviceKey, *sender]
}

func newSenderTable(size int) senderTable {
	keeps := size - size/4
	return senderTable{
		keeps:    keeps,
		kept:     must(simplelru.NewLRU[deviceKey, *sender](keeps, nil)),
		overflow: must(simplelru.NewLRU[deviceKey, *sender](max(size-keeps, 1), nil)),
	}
}

func (t senderTable) peek(device deviceKey) (*sender, bool) {
	if s, ok := t.kept.Peek(device); ok {
		return s, true
	}
	return t.overflow.Peek(device)
}

// heard files s as the latest, and reports whether another was forgotten for it.
func (t senderTable) heard(device deviceKey, s *sender) (forgot bool) {
	s.heardAt = time.Now()
	_, oldest, _ := t.kept.GetOldest()
	if t.kept.Len() == t.keeps && !t.kept.Contains(device) && s.heardAt.Sub(oldest.heardAt) < senderTenure {
		return t.overflow.Add(device, s)
	}
	t.overflow.Remove(device)
	return t.kept.Add(device, s)
}

// all returns the senders, the kept ones last and each part oldest first.
func (t senderTable) all() []*sender { return slices.Concat(t.overflow.Values(), t.kept.Values()) }
