package lync

import (
	"encoding/json"
	"math"
)

// maxFrame is the size in bytes of the largest presence frame, once the fields
// that lync does not define are dropped.
const maxFrame = 8 << 10

// A reason is why a frame was refused, as an err frame spells it.
type reason string

const (
	malformedFrame    reason = "malformed-frame"
	malformedSub      reason = "malformed-sub"
	malformedPresence reason = "malformed-presence"
	unknownFrameKind  reason = "unknown-frame-kind"
	busy              reason = "busy"
)

// A frame is a valid sub or presence frame.
type frame struct {
	root string
	// client and text are set only in a presence frame.
	client string
	text   []byte
}

type presenceFrame struct {
	T      string `json:"t"`
	Root   string `json:"root"`
	Client string `json:"client"`
	Data   struct {
		Clock uint64 `json:"clock"`
		State *state `json:"state"`
	} `json:"data"`
}

type state struct {
	Actor string  `json:"actor"`
	Via   *string `json:"via,omitempty"`
	// Focus is absent, null or a string, and lync tells the three apart.
	Focus  json.RawMessage `json:"focus,omitempty"`
	Typing *bool           `json:"typing,omitempty"`
}

type object = map[string]any

// parse checks a frame from a socket or from the mesh. It decodes into maps
// because lync's names are case-sensitive, and those of Go structs are not.
func parse(text []byte) (frame, reason) {
	var fields object
	if json.Unmarshal(text, &fields) != nil {
		return frame{}, malformedFrame
	}
	kind, ok := fields["t"].(string)
	root, _ := fields["root"].(string)
	switch {
	case !ok:
		return frame{}, malformedFrame
	case kind == "sub":
		since, given := fields["since"]
		if _, ok := counter(since); root == "" || given && !ok {
			return frame{}, malformedSub
		}
		return frame{root: root}, ""
	case kind == "presence":
		return parsePresence(root, fields)
	default:
		return frame{}, unknownFrameKind
	}
}

func parsePresence(root string, fields object) (frame, reason) {
	p := presenceFrame{T: "presence", Root: root}
	p.Client, _ = fields["client"].(string)
	data, _ := fields["data"].(object)
	value, hasState := data["state"]
	var clockOK, stateOK bool
	p.Data.Clock, clockOK = counter(data["clock"])
	p.Data.State, stateOK = parseState(value)
	text := encode(p)
	if root == "" || p.Client == "" || !clockOK || !hasState || !stateOK || len(text) > maxFrame {
		return frame{}, malformedPresence
	}
	return frame{root: root, client: p.Client, text: text}, ""
}

func parseState(value any) (*state, bool) {
	if value == nil {
		return nil, true
	}
	fields, _ := value.(object)
	actor, actorOK := fields["actor"].(string)
	via, viaOK := optional[string](fields, "via")
	typing, typingOK := optional[bool](fields, "typing")
	s := &state{Actor: actor, Via: via, Typing: typing}
	if focus, given := fields["focus"]; given {
		if _, isText := focus.(string); !isText && focus != nil {
			return nil, false
		}
		s.Focus = encode(focus)
	}
	return s, actorOK && viaOK && typingOK
}

// optional returns a field, nil if it is absent, and false if it is not a T.
func optional[T any](fields object, name string) (*T, bool) {
	value, given := fields[name]
	if !given {
		return nil, true
	}
	typed, ok := value.(T)
	return &typed, ok
}

// counter accepts the non-negative integers that JavaScript holds exactly.
func counter(value any) (uint64, bool) {
	n, ok := value.(float64)
	if !ok || n < 0 || n >= 1<<53 || n != math.Trunc(n) {
		return 0, false
	}
	return uint64(n), true
}

func liveFrame(root string) []byte {
	return encode(struct {
		T    string `json:"t"`
		Root string `json:"root"`
		Seq  int    `json:"seq"`
	}{T: "live", Root: root})
}

// Busy returns the frame that tells a client that the node has no room for it.
func Busy() []byte { return errFrame(busy) }

func errFrame(why reason) []byte {
	return []byte(`{"t":"err","reason":"` + why + `"}`)
}

func encode(v any) []byte {
	text, _ := json.Marshal(v) // strings, integers and booleans always encode
	return text
}
