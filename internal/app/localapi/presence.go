package localapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/presencenode/presence-node/presence"
)

// PresenceChanged is the parameters of presence.changed.
type PresenceChanged struct {
	Dataset string `json:"dataset"`
	presence.Change
	// Snapshot is true if Added is the whole roster.
	Snapshot bool `json:"snapshot,omitempty"`
	// Synced is true once the roster has been complete, if only by finding nobody else.
	Synced bool `json:"synced"`
}

// ownState is the part of a state that is one window's in one dataset.
type ownState struct {
	focus      presence.Focus
	roomCustom map[string]any
}

// attendance is one window's part in the presence of a space.
type attendance struct {
	joins, observes int
	ownState        // zero unless it has joined
	claims          map[string]*claim
	stopRoster      context.CancelFunc // nil unless it has joined or is observing
}

func (d *dataset) join(p updateParams) (any, error) {
	s, sp := d.server, d.space
	s.lockSettled(sp.uri)
	defer s.mu.Unlock()
	if err := sp.openRoom(); err != nil {
		return nil, err
	}
	if d.joins++; d.joins == 1 {
		d.focus, d.claims = presence.Focus{DatasetURI: sp.uri}, map[string]*claim{}
	}
	// The room is entered last, so that its first word is the right one.
	err := d.write(p)
	if err == nil && d.window.focused {
		err = sp.room.ReportFocused()
	}
	if err == nil {
		err = sp.room.Enter()
	}
	if err != nil {
		d.reduce(d.joins-1, d.observes)
		return nil, err
	}
	d.restartRoster()
	return nil, nil
}

func (d *dataset) observe(noParams) (any, error) {
	d.server.lockSettled(d.space.uri)
	defer d.server.mu.Unlock()
	if err := d.space.openRoom(); err != nil {
		return nil, err
	}
	d.observes++
	d.restartRoster()
	return nil, nil
}

func (d *dataset) leave(noParams) (any, error) {
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	return d.reduce(max(d.joins-1, 0), d.observes), nil
}

func (d *dataset) unobserve(noParams) (any, error) {
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	return d.reduce(d.joins, max(d.observes-1, 0)), nil
}

func (d *dataset) peers(noParams) (any, error) {
	d.server.mu.Lock()
	room, attends := d.space.room, d.attends()
	d.server.mu.Unlock()
	if !attends {
		return nil, fmt.Errorf("presence in %.200q is %w in this window: call presence.join or presence.observe first", d.space.uri, errNotOpen)
	}
	return room.Roster(), nil
}

// joined makes a method of one that needs Server.mu, and a window that has joined.
func joined[P any](f func(*dataset, P) (any, error)) method {
	return onDataset(func(d *dataset, p P) (any, error) {
		d.server.mu.Lock()
		defer d.server.mu.Unlock()
		if d.joins == 0 {
			return nil, fmt.Errorf("presence in %.200q is %w in this window: call presence.join first", d.space.uri, errNotOpen)
		}
		return f(d, p)
	})
}

// The methods below need Server.mu.

func (d *dataset) update(p updateParams) (any, error) { return nil, d.write(p) }

func (d *dataset) attends() bool { return d.joins+d.observes > 0 }

// restartRoster feeds the window a snapshot, and the changes from there on.
func (d *dataset) restartRoster() {
	if d.stopRoster != nil {
		d.stopRoster()
	}
	ctx, cancel := context.WithCancel(d.ctx)
	d.stopRoster = cancel
	room, synced := d.space.room, d.space.synced
	d.window.feeds.Go(func() {
		snapshot := true
		// A room that was found empty stays synced when someone comes, for later windows too.
		earlier := synced.Load()
		for change, complete := range room.WatchComplete(ctx) {
			if complete {
				synced.Store(true)
			}
			if snapshot || !earlier || len(change.Added)+len(change.Updated)+len(change.Removed) > 0 {
				d.window.notify(ctx, "presence.changed", PresenceChanged{d.space.uri, change, snapshot, earlier || complete})
			}
			snapshot = false
		}
	})
}

// reduce lowers the window's counts, lets go of what they no longer hold, and
// returns the wait for any bye.
func (d *dataset) reduce(joins, observes int) pending {
	s, sp := d.server, d.space
	left := d.joins > 0 && joins == 0
	d.joins, d.observes = joins, observes
	if !d.attends() && d.stopRoster != nil {
		d.stopRoster()
		d.stopRoster = nil
	}
	present := sp.leader() != nil
	if left {
		sp.dropActivities(func(a *activity) bool { return a.owner == d })
		for _, c := range d.claims {
			c.stop()
			if present { // otherwise the bye says it all
				c.Release()
			}
		}
		d.claims, d.ownState = nil, ownState{}
		sp.publish()
	}
	switch {
	case sp.room != nil && !slices.ContainsFunc(sp.holders, (*dataset).attends):
		return s.tearDown(sp.uri, sp.closeRoom())
	case left && !present:
		return s.tearDown(sp.uri, sp.room.Leave)
	default:
		return func(context.Context) (any, error) { return nil, nil }
	}
}

