package links

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

const (
	// crossingWindow is how close in time two links, dialled from opposite ends,
	// must be to have crossed. Further apart, the peer has lost the older one.
	crossingWindow = 3 * time.Second
	// successorWait is how long a link that the neighbor has replaced stands in for
	// the new one. Broadcasts go on meanwhile, since they travel beside the link.
	successorWait = time.Second
	// goodbyeTimeout is how long a link stays open for its goodbye to arrive.
	goodbyeTimeout = 500 * time.Millisecond
	// resyncEvery is how often a neighbor can have presence start over with it.
	resyncEvery = 5 * time.Second

	// A neighbor may ask for contacts, or send some unasked, 8 times at once and
	// then every 5 s. Each time costs a page of addresses, or dials.
	contactTalkCost  = 5 * time.Second
	contactTalkBurst = 8 * contactTalkCost
)

// A Handshake is what the driver has learned in making a link.
type Handshake struct {
	Peer  identity.ClientID
	Hello Hello
	// Dialled is true if this client opened the link.
	Dialled bool
	// Addr is the far end of the connection, and Relayed whether a relay carries it.
	Addr    Addr
	Relayed bool
	// QuickDial is true if the same connection can be made in one round trip.
	QuickDial bool
	// RTT is the latest round trip that was measured, or zero.
	RTT time.Duration
	// In an owned room, Seat is the one that the peer has proved, and OwnRemovals the
	// digest in this client's own hello.
	Seat        *admission.Seat
	OwnRemovals admission.Digest
}

// A Link is the stream between two neighbors in one dataset. It carries what is
// for that neighbor alone. The driver may read its Handshake.
type Link struct {
	Handshake
	// Wire is the driver's own.
	Wire any

	contact  *contact
	stage    stage
	provedAt time.Duration
	closeAt  time.Duration // when it ends, if a goodbye has been said

	// crowded is set when the neighbor asked us to go, and nudged when we asked it.
	crowded, nudged bool
	directPath      bool // a connection that needs no relay has opened beside it
	peersOwed       int  // lists of contacts that we expect
	contactTalk     timing.Allowance
	// introduction is the first contacts for the peer, while they are held back.
	introduction       []Peer
	barred, turnedAway bool

	resyncAt, resyncedAt time.Duration
	pings
	carrying
}

type stage uint8

const (
	proved     stage = iota
	current          // the link that counts for its peer
	superseded       // the same, but the neighbor has said that another replaces it
	dismissed        // we have said goodbye
	closed
)

func (l *Link) counts() bool { return l.stage == current || l.stage == superseded }

// Hello returns what to say first to a peer.
func (m *Machine) Hello(to identity.ClientID, wantPeers bool) Hello {
	c := m.book.byID[to]
	hello := Hello{Epoch: m.config.Epoch, WantPeers: wantPeers, Waits: c != nil && c.pinned(), Features: m.config.Features}
	if roll := m.Roll(); roll != nil {
		hello.Removals = roll.Digest()
	}
	return hello
}

// Supports reports whether both this client and a neighbor have some features.
func (m *Machine) Supports(neighbor identity.ClientID, features Features) bool {
	l := m.LinkTo(neighbor)
	return l != nil && l.Hello.Features&m.config.Features&features == features
}

// Proved takes a peer that holds the dataset's key, and gives it this client's own
// addresses.
func (m *Machine) Proved(now time.Duration, h Handshake, own []Addr) *Link {
	peers := []Peer{{m.config.Self, own}}
	if h.Hello.WantPeers {
		peers = m.book.sample(peers, h.Peer)
	}
	// Known at once, so that peers who arrive together hear of each other.
	c := m.learn(now, Hearsay, Peer{ID: h.Peer})
	if len(c.Addrs) == 0 && h.Addr != "" {
		c.Addrs = []Addr{h.Addr} // until it gives its own
	}
	c.linking++
	l := &Link{
		Handshake: h, contact: c, provedAt: now, closeAt: timing.Never, peersOwed: 1,
		resyncAt: timing.Never, resyncedAt: timing.LongAgo, pings: newPings(now, h.RTT),
	}
	if l.Leaf() && c.link == nil {
		m.book.markLeaf(now, c)
	}
	m.startCarrying(l)
	m.others = append(m.others, l)
	if m.admission == nil {
		m.send(l, Frame{Kind: PeersFrame, Peers: peers})
		m.limitLeaves(now, l)
	} else {
		m.vet(now, l, peers)
	}
	if m.leaving && !l.barred {
		m.sayLeft(now, l)
	}
	return l
}

