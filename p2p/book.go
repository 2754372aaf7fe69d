package p2p

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	// maxContacts bounds the address book. A random one makes room, so the book
	// stays a fair sample of a larger room.
	maxContacts = 256
	// sampleSize is how many contacts a neighbor is given at a time.
	sampleSize = 16
	// maxLost is how many lost neighbors are redialled; the oldest give way.
	maxLost = 16

	firstRetry = 250 * time.Millisecond
	// redialEvery is the pace for pinned and lost peers, and so about how long a
	// healed partition takes to show. After lostPatience it drops to slowRedial.
	redialEvery  = 5 * time.Second
	lostPatience = 10 * time.Minute
	slowRedial   = time.Minute
	// maxFailures is when an ordinary contact is forgotten.
	maxFailures = 5
	// surplusRest is how long a peer that had too many links is left alone, and
	// pinnedRest the same for a pinned peer while we have enough links.
	surplusRest = time.Minute
	pinnedRest  = 15 * time.Minute
)

// The reasons for calling off a dial.
var (
	errAbandoned = errors.New("it has new addresses")
	errNeedless  = errors.New("it is in the room, and there are links enough")
)

// source is how a room came to know of a peer.
type source int

const (
	hearsay    source = iota // from a neighbor; dialled if links are short
	discovered               // from a discovery service; may be in a part of the room that we cannot hear
	firstHand                // from the peer itself
	pinned                   // from the user; never forgotten
)

// A contact is a peer that is, or may be, a member.
type contact struct {
	peer.AddrInfo
	pinned bool
	linked bool
	// resting is true of a pinned peer whose last link was one too many.
	resting bool
	// lostAt is when its link died with no goodbye, and zero once it is back.
	lostAt time.Time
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

// unreachable reports whether c ought to be there and does not answer.
func (c *contact) unreachable() bool {
	return !c.lostAt.IsZero() || c.pinned && c.err != nil && !errors.Is(c.err, errDeclined)
}

// book is a room's contacts, and the policy of when to dial each.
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
	case from == firstHand && !c.pinned && len(p.Addrs) > 0:
		c.Addrs = p.Addrs
	case from == firstHand:
		c.Addrs = mergeAddrs(c.Addrs[:min(len(c.Addrs), wire.MaxAddrs/2)], p.Addrs)
	default:
		c.Addrs = mergeAddrs(p.Addrs, c.Addrs)
	}
	if from == pinned {
		c.pinned, c.resting, c.due = true, false, time.Now()
	}
	if from == pinned || moved && from != hearsay {
		c.notBefore, c.failures = time.Time{}, 0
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
		if !c.pinned && !c.linked && c.lostAt.IsZero() && c.dialing.IsZero() {
			delete(b.contacts, id)
		}
	}
}

// sample returns random contacts that are worth dialling, for the peer asker.
func (b book) sample(asker peer.ID) []peer.AddrInfo {
	var peers []peer.AddrInfo
	for _, c := range b.contacts {
		if c.ID != asker && len(c.Addrs) > 0 && c.err == nil && c.lostAt.IsZero() {
			peers = append(peers, c.AddrInfo)
		}
	}
	shuffle(peers)
	return peers[:min(len(peers), sampleSize)]
}

func shuffle[T any](s []T) { rand.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] }) }

func (b book) linked(id peer.ID) {
	c := b.learn(hearsay, peer.AddrInfo{ID: id})
	*c = contact{AddrInfo: c.AddrInfo, pinned: c.pinned, dialing: c.dialing, abandon: c.abandon, linking: c.linking, linked: true}
}

// unlinked schedules the next dial to a former neighbor, by how it went.
func (b book) unlinked(id peer.ID, goodbye *wirepb.Goodbye) {
	c, now := b.contacts[id], time.Now()
	c.linked, c.notBefore = false, now.Add(firstRetry+rand.N(firstRetry))
	switch {
	case goodbye == nil:
		c.lostAt, c.due = now, now
		b.limitLost()
	case goodbye.GetReason() == wirepb.Goodbye_REPLACED:
		c.due = now // in case the link that replaces it never comes up
	case goodbye.GetReason() == wirepb.Goodbye_SURPLUS:
		if c.notBefore = now.Add(surplusRest); c.pinned {
			c.resting, c.due = true, now.Add(pinnedRest+rand.N(pinnedRest))
		}
	case c.pinned:
		c.due = now
	default:
		delete(b.contacts, id)
	}
}

func (b book) limitLost() {
	var lost []*contact
	for _, c := range b.contacts {
		if !c.lostAt.IsZero() {
			lost = append(lost, c)
		}
	}
	if len(lost) > maxLost {
		slices.MinFunc(lost, func(a, b *contact) int { return a.lostAt.Compare(b.lostAt) }).found()
	}
}

// found stops looking for c beyond what the links need.
func (c *contact) found() {
	if c.lostAt = (time.Time{}); !c.pinned {
		c.due = time.Time{}
	}
}

// heard notes a fresh broadcast from id: it is in our part of the room. One that
// follows the loss of its link closely may have been sent before.
func (b book) heard(id peer.ID) {
	if c := b.contacts[id]; c != nil && time.Since(c.lostAt) > time.Second {
		c.found()
	}
}

// accounted notes that the room knows of id, though maybe not lately.
func (b book) accounted(id peer.ID) {
	if c := b.contacts[id]; c != nil && c.lostAt.IsZero() {
		c.found()
	}
}

// dialed records the outcome of a dial, and schedules the next.
func (b book) dialed(c *contact, err error) {
	started, now := c.dialing, time.Now()
	c.dialing = time.Time{}
	if err == nil || errors.Is(err, errAbandoned) {
		return
	}
	if errors.Is(err, errNeedless) {
		c.due = now.Add(surplusRest)
		return
	}
	if c.linked {
		c.notBefore = now.Add(slowRedial) // it stays on its relayed link
		return
	}
	c.err = err
	c.failures++
	wait := firstRetry << min(c.failures-1, 10)
	if errors.Is(err, errDeclined) {
		c.found()
	}
	switch {
	case c.pinned, !c.lostAt.IsZero() && now.Sub(c.lostAt) < lostPatience:
		c.notBefore = started.Add(min(wait, redialEvery))
	case !c.lostAt.IsZero():
		c.notBefore = now.Add(slowRedial)
	case c.failures >= maxFailures:
		delete(b.contacts, c.ID)
	default:
		c.found()
		c.notBefore = now.Add(4 * wait)
	}
}