// In updateParams, a field is nil if it is absent, which is not the same as null.
type updateParams struct{ Focus, FocusDepth, Availability, Via, Custom, RoomCustom json.RawMessage }

// onlyChooses reports whether p has an availability or a focus depth, and nothing else.
func (p updateParams) onlyChooses() bool {
	return (p.Availability != nil || p.FocusDepth != nil) && p.Focus == nil && p.Via == nil && p.Custom == nil && p.RoomCustom == nil
}

// replace sets field to a value that is given, or to cleared for null.
func replace[V any](name string, value json.RawMessage, field *V, cleared V) error {
	if value == nil {
		return nil
	}
	var given *V
	if err := decode(name, value, &given); err != nil {
		return err
	}
	*field = *cmp.Or(given, &cleared)
	return nil
}

func (p updateParams) apply(uri string, settings *Settings, own *ownState) error {
	err := cmp.Or(
		replace("focus", p.Focus, &own.focus, presence.Focus{}),
		replace("focusDepth", p.FocusDepth, &settings.FocusDepth, presence.DepthPrecise),
		replace("availability", p.Availability, &settings.Availability, presence.Available),
		replace("via", p.Via, &settings.Via, ""),
		replace("custom", p.Custom, &settings.Custom, nil),
		replace("roomCustom", p.RoomCustom, &own.roomCustom, nil),
	)
	switch {
	case err != nil:
		return err
	// Taken for the default, an empty one would disclose more than was meant.
	case settings.Availability == "":
		return missing("availability")
	case settings.FocusDepth == "":
		return missing("focusDepth")
	}
	if p.Focus != nil && string(p.Focus) != "null" {
		own.focus.DatasetURI = cmp.Or(own.focus.DatasetURI, uri)
	}
	return nil
}

// write applies an update in every room, or in none.
func (d *dataset) write(p updateParams) error {
	s := d.server
	settings, own := s.settings, d.ownState
	if err := p.apply(d.space.uri, &settings, &own); err != nil {
		return err
	}
	if err := d.check(p, settings, own); err != nil {
		return err
	}
	changed := !reflect.DeepEqual(settings, s.settings)
	if s.save != nil && (p.Availability != nil || p.FocusDepth != nil) {
		if err := s.save(settings); err != nil {
			return s.keepPrivacy(p, settings, err)
		}
	}
	if !reflect.DeepEqual(settings.Custom, s.settings.Custom) {
		d.warnOfSharedCustom()
	}
	s.settings, d.ownState = settings, own
	if p.Availability != nil {
		s.away.Input(s.now(), s.away.after) // somebody chose it
		s.reviewAutoAway()
	}
	if changed {
		s.announceSettings(d.window)
	} else {
		d.space.publish()
	}
	return nil
}

// check fails if a room would refuse those settings, or the window's own part. That
// must fit both as the room is now and once the window leads it.
func (d *dataset) check(p updateParams, settings Settings, own ownState) error {
	s, room := d.server, d.space.room
	if p.onlyChooses() && noDeeper(settings.FocusDepth, s.settings.FocusDepth) {
		// It takes no space, and must not be refused because the rest has stopped fitting.
		return room.Check(presence.State{Availability: settings.Availability, FocusDepth: settings.FocusDepth})
	}
	defer func(kept ownState) { d.ownState = kept }(d.ownState)
	here := !reflect.DeepEqual(own.roomCustom, d.roomCustom)
	d.ownState = own
	if err := room.Check(d.space.state(settings, d)); err != nil {
		return err
	}
	// The rest of the settings takes no space.
	everywhere := settings.Via != s.settings.Via || !reflect.DeepEqual(settings.Custom, s.settings.Custom)
	if everywhere {
		// What a roomCustom hides here will show in the next room that is joined.
		if err := room.Check(presence.State{Via: settings.Via, Custom: settings.Custom}); err != nil {
			return err
		}
	}
	for _, sp := range s.spaces {
		if !everywhere && (!here || sp != d.space) {
			continue
		}
		if leader := sp.leader(); leader != nil && leader != d {
			if err := sp.room.Check(sp.state(settings, leader)); err != nil {
				return fmt.Errorf("%w (in %.200q)", err, sp.uri)
			}
		}
	}
	return nil
}
