package terminal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/presence"
)

const (
	// maxLinkLines keeps many links from crowding out the roster.
	maxLinkLines = 2
	// maxNames is how many people one sentence names.
	maxNames = 3

	nobodyElse = "Nobody else is here"
)

// company says whom the node is in touch with, or else who is missing and what to do.
func (m *model) company(width int) []string {
	others := slices.DeleteFunc(slices.Clone(m.roster.Agents), func(p presence.Peer) bool { return p.Agent == m.agent })
	var v verdict
	switch {
	case m.checking():
		v = verdict{tone: presence.ToneWarning, summary: "Checking who is still here", cause: "this node was asleep"}
	case m.status.State == ephemeral.Disconnected, !m.connected() && len(others) > 0:
		v = m.cutOff(others)
	case !m.synced:
		v = verdict{tone: presence.ToneWarning, summary: "Waiting for an answer…"}
	case slices.ContainsFunc(others, func(p presence.Peer) bool { return p.Liveness == presence.Online && m.doubt(p) == "" }):
		return connectedBy(m.links(), width)
	case len(others) > 0:
		v = silent(others)
	default:
		v = m.alone()
	}
	return v.lines(width)
}

// A verdict is why the user has no company, and what they can do about it.
type verdict struct {
	tone                   presence.Tone
	summary, cause, advice string
}

func (v verdict) lines(width int) []string {
	text := bold.Inherit(tones[v.tone]).UnsetFaint().Render(v.summary)
	if v.cause != "" {
		text += ": " + v.cause
	}
	if v.advice != "" {
		text += "\n" + v.advice
	}
	return wrap(text, width)
}

func silent(peers []presence.Peer) verdict {
	return verdict{
		tone: presence.ToneWarning, summary: "No word from " + names(peers),
		advice: "They may have crashed, or lost their network. Wait: this node keeps trying.",
	}
}

// alone is for a roster with nobody else in it, while nothing is known to be wrong.
func (m *model) alone() verdict {
	v := verdict{tone: presence.ToneNeutral, summary: nobodyElse, advice: m.howToInvite()}
	switch gone := m.gone.latest(m.roster, m.agent); {
	case len(gone) == 0:
	case gone[0].Reason == presence.ReasonTimeout:
		v = silent(gone)
	default:
		v.summary = farewell(gone) + ". " + nobodyElse
	}
	if m.unlisted() > 0 {
		v.advice += "\n" + faint.Render("An invisible or observing neighbor can see this room.")
	}
	return v
}

// farewell is for peers that went for one reason, which was not their silence.
func farewell(gone []presence.Peer) string {
	one, several := " has left", " have left"
	if gone[0].Reason == presence.ReasonRemoved {
		one, several = " no longer has a seat", " no longer have seats"
	}
	if len(distinctNames(gone)) == 1 {
		return names(gone) + one
	}
	return names(gone) + several
}

func (m *model) howToInvite() string {
	switch member := m.access.Member; {
	case member == nil:
		return "Wait for others, or share the ticket to invite them."
	case member.Role == ephemeral.RoleOwner:
		return `Wait for members, or invite one with "presence-node room invite".`
	default:
		return "Wait: members show up here when they come."
	}
}

// doubt says why p is not known to be there, whatever its liveness, or is empty.
func (m *model) doubt(p presence.Peer) string {
	switch {
	case p.Self:
		return ""
	case !m.connected():
		return "out of reach"
	case m.checking() || m.awaits(p.Client):
		return "checking"
	default:
		return ""
	}
}

// online counts the people who have a client that is not in doubt.
func (m *model) online() int {
	agents := map[identity.AgentID]bool{}
	for _, p := range m.roster.Peers {
		if m.doubt(p) == "" {
			agents[p.Agent] = true
		}
	}
	return len(agents)
}

// connectedBy lists as many of the links as fit.
func connectedBy(links []string, width int) []string {
	head := []string{tones[presence.ToneSuccess].Render("Connected")}
	lines := list(slices.Concat(head, links), width)
	for shown := len(links) - 1; len(lines) > maxLinkLines && shown >= 0; shown-- {
		lines = list(slices.Concat(head, links[:shown], []string{"and more"}), width)
	}
	return lines
}

// links describes the way to each neighbor that is heard from. It only counts those
// that are in no roster, since to name one that has turned invisible would give it away.
func (m *model) links() (items []string) {
	for _, link := range m.status.Links {
		p, listed := m.roster.Peer(link.Client)
		if !listed || p.Liveness != presence.Online || m.sleep.unanswered(link) {
			continue
		}
		item := m.nameInProse(p) + " direct"
		if link.Relayed {
			item = m.nameInProse(p) + " relayed"
		}
		if link.RTTMs > 0 {
			item += fmt.Sprintf(" %.1f ms", link.RTTMs)
		}
		items = append(items, item)
	}
	if count := m.unlisted(); count > 0 {
		items = append(items, fmt.Sprint(count, " invisible or observing"))
	}
	return items
}

// unlisted counts the neighbors that are in no roster by their own choice.
func (m *model) unlisted() (count int) {
	for _, link := range m.status.Links {
		if _, listed := m.roster.Peer(link.Client); !listed && !m.isSilent(link) {
			count++
		}
	}
	return count
}

// isSilent reports whether a link may be to a client that has died, which it outlasts.
func (m *model) isSilent(link localapi.Link) bool {
	p, known := m.known(link.Client)
	return known && p.Liveness != presence.Online && p.Reason != presence.ReasonLeft
}

// inTouch reports whether what the node sends is reaching anyone.
func (m *model) inTouch() bool {
	heard := func(link localapi.Link) bool { return !m.isSilent(link) && !m.sleep.unanswered(link) }
	return m.connected() && slices.ContainsFunc(m.status.Links, heard)
}

// known returns a client as it is in the roster, or as it last was.
func (m *model) known(client identity.ClientID) (presence.Peer, bool) {
	if p, listed := m.roster.Peer(client); listed {
		return p, true
	}
	return m.gone.find(client)
}

func (m *model) nameInProse(p presence.Peer) string {
	if p.Agent == m.agent {
		return "your other node"
	}
	return nameOf(p)
}

func distinctNames(peers []presence.Peer) (all []string) {
	seen := map[string]bool{}
	for _, p := range peers {
		if name := nameOf(p); !seen[name] {
			seen[name], all = true, append(all, name)
		}
	}
	return all
}

// names is "Bo", "Bo and Chen", or "Bo, Chen and 4 others".
func names(peers []presence.Peer) string {
	all := distinctNames(peers)
	if len(all) > maxNames {
		all = append(all[:maxNames-1], fmt.Sprint(len(all)-(maxNames-1), " others"))
	}
	last := len(all) - 1
	if last == 0 {
		return all[0]
	}
	return strings.Join(all[:last], ", ") + " and " + all[last]
}
