package presence

import "slices"

// Availability is what a client declares about itself. It is independent of
// its [Liveness].
type Availability string

// The availabilities. The empty string means Available.
const (
	Available Availability = "available"
	Busy      Availability = "busy"
	Away      Availability = "away"
	// Invisible discloses no presence and no agent id, and still gets the
	// roster. A client that turns invisible says goodbye, and to the others it
	// has left.
	Invisible Availability = "invisible"
)

// FocusDepth is how much of a client's focus leaves the machine. It also trims
// Anchor and NodeID in the activities of the four known types.
type FocusDepth string

// The depths, shallowest first. The empty string means DepthPrecise.
const (
	// DepthOff sends no focus: the client is online, but at no place.
	DepthOff FocusDepth = "off"
	// DepthSpace sends the dataset.
	DepthSpace FocusDepth = "space"
	// DepthRoute also sends the path.
	DepthRoute FocusDepth = "route"
	// DepthPrecise also sends the node.
	DepthPrecise FocusDepth = "precise"
)

// A Focus is a place in a dataset. The zero value is no place.
type Focus struct {
	// DatasetURI is the room's dataset. Writers may leave it out, and may name
	// no other.
	DatasetURI string `json:"datasetUri,omitempty"`
	// Path is a view within the dataset, such as "/kanban".
	Path string `json:"path,omitempty"`
	// NodeID is one item, such as a card.
	NodeID string `json:"nodeId,omitempty"`
}

// Contains reports whether other is at f or inside it: in the same dataset, and
// with f's path and node where f gives them. No place contains the zero Focus.
func (f Focus) Contains(other Focus) bool {
	return other.DatasetURI != "" && f.DatasetURI == other.DatasetURI &&
		(f.Path == "" || f.Path == other.Path) &&
		(f.NodeID == "" || f.NodeID == other.NodeID)
}

// State is what a client says about itself, before focus depth and auto-away
// are applied. Change it with [Room.Update].
type State struct {
	Availability Availability
	// Focus is where the client is. The zero value is nowhere.
	Focus      Focus
	FocusDepth FocusDepth
	// Activities has at most one of each type and id; of two, the later counts.
	// Claims are not among them.
	Activities []Activity
	// Via names the application.
	Via string
	// Custom is any JSON object. A display name goes under "name". Numbers are
	// read back as [encoding/json.Number], so that none loses a digit.
	Custom map[string]any
	// Pinned makes this client lead its agent's others; see [Compare].
	Pinned bool
}

func (s State) clone() State {
	s.Activities, s.Custom = cloneActivities(s.Activities), cloneObject(s.Custom)
	return s
}

// cloneObject deeply copies what package json has decoded.
func cloneObject(object map[string]any) map[string]any {
	if len(object) == 0 {
		return nil
	}
	return cloneValue(object).(map[string]any)
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		object := make(map[string]any, len(value))
		for name, member := range value {
			object[name] = cloneValue(member)
		}
		return object
	case []any:
		list := slices.Clone(value)
		for i, item := range list {
			list[i] = cloneValue(item)
		}
		return list
	default:
		return value
	}
}
