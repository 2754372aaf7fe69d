package presence

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/session"
)

// The activity types that this package knows. An application may add others.
const (
	// ActivityCall needs an ID. It may have an Anchor, and a field "media" with
	// the booleans "audioEnabled", "videoEnabled" and "screenShareEnabled".
	ActivityCall = "call"
	// ActivityEdit has a NodeID.
	ActivityEdit = "edit"
	// ActivityTyping has a NodeID, and by default clears itself after 5s. It
	// shows only while its client is [Online].
	ActivityTyping = "typing"
	// ActivityProcessing may have an Anchor and a field "step".
	ActivityProcessing = "processing"
	// ActivityClaim is how a [Claim] shows in a roster, with its key as the ID
	// and the field "held" true for its holder. Only [Room.Claim] can set one.
	ActivityClaim = "claim"
)

// An Activity is something that a client takes part in, wherever its focus is.
// In JSON it is one flat object: {"type":"call","id":"standup","media":{…}}.
type Activity struct {
	// Type is required.
	Type string
	// ID tells apart activities of one type, such as two calls.
	ID string
	// NodeID is the item that is being edited or typed in.
	NodeID string
	// Anchor is the place that the activity belongs to, if any.
	Anchor *Focus
	// Fields holds every other member, as [State.Custom] does.
	Fields map[string]any
}

func (a Activity) key() session.ActivityKey { return session.ActivityKey{Type: a.Type, ID: a.ID} }

// known reports whether NodeID and Anchor have this package's meaning, rather
// than one that an application gave them.
func (a Activity) known() bool {
	return a.Type == ActivityCall || a.Type == ActivityEdit || a.Type == ActivityTyping || a.Type == ActivityProcessing
}

// MarshalJSON implements [json.Marshaler].
func (a Activity) MarshalJSON() ([]byte, error) {
	object := make(map[string]any, len(a.Fields)+4)
	maps.Copy(object, a.Fields)
	object["type"] = a.Type
	if a.ID != "" {
		object["id"] = a.ID
	}
	if a.NodeID != "" {
		object["nodeId"] = a.NodeID
	}
	if a.Anchor != nil {
		object["anchor"] = a.Anchor
	}
	return marshal(object)
}

// UnmarshalJSON implements [json.Unmarshaler]. In a type that an application
// added, a "nodeId" or "anchor" of another shape than ours stays in Fields.
func (a *Activity) UnmarshalJSON(data []byte) error {
	var fields map[string]any
	if unmarshal(data, &fields) != nil {
		return fmt.Errorf("%w activity %.40q: want a JSON object", ephemeral.ErrInvalid, data)
	}
	var read Activity
	var fault string
	switch {
	case !takeText(fields, "type", &read.Type):
		fault = "type must be a string"
	case !takeText(fields, "id", &read.ID):
		fault = "id must be a string"
	case !takeText(fields, "nodeId", &read.NodeID) && read.known():
		fault = "nodeId must be a string"
	case !read.takeAnchor(fields) && read.known():
		fault = "anchor must be an object with the strings datasetUri, path and nodeId"
	}
	if fault != "" {
		return fmt.Errorf("%w activity: %s", ephemeral.ErrInvalid, fault)
	}
	if len(fields) > 0 {
		read.Fields = fields
	}
	*a = read
	return nil
}

// takeText moves a member out of object, unless it is there and not a string.
func takeText(object map[string]any, name string, into *string) bool {
	text, ok := object[name].(string)
	if !ok && object[name] != nil {
		return false
	}
	*into = text
	delete(object, name)
	return true
}

func (a *Activity) takeAnchor(fields map[string]any) bool {
	if fields["anchor"] != nil {
		var anchor Focus
		object, ok := fields["anchor"].(map[string]any)
		rest := maps.Clone(object)
		ok = ok && takeText(rest, "datasetUri", &anchor.DatasetURI) &&
			takeText(rest, "path", &anchor.Path) && takeText(rest, "nodeId", &anchor.NodeID)
		if !ok || len(rest) > 0 && !a.known() {
			return false
		}
		a.Anchor = &anchor
	}
	delete(fields, "anchor")
	return true
}

// withoutType does not write to activities.
func withoutType(activities []Activity, activityType string) (rest []Activity) {
	for _, a := range activities {
		if a.Type != activityType {
			rest = append(rest, a)
		}
	}
	return rest
}

func cloneActivities(activities []Activity) []Activity {
	activities = slices.Clone(activities)
	for i, a := range activities {
		if a.Anchor != nil {
			activities[i].Anchor = new(*a.Anchor)
		}
		activities[i].Fields = cloneObject(a.Fields)
	}
	return activities
}

// marshal does not escape HTML, which would count against the limit on size.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

func unmarshal(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