// Ready makes the peer of l a neighbor, unless there is a better link to it or no
// room for one more.
func (m *Machine) Ready(now time.Duration, l *Link) {
	if l.stage != proved {
		return
	}
	m.replan()
	switch old := m.LinkTo(l.Peer); {
	case old != nil && !m.replaces(l, old):
		m.dismiss(now, l, Goodbye{Reason: Replaced})
	case l.forwards() && (old == nil || old.Leaf()) && m.fullLinks() >= MaxLinks:
		m.config.Dropped("link-limit")
		l.contact.notBefore = now + SurplusRest
		m.dismiss(now, l, Goodbye{Reason: Surplus})
	default:
		l.contact.linking--
		m.feeds.Open(&l.feeds)
		if old != nil {
			m.replace(now, old, l)
		}
		l.stage, l.contact = current, m.learn(now, Hearsay, Peer{ID: l.Peer})
		l.contact.linked(l)
		m.others, m.neighbors = without(m.others, l), append(m.neighbors, l)
		m.emit(Linked, l)
		if m.IsLeaf() {
			m.introduceAsLeaf(l)
		}
		if m.admission != nil {
			m.emit(Progressed, nil) // it can confirm removals
		}
	}
}

// replaces decides between two links to one peer, in the same way at both ends.
func (m *Machine) replaces(l, old *Link) bool {
	switch {
	case l.Hello.Epoch != old.Hello.Epoch:
		return l.Hello.Epoch > old.Hello.Epoch
	case old.stage == superseded, l.provedAt-old.provedAt > crossingWindow:
		return true
	case l.Relayed != old.Relayed:
		return old.Relayed
	default:
		return m.diallerOf(l) <= m.diallerOf(old)
	}
}

func (m *Machine) diallerOf(l *Link) identity.ClientID {
	if l.Dialled {
		return m.config.Self
	}
	return l.Peer
}

// replace ends old, whose peer stays a neighbor.
func (m *Machine) replace(now time.Duration, old, successor *Link) {
	if old.Hello.Epoch == successor.Hello.Epoch {
		successor.published, successor.confirmed = old.published, old.confirmed
		m.feeds.Succeed(now, &old.feeds, &successor.feeds)
	}
	m.stopCarrying(old)
	m.neighbors, m.others = without(m.neighbors, old), append(m.others, old)
	if old.stage == superseded {
		m.close(old)
	} else {
		m.sayGoodbye(now, old, Goodbye{Reason: Replaced})
		m.emit(Progressed, nil)
	}
}

// dismiss ends a link that counts, or is not yet ready. The peer closes the stream when
// the goodbye arrives.
func (m *Machine) dismiss(now time.Duration, l *Link, goodbye Goodbye) {
	if l.counts() {
		m.drain(now, l)
		m.unlink(now, l, &goodbye)
	} else {
		l.contact.linking--
	}
	m.sayGoodbye(now, l, goodbye)
}

func (m *Machine) sayGoodbye(now time.Duration, l *Link, goodbye Goodbye) {
	seen := m.seenOn(l)
	goodbye.SeenSeq, goodbye.SeenValue = seen.Topic, seen.Values
	m.send(l, Frame{Kind: GoodbyeFrame, Goodbye: goodbye})
	l.stage, l.closeAt = dismissed, now+goodbyeTimeout
	m.wakeAt = min(m.wakeAt, l.closeAt)
}

// Ended takes the failure of a link's stream.
func (m *Machine) Ended(now time.Duration, l *Link) {
	switch l.stage {
	case proved:
		l.contact.linking--
		m.replan()
		m.close(l)
	case current:
		m.unlink(now, l, nil)
		m.close(l)
	case dismissed:
		m.close(l)
	}
}

func (m *Machine) toldGoodbye(now time.Duration, l *Link, goodbye Goodbye) {
	m.confirmByGoodbye(l, goodbye)
	if l.stage == current && goodbye.Reason == Replaced {
		l.stage, l.closeAt = superseded, now+successorWait
		m.wakeAt = min(m.wakeAt, l.closeAt)
		return
	}
	if l.counts() {
		m.unlink(now, l, &goodbye)
	}
	m.close(l)
}

// unlink takes the peer of l out of the neighbors. With no goodbye, it was lost.
func (m *Machine) unlink(now time.Duration, l *Link, goodbye *Goodbye) {
	m.neighbors, m.others = without(m.neighbors, l), append(m.others, l)
	m.stopCarrying(l)
	m.book.unlinked(now, l, goodbye, m.Lonely())
	m.replan()
	if goodbye != nil && goodbye.Reason == Surplus {
		m.emit(Shed, l)
	} else {
		m.emit(Unlinked, l)
	}
}

