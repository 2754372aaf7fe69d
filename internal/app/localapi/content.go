package localapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/presencenode/presence-node/ephemeral"
)

// A Content is a payload as a window gets it: as JSON, or else as bytes.
type Content struct {
	Payload       json.RawMessage `json:"payload,omitempty"`
	PayloadBase64 []byte          `json:"payloadBase64,omitzero"`
}

// largeContent is the size above which a payload counts against a window's [Server.largeBytes].
const largeContent = 64 << 10

func (c Content) size() int { return len(c.Payload) + len(c.PayloadBase64) }

// weightOf returns the size of the payload in a result or in a notification's parameters, if
// that is large.
func weightOf(value any) int64 {
	if content, ok := value.(interface{ size() int }); ok && content.size() > largeContent {
		return int64(content.size())
	}
	return 0
}

// contentOf gives even a payload that is JSON as bytes, with binary.
func contentOf(payload []byte, binary bool) Content {
	switch {
	case !binary && isJSON(payload):
		return Content{Payload: payload}
	case payload == nil:
		return Content{PayloadBase64: []byte{}} // so that it shows
	}
	return Content{PayloadBase64: payload}
}

// isJSON reports whether a payload can be part of a message. Package json takes 10,000 levels,
// of which the message needs some.
func isJSON(payload []byte) bool {
	shallow := bytes.Count(payload, []byte("["))+bytes.Count(payload, []byte("{")) < 9000
	return json.Valid(payload) && utf8.Valid(payload) && (shallow || json.Valid(slices.Concat([]byte("[[["), payload, []byte("]]]"))))
}

// contentParams are a payload, as a window gives it.
type contentParams struct {
	Payload       json.RawMessage
	PayloadBase64 *string
	detached      []byte // what one of those stands for, unless it is nil
}

func (p contentParams) bytes() (payload []byte, err error) {
	switch {
	case (p.Payload == nil) == (p.PayloadBase64 == nil):
		return nil, invalidf(`params: give either "payload" or "payloadBase64"`)
	case p.detached != nil:
		return p.detached, nil
	case p.Payload != nil:
		return encode(p.Payload) // without the space between its tokens
	}
	if payload, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(*p.PayloadBase64, "=\r\n")); err != nil {
		return nil, invalidf("payloadBase64: %w", err)
	}
	return payload, nil
}

// outgoing returns the payload for a recipient, or with none for everyone.
func (p contentParams) outgoing(to *ephemeral.Recipient) (out ephemeral.Outgoing, err error) {
	if out.Payload, err = p.bytes(); err != nil || to == nil {
		return out, err
	}
	// An empty recipient would mean everyone.
	if out.To = *to; (to.Agent == "") == (to.Client == "") {
		return out, invalidf(`to: give either "agentId" or "clientId"`)
	}
	return out, nil
}

// detachPayload decodes a large payload, and leaves an empty one in its place. That is done before
// the window is locked, and spares each later reading of the parameters megabytes of text.
func (req *request) detachPayload() {
	if len(req.params) <= largeContent {
		return
	}
	given := membersOf(req.params)
	var content contentParams
	name := "payload"
	if content.Payload = given[name]; content.Payload == nil {
		name = "payloadBase64"
		_ = json.Unmarshal(given[name], &content.PayloadBase64)
	}
	// A mistake is left in place, for the method to name.
	if payload, err := content.bytes(); err == nil {
		given[name] = json.RawMessage(`""`)
		req.params, _ = encode(given) // they were JSON
		req.payload = payload
	}
}

func (p *contentParams) attach(payload []byte) { p.detached = payload }
