package links

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/feeds"
)

// A storm feeds a machine random events, in any order that its contract allows.
type storm struct {
	*driver
	dice    *rand.Rand
	peers   []Peer
	proved  []*Link // not yet ready
	open    []*Link // not yet closed
	dials   []*Dial
	linked  map[identity.ClientID]bool // as the effects tell it
	history []string
}

// runStorm returns all effects, as text. The size of the room depends on the seed:
// in a small one events collide, and a large one fills the book and the links.
func runStorm(t *testing.T, seed, machineSeed uint64) []string {
	s := &storm{
		driver: newSeededDriver(t, machineSeed), dice: rand.New(rand.NewPCG(seed, 1)),
		peers: crowd("p", []int{3, 12, 40, 600}[seed%4]), linked: map[identity.ClientID]bool{},
	}
	if seed%8 == 7 {
		s.open = s.acceptCrowd(MaxLinks)
	}
	if seed%8 == 6 {
		s.open = s.acceptLeaves(MaxLeaves)
	}
	for range 500 {
		s.event()
		s.check()
	}
	for _, l := range s.proved {
		s.Ready(s.now, l)
	}
	s.Leave(s.now)
	s.wait(goodbyeTimeout)
	s.check()
	want(t, "left", s.Left(), true)
	want(t, "links never closed", len(s.open), 0)
	return s.history
}

func pick[T any](s *storm, from ...T) T { return from[s.dice.IntN(len(from))] }

func (s *storm) somePeers() (peers []Peer) {
	for range s.dice.IntN(2 * SampleSize) {
		peers = append(peers, Peer{pick(s, s.peers...).ID, someAddrs[s.dice.IntN(len(someAddrs)):]})
	}
	return append(peers, peer(self))
}

var someAddrs = addrs("a", MaxAddrs+4)

func (s *storm) someFrame() Frame {
	return Frame{
		Kind: FrameKind(s.dice.IntN(int(FeedsFrame) + 2)), Peers: s.somePeers(), Feeds: &feeds.Frame{Mute: []uint64{s.dice.Uint64()}},
		Ping:    Ping{s.dice.Uint64N(4), s.dice.Uint64N(4)},
		Goodbye: Goodbye{Reason(s.dice.IntN(5) - 1), s.dice.Uint64(), s.dice.Uint64(), s.dice.Uint32(), pick(s, 0, 3, s.dice.Uint32()), MaxLeaves},
	}
}

func (s *storm) event() {
	p, coin := pick(s, s.peers...), func() bool { return s.dice.IntN(2) == 0 }
	switch roll := s.dice.IntN(20); {
	case roll < 3:
		h := Handshake{Peer: p.ID, Hello: Hello{Epoch: s.dice.Uint64N(2), WantPeers: coin(), Features: pick(s, 0, 0, Leaf)}, Dialled: coin(), Relayed: coin()}
		l := s.Proved(s.now, h, nil)
		s.proved, s.open = append(s.proved, l), append(s.open, l)
	case roll < 6 && len(s.proved) > 0:
		l := pick(s, s.proved...)
		s.proved = without(s.proved, l)
		s.Ready(s.now, l)
	case roll < 11 && len(s.open) > 0:
		if l := pick(s, s.open...); roll == 10 {
			s.Ended(s.now, l)
		} else if !slices.Contains(s.proved, l) {
			s.Received(s.now, l, s.someFrame())
		}
	case roll < 14 && len(s.dials) > 0:
		dial := pick(s, s.dials...)
		s.dials = without(s.dials, dial)
		s.Dialed(s.now, dial, pick(s, nil, ErrNoAnswer, ErrNoAnswer, ErrDeclined, ErrAbandoned))
	case roll == 14:
		s.Learn(s.now, pick(s, Hearsay, Discovered, FirstHand, ListedLeaf, FoundLeaf), s.somePeers()...)
	case roll == 15:
		s.Learn(s.now, pick(s, Invited, Configured), pick(s, s.peers[:2]...))
	case roll == 16:
		s.Heard(s.now, p.ID)
		s.Show(p.ID, coin())
		s.DirectPathOpened(p.ID)
	case roll == 17:
		s.Probe(s.now)
	default:
		s.wait(pick(s, ms, 300*ms, 2*sec, time.Minute))
	}
	s.turn()
}

func (s *storm) check() {
	for _, e := range s.log {
		s.follow(e)
	}
	s.log = nil
	s.require(s.Contacts() <= MaxContacts, "the book is bounded")
	s.require(s.fullLinks() <= MaxLinks && len(s.Neighbors())-s.fullLinks() <= MaxLeaves, "links are bounded")
	s.require(len(s.Neighbors()) == len(s.linked), "effects tell how many neighbors there are")
	s.require(s.leaving || s.Status().Neighbors == len(s.linked), "so does the status")
	for _, l := range s.Neighbors() {
		s.require(s.linked[l.Peer] && s.LinkTo(l.Peer) == l, "a neighbor has one link, which was reported")
	}
	dials, lost := 0, 0
	for _, c := range s.book.all {
		s.require(c.ID != self && len(c.Addrs) <= MaxAddrs, "a contact is another client, with few addresses")
		s.require(!c.leaf || !c.lost() && !c.pinned(), "a leaf is not looked for")
		s.require(c.link == nil || c.leaf == c.link.Leaf(), "a neighbor is what its hello says")
		if c.dial != nil {
			dials++
		}
		if c.lost() {
			lost++
		}
	}
	s.require(dials <= maxDials, "dials to contacts are bounded")
	s.require(lost <= maxLost, "lost neighbors are bounded")
}

func (s *storm) follow(e logged) {
	var who identity.ClientID
	if e.Link != nil {
		who = e.Link.Peer
		s.require(slices.Contains(s.open, e.Link), "nothing follows the Close of a link")
	}
	switch e.Kind {
	case StartDial:
		who, s.dials = e.Dial.To.ID, append(s.dials, e.Dial)
	case Close:
		s.open = without(s.open, e.Link)
	case Linked:
		s.linked[who] = true
	case Unlinked, Shed:
		s.require(s.linked[who], "only a neighbor is unlinked")
		delete(s.linked, who)
	}
	for _, p := range e.Frame.Peers {
		s.history = append(s.history, string(p.ID))
	}
	s.history = append(s.history, fmt.Sprint(e.at, e.Kind, who, e.Frame.Kind))
}

func (s *storm) require(holds bool, rule string) {
	if !holds {
		s.t.Fatalf("at %v it is not true that %s", s.now, rule)
	}
}

// The machine parses no bytes, so the fuzzer only picks the storm. A plain go test
// runs the seeds given here.
func FuzzRandomEventsKeepTheInvariants(f *testing.F) {
	for seed := range uint64(32) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) { runStorm(t, seed, seed) })
}

func TestSeedFixesTheEffects(t *testing.T) {
	for seed := range uint64(4) {
		first := runStorm(t, seed, 1)
		want(t, "one seed gives the same effects", slices.Equal(first, runStorm(t, seed, 1)), true)
		want(t, "two seeds give the same effects", slices.Equal(first, runStorm(t, seed, 2)), false)
	}
}
