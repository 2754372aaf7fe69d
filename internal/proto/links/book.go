package links

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

const (
	// MaxContacts bounds the address book. A random one makes room, so the book
	// stays a fair sample of a larger room.
	MaxContacts = 256
	// SampleSize is how many contacts a neighbor is given at a time.
	SampleSize = 16
	// inFlight is how long after the loss of a link its peer's broadcasts may have
	// been sent before.
	inFlight = time.Second
)

// A Source is how a client came to know of a peer.
type Source uint8

const (
	// Hearsay is from a neighbor. The peer is dialled if links are short.
	Hearsay Source = iota
	// Discovered is from a discovery service. The peer may be in a part of the room
	// that this client cannot hear.
	Discovered
	// FirstHand is from the peer itself.
	FirstHand
	// Remembered is from an earlier run, or a further member that a ticket names. The peer
	// is tried at once. It is then looked for as one of hearsay is, except that a client
	// with no link does not give it up.
	Remembered
	// ListedLeaf is a leaf that waits at a relay for a link. It is dialled once.
	ListedLeaf
	// FoundLeaf is from a leaf itself. Its addresses serve only for direct messages.
	FoundLeaf
	// Invited is from a ticket. The peer is pinned, which means never forgotten.
	Invited
	// Configured is from the node's settings. The peer is pinned, and redialled
	// more eagerly.
	Configured
)

// A contact is a peer that is, or may be, a member.
type contact struct {
	Peer
	// pin is Invited or Configured if the user gave it, which was at pinnedAt.
	pin      Source
	pinnedAt time.Duration
	link     *Link // nil unless it is a neighbor
	met      bool  // whether it ever was
	kept     bool  // whether presence relies on its being one
	dial     *Dial // nil unless one is under way
	linking  int   // proved links that are not yet ready
	// remembered is true until it has been a neighbor; see [Remembered].
	remembered bool
	// leaf is true of one, as was last learned at leafAt.
	leaf   bool
	leafAt time.Duration
	// introducer is the neighbor that first named it, if that is how it came to be known.
	introducer identity.ClientID
	// seat is the one that its last link showed, in an owned room.
	seat *admission.Seat
	// patience, unless zero, is enough for a dial that retraces its last link.
	patience time.Duration
	search
}

// A search is how the client is looking for a contact. A link ends it. Times are
// never while they do not apply.
type search struct {
	// notBefore holds back any dial. From due on it is dialled even when there are
	// links enough.
	notBefore, due time.Duration
	// resting is true of a pinned peer whose last link was one too many.
	resting bool
	// lostAt is when its link died with no goodbye, until it is heard again.
	lostAt time.Duration
	// severed is true if it has been heard since, but only by way of others.
	severed bool
	// shelvedAt is when it ran out of quick tries.
	shelvedAt time.Duration
	absence   absence
	failures  int
	err       error // of the last dial
	// barred is true if its seat has ended, so that it is not dialled.
	barred bool
}

var notSought = search{
	notBefore: timing.LongAgo, due: timing.Never, lostAt: timing.Never, shelvedAt: timing.Never,
	absence: absence{since: timing.Never},
}

func (c *contact) pinned() bool  { return c.pin >= Invited }
func (c *contact) lost() bool    { return c.lostAt != timing.Never }
func (c *contact) shelved() bool { return c.shelvedAt != timing.Never }
func (c *contact) absent() bool  { return c.absence.since != timing.Never }

// givenUp reports whether c has been shelved for so long that it is dialled no more.
func (c *contact) givenUp(now time.Duration) bool {
	return c.shelved() && now-c.shelvedAt >= lostPatience
}

// unreachable reports whether c ought to be there and does not answer. One that
// was in the room after its last link to us may have left it since.
func (c *contact) unreachable() bool {
	return c.lost() && !c.severed || c.pinned() && !c.met && c.err != nil && !errors.Is(c.err, ErrDeclined)
}

func (c *contact) linked(l *Link) {
	c.link, c.met, c.remembered, c.seat, c.search = l, true, false, l.Seat, notSought
	if c.leaf = l.Leaf(); c.leaf {
		c.pin = Hearsay
	}
}

// found stops looking for c beyond what the links need.
func (c *contact) found() {
	c.lostAt = timing.Never
	if !c.pinned() {
		c.due = timing.Never
	}
}

// heard notes a fresh broadcast from c: it is in our part of the room.
func (c *contact) heard(now time.Duration) {
	if !c.lost() || now-c.lostAt > inFlight {
		c.severed = c.severed || c.lost()
		c.found()
	}
}

// A book is the contacts, in an order that only the dice decide.
type book struct {
	dice *rand.Rand
	all  []*contact
	byID map[identity.ClientID]*contact
}

func newBook(dice *rand.Rand) book { return book{dice: dice, byID: map[identity.ClientID]*contact{}} }

// Learn takes peers that may be members.
func (m *Machine) Learn(now time.Duration, from Source, peers ...Peer) {
	for _, p := range peers {
		switch {
		case p.ID == m.config.Self:
		case from == ListedLeaf, from == FoundLeaf:
			m.learnLeaf(now, from, p)
		default:
			m.learn(now, from, p)
		}
	}
	m.replan()
}

// AddrsOf returns the addresses that are known of a client.
func (m *Machine) AddrsOf(client identity.ClientID) []Addr {
	if c := m.book.byID[client]; c != nil {
		return c.Addrs
	}
	return nil
}

