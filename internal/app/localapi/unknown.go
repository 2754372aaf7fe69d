package localapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
)

// maxNameBytes is more than any parameter's name. No more of one is compared.
const maxNameBytes = 40

// members are those of a JSON object.
type members = map[string]json.RawMessage

// nestedNames has the members of the parameters that are objects of a fixed shape.
var nestedNames = map[string][]string{"focus": namesOf[presence.Focus](), "to": namesOf[ephemeral.Recipient]()}

// namesOf returns the JSON names of a struct's fields.
func namesOf[P any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[P]()) {
		if !field.Anonymous && field.IsExported() {
			tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			names = append(names, cmp.Or(tag, strings.ToLower(field.Name[:1])+field.Name[1:]))
		}
	}
	return names
}

// membersOf returns nil for anything but an object, which decoding then refuses.
func membersOf(object json.RawMessage) (m members) {
	_ = json.Unmarshal(object, &m)
	return m
}

// dropEchoes takes out what the node itself has said of a room or a sender, where a program
// passes on a result of dataset.open or a message as it came. Such a name addresses nobody.
func dropEchoes(given members) {
	if given["ticket"] != nil && given["remembered"] != nil {
		for _, name := range namesOf[Access]() {
			delete(given, name)
		}
	}
	if given["from"] != nil {
		delete(given, "member")
	}
}

// findName returns the known name that package json takes name for.
func findName(name string, known []string) (string, bool) {
	if i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) }); i >= 0 {
		return known[i], true
	}
	return "", false
}

// warnOfUnknown warns of each parameter that a method ignores. It is no error, so
// that a program can run on an older node. It needs w.mu.
func (w *Window) warnOfUnknown(method, within string, given members, known []string) {
	names := slices.Sorted(maps.Keys(given))
	for _, name := range names[:min(len(names), maxWarnings)] {
		if match, ok := findName(name, known); ok {
			if nested := nestedNames[match]; nested != nil {
				w.warnOfUnknown(method, match+".", membersOf(given[name]), nested)
			}
			continue
		}
		message := fmt.Sprintf("%s ignores the unknown parameter %.80q", method, within+name)
		switch near := nearest(name, known); {
		case near != "":
			w.warn(fmt.Sprintf("%s; did you mean %q?", message, within+near))
		case bare(name) == "secret", addresses(name, given[name]):
			w.warn(message + ", so that makes nothing private")
		default:
			w.logOnce(message) // many programs pass a larger object than a call needs
		}
	}
}

// nearest returns the known name that name is a misspelling or a part of, or "".
func nearest(name string, known []string) (best string) {
	const shortestPart = 3
	name = bare(name)
	least := maxNameBytes
	for _, candidate := range known {
		k := bare(candidate)
		part := min(len(name), len(k)) >= shortestPart && (strings.Contains(k, name) || strings.Contains(name, k))
		if distance := levenshtein.ComputeDistance(name, k); distance < least && (part || isMisspelling(name, k)) {
			best, least = candidate, distance
		}
	}
	return best
}

// isMisspelling allows a slip for every three letters and two at most, or the
// right letters in another order.
func isMisspelling(name, meant string) bool {
	sorted := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	return levenshtein.ComputeDistance(name, meant) <= min((len(meant)+2)/3, 2) || slices.Equal(sorted(name), sorted(meant))
}

// bare returns a name without its case and punctuation, so that agent_id is agentId.
func bare(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name[:min(len(name), maxNameBytes)])
}
