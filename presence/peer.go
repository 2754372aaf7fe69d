package presence

import (
	"cmp"
	"slices"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// Liveness is how long a client has been silent, as a step of [Timings]. Each
// receiver measures it for itself.
type Liveness string

// The steps, most alive first.
const (
	Online Liveness = "online"
	Idle   Liveness = "idle"
	Stale  Liveness = "stale"
	// Offline shows only in [Change.Removed].
	Offline Liveness = "offline"
)

var livenesses = [...]Liveness{liveness.Online: Online, liveness.Idle: Idle, liveness.Stale: Stale, liveness.Offline: Offline}

// Tone is the role of the color in which to show a [Liveness].
type Tone string

// The tones of [Online], [Idle], [Stale] and [Offline].
const (
	ToneSuccess Tone = "success"
	ToneWarning Tone = "warning"
	ToneDanger  Tone = "danger"
	ToneNeutral Tone = "neutral"
)

// Tone returns how to show l.
func (l Liveness) Tone() Tone {
	switch l {
	case Online:
		return ToneSuccess
	case Idle:
		return ToneWarning
	case Stale:
		return ToneDanger
	default:
		return ToneNeutral
	}
}

// Reason is why a client was removed from a roster.
type Reason string

const (
	// ReasonLeft means that it said goodbye.
	ReasonLeft Reason = "left"
	// ReasonTimeout means that it was silent for [Timings.OfflineAfter].
	ReasonTimeout Reason = "timeout"
	// ReasonRemoved means that its seat in an owned room was removed or has expired.
	// When the reader's own seat ends, everyone leaves its roster for this reason.
	ReasonRemoved Reason = "removed"
)

// A Peer is one client in a roster. Its ids and Member are proven; everything from
// Availability to Rank is its own word, to be shown as text.
type Peer struct {
	Agent  identity.AgentID  `json:"agentId"`
	Client identity.ClientID `json:"clientId"`
	// Member is its seat in an owned room, with the name that the owner gave it.
	Member *ephemeral.Member `json:"member,omitempty"`
	// Self is true for the reader's own client, shown as the others see it.
	Self     bool     `json:"self"`
	Liveness Liveness `json:"liveness"`
	Tone     Tone     `json:"tone"`

	Availability Availability   `json:"availability"`
	Focus        Focus          `json:"focus,omitzero"`
	Activities   []Activity     `json:"activities,omitempty"`
	Via          string         `json:"via,omitempty"`
	Custom       map[string]any `json:"custom,omitempty"`
	// Pinned and Rank choose an agent's leading client; see [Compare].
	Pinned bool   `json:"-"`
	Rank   uint64 `json:"-"`

	// Reason is set only in [Change.Removed].
	Reason Reason `json:"reason,omitempty"`
}

// Name returns the display name that the peer claims, or "" if it gave none.
func (p Peer) Name() string {
	name, _ := p.Custom["name"].(string)
	return name
}

func (p Peer) clone() Peer {
	p.Activities, p.Custom = cloneActivities(p.Activities), cloneObject(p.Custom)
	if p.Member != nil {
		p.Member = new(*p.Member)
	}
	return p
}

// at returns p as it shows on a step of the ladder. Only its owner clears typing,
// and one that has fallen silent cannot.
func (p Peer) at(l Liveness) Peer {
	p.Liveness, p.Tone = l, l.Tone()
	if l == Idle || l == Stale {
		p.Activities = withoutType(p.Activities, ActivityTyping)
	}
	return p
}

// Compare is the total order of a roster: more alive first, then by agent id.
// Of one agent's clients the first is its leader: the more alive, then the
// pinned, then the higher rank (the one focused last), then the lower id.
func Compare(a, b Peer) int {
	return cmp.Or(
		cmp.Compare(slices.Index(livenesses[:], a.Liveness), slices.Index(livenesses[:], b.Liveness)),
		cmp.Compare(a.Agent, b.Agent),
		trueFirst(a.Pinned, b.Pinned),
		cmp.Compare(b.Rank, a.Rank),
		cmp.Compare(a.Client, b.Client),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
