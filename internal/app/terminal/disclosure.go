package terminal

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

// maxActivities is the most columns that the user's own activities take.
const maxActivities = 60

// A leader is the window whose focus the node sends.
type leader string

const (
	thisView  leader = ""
	lastTab   leader = "the tab of your page that you used last"
	pinnedTab leader = "a pinned tab of your page"
)

// disclosure says what others see of the user. It goes by the roster, which is what
// they were sent, and not by the settings: a page may lead this node, and another
// node this agent.
func (m *model) disclosure(width int) []string {
	self, visible := m.self()
	own := clientsOf(m.roster)[m.agent]
	label := "Others see: "
	if !m.inTouch() {
		label = "Others would see: "
	}
	var lines, notes []string
	switch {
	case len(own) == 0:
		lines = wrap("Others see: nothing from here. You are "+bold.Render("invisible")+".", width)
	case own[0].Self:
		lines = list(append([]string{label + ownName(self)}, m.shown(self, own)...), width)
		if m.leader != thisView && self.Focus.Path != "" {
			notes = append(notes, faint.Render("That place comes from "+string(m.leader)+"."))
		}
	default:
		lines = list(append([]string{label + ownName(own[0])}, m.shown(own[0], own)...), width)
		note := "You are invisible here, but another process or device of yours is not."
		if visible {
			note = "That is another process or device of yours. This one also sends: " + strings.Join(m.shown(self, nil), ", ") + "."
		}
		notes = append(notes, tones[presence.ToneWarning].Render(note))
	}
	member := m.access.Member
	switch {
	case visible:
	case member != nil:
		notes = append(notes, "Neighbors still learn your address, and that you are “"+shorten(member.Name)+"”.")
	case len(own) == 0:
		notes = append(notes, faint.Render("Neighbors still learn your address."))
	}
	if len(own) == 0 && len(m.roster.Peers) > 0 && !m.inTouch() {
		notes = append(notes, tones[presence.ToneWarning].Render("Those out of touch may list you until you time out."))
	}
	if member != nil && member.Role == ephemeral.RoleViewer {
		notes = append(notes, "You are a viewer: you can watch, but not send messages or move a cursor.")
	}
	for _, note := range notes {
		lines = append(lines, wrap(note, width)...)
	}
	return lines
}

// self returns this client as others see it, unless it is invisible.
func (m *model) self() (presence.Peer, bool) {
	if i := slices.IndexFunc(m.roster.Peers, func(p presence.Peer) bool { return p.Self }); i >= 0 {
		return m.roster.Peers[i], true
	}
	return presence.Peer{}, false
}

func ownName(p presence.Peer) string {
	return strings.TrimSpace(vouched(p) + bold.Render(nameOf(p)) + " " + chosenName(p))
}

// shown lists p's availability, the activities of those clients, and p's place. Where
// this client shows otherwise than the user might think, it says why.
func (m *model) shown(p presence.Peer, clients []presence.Peer) []string {
	availability, where := Plain(string(p.Availability)), "at "+place(p.Focus)
	switch {
	case p.Focus == presence.Focus{}:
		where = "no place"
	case p.Focus.Path == "" && p.Focus.NodeID == "":
		where = inTheRoom
	}
	if p.Self && m.settings.AutoAway {
		availability += " (until you use the page again)"
	}
	if depth := m.settings.FocusDepth; p.Self && depth != presence.DepthPrecise {
		where += " (focus depth " + string(depth) + ")"
	}
	if doing := activities(clients); doing != "" {
		return []string{availability, ansi.Truncate(doing, maxActivities, "…"), where}
	}
	return []string{availability, where}
}
