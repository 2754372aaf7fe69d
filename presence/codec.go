package presence

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/session"
)

// A document is a client's state as it travels. Places in it leave out the
// dataset, which the room implies.
type document struct {
	Availability Availability   `json:"availability,omitempty"`
	Focus        *Focus         `json:"focus,omitempty"`
	Activities   []Activity     `json:"activities,omitempty"`
	Via          string         `json:"via,omitempty"`
	Custom       map[string]any `json:"custom,omitempty"`
	Pinned       bool           `json:"pinned,omitempty"`
	Rank         uint64         `json:"rank,omitempty"`
}

// A codec checks states, and turns them into documents and back, for one room.
// A client's own state passes through the same checks as a peer's, so that what
// it is allowed to write is what the others will accept.
type codec struct {
	uri    string
	limits Limits
}

// check returns s in canonical form, sharing no memory with the caller.
func (c codec) check(s State) (State, error) {
	s.Availability, s.FocusDepth = cmp.Or(s.Availability, Available), cmp.Or(s.FocusDepth, DepthPrecise)
	if !slices.Contains([]Availability{Available, Busy, Away, Invisible}, s.Availability) {
		return s, fmt.Errorf("%w availability %.40q: want available, busy, away or invisible", ephemeral.ErrInvalid, s.Availability)
	}
	if !slices.Contains([]FocusDepth{DepthOff, DepthSpace, DepthRoute, DepthPrecise}, s.FocusDepth) {
		return s, fmt.Errorf("%w focus depth %.40q: want off, space, route or precise", ephemeral.ErrInvalid, s.FocusDepth)
	}
	if slices.ContainsFunc(s.Activities, func(a Activity) bool { return a.Type == ActivityClaim }) {
		return s, fmt.Errorf("%w activity: the type %q is kept for claims", ephemeral.ErrInvalid, ActivityClaim)
	}
	raw, err := marshal(document{Focus: s.Focus.orNil(), Activities: s.Activities, Via: s.Via, Custom: s.Custom})
	if err != nil {
		return s, fmt.Errorf("%w state: %w", ephemeral.ErrInvalid, err)
	}
	read, err := c.parse(raw)
	if err != nil {
		return s, err
	}
	s.Focus, s.Activities, s.Via, s.Custom = read.Focus, read.Activities, read.Via, read.Custom
	_, err = c.encode(s, 0, nil)
	return s, err
}

// encode returns the document of a checked state, trimmed to its focus depth.
// The limits apply to the untrimmed one, so that no change of depth can fail.
func (c codec) encode(s State, rank uint64, claims []Activity) ([]byte, error) {
	doc := document{Activities: slices.Concat(s.Activities, claims), Via: s.Via, Custom: s.Custom, Pinned: s.Pinned, Rank: rank}
	if s.Availability == Busy || s.Availability == Away {
		doc.Availability = s.Availability
	}
	doc.Focus = s.Focus.orNil()
	raw, err := marshal(doc.trimmed(DepthPrecise))
	if err = cmp.Or(err, c.checkSize(raw), c.checkDepth(raw)); err != nil || s.FocusDepth == DepthPrecise {
		return raw, err
	}
	return marshal(doc.trimmed(s.FocusDepth))
}

func (f Focus) orNil() *Focus {
	if f == (Focus{}) {
		return nil
	}
	return &f
}

func (d document) trimmed(depth FocusDepth) document {
	d.Focus, d.Activities = trim(d.Focus, depth), slices.Clone(d.Activities)
	for i := range d.Activities {
		if a := &d.Activities[i]; a.known() {
			a.Anchor = trim(a.Anchor, depth)
			if depth != DepthPrecise {
				a.NodeID = ""
			}
		}
	}
	return d
}

func trim(f *Focus, depth FocusDepth) *Focus {
	switch {
	case f == nil || depth == DepthOff:
		return nil
	case depth == DepthSpace:
		return &Focus{}
	case depth == DepthRoute:
		return &Focus{Path: f.Path}
	default:
		return &Focus{Path: f.Path, NodeID: f.NodeID}
	}
}

