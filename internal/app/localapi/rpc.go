package localapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/presencenode/presence-node/ephemeral"
)

// The error codes of JSON-RPC 2.0.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeServer         = -32000
)

var errNotOpen = errors.New("not open")

// errorKinds is searched in order.
var errorKinds = []struct {
	cause error
	code  int
	kind  string
}{
	{ephemeral.ErrTooLarge, codeInvalidParams, "too-large"},
	{ephemeral.ErrInvalid, codeInvalidParams, "invalid"},
	{ephemeral.ErrNoDataset, codeInvalidParams, "invalid"},
	{ephemeral.ErrUnsupported, codeInvalidParams, "invalid"},
	{errNotOpen, codeServer, "not-open"},
	{ephemeral.ErrClosed, codeServer, "not-open"},
	{ephemeral.ErrUnreachable, codeServer, "unreachable"},
	{ephemeral.ErrBusy, codeServer, "busy"},
	{ephemeral.ErrForbidden, codeServer, "forbidden"},
	{context.DeadlineExceeded, codeServer, "timeout"},
	{errCancelled, codeServer, "cancelled"},
}

// A protocolError is a fault of the message rather than of its parameters.
type protocolError struct {
	code int
	error
}

func (e protocolError) Unwrap() error { return e.error }

// invalidf returns an [ephemeral.ErrInvalid] that reads "invalid " and the rest.
func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w %w", ephemeral.ErrInvalid, fmt.Errorf(format, args...))
}

type request struct {
	id     json.RawMessage // nil if no answer is wanted
	method string
	params json.RawMessage
	// payload, unless nil, has been taken out of params; see detachPayload.
	payload []byte
	// members are all those of the message, if it came as one.
	members members
}

var requestNames = []string{"jsonrpc", "id", "method", "params"}

var null = json.RawMessage("null")

// parseRequest reads one message. With an error, the request's id is the one
// to answer to.
func parseRequest(message []byte) (request, error) {
	req := request{id: null}
	refuse := func(why string) (request, error) {
		return req, protocolError{codeInvalidRequest, invalidf("request: %s", why)}
	}
	var syntax *json.SyntaxError
	switch err := json.Unmarshal(message, &req.members); {
	case errors.As(err, &syntax):
		return req, protocolError{codeParse, invalidf("JSON at byte %d: %w", syntax.Offset, err)}
	case !utf8.Valid(message):
		return req, protocolError{codeParse, invalidf("JSON: it is not UTF-8")}
	case err != nil:
		return refuse("want one JSON object; batches are not supported")
	}
	fields := members{}
	for name, value := range req.members {
		fields[strings.ToLower(name)] = value
	}
	if fields["id"] != nil {
		if !strings.ContainsRune(`"n-0123456789`, rune(fields["id"][0])) {
			return refuse(`"id" must be a string or a number`)
		}
		req.id = fields["id"]
	}
	if string(fields["jsonrpc"]) != `"2.0"` {
		return refuse(`"jsonrpc" must be "2.0"`)
	}
	if json.Unmarshal(fields["method"], &req.method) != nil || req.method == "" {
		return refuse(`"method" must be a string`)
	}
	req.id, req.params = fields["id"], fields["params"]
	req.detachPayload()
	return req, nil
}

// decode is json.Unmarshal with errors in the terms of JSON, not Go, and numbers
// that keep every digit. It leaves v alone if there is no value.
func decode(name string, value json.RawMessage, v any) error {
	if value == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var mismatch *json.UnmarshalTypeError
	switch err := decoder.Decode(v); {
	case errors.As(err, &mismatch):
		if mismatch.Field != "" {
			name = mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
			name = strings.ToLower(name[:1]) + name[1:] // most fields have no tag
		}
		return invalidf("%s: want %s, got %.40s", name, jsonType(mismatch.Type), mismatch.Value)
	case errors.Is(err, ephemeral.ErrInvalid), errors.Is(err, ephemeral.ErrTooLarge):
		return err
	case err != nil:
		return invalidf("%s: %w", name, err)
	}
	return nil
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "an array"
	default:
		return "a number"
	}
}

// milliseconds converts a parameter, which JavaScript may well give a fraction.
func milliseconds(name string, ms float64) (time.Duration, error) {
	if ms < 0 || ms > math.MaxInt32 {
		return 0, invalidf("%s %v: want 0 to %d", name, ms, math.MaxInt32)
	}
	return time.Duration(math.Ceil(ms * float64(time.Millisecond))), nil
}

type response struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  any             `json:"result,omitempty"`
	Error   *errorObject    `json:"error,omitempty"`
}

type errorObject struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Kind string `json:"kind"`
		// These are set if the kind is remote.
		From ephemeral.Sender `json:"from,omitzero"`
		Code string           `json:"code,omitempty"`
	} `json:"data"`
}

func newResponse(id json.RawMessage, result any, err error) response {
	r := response{JSONRPC: "2.0", ID: id}
	switch {
	case err != nil:
		r.Error = newErrorObject(err)
	case result == nil:
		r.Result = struct{}{}
	default:
		r.Result = result
	}
	return r
}

func newErrorObject(err error) *errorObject {
	e := &errorObject{Code: codeInternal, Message: strings.TrimSuffix(err.Error(), ": "+context.DeadlineExceeded.Error())}
	e.Data.Kind = "internal"
	for _, k := range errorKinds {
		if errors.Is(err, k.cause) {
			e.Code, e.Data.Kind = k.code, k.kind
			break
		}
	}
	if remote, ok := errors.AsType[*ephemeral.RemoteError](err); ok {
		e.Code, e.Message = codeServer, remote.Message
		e.Data.Kind, e.Data.From, e.Data.Code = "remote", remote.From, remote.Code
	}
	if p, ok := errors.AsType[protocolError](err); ok {
		e.Code = p.code
	}
	return e
}

// A Notification is a message that the node sends unasked.
type Notification struct {
	Method string
	// Params is of the type that is named for it, such as [PresenceChanged].
	Params any
}

// MarshalJSON returns the JSON-RPC form of n, on one line.
func (n Notification) MarshalJSON() ([]byte, error) { return encode(n.message()) }

// message returns what encodes as that form, and is not then checked again.
func (n Notification) message() any {
	return struct {
		JSONRPC string `json:"jsonrpc"`
		Method  string `json:"method"`
		Params  any    `json:"params"`
	}{"2.0", n.Method, n.Params}
}

// encode is json.Marshal without the escaping of HTML, which would make a
// payload of markup up to six times its size.
func encode(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
