package envelope

import (
	"bytes"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// One asker cannot use up the answers to questions of where this client is.
var (
	askPace    = perSecond(10, 50)
	answerPace = perSecond(50, 500)
)

// A profile is who a sender is, and how direct messages with it have gone.
type profile struct {
	client identity.ClientID
	// agent is what grant proves; both are empty until a grant arrives.
	agent identity.AgentID
	grant []byte
	// seat is what pass and seatProof show beside that grant, in an owned room.
	seat            *admission.Seat
	pass, seatProof []byte

	// The last direct message, so that a retry is not delivered twice.
	directEpoch, directSeq uint64
	delivering             bool // a later one is between BeginDirect and EndDirect
	// unreachable is set by a failed direct send, until the client is heard again.
	unreachable bool
	asks        timing.Allowance
}

func (g *Gate) profile(author string) *profile {
	if s := g.senders.byAuthor[author]; s != nil {
		return s.profile
	}
	return nil
}

// KnownAgent returns the agent of l if its very grant has been checked before, for
// [Letter.Agent].
func (g *Gate) KnownAgent(l Letter) identity.AgentID {
	s := g.senders.byAuthor[string(l.Envelope.GetDevice())]
	if s == nil || s.profile == nil || !bytes.Equal(s.profile.grant, l.Body.GetGrant()) {
		return ""
	}
	return s.profile.agent
}

// KnownSeat returns the seat of l if its very grant, pass and proof have been checked before,
// for [Keys.Seat].
func (g *Gate) KnownSeat(l Letter) *admission.Seat {
	if len(l.Body.GetPass()) == 0 || g.KnownAgent(l) == "" {
		return nil
	}
	p := g.profile(string(l.Envelope.GetDevice()))
	if !bytes.Equal(p.pass, l.Body.GetPass()) || !bytes.Equal(p.seatProof, l.Body.GetSeatProof()) {
		return nil
	}
	return p.seat
}

// Seated records the seat, unless it is nil, of a letter that has just been attributed.
func (g *Gate) Seated(author string, l Letter, seat *admission.Seat) {
	if p := g.profile(author); seat != nil && seat != p.seat {
		p.seat, p.pass, p.seatProof = seat, l.Body.GetPass(), l.Body.GetSeatProof()
	}
}

// Attribute records that l is authentic and proves agent, and returns its sender.
// The author is the one in l's [Head].
func (g *Gate) Attribute(now time.Duration, author string, l Letter, agent identity.AgentID) ephemeral.Sender {
	s := g.heard(now, author)
	if s.profile == nil {
		s.profile = &profile{client: identity.ClientIDOf(l.Envelope.GetDevice())}
	}
	p := s.profile
	p.unreachable = false
	if agent != "" && agent != p.agent {
		p.agent, p.grant, p.seat = agent, l.Body.GetGrant(), nil
		g.membership++
	}
	return ephemeral.Sender{Agent: agent, Client: p.client}
}

// Membership rises whenever a client shows up, as a neighbor or with a new grant.
func (g *Gate) Membership() uint64 { return g.membership }

// AuthorsOf returns up to limit of an agent's devices that seem reachable, the
// latest heard first.
func (g *Gate) AuthorsOf(agent identity.AgentID, limit int) (authors []string) {
	for s := range g.senders.all() {
		if p := s.profile; p != nil && p.agent == agent && !p.unreachable && len(authors) < limit {
			authors = append(authors, s.author)
		}
	}
	return authors
}

// Unreachable leaves an author out of AuthorsOf until it is heard again.
func (g *Gate) Unreachable(author string) {
	if p := g.profile(author); p != nil {
		p.unreachable = true
	}
}

// MayAnswer reports whether to answer an author's question of where this client is.
func (g *Gate) MayAnswer(now time.Duration, asker string) bool {
	p := g.profile(asker)
	if p == nil || !askPace.spend(now, &p.asks) || !answerPace.spend(now, &g.answers) {
		g.drop("find-limit")
		return false
	}
	return true
}

// A Verdict says what to do with a direct message.
type Verdict int

const (
	// Fresh is delivered, and the outcome given to [Gate.EndDirect].
	Fresh Verdict = iota
	// Repeat is the last one again, and is acknowledged again.
	Repeat
	// Stale is an earlier one, and is refused.
	Stale
	// Busy is asked about again, once the author's message before it has been ended.
	Busy
)

// BeginDirect judges a direct message that has just been attributed.
func (g *Gate) BeginDirect(h Head) Verdict {
	p := g.profile(h.Author)
	switch {
	case p.delivering:
		return Busy
	case h.Epoch > p.directEpoch || h.Epoch == p.directEpoch && h.Seq > p.directSeq:
		p.delivering = true
		return Fresh
	}
	g.drop("duplicate")
	if h.Epoch == p.directEpoch && h.Seq == p.directSeq {
		return Repeat
	}
	return Stale
}

// EndDirect records whether a [Fresh] message was delivered.
func (g *Gate) EndDirect(h Head, delivered bool) {
	p := g.profile(h.Author)
	if p == nil { // forgotten meanwhile
		return
	}
	p.delivering = false
	if delivered {
		p.directEpoch, p.directSeq = h.Epoch, h.Seq
	}
}
