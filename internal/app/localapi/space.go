package localapi

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/session"
	"github.com/presencenode/presence-node/presence"
)

// A space is what the windows share in one dataset. Its uri and scope never
// change; the rest, and its methods, need Server.mu.
type space struct {
	server   *Server
	uri      string
	scope    *ephemeral.Scope
	opened   uint64
	holders  []*dataset
	channels map[string]*sharedChannel
	// room is nil while no window has joined or is observing, and only observes
	// while none has joined.
	room        *presence.Room
	synced      *atomic.Bool // whether a window has had a complete roster from that room
	activities  []*activity  // of all windows, in the order set
	expiry      session.Expiry[*activity]
	expiryAlarm alarm
	reveal      func() // nil unless it is concealed
}

// conceal sets whether the hidden channels are kept from answering for the agent.
// A room does so too, but a dataset can be open with none.
func (sp *space) conceal(on bool) {
	switch {
	case on && sp.reveal == nil:
		sp.reveal = sp.scope.Conceal()
	case !on && sp.reveal != nil:
		sp.reveal()
		sp.reveal = nil
	}
}

func (sp *space) openRoom() (err error) {
	if sp.room == nil {
		sp.room, err = presence.Observe(sp.scope, sp.server.presence)
		sp.synced = new(atomic.Bool)
	}
	return err
}

// closeRoom returns what says bye and ends the room, which may wait.
func (sp *space) closeRoom() func() {
	room := sp.room
	sp.room = nil
	for reason, n := range room.Drops() {
		sp.server.pastDrops[reason] += n
	}
	return room.Close
}

// leader returns the window whose focus is published, or nil if none has joined.
func (sp *space) leader() (leader *dataset) {
	for _, d := range sp.holders {
		if d.joins > 0 && (leader == nil || d.window.leads(leader.window)) {
			leader = d
		}
	}
	return leader
}

// state returns what the client would say with those settings and that leader.
func (sp *space) state(settings Settings, leader *dataset) presence.State {
	state := presence.State{
		Availability: settings.Availability, FocusDepth: settings.FocusDepth, Via: settings.Via,
		Custom: sp.custom(settings.Custom, leader), Focus: leader.focus, Pinned: leader.window.pinned,
	}
	if sp.server.showsAway(settings.Availability) {
		state.Availability = presence.Away
	}
	for _, a := range sp.activities {
		state.Activities = append(state.Activities, a.Activity)
	}
	sortActivities(state.Activities)
	return state
}

// sortActivities gives a fixed order, in which renewing one is no change. The later of two stays later.
func sortActivities(activities []presence.Activity) {
	slices.SortStableFunc(activities, func(a, b presence.Activity) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.ID, b.ID))
	})
}

// publish brings the watchers up to date, and the room if a window has joined.
func (sp *space) publish() {
	sp.server.wakeWatchers()
	leader := sp.leader()
	if leader == nil {
		return
	}
	// Every write was checked, but what another window's focus, activity or roomCustom
	// had hidden may not fit any more. Settings such as invisible must still get out.
	state := sp.state(sp.server.settings, leader)
	err := sp.set(state)
	if err != nil {
		sp.server.log.Warn("leaving out the focus and activities", "dataset", sp.uri, "err", err)
		state.Focus, state.Activities = presence.Focus{DatasetURI: sp.uri}, nil
		err = sp.set(state)
	}
	if err != nil {
		// All of it, since leaving out a roomCustom would show what that covers.
		sp.server.log.Warn("leaving out custom", "dataset", sp.uri, "err", err)
		state.Custom = nil
		_ = sp.set(state) // it fails only if the node has closed
	}
}

func (sp *space) set(state presence.State) error {
	return sp.room.Update(func(s *presence.State) { *s = state })
}
