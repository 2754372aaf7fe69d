package terminal

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
)

const (
	// idPattern matches a libp2p peer id or a did:key, in base58.
	idPattern = `(?:did:key:)?[1-9A-HJ-NP-Za-km-z]{44,}`
	// maxCause is more than any cause that the node itself words.
	maxCause = 200

	keepsTrying = "This node keeps trying."
)

// These read Status.Reason. One that none of them fits is still shown, less its ids.
var (
	aboutAClient = regexp.MustCompile(`^(?:cannot reach|lost the link to) (` + idPattern + `)(?:: (.*))?$`)
	aboutARelay  = regexp.MustCompile(`^cannot reach the relay ` + idPattern + `: (.*)$`)
	needlessID   = regexp.MustCompile(`/p2p/` + idPattern + `|(relay) ` + idPattern)
	anyID        = regexp.MustCompile(idPattern)
)

// cutOff is for a node with no neighbor that should have one. Others are the people
// who are still in its roster.
func (m *model) cutOff(others []presence.Peer) verdict {
	reason := strings.Join(strings.Fields(m.status.Reason), " ")
	v := verdict{tone: presence.ToneDanger, summary: "Cannot reach anyone in this room", cause: reason, advice: keepsTrying}
	if match := aboutAClient.FindStringSubmatch(reason); match != nil {
		p, known := m.known(identity.ClientID(match[1]))
		if known && len(others) == 0 {
			if p.Reason == presence.ReasonLeft || p.Reason == presence.ReasonRemoved {
				return m.alone()
			}
			v.summary = "Cannot reach " + m.nameInProse(p)
		}
		if v.cause = match[2]; !strings.Contains(v.cause, "clock") { // which says itself what to do
			v.advice += " " + m.howToReach(known || len(others) > 0) + " Between networks, use a relay."
		}
	} else if match := aboutARelay.FindStringSubmatch(reason); match != nil {
		if len(others) == 0 {
			v.summary, v.cause = "Cannot reach the relay", match[1]
		}
		v.advice += " Check your network, and that the relay is running."
	}
	if len(others) > 0 {
		v.summary = "Cannot reach " + names(others)
	}
	v.cause = ansi.Truncate(m.withoutIDs(v.cause), maxCause, "…")
	return v
}

// howToReach is for someone who does not answer, and whom the node has met or not.
func (m *model) howToReach(met bool) string {
	switch member := m.access.Member; {
	case member == nil && met:
		return "If they restart, one of you needs a new ticket from the other."
	case member == nil:
		return "If whoever invited you has quit, ask for a new ticket."
	case met || member.Role == ephemeral.RoleOwner:
		return "Members can come back at any time."
	default:
		return "If the members have new addresses, ask the owner for a new invitation."
	}
}

// briefLog shortens the ids in a warning, which users see without asking. Whoever
// asks for more of the log wants them whole.
func briefLog(line string) string {
	if !strings.Contains(line, "WARN") {
		return line
	}
	return anyID.ReplaceAllStringFunc(line, shortID)
}

// withoutIDs returns text for people, in which each id has become a name or gone.
func (m *model) withoutIDs(text string) string {
	return anyID.ReplaceAllStringFunc(needlessID.ReplaceAllString(Plain(text), "$1"), func(id string) string {
		if p, known := m.known(identity.ClientID(id)); known {
			return m.nameInProse(p)
		}
		return "a peer"
	})
}
