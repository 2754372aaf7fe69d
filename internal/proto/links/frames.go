package links

import (
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/feeds"
)

// An Addr is a place to dial, in a form that only the driver reads. Equal places
// must be equal strings.
type Addr string

// MaxAddrs is how many addresses of one peer are kept.
const MaxAddrs = 16

// A Peer is a client and where it may be. Addrs is shared: never write to it.
type Peer struct {
	ID    identity.ClientID
	Addrs []Addr
}

// Features is a set of additions to version 1 of the protocol. A node of the first
// release announces none, and a bit that is not known is ignored.
type Features uint64

const (
	// Stamps means that its broadcasts carry what puts them back in order.
	Stamps Features = 1 << iota
	// Bundles means that it accepts streams inside a bundle.
	Bundles
	// Feeds means that it takes coalesced broadcasts on the link, by package feeds.
	Feeds
	// Leaf means that it forwards nothing.
	Leaf
	// Leaves means that it is no leaf, and keeps to the rules for neighbors that are.
	Leaves
	// Carries means that it is a circuit relay for its leaves.
	Carries

	// AllFeatures is those that every node of this version has.
	AllFeatures = Stamps | Bundles | Feeds | Leaves
)

// A Hello is what each end says first, besides its proof of the dataset's key.
type Hello struct {
	Epoch uint64
	// WantPeers asks for contacts.
	WantPeers bool
	// Waits says that if the receiver leaves, the sender will go on dialling it.
	Waits    bool
	Features Features
	// Removals stands for the sender's, in an owned room.
	Removals admission.Digest
}

// A Frame is one message on a link. Its Kind says which other field is set.
type Frame struct {
	Kind    FrameKind
	Peers   []Peer
	Tell    []byte
	Ping    Ping // of which a pong has only the ID
	Goodbye Goodbye
	Feeds   *feeds.Frame
	// Removals have yet to be checked when they arrive. The list is shared.
	Removals []admission.Removal
}

// A FrameKind is one of the frames of docs/protocol.md.
type FrameKind uint8

// The kinds. One that a later version has added is UnknownFrame.
const (
	UnknownFrame FrameKind = iota
	PeersFrame
	TellFrame
	PingFrame
	PongFrame
	GoodbyeFrame
	WantPeersFrame
	CrowdedFrame
	FeedsFrame
	RemovalsFrame
)

// A Ping asks for a pong, once the sender's broadcast AfterSeq has arrived. On a link
// with feeds no value counts for that, since it can overtake the topic.
type Ping struct{ ID, AfterSeq uint64 }

// A Goodbye ends a link.
type Goodbye struct {
	Reason Reason
	// SeenSeq is the latest of the receiver's broadcasts that has arrived. On a link
	// with feeds it leaves out values, and SeenValue is the latest of those.
	SeenSeq, SeenValue uint64
	// Turns counts the neighbors that wait for one that has left, and Turn is the
	// receiver's place among them.
	Turn, Turns uint32
	// Limit is how many leaves the sender takes, with [Full].
	Limit uint32
}

// A Reason is why a link is ended. The numbers are those on the wire, and any
// other counts as Left.
type Reason int32

const (
	// Left means that the sender has closed the dataset.
	Left Reason = iota
	// Surplus means that the link is one too many.
	Surplus
	// Replaced means that another link between the two takes its place.
	Replaced
	// Full means that the receiver is a leaf, and the sender has no place for another.
	Full
)