// decode returns the declared fields of a peer from its document.
func (c codec) decode(raw []byte) (Peer, error) {
	if err := c.checkSize(raw); err != nil {
		return Peer{}, err
	}
	return c.parse(raw)
}

func (c codec) parse(raw []byte) (Peer, error) {
	if err := c.checkDepth(raw); err != nil {
		return Peer{}, err
	}
	if !utf8.Valid(raw) || !json.Valid(raw) {
		return Peer{}, fmt.Errorf("%w state: it is not JSON in UTF-8", ephemeral.ErrInvalid)
	}
	var doc document
	if err := unmarshal(raw, &doc); errors.Is(err, ephemeral.ErrInvalid) {
		return Peer{}, err
	} else if err != nil {
		return Peer{}, fmt.Errorf("%w state: %w", ephemeral.ErrInvalid, err)
	}
	p := Peer{
		Availability: cmp.Or(doc.Availability, Available), Via: doc.Via,
		Pinned: doc.Pinned, Rank: min(doc.Rank, session.MaxCounter),
	}
	if p.Availability != Available && p.Availability != Busy && p.Availability != Away {
		return Peer{}, fmt.Errorf("%w availability %.40q: want available, busy or away", ephemeral.ErrInvalid, p.Availability)
	}
	if len(doc.Custom) > 0 {
		p.Custom = doc.Custom
	}
	if doc.Focus != nil {
		if err := c.checkPlace("focus", *doc.Focus); err != nil {
			return Peer{}, err
		}
		p.Focus = Focus{c.uri, doc.Focus.Path, doc.Focus.NodeID}
	}
	for _, a := range doc.Activities {
		if err := c.checkActivity(a); err != nil {
			return Peer{}, err
		}
		if a.Anchor != nil && a.known() {
			a.Anchor.DatasetURI = c.uri
		}
		p.Activities = put(p.Activities, a)
	}
	return p, nil
}

// put replaces the activity with a's type and id, or adds a.
func put(activities []Activity, a Activity) []Activity {
	i := slices.IndexFunc(activities, func(other Activity) bool { return other.key() == a.key() })
	if i < 0 {
		return append(activities, a)
	}
	activities[i] = a
	return activities
}

func (c codec) checkActivity(a Activity) error {
	switch {
	case a.Type == "":
		return fmt.Errorf("%w activity: it has no type", ephemeral.ErrInvalid)
	case a.ID == "" && (a.Type == ActivityCall || a.Type == ActivityClaim):
		return fmt.Errorf("%w activity: a %s needs an id", ephemeral.ErrInvalid, a.Type)
	case a.Anchor != nil:
		return c.checkPlace("anchor", *a.Anchor)
	default:
		return nil
	}
}

func (c codec) checkPlace(what string, f Focus) error {
	if f.DatasetURI == "" {
		return nil
	}
	uri, err := ephemeral.ParseURI(f.DatasetURI)
	if err != nil || uri != c.uri {
		return fmt.Errorf("%w %s: it names the dataset %.80q, and this room is %.80q", ephemeral.ErrInvalid, what, f.DatasetURI, c.uri)
	}
	return nil
}

func (c codec) checkSize(raw []byte) error {
	if len(raw) > c.limits.StateBytes {
		return fmt.Errorf("%w: presence state is %d bytes, limit %d", ephemeral.ErrTooLarge, len(raw), c.limits.StateBytes)
	}
	return nil
}

// checkDepth runs before parsing, so that hostile nesting costs no stack.
func (c codec) checkDepth(raw []byte) error {
	depth, deepest, quoted := 0, 0, false
	for i := 0; i < len(raw); i++ {
		switch b := raw[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case quoted:
		case b == '{' || b == '[':
			depth++
			deepest = max(deepest, depth)
		case b == '}' || b == ']':
			depth--
		}
	}
	if deepest > c.limits.StateDepth {
		return fmt.Errorf("%w: presence state is nested %d deep, limit %d", ephemeral.ErrTooLarge, deepest, c.limits.StateDepth)
	}
	return nil
}
