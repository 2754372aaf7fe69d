package localapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/presencenode/presence-node/internal/proto/session"
	"github.com/presencenode/presence-node/presence"
)

const defaultAwayAfter = 5 * time.Minute

// Settings are the part of presence that belongs to the client, and so holds in
// every window and dataset.
type Settings struct {
	Availability presence.Availability `json:"availability"`
	FocusDepth   presence.FocusDepth   `json:"focusDepth"`
	Via          string                `json:"via,omitempty"`
	Custom       map[string]any        `json:"custom,omitempty"`
}

func (s Settings) withDefaults() Settings {
	s.Availability = cmp.Or(s.Availability, presence.Available)
	s.FocusDepth = cmp.Or(s.FocusDepth, presence.DepthPrecise)
	return s
}

// focusDepths goes from the one that discloses least.
var focusDepths = []presence.FocusDepth{presence.DepthOff, presence.DepthSpace, presence.DepthRoute, presence.DepthPrecise}

func noDeeper(depth, than presence.FocusDepth) bool {
	return slices.Index(focusDepths, depth) <= slices.Index(focusDepths, than)
}

// SettingsChanged is the parameters of settings.changed.
type SettingsChanged struct {
	Settings
	// AutoAway is true while an available client shows as away for want of input.
	AutoAway bool `json:"autoAway"`
}

// autoAway is timed here rather than by each room, because it holds in rooms
// that are joined later, and windows are told of it.
type autoAway struct {
	session.AutoAway
	after time.Duration // as a window last asked
	alarm alarm
	on    bool // as rooms and windows were last told
}

func (w *Window) input(p struct{ AwayAfterMs *float64 }) (any, error) {
	s := w.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.AwayAfterMs != nil {
		after, err := milliseconds("awayAfterMs", *p.AwayAfterMs)
		if err != nil {
			return nil, err
		}
		if after == 0 {
			return nil, invalidf("awayAfterMs 0: want more than that")
		}
		s.away.after = after
	}
	w.reportsInput = true
	s.away.Input(s.now(), s.away.after)
	s.reviewAutoAway()
	return nil, nil
}

func (w *Window) feedSettings() {
	s := w.server
	for {
		select {
		case <-w.settingsChanged:
		case <-w.ctx.Done():
			return
		}
		// Read late, so that it cannot undo a write that was answered meanwhile.
		w.notifyOf(w.ctx, "settings.changed", func() any {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.shownSettings()
		})
	}
}

// The methods below need Server.mu.

func (s *Server) shownSettings() SettingsChanged { return SettingsChanged{s.settings, s.away.on} }

// showsAway reports whether auto-away overrides an availability. It waits for the
// review, so that rooms never run ahead of what windows are told.
func (s *Server) showsAway(chosen presence.Availability) bool {
	return s.away.on && s.away.Away(s.now(), session.Availability(chosen))
}

// reviewAutoAway turns auto-away on or off as is due, and sets its alarm. It
// applies only while some window reports input.
func (s *Server) reviewAutoAway() {
	a := &s.away
	if !slices.ContainsFunc(s.windows, func(w *Window) bool { return w.reportsInput }) {
		a.AutoAway = session.AutoAway{}
	}
	now := s.now()
	a.alarm.set(s, a.WakeAt(now), s.reviewAutoAway)
	if on := a.Away(now, session.Availability(s.settings.Availability)); on != a.on {
		a.on = on
		s.announceSettings(nil)
	}
}

// announceSettings tells every room, and every window but the writer.
func (s *Server) announceSettings(writer *Window) {
	for _, sp := range s.spaces {
		sp.conceal(s.settings.Availability == presence.Invisible)
		sp.publish()
	}
	for _, w := range s.windows {
		if w != writer {
			w.settingsChanged.Raise()
		}
	}
}

// keepPrivacy handles an update whose settings could not be saved. A full disk
// must not keep anyone in view, so whatever it chose that hides more still applies.
func (s *Server) keepPrivacy(p updateParams, chosen Settings, cause error) error {
	var applied []string
	if p.Availability != nil && chosen.Availability == presence.Invisible {
		s.settings.Availability = presence.Invisible
		applied = append(applied, "invisible")
	}
	if p.FocusDepth != nil && chosen.FocusDepth != presence.DepthPrecise && noDeeper(chosen.FocusDepth, s.settings.FocusDepth) {
		s.settings.FocusDepth = chosen.FocusDepth
		applied = append(applied, "focus depth "+string(chosen.FocusDepth))
	}
	if applied == nil {
		return fmt.Errorf("nothing changed, because the choice could not be saved: %w", cause)
	}
	s.reviewAutoAway()
	s.announceSettings(nil) // to the writer too, who takes an error to mean no change
	return fmt.Errorf("%s applies now, but was not saved for the next start: %w", strings.Join(applied, " with "), cause)
}
