package p2p

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/net/wire"
)

const (
	// maxContacts bounds the address book. A random one makes room, so the book
	// stays a fair sample of a larger room.
	maxContacts = 256
	// sampleSize is how many contacts a neighbor is given at a time.
	sampleSize = 16
	// maxLost is how many lost neighbors are redialled, and how many contacts are
	// shelved; the oldest give way.
	maxLost = 16
)

// source is how a room came to know of a peer.
type source int

const (
	hearsay    source = iota // from a neighbor; dialled if links are short
	discovered               // from a discovery service; may be in a part of the room that we cannot hear
	firstHand                // from the peer itself
	invited                  // from a ticket; pinned, which means never forgotten
	configured               // from the node's Config; pinned, and redialled more eagerly
)

// A contact is a peer that is, or may be, a member.
type contact struct {
	peer.AddrInfo
	// pin is invited or configured if the user gave it, which was at pinnedAt.
	pin      source
	pinnedAt time.Time
	// linked is true while it has a link, and met once it has had one.
	linked, met bool
	// resting is true of a pinned peer whose last link was one too many.
	resting bool
	// lostAt is when its link died with no goodbye, and zero once it is back.
	lostAt time.Time
	// severed is true if it has been heard since, but only by way of others.
	severed bool
	// shelvedAt is when it was last given up on, and zero while it may be dialled.
	shelvedAt time.Time
	absence   absence
	// patience, unless zero, is enough for a dial that retraces its last link.
	patience time.Duration
	// notBefore holds back any dial. From due on it is dialled even when there
	// are links enough; zero means never.
	notBefore, due time.Time
	dialing        time.Time // zero while no dial is under way
	linking        int       // proved links that are not yet installed
	// abandon ends that dial unless it has connected, so that new addresses need
	// not wait for dead ones to time out.
	abandon  func()
	failures int
	err      error // of the last dial
}

func (c *contact) pinned() bool { return c.pin >= invited }

// unreachable reports whether c ought to be there and does not answer. One that
// was in the room after its last link to us may have left it since.
func (c *contact) unreachable() bool {
	return !c.lostAt.IsZero() && !c.severed || c.pinned() && !c.met && c.err != nil && !errors.Is(c.err, errDeclined)
}

// book is a room's contacts. When to dial each is in redial.go.
type book struct{ contacts map[peer.ID]*contact }

func newBook() book { return book{contacts: map[peer.ID]*contact{}} }

func mergeAddrs(first, rest []ma.Multiaddr) []ma.Multiaddr {
	merged := slices.Clone(first)
	for _, addr := range rest {
		if !ma.Contains(merged, addr) {
			merged = append(merged, addr)
		}
	}
	return merged[:min(len(merged), wire.MaxAddrs)]
}

func (r *room) learn(from source, peers ...peer.AddrInfo) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range peers {
		if p.ID != r.node.host.ID() {
			r.book.learn(from, p)
		}
	}
	r.replan.Raise()
}

func (b book) learn(from source, p peer.AddrInfo) *contact {
	c := b.contacts[p.ID]
	if c == nil {
		b.makeRoom()
		c = &contact{AddrInfo: peer.AddrInfo{ID: p.ID}}
		b.contacts[p.ID] = c
		if from == discovered {
			// Spread out, and usually called off by hearing the peer meanwhile.
			c.due = time.Now().Add(redialEvery + rand.N(4*redialEvery))
		}
	}
	moved := slices.ContainsFunc(p.Addrs, func(addr ma.Multiaddr) bool { return !ma.Contains(c.Addrs, addr) })
	switch {
	case from == hearsay:
		// A neighbor cannot push out addresses that we already hold.
		c.Addrs = mergeAddrs(c.Addrs, p.Addrs)
	case from == firstHand && !c.pinned() && len(p.Addrs) > 0:
		c.Addrs = p.Addrs
	case from == firstHand:
		c.Addrs = mergeAddrs(c.Addrs[:min(len(c.Addrs), wire.MaxAddrs/2)], p.Addrs)
	default:
		c.Addrs = mergeAddrs(p.Addrs, c.Addrs)
	}
	if from >= invited {
		c.pin, c.pinnedAt, c.due = max(c.pin, from), time.Now(), time.Now()
	}
	if from >= invited || moved && from != hearsay || !c.shelvedAt.IsZero() {
		c.notBefore, c.shelvedAt, c.failures = time.Time{}, time.Time{}, 0
	}
	if moved && from != hearsay && !c.dialing.IsZero() {
		c.abandon()
	}
	return c
}

func (b book) makeRoom() {
	for id, c := range b.contacts {
		if len(b.contacts) < maxContacts {
			return
		}
		if !c.pinned() && !c.linked && c.lostAt.IsZero() && c.dialing.IsZero() {
			delete(b.contacts, id)
		}
	}
}

// sample returns random contacts that are worth dialling, for the peer asker.
func (b book) sample(asker peer.ID) []peer.AddrInfo {
	var peers []peer.AddrInfo
	for _, c := range b.contacts {
		if c.ID != asker && len(c.Addrs) > 0 && c.err == nil && c.lostAt.IsZero() && c.absence.since.IsZero() {
			peers = append(peers, c.AddrInfo)
		}
	}
	shuffle(peers)
	return peers[:min(len(peers), sampleSize)]
}

func shuffle[T any](s []T) { rand.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] }) }

func (b book) linked(id peer.ID) {
	c := b.learn(hearsay, peer.AddrInfo{ID: id})
	*c = contact{
		AddrInfo: c.AddrInfo, pin: c.pin, pinnedAt: c.pinnedAt, linked: true, met: true,
		dialing: c.dialing, abandon: c.abandon, linking: c.linking,
	}
}

// found stops looking for c beyond what the links need.
func (c *contact) found() {
	if c.lostAt = (time.Time{}); !c.pinned() {
		c.due = time.Time{}
	}
}

// heard notes a fresh broadcast from id: it is in our part of the room. One that
// follows the loss of its link closely may have been sent before.
func (b book) heard(id peer.ID) {
	if c := b.contacts[id]; c != nil && time.Since(c.lostAt) > time.Second {
		c.severed = c.severed || !c.lostAt.IsZero()
		c.found()
	}
}

// accounted notes that the room knows of id, though maybe not lately.
func (b book) accounted(id peer.ID) {
	if c := b.contacts[id]; c != nil && c.lostAt.IsZero() {
		c.found()
	}
}