// A Companion is a member by way of which the room can be entered.
type Companion struct {
	Peer
	// Seat is nil if the room has no owner.
	Seat *admission.Seat
}

// Companions returns the neighbors that are no leaves, are in the roster and have given
// addresses, oldest link first. An address that has been dialled comes before the others.
func (m *Machine) Companions() (companions []Companion) {
	for _, l := range m.neighbors {
		if c := l.contact; l.forwards() && m.roster[c.ID] && len(c.Addrs) > 0 {
			addrs := c.Addrs
			if l.Dialled && slices.Contains(addrs, l.Addr) {
				addrs = mergeAddrs([]Addr{l.Addr}, addrs)
			}
			companions = append(companions, Companion{Peer{c.ID, addrs}, l.Seat})
		}
	}
	return companions
}

// Distant is [Machine.Companions] for the members that are no neighbors.
func (m *Machine) Distant() (members []Companion) {
	for _, c := range m.book.all {
		if c.link == nil && !c.leaf && m.roster[c.ID] && len(c.Addrs) > 0 {
			members = append(members, Companion{c.Peer, c.seat})
		}
	}
	return members
}

// Contacts counts the peers in the address book.
func (m *Machine) Contacts() int { return len(m.book.all) }

func (m *Machine) learn(now time.Duration, from Source, p Peer) *contact {
	c := m.book.byID[p.ID]
	if c == nil {
		c = m.book.add(p.ID)
		if from == Discovered {
			// Spread out, and usually called off by hearing the peer meanwhile.
			c.due = now + RedialEvery + m.book.upTo(4*RedialEvery)
		}
	}
	if c.leaf && from >= Invited && c.link == nil {
		c.leaf = false // until its hello says so again
	}
	if c.leaf {
		if from == FirstHand {
			c.Addrs = mergeAddrs(p.Addrs, c.Addrs)
		}
		return c
	}
	if from == Remembered && c.link == nil && !c.barred {
		c.remembered, c.due = true, min(c.due, now)
	}
	moved := from != Hearsay && slices.ContainsFunc(p.Addrs, func(addr Addr) bool { return !slices.Contains(c.Addrs, addr) })
	switch {
	case from == Hearsay:
		// A neighbor cannot push out addresses that we already hold.
		c.Addrs = mergeAddrs(c.Addrs, p.Addrs)
	case from == FirstHand && !c.pinned() && len(p.Addrs) > 0:
		c.Addrs = mergeAddrs(p.Addrs, nil)
	case from == FirstHand:
		c.Addrs = mergeAddrs(c.Addrs[:min(len(c.Addrs), MaxAddrs/2)], p.Addrs)
	default:
		c.Addrs = mergeAddrs(p.Addrs, c.Addrs)
	}
	if from >= Invited {
		c.pin, c.pinnedAt, c.due, c.barred = max(c.pin, from), now, now, false
	}
	if from >= Invited || moved || c.shelved() {
		c.notBefore, c.shelvedAt, c.failures = timing.LongAgo, timing.Never, 0
	}
	if moved && c.dial != nil {
		// New addresses need not wait for dead ones to time out.
		m.out = append(m.out, Effect{Kind: AbandonDial, Dial: c.dial})
	}
	return c
}

// mergeAddrs writes to neither list, and may return either.
func mergeAddrs(first, rest []Addr) []Addr {
	if len(first) == 0 {
		first = rest
	}
	merged := slices.Clip(first)
	for _, addr := range rest {
		if !slices.Contains(merged, addr) {
			merged = append(merged, addr)
		}
	}
	return merged[:min(len(merged), MaxAddrs)]
}

func (b *book) add(id identity.ClientID) *contact {
	if len(b.all) >= MaxContacts {
		b.makeRoom()
	}
	c := &contact{Peer: Peer{ID: id}, search: notSought}
	b.all, b.byID[id] = append(b.all, c), c
	return c
}

func (b *book) makeRoom() {
	start := b.dice.IntN(len(b.all))
	for i := range b.all {
		c := b.all[(start+i)%len(b.all)]
		if !c.pinned() && !c.lost() && c.link == nil && c.dial == nil && c.linking == 0 {
			b.forget(c)
			return
		}
	}
}

func (b *book) forget(c *contact) {
	b.all = without(b.all, c)
	delete(b.byID, c.ID)
}

// sample appends random contacts that are worth dialling, for the peer asker.
func (b *book) sample(peers []Peer, asker identity.ClientID) []Peer {
	start, seen := len(peers), 0
	peers = slices.Grow(peers, min(len(b.all), SampleSize))
	for _, c := range b.all {
		if c.ID == asker || c.leaf || len(c.Addrs) == 0 || c.err != nil || c.lost() || c.absent() || c.barred {
			continue
		}
		seen++
		if seen <= SampleSize {
			peers = append(peers, c.Peer)
		} else if slot := b.dice.IntN(seen); slot < SampleSize {
			peers[start+slot] = c.Peer
		}
	}
	return peers
}

// accounted notes that the room knows of a client, though maybe not lately.
func (b *book) accounted(client identity.ClientID) {
	if c := b.byID[client]; c != nil && !c.lost() {
		c.found()
		c.barred = false // it has another seat
	}
}

// upTo picks a duration below most.
func (b *book) upTo(most time.Duration) time.Duration {
	return time.Duration(b.dice.Int64N(int64(most)))
}

func shuffle[T any](dice *rand.Rand, s []T) {
	dice.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
}
