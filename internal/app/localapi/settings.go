package localapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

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

// SettingsChanged is the parameters of settings.changed.
type SettingsChanged struct {
	Settings
	// AutoAway is true while an available client shows as away for want of input.
	AutoAway bool `json:"autoAway"`
}

// autoAway is timed here rather than by each room, because it holds in rooms
// that are joined later, and windows are told of it.
type autoAway struct {
	after     time.Duration
	lastInput time.Time
	timer     *time.Timer // nil unless the client is due to turn away
	on        bool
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
	w.reportsInput, s.away.lastInput = true, time.Now()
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

// reviewAutoAway turns auto-away on or off as is due, and sets its timer.
func (s *Server) reviewAutoAway() {
	a := &s.away
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
	applies := false
	for _, w := range s.windows {
		applies = applies || w.reportsInput && s.settings.Availability == presence.Available
	}
	left := a.after - time.Since(a.lastInput)
	if applies && left > 0 {
		a.timer = time.AfterFunc(left, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.reviewAutoAway()
		})
	}
	if on := applies && left <= 0; on != a.on {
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
	noDeeper := slices.Index(focusDepths, chosen.FocusDepth) <= slices.Index(focusDepths, s.settings.FocusDepth)
	if p.FocusDepth != nil && chosen.FocusDepth != presence.DepthPrecise && noDeeper {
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
