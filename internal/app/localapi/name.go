package localapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/presence"
)

// maxName is the length of the longest display name, in characters.
const maxName = 64

// CleanName returns a display name as it is shown and kept, which is empty for none.
func CleanName(name string) (string, error) {
	name = strings.TrimSpace(name)
	if !utf8.ValidString(name) {
		return "", invalidf("name: it is not UTF-8")
	}
	if ticket.HoldsSecret(name) {
		return "", invalidf("name: it holds a ticket or the link to a node's page, which others must not see")
	}
	if length := utf8.RuneCountInString(name); length > maxName {
		return "", invalidf("name: it is %d characters, limit %d", length, maxName)
	}
	return name, nil
}

// WithName returns the settings with custom.name replaced, or removed if name is empty.
func (s Settings) WithName(name string) Settings {
	custom := map[string]any{}
	maps.Copy(custom, s.Custom)
	if custom["name"] = name; name == "" {
		delete(custom, "name")
	}
	if s.Custom = custom; len(custom) == 0 {
		s.Custom = nil
	}
	return s
}

// nameSet is the result of node.setName.
type nameSet struct {
	Name string `json:"name"`
}

func (w *Window) setName(p struct{ Name json.RawMessage }) (any, error) {
	if p.Name == nil {
		return nil, invalidf(`params: "name" is missing; to remove the name, give ""`)
	}
	var name string
	if err := replace("name", p.Name, &name, ""); err != nil {
		return nil, err
	}
	name, err := CleanName(name)
	if err != nil {
		return nil, err
	}
	s := w.server
	s.mu.Lock()
	defer s.mu.Unlock()
	settings := s.settings.WithName(name)
	if name != "" { // having none takes no space
		if err := s.checkName(settings); err != nil {
			return nil, err
		}
	}
	// Even the name that shows already may not be the one that is kept.
	if s.saveName != nil {
		if err := s.saveName(name); err != nil {
			return nil, fmt.Errorf("nothing changed, because the name could not be saved: %w", err)
		}
	}
	if !reflect.DeepEqual(settings, s.settings) {
		s.settings = settings
		s.announceSettings(nil)
	}
	return nameSet{name}, nil
}

// checkName fails if a joined room would refuse the settings. It needs s.mu.
func (s *Server) checkName(settings Settings) error {
	for _, sp := range s.oldestSpaces() {
		leader := sp.leader()
		if leader == nil {
			continue
		}
		// What a roomCustom hides here will show in the next room that is joined.
		for _, state := range []presence.State{sp.state(settings, leader), {Via: settings.Via, Custom: settings.Custom}} {
			if err := sp.room.Check(state); err != nil {
				return fmt.Errorf("the name does not fit in %.200q: %w", sp.uri, err)
			}
		}
	}
	return nil
}
