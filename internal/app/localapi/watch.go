package localapi

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/presence"
)

// WindowChanged is the parameters of window.changed, by which a window knows what the
// node's other windows show of the user.
type WindowChanged struct {
	Datasets []openDataset `json:"datasets"`
}

type openDataset struct {
	Dataset string         `json:"dataset"`
	Ticket  string         `json:"ticket"`
	Private bool           `json:"private"`
	Windows []joinedWindow `json:"windows"`
	// Command is true for the room that the command was started in, even if it only observes.
	Command bool `json:"command,omitempty"`
}

// A joinedWindow has what a window wrote, whatever the settings let out of it.
type joinedWindow struct {
	Own        bool                `json:"own"`
	Leads      bool                `json:"leads"`
	Pinned     bool                `json:"pinned"`
	Terminal   bool                `json:"terminal"`
	Focus      presence.Focus      `json:"focus,omitzero"`
	Activities []presence.Activity `json:"activities"`
}

// A watcher is a window that has called window.watch.
type watcher struct {
	stale tasks.Signal
	told  *WindowChanged // guarded by Window.mu; nil to tell it even if nothing changed
}

func (w *Window) watch(noParams) (any, error) {
	s := w.server
	s.mu.Lock()
	defer s.mu.Unlock()
	watching := s.watchers[w]
	if watching == nil {
		watching = &watcher{stale: tasks.NewSignal()}
		s.watchers[w] = watching
		w.feeds.Go(func() { w.feedWindows(watching) })
	}
	watching.told = nil
	watching.stale.Raise()
	return nil, nil
}

func (w *Window) feedWindows(watching *watcher) {
	s := w.server
	for {
		select {
		case <-watching.stale:
		case <-w.ctx.Done():
			return
		}
		w.notifyOf(w.ctx, "window.changed", func() any {
			s.mu.Lock()
			defer s.mu.Unlock()
			now := s.windowsFor(w)
			if reflect.DeepEqual(&now, watching.told) {
				return nil
			}
			watching.told = &now
			return now
		})
	}
}

// The methods below need Server.mu.

// wakeWatchers follows anything that may change what they are told.
func (s *Server) wakeWatchers() {
	for _, watching := range s.watchers {
		watching.stale.Raise()
	}
}

func (s *Server) windowsFor(reader *Window) WindowChanged {
	datasets := []openDataset{}
	for _, sp := range s.oldestSpaces() {
		if t, err := s.node.Ticket(sp.uri); err == nil { // it fails once the node has closed
			command := slices.ContainsFunc(sp.holders, func(d *dataset) bool { return d.window.inProcess })
			datasets = append(datasets, openDataset{sp.uri, t.String(), len(t.Dataset.Secret) > 0, sp.windowsFor(reader), command})
		}
	}
	return WindowChanged{datasets}
}

func (sp *space) windowsFor(reader *Window) []joinedWindow {
	oldestFirst := func(a, b *dataset) int { return cmp.Compare(a.window.opened, b.window.opened) }
	windows, leader := []joinedWindow{}, sp.leader()
	for _, d := range slices.SortedFunc(slices.Values(sp.holders), oldestFirst) {
		if d.joins == 0 {
			continue
		}
		activities := []presence.Activity{}
		for _, a := range sp.activities {
			if a.owner == d {
				activities = append(activities, a.Activity)
			}
		}
		sortActivities(activities)
		windows = append(windows, joinedWindow{
			Own: d.window == reader, Leads: d == leader, Pinned: d.window.pinned, Terminal: d.window.inProcess,
			Focus: d.focus, Activities: activities,
		})
	}
	return windows
}
