package ephemeral

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/presencenode/presence-node/identity"
)

const minSecretBytes = 16

// A Dataset names a room.
type Dataset struct {
	// URI is a global name with a scheme, such as "team://acme/design". Space
	// around it and the case of its scheme do not matter; everything else does.
	URI string
	// Secret makes the dataset private, and must be 16 bytes or more. Without
	// one, anyone who knows or guesses the URI can enter.
	Secret []byte
	// Owner makes it an owned room, which admits only those to whom that agent has
	// given a seat. The same URI and secret with another owner, or none, is another room.
	Owner identity.AgentID
	// Seat is this client's way into an owned room, from an invitation. Keep it
	// as you would the secret.
	Seat []byte
}

// String returns the URI, marked if the dataset is private or owned, and never the
// secret or the seat.
func (d Dataset) String() string {
	switch {
	case d.Owner != "":
		return d.URI + " (owned)"
	case len(d.Secret) > 0:
		return d.URI + " (private)"
	}
	return d.URI
}

// SameRoom reports whether d and other have one URI, secret and owner, whatever
// their seats. The URIs must be in canonical form; see [ParseURI].
func (d Dataset) SameRoom(other Dataset) bool {
	return d.URI == other.URI && d.Owner == other.Owner && subtle.ConstantTimeCompare(d.Secret, other.Secret) == 1
}

// LogValue keeps the secret out of structured logs.
func (d Dataset) LogValue() slog.Value { return slog.StringValue(d.String()) }

// One letter before the colon is a Windows drive, not a scheme.
var schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+$`)

// ParseURI returns a dataset URI in the form that peers compare: trimmed, with
// its scheme in lower case. It fails with [ErrNoDataset] for an empty string,
// and with [ErrInvalid] for a local id such as a bare word or a UUID.
func ParseURI(uri string) (string, error) {
	uri = strings.TrimSpace(uri)
	if uri == "" {
		return "", fmt.Errorf("%w: the URI is empty", ErrNoDataset)
	}
	if !isText(uri) {
		return "", fmt.Errorf("%w room %.80q: a URI is UTF-8 text with no control characters", ErrInvalid, uri)
	}
	scheme, rest, found := strings.Cut(uri, ":")
	if !found || !schemePattern.MatchString(scheme) {
		return "", fmt.Errorf("%w room %.80q: that is a local id, which would match nobody on another machine; use a URI with a scheme, such as demo://lobby", ErrInvalid, uri)
	}
	if strings.Trim(rest, "/") == "" {
		return "", fmt.Errorf("%w room %.80q: nothing follows the scheme", ErrInvalid, uri)
	}
	return strings.ToLower(scheme) + ":" + rest, nil
}

func isText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// Limits bound what a port accepts, from its own callers and from peers. All
// members of a dataset should use the same. A zero field means its default.
type Limits struct {
	// PayloadBytes is the size of the largest broadcast, and of the largest direct
	// message that goes in one piece. Zero means 64 KiB.
	PayloadBytes int
	// URIBytes is the length of the longest dataset URI. Zero means 2,048.
	URIBytes int
	// TagBytes is the length of the longest tag or coalescing key. Zero means 64.
	TagBytes int
	// Datasets is how many datasets may be open at once. Zero means 256.
	Datasets int
	// Channels is how many tags may be open in one dataset. Zero means 256.
	Channels int
	// Clients is how many clients of one dataset are remembered, for replay
	// windows and addresses. A crowd of newcomers displaces only its own, and
	// those silent for an hour. Zero means 4,096.
	Clients int
	// QueueBytes bounds each send queue and each subscription, counting 128
	// bytes of overhead a payload. A full send queue makes the sender wait; a
	// full subscription drops its oldest messages. Zero means 8 MiB.
	QueueBytes int
	// DirectBytes is the size of the largest direct message, request or reply. Those
	// past PayloadBytes take up to four times this in each direction of a dataset, and
	// twice this in a subscription. Zero means 16 MiB, or PayloadBytes if that is set.
	DirectBytes int
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.PayloadBytes, l.URIBytes, l.TagBytes, l.Datasets, l.Channels, l.Clients, l.QueueBytes, l.DirectBytes) < 0 {
		return l, fmt.Errorf("%w limits %+v: none may be negative", ErrInvalid, l)
	}
	payloadBytes := cmp.Or(l.PayloadBytes, 64<<10)
	return Limits{
		PayloadBytes: payloadBytes,
		DirectBytes:  max(cmp.Or(l.DirectBytes, l.PayloadBytes, 16<<20), payloadBytes),
		URIBytes:     cmp.Or(l.URIBytes, 2048),
		TagBytes:     cmp.Or(l.TagBytes, 64),
		Datasets:     cmp.Or(l.Datasets, 256),
		Channels:     cmp.Or(l.Channels, 256),
		Clients:      cmp.Or(l.Clients, 4096),
		QueueBytes:   cmp.Or(l.QueueBytes, 8<<20),
	}, nil
}

func checkSize(what string, size, limit int) error {
	if size > limit {
		return fmt.Errorf("%w: %s is %d bytes, limit %d", ErrTooLarge, what, size, limit)
	}
	return nil
}

// checkDataset returns d in canonical form, sharing no memory with the caller.
func (l Limits) checkDataset(d Dataset) (Dataset, error) {
	uri, err := ParseURI(d.URI)
	if err != nil {
		return d, err
	}
	if n := len(d.Secret); n > 0 && n < minSecretBytes {
		return d, fmt.Errorf("%w secret: it is %d bytes, minimum %d", ErrInvalid, n, minSecretBytes)
	}
	switch {
	case d.Owner == "" && len(d.Seat) > 0:
		return d, fmt.Errorf("%w dataset %s: it has a seat and no owner", ErrInvalid, uri)
	case d.Owner != "" && d.Owner.PublicKey() == nil:
		return d, fmt.Errorf("%w owner %.80q: want an agent id", ErrInvalid, d.Owner)
	case d.Owner != "" && len(d.Secret) == 0:
		return d, fmt.Errorf("%w dataset %s: it has an owner and no secret", ErrInvalid, uri)
	}
	d.URI, d.Secret, d.Seat = uri, bytes.Clone(d.Secret), bytes.Clone(d.Seat)
	return d, checkSize("dataset URI", len(uri), l.URIBytes)
}

func (l Limits) checkTag(tag string) error {
	if tag == "" || !isText(tag) {
		return fmt.Errorf("%w tag %.80q: want UTF-8 text, not empty, with no control characters", ErrInvalid, tag)
	}
	return checkSize("tag", len(tag), l.TagBytes)
}

func (l Limits) checkItem(item Item) error {
	return cmp.Or(checkSize("payload", len(item.Payload), l.PayloadBytes), checkSize("key", len(item.Key), l.TagBytes))
}

// reserved tells the tags of this module's own protocols from an application's.
func reserved(tag string) bool { return strings.HasPrefix(tag, "$") }