func (m *Machine) close(l *Link) {
	l.stage, m.others = closed, without(m.others, l)
	m.emit(Close, l)
	m.emit(Progressed, nil)
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

func (m *Machine) send(l *Link, f Frame) {
	if l.stage < dismissed {
		m.out = append(m.out, Effect{Kind: Send, Link: l, Frame: f})
	}
}

// Tell sends a payload of presence to a neighbor, and drops one for anyone else.
func (m *Machine) Tell(neighbor identity.ClientID, payload []byte) {
	if l := m.LinkTo(neighbor); l != nil {
		m.send(l, Frame{Kind: TellFrame, Tell: payload})
	}
}

// Received takes a frame that has arrived on l. The driver checks the values that it
// returns as it would any broadcast, and gives those that pass to [Machine.Take], before
// it reads the link's next frame.
func (m *Machine) Received(now time.Duration, l *Link, f Frame) (intake feeds.Intake) {
	switch {
	case f.Kind == RemovalsFrame && m.admission != nil: // the owner's word counts, whoever brings it
		if forged := m.toldRemovals(now, l, f.Removals); forged {
			intake.Faults++
		}
		return intake
	case f.Kind == GoodbyeFrame && (l.barred || l.Vetting()):
		m.Ended(now, l)
		return intake
	case l.barred, l.stage != current && l.stage != dismissed:
		return intake
	}
	if l.probedAt != timing.Never {
		l.probedAt = timing.Never
		m.replan()
	}
	switch f.Kind {
	case TellFrame:
		if l.stage == current || m.LinkTo(l.Peer) != nil {
			m.out = append(m.out, Effect{Kind: Told, Link: l, Frame: f})
		}
	case PingFrame:
		l.heldPings = appendBounded(l.heldPings, f.Ping)
		m.answerPings(l)
	case PongFrame:
		m.toldPong(now, l, f.Ping.ID)
	case PeersFrame:
		m.toldPeers(now, l, f.Peers)
	case WantPeersFrame:
		if m.mayTalkOfContacts(now, l) {
			m.send(l, Frame{Kind: PeersFrame, Peers: m.book.sample(nil, l.Peer)})
		}
	case CrowdedFrame:
		if !l.crowded && l.forwards() {
			l.crowded = true
			m.replan()
		}
	case GoodbyeFrame:
		m.toldGoodbye(now, l, f.Goodbye)
	case FeedsFrame:
		if !l.feeds.Plain() {
			m.stir()
			return m.feeds.Receive(now, &l.feeds, f.Feeds)
		}
	}
	return intake
}

func (m *Machine) toldPeers(now time.Duration, l *Link, peers []Peer) {
	if l.peersOwed > 0 {
		l.peersOwed--
	} else if !m.mayTalkOfContacts(now, l) {
		return
	}
	for _, p := range peers[:min(len(peers), SampleSize+1)] {
		if p.ID == l.Peer {
			m.Learn(now, FirstHand, p)
			continue
		}
		known := m.book.byID[p.ID] != nil
		m.Learn(now, Hearsay, p)
		if c := m.book.byID[p.ID]; c != nil && !known {
			c.introducer = l.Peer
		}
	}
}

func (m *Machine) mayTalkOfContacts(now time.Duration, l *Link) bool {
	allowed := l.contactTalk.Spend(now, contactTalkCost, contactTalkBurst)
	if !allowed {
		m.config.Dropped("request-rate")
	}
	return allowed
}

// Resubscribed takes a neighbor's subscription to the dataset's broadcasts that has
// arrived after its link, as it can when the neighbor reopens the dataset. Those in
// between were lost, and presence repairs that as on a new link.
func (m *Machine) Resubscribed(now time.Duration, l *Link) {
	if l.counts() {
		l.resyncAt = max(now, l.resyncedAt+resyncEvery)
		m.wakeAt = min(m.wakeAt, l.resyncAt)
	}
}

// DirectPathOpened says that there is a connection to a peer that needs no relay.
// The driver also says so after [Machine.Ready] of a relayed link, if there is one.
func (m *Machine) DirectPathOpened(peer identity.ClientID) {
	if l := m.LinkTo(peer); l != nil && l.Relayed {
		l.directPath = true
		m.replan()
	}
}
